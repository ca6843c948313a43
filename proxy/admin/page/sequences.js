// Sequences, with their ranges and gaps drawn.
import { call, withQuery } from "./api.js";
import { html, svg } from "./dom.js";
import { action, ago, badge, buttons, due, empty, endpointLink, link, pager, table, whole } from "./parts.js";

/** @typedef {import("./api.js").Sequence} Sequence */
/** @typedef {{from: number, to: number, tone: string}} Stretch */

/** Green is acknowledged, red is a gap, and blue is still on its way. @param {Sequence} sequence */
function stretchesOf({ ranges, range_count, highest }) {
  /** @type {Stretch[]} */
  const stretches = [];
  let next = 1;
  for (const [from, to] of ranges) {
    if (from > next) stretches.push({ from: next, to: from - 1, tone: "bad" });
    stretches.push({ from, to, tone: "good" });
    next = to + 1;
  }
  if (highest >= next) stretches.push({ from: next, to: highest, tone: range_count > ranges.length ? "calm" : "busy" });
  return stretches;
}

/** @param {Stretch} stretch */
const numbers = ({ from, to }) => from === to ? `${from}` : `${from}–${to}`;

/** @param {Sequence} sequence */
function drawRanges(sequence) {
  const stretches = stretchesOf(sequence);
  if (stretches.length === 0) return html("span.soft", {}, "no message yet");
  const caption = [["good", "acknowledged"], ["bad", "missing"], ["busy", "on the way"], ["calm", "more gaps in"]]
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
function actionsOn({ id, direction, phase, waiting }) {
  const warning = direction === "inbound"
    ? "Messages held past a gap will be delivered without the missing ones."
    : "What is unacknowledged at its end may be in doubt.";
  return buttons(
    direction === "outbound" && (waiting > 0 || phase === "creating") && action("Retry now", `sequences/${id}/retry`),
    phase === "open" && action("Close", `sequences/${id}/close`, `Close this sequence? ${warning}`),
    phase !== "terminated" && phase !== "creating" &&
      action("Terminate", `sequences/${id}/terminate`, `Terminate this sequence? ${warning}`));
}

/** @type {import("./parts.js").Column<Sequence>[]} */
const COLUMNS = [
  ["Sequence", "", ({ id, direction, carries, version, identifier }) => [
    link(`${direction} ${id}`, "messages", { sequence: id }),
    html("span.soft", {}, ` ${carries}${version ? `, RM ${version}` : ""}`),
    html("small", {}, identifier)]],
  ["Endpoint", "", ({ endpoint, caller }) => [endpointLink(endpoint), html("small", {}, caller)]],
  ["Phase", "", ({ phase }) => badge(phase)],
  ["Numbers", "wide", drawRanges],
  ["Waiting", "number", ({ waiting }) => whole(waiting)],
  ["Timing", "", ({ next_resend_at, last_heard_at }) => next_resend_at
    ? `resends ${due(next_resend_at)}`
    : last_heard_at && html("span.soft", {}, "heard ", ago(last_heard_at))],
  ["", "", actionsOn],
];

/** @param {import("./api.js").Query} query */
export async function sequenceList(query) {
  const { sequences, next } = await call(withQuery("sequences", query));
  return [
    sequences.length > 0 ? table(COLUMNS, sequences) : empty("There are no sequences now."),
    pager("sequences", { ...query, limit: "" }, next),
  ];
}

/** @type {import("./main.js").View} */
export async function sequencesView(query) {
  return [
    html("h1", {}, query.endpoint ? `Sequences of ${query.endpoint}` : "Sequences"),
    html("section.card", {}, ...await sequenceList(query)),
  ];
}
