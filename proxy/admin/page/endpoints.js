// The overview of all endpoints, and the view of one.
import { call, withQuery } from "./api.js";
import { charts } from "./charts.js";
import { html } from "./dom.js";
import {
  action, age, ago, badge, bar, brief, buttons, card, counted, empty, endpointLink, link, session, tabs,
  toneOf, whole,
} from "./parts.js";
import { endpointPath, problems } from "./problems.js";
import { sequenceTable } from "./sequences.js";
import { filterField, sortedTable, table } from "./tables.js";

/** @typedef {import("./api.js").Endpoint} Endpoint */
/** @typedef {import("./api.js").Query} Query */
/** @typedef {import("./tables.js").Column<Endpoint>} Column */

const BRISK_MS = 5000;
const FIRST_PROBLEMS = 12;
const WORST_LAST = ["ok", "attention", "paused", "removed", "slow", "failing", "full", "blocked"];
/** Every state that is not settled. */
const COUNTS = {
  queued: "Queued", sending: "Sending", unacknowledged: "Unacked", held: "Held", waiting: "Waiting",
  awaiting_reply: "Awaiting reply", unconfirmed: "Unconfirmed", in_doubt: "In doubt", dead: "Dead",
  unmatched: "Unmatched", expired: "Expired",
};
const ALWAYS_SHOWN = ["queued", "sending", "unacknowledged", "in_doubt", "dead"];

const nothing = () => html("span.zero", {}, "–");
/** @param {?string} time */
const since = (time) => time ? session.now - Date.parse(time) : -1;

/** @type {(title: string, rateOf: (endpoint: Endpoint) => number) => Column} */
const rateColumn = (title, rateOf) =>
  [title, "number", (one) => rateOf(one) > 0 ? brief(Math.round(rateOf(one) * 10) / 10) : nothing(), rateOf];

/** @type {(state: string, title: string) => Column} */
const countColumn = (state, title) => [title, "number", ({ name, counts }) => counts[state] === 0
  ? nothing()
  : link(html(`span.toned.${toneOf(state)}`, {}, whole(counts[state])), "messages", { endpoint: name, state }),
({ counts }) => counts[state]];

/** A rarer state has a column while any message is in it. @type {(endpoints: Endpoint[]) => Column[]} */
const columnsFor = (endpoints) => [
  ["Endpoint", "", ({ name, target }) => [endpointLink(name), html("small", { title: target }, target)],
    ({ name }) => name],
  ["Health", "", ({ health }) => badge(health), ({ health }) => WORST_LAST.indexOf(health)],
  rateColumn("In/s", (endpoint) => endpoint.accepted_per_second),
  rateColumn("Out/s", (endpoint) => endpoint.delivered_per_second),
  ...Object.entries(COUNTS)
    .filter(([state]) => ALWAYS_SHOWN.includes(state) || endpoints.some(({ counts }) => counts[state] > 0))
    .map(([state, title]) => countColumn(state, title)),
  ["Oldest", "number", ({ oldest_at }) => oldest_at ? age(oldest_at) : nothing(), ({ oldest_at }) => since(oldest_at)],
  ["Last error", "wide", ({ last_error, last_error_at }) => last_error_at
    ? html("small.clipped", { title: last_error }, ago(last_error_at), `: ${last_error}`)
    : nothing(), ({ last_error_at }) => last_error_at ? Date.parse(last_error_at) : 0],
];

/** @param {Endpoint} endpoint */
const keyOf = ({ name }) => name;
/** @param {Endpoint[]} endpoints */
export const endpointTable = (endpoints) => table(columnsFor(endpoints), endpoints, keyOf);

/** @type {(text: string, endpoints: Endpoint[]) => Endpoint[]} */
export const endpointsWith = (text, endpoints) => endpoints.filter(({ name, path, target }) =>
  [name, path, target].some((each) => each?.toLowerCase().includes(text.trim().toLowerCase())));

/** @type {import("./tables.js").Column<import("./api.js").ClusterNode>[]} */
const NODE_COLUMNS = [
  ["Node", "", ({ address, url }) => [address, html("small", {}, url)]],
  ["State", "", ({ state }) => badge(state)],
  ["Endpoints", "wide", ({ endpoints }) => endpoints.map((name) => html("span", {}, endpointLink(name), " "))],
];

/** @param {HTMLElement[]} rows */
const problemCard = (rows) =>
  rows.length > 0 && html("section.card", { "aria-label": "Problems", "data-rows": "" }, ...rows);

