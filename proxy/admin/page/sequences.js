// Sequences, with their ranges and gaps drawn.
import { call, withQuery } from "./api.js";
import { html, svg } from "./dom.js";
import {
  action, ago, badge, bar, buttons, due, empty, endpointLink, link, pager, tabs, whole,
} from "./parts.js";
import { filterField, sortedTable, table } from "./tables.js";

/** @typedef {import("./api.js").Sequence} Sequence */
/** @typedef {{from: number, to: number, tone: string}} Stretch */

const MOST_AT_ONCE = 1000;
const MEANINGS = {
  good: "acknowledged", bad: "missing", busy: "on the way", calm: "more gaps in", other: "no longer sent",
};

/** Green is acknowledged, red is a gap, and blue is still on its way. @param {Sequence} sequence */
function stretchesOf({ ranges, range_count, highest, waiting }) {
  /** @type {Stretch[]} */
  const stretches = [];
  let next = 1;
  for (const [from, to] of ranges) {
    if (from > next) stretches.push({ from: next, to: from - 1, tone: "bad" });
    stretches.push({ from, to, tone: "good" });
    next = to + 1;
  }
  const rest = range_count > ranges.length ? "calm" : waiting > 0 ? "busy" : "other";
  if (highest >= next) stretches.push({ from: next, to: highest, tone: rest });
  return stretches;
}

/** @param {Stretch} stretch */
const numbers = ({ from, to }) => from === to ? `${from}` : `${from}–${to}`;

/** @param {Sequence} sequence */
function drawRanges(sequence) {
  const stretches = stretchesOf(sequence);
  if (stretches.length === 0) return html("span.soft", {}, "no message yet");
  const caption = Object.entries(MEANINGS)
    .flatMap(([tone, meaning]) => {
      const some = stretches.filter((stretch) => stretch.tone === tone).map(numbers);
      return some.length > 0 ? [`${meaning} ${some.slice(0, 4).join(", ")}${some.length > 4 ? ", …" : ""}`] : [];
    }).join(" · ");
  // Widths grow with the logarithm, so that a gap of one shows beside a range of a million.
  let x = 0;
  const bars = stretches.map(({ from, to, tone }) => {
    const width = Math.log2(to - from + 2);
    x += width;
    return svg("rect", { class: tone, x: x - width, width, height: 1 });
  });
  return [
    svg("svg", { class: "ranges", viewBox: `0 0 ${x} 1`, preserveAspectRatio: "none", "aria-hidden": "true" }, ...bars),
    html("small", {}, caption),
  ];
}

/** @param {Sequence} sequence */
function actionsOn({ id, direction, endpoint, phase, waiting }) {
  const name = `${direction} sequence ${id} of ${endpoint}`;
  const warning = direction === "inbound"
    ? "Messages held past a gap will be delivered without the missing ones."
    : "What is unacknowledged at its end may be in doubt.";
  return buttons(
    direction === "outbound" && (waiting > 0 || phase === "creating") && action("Retry now", `sequences/${id}/retry`),
    phase === "open" && action("Close", `sequences/${id}/close`, { question: `Close ${name}? ${warning}` }),
    phase !== "terminated" && phase !== "creating" &&
      action("Terminate", `sequences/${id}/terminate`, { question: `Terminate ${name}? ${warning}` }));
}

/** @type {import("./tables.js").Column<Sequence>[]} */
const COLUMNS = [
  ["Sequence", "", ({ id, direction, carries, version, identifier }) => [
    link(`${direction} ${id}`, "messages", { sequence: id }),
    html("span.soft", {}, ` ${carries}${version ? `, RM ${version}` : ""}`),
    html("small", {}, identifier)], ({ id }) => id],
  ["Endpoint", "", ({ endpoint, caller }) => [endpointLink(endpoint), html("small", {}, caller)],
    ({ endpoint }) => endpoint],
  ["Phase", "", ({ phase }) => badge(phase), ({ phase }) => phase],
  ["Numbers", "wide", drawRanges, ({ highest }) => highest],
  ["Waiting", "number", ({ waiting }) => whole(waiting), ({ waiting }) => waiting],
  ["Timing", "", ({ next_resend_at, last_heard_at }) => next_resend_at
    ? `resends ${due(next_resend_at)}`
    : last_heard_at && html("span.soft", {}, "heard ", ago(last_heard_at)),
  ({ next_resend_at, last_heard_at }) => next_resend_at ?? last_heard_at ?? "never"],
  ["", "", actionsOn],
];

/** @param {Sequence} sequence */
const keyOf = ({ id }) => id;
/** @param {Sequence[]} sequences */
export const sequenceTable = (sequences) => table(COLUMNS, sequences, keyOf);

/** @type {import("./main.js").View} */
export async function sequencesView(query) {
  const { endpoint, filter, show, after } = query;
  const { sequences, next } = await call(withQuery("sequences", {
    endpoint, after, search: filter, limit: String(MOST_AT_ONCE),
    ...show === "waiting" ? { waiting: "true" } : { direction: show },
  }));
  return [
    bar(html("h1", {}, endpoint ? `Sequences of ${endpoint}` : "Sequences"),
      tabs("sequences", query, "show",
        [["", "All"], ["waiting", "With messages waiting"], ["inbound", "Inbound"], ["outbound", "Outbound"]]),
      filterField("Filter by identifier, endpoint or caller", query)),
    Boolean(next || after) &&
      html("p.soft", {}, `A page has up to ${whole(MOST_AT_ONCE)}, and each is sorted by itself.`),
    html("section.card", {}, ...sequences.length > 0 ? sortedTable("sequences", query, COLUMNS, sequences, keyOf)
      : [empty(filter || show ? "No sequence matches." : "There are no sequences now.")]),
    pager("sequences", query, next),
  ];
}
