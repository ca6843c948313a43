// Lists of messages, and the search.
import { call, withQuery } from "./api.js";
import { bulkActions } from "./bulk.js";
import { html } from "./dom.js";
import { endpointsWith, endpointTable } from "./endpoints.js";
import { readListing } from "./listing.js";
import { actionsOn } from "./message.js";
import {
  ago, badge, bar, buttons, bytes, capital, card, empty, endpointLink, link, pager, tabs, whole, words,
} from "./parts.js";
import { sequenceTable } from "./sequences.js";
import { table } from "./tables.js";

/** @typedef {import("./api.js").Query} Query */
/** @typedef {import("./api.js").Status} Status */
/** @typedef {import("./tables.js").Column<import("./api.js").Summary>} Column */

const NAMESAKES = 10;
const OPEN_STATES = [
  "queued", "sending", "unacknowledged", "held", "waiting", "awaiting_reply", "unconfirmed", "in_doubt", "dead",
  "unmatched", "expired",
];
const STATES = [...OPEN_STATES, "discarded", "withdrawn", "delivered", "replied"];

/** @type {Column} */
const MATCHED = ["Matched", "wide", ({ matched }) => html("span.clipped", {}, capital(matched?.text ?? ""))];

/** @type {(query: Query) => Column[]} */
const columnsFor = ({ endpoint = "", search }) => [
  ["Message", "", ({ id, kind }) => [link(id, "message", { id }), html("span.soft", {}, ` ${kind}`)]],
  ...search ? [MATCHED] : [],
  ["State", "", ({ state }) => badge(state)],
  ["Endpoint", "", (message) => endpointLink(message.endpoint)],
  ["Accepted", "", ({ accepted_at }) => ago(accepted_at)],
  ["Attempts", "number", ({ attempts }) => whole(attempts)],
  ["Size", "number", ({ size }) => bytes(size)],
  ["Last setback", "wide", ({ state, cause }) => cause && html("span.clipped", { title: cause },
    state === "discarded" ? link(cause, "messages", { endpoint, state, cause }) : cause)],
  ["", "", (message) => buttons(...actionsOn(message))],
];

/** Every filter but the state, each a link that drops it. @param {Query} query */
function filtersIn(query) {
  const given = ["search", "endpoint", "sequence", "cause"].filter((name) => query[name]);
  return given.length > 0 && html("nav.filters", { "aria-label": "Filters" }, ...given.map((name) =>
    html("a", { href: withQuery("#/messages", { ...query, after: "", [name]: "" }), title: "Drop this filter" },
      `${capital(name)}: `, html("b", {}, query[name]), " ×")));
}

/** @type {(query: Query, status: Status) => HTMLElement} */
function stateTabs(query, status) {
  const { endpoint, sequence, search } = query;
  const counts = status.endpoints.filter(({ name }) => !endpoint || name === endpoint).map((one) => one.counts);
  /** @type {[string, string][]} */
  const choices = STATES.map((name) => {
    const count = sequence || search ? 0 : counts.reduce((sum, one) => sum + (one[name] ?? 0), 0);
    return [name, capital(words(name)) + (count > 0 ? ` ${whole(count)}` : "")];
  });
  // A cause belongs to one state.
  return tabs("messages", query, "state", [["", "All"], ...choices], { cause: "" });
}

/**
 * The endpoints and sequences that a search names.
 * @param {string} search
 * @param {Status} status
 */
async function namesakes(search, status) {
  const endpoints = endpointsWith(search, status.endpoints);
  const { sequences, next } = await call(withQuery("sequences", { search, limit: String(NAMESAKES) }));
  const more = (/** @type {string} */ view) => html("p.more", {}, link("Show all", view, { filter: search }));
  return [
    endpoints.length > 0 && card("Endpoints with that in their name, path or target",
      endpointTable(endpoints.slice(0, NAMESAKES)), endpoints.length > NAMESAKES && more("")),
    sequences.length > 0 && card("Sequences with that id, or that in their identifier, endpoint or caller",
      sequenceTable(sequences), next && more("sequences")),
  ];
}

/** @type {import("./main.js").View} */
export async function messagesView(query, status, comeBackSoon) {
  const { endpoint, state, cause, sequence, search } = query;
  const [{ messages, next, parts, begunAt, isUnfinished }, others] = await Promise.all([
    readListing({ order: OPEN_STATES.includes(state) ? "oldest" : "newest", ...query }),
    search ? namesakes(search, status) : [],
  ]);
  if (isUnfinished) comeBackSoon();
  const filters = filtersIn(query);
  return [
    bar(html("h1", {}, search ? "Search" : "Messages"),
      buttons(...messages.length > 0 && !search ? bulkActions({ endpoint, state, cause, sequence }) : [])),
    filters,
    stateTabs(query, status),
    state === "discarded" && !cause && messages.length > 0 &&
      html("p.soft", {}, "To restore those that were discarded together, follow their setback."),
    parts > 1 && !isUnfinished && bar(html("span.soft", {},
      `The store is large, so it was searched once, at ${begunAt.toLocaleTimeString()}. The states shown are live.`),
    html("button", { id: "look-again" }, "Search again")),
    html("section.card", { "aria-label": "Messages" },
      messages.length > 0 && table(columnsFor(query), messages, ({ id }) => id),
      isUnfinished ? empty(`Searching, now at message ${next}…`) : messages.length === 0 &&
        empty(`${filters ? "No message matches the filters above" : "There are none"}. ` +
          "Settled messages are kept only as far as the history goes.")),
    search ? html("p.more", {}, link("Search the audit trail", "audit", { search })) : null,
    !isUnfinished && pager("messages", query, next),
    ...others,
  ];
}