/** All is well only while nothing has been kept waiting. @type {(count: number, endpoints: Endpoint[]) => string} */
function verdictOn(count, endpoints) {
  if (count > 0) return `${counted(count, "thing")} need${count === 1 ? "s" : ""} attention`;
  const [oldest] = endpoints.flatMap(({ oldest_at }) => oldest_at ?? []).sort();
  if (since(oldest) < BRISK_MS) return "All is well";
  const backlog = endpoints.reduce((sum, endpoint) => sum + endpoint.backlog, 0);
  return `${counted(backlog, "message")} not yet delivered, the oldest for ${age(oldest)}`;
}

/** A published message is accepted once, however many get a copy. @param {import("./api.js").Status} status */
function totalsOf({ endpoints, started_at }) {
  const [accepted, routed, delivered] = ["accepted", "routed", "delivered"]
    .map((name) => endpoints.reduce((sum, { totals }) => sum + totals[name], 0));
  return `${whole(accepted - routed)} accepted${routed > 0 ? `, ${whole(routed)} routed to subscribers` : ""}` +
    ` and ${whole(delivered)} delivered in ${age(started_at)}`;
}

/** @type {(query: Query, endpoints: Endpoint[]) => HTMLElement} */
function endpointCard(query, endpoints) {
  const shown = endpointsWith(query.filter ?? "", endpoints).filter(({ health }) => !query.show || health !== "ok");
  return html("section.card", { "aria-label": "Endpoints" },
    bar(html("h2", {}, "Endpoints"),
      tabs("", query, "show", [["", `All ${whole(endpoints.length)}`], ["unwell", "Not ok"]]),
      filterField("Filter by name, path or target", query)),
    ...shown.length > 0 ? sortedTable("", query, columnsFor(endpoints), shown, keyOf)
      : [empty(endpoints.length > 0 ? "No endpoint matches." : "There are no endpoints to show.")]);
}

/** @type {import("./main.js").View} */
export async function overview(query, status) {
  const { endpoints } = status;
  const [found, traffic] = await Promise.all([problems(status, endpoints), charts("", query)]);
  const shown = query.rows === "all" ? found : found.slice(0, FIRST_PROBLEMS);
  return [
    bar(html("h1", {}, verdictOn(found.length, endpoints)), html("span.soft", {}, totalsOf(status))),
    problemCard(shown),
    shown.length < found.length && link(`Show all ${whole(found.length)}`, "", { ...query, rows: "all" }),
    endpointCard(query, endpoints),
    status.nodes !== undefined && html("section.card", { "aria-label": "Nodes" }, table(NODE_COLUMNS, status.nodes)),
    ...traffic,
  ];
}

/** @type {import("./main.js").View} */
export async function endpointView(query, status) {
  const endpoint = status.endpoints.find(({ name }) => name === query.name);
  if (!endpoint) return [empty(`There is no endpoint "${query.name}".`)];
  const [found, traffic, { sequences, next }, { settings }] = await Promise.all([
    problems(status, [endpoint]), charts("endpoint", query),
    call(withQuery("sequences", { endpoint: endpoint.name, limit: "10" })),
    call(`endpoints/${encodeURIComponent(endpoint.name)}`),
  ]);
  const button = (/** @type {string} */ label, /** @type {string} */ verb) =>
    action(label, endpointPath(endpoint, verb));
  /** @type {import("./tables.js").Column<import("./api.js").Setting>[]} */
  const settingColumns = [
    ["Setting", "", ({ name }) => html("code", {}, name)],
    ["Value", "wide", ({ value, origin }) => html(origin === "default" ? "span.soft" : "b", {}, value)],
    ["From", "wide", ({ origin }) => html("span.soft", {}, origin)],
  ];
  return [
    bar(html("h1", {}, endpoint.name), badge(endpoint.health), html("span.soft", {}, endpoint.path),
      link("Messages", "messages", { endpoint: endpoint.name }),
      buttons(endpoint.traced ? button("Stop trace", "untrace") : button("Trace to the log", "trace"),
        endpoint.paused ? button("Resume", "resume") : button("Pause", "pause"),
        action("Pause for…", endpointPath(endpoint, "pause"), { flow: "pauseForAWhile" }))),
    problemCard(found),
    html("section.card", {}, endpointTable([endpoint])),
    ...traffic,
    card("Sequences", sequences.length > 0 ? sequenceTable(sequences) : empty("There are no sequences now."),
      next && html("p.more", {}, link("Show all", "sequences", { endpoint: endpoint.name }))),
    card("Effective settings and policy", table(settingColumns, settings)),
  ];
}
