// The overview of all endpoints, and the view of one.
import { call } from "./api.js";
import { charts } from "./charts.js";
import { html } from "./dom.js";
import {
  action, age, ago, badge, bar, brief, buttons, card, counted, empty, endpointLink, link, table,
  toneOf, whole,
} from "./parts.js";
import { endpointPath, problems } from "./problems.js";
import { sequenceList } from "./sequences.js";

/** @typedef {import("./api.js").Endpoint} Endpoint */
/** @typedef {import("./parts.js").Column<Endpoint>} Column */

const nothing = () => html("span.zero", {}, "–");
/** @param {number} value */
const rate = (value) => value > 0 ? brief(Math.round(value * 10) / 10) : nothing();

/** @type {(title: string, state: string) => Column} */
const countColumn = (title, state) => [title, "number", ({ name, counts }) => counts[state] === 0
  ? nothing()
  : link(html(`span.toned.${toneOf(state)}`, {}, whole(counts[state])), "messages", { endpoint: name, state })];

/** @type {Column[]} */
const COLUMNS = [
  ["Endpoint", "", ({ name, target }) => [endpointLink(name), html("small", { title: target }, target)]],
  ["Health", "", ({ health }) => badge(health)],
  ["In/s", "number", (endpoint) => rate(endpoint.accepted_per_second)],
  ["Out/s", "number", (endpoint) => rate(endpoint.delivered_per_second)],
  countColumn("Queued", "queued"),
  countColumn("Unacked", "unacknowledged"),
  countColumn("Held", "held"),
  countColumn("Awaiting reply", "awaiting_reply"),
  countColumn("In doubt", "in_doubt"),
  countColumn("Dead", "dead"),
  ["Oldest", "number", ({ oldest_at }) => oldest_at ? age(oldest_at) : nothing()],
  ["Last error", "wide", ({ last_error, last_error_at }) => last_error_at
    ? html("small.clipped", { title: last_error }, ago(last_error_at), `: ${last_error}`)
    : nothing()],
];

/** @type {import("./parts.js").Column<import("./api.js").ClusterNode>[]} */
const NODE_COLUMNS = [
  ["Node", "", ({ address, url }) => [address, html("small", {}, url)]],
  ["State", "", ({ state }) => badge(state)],
  ["Endpoints", "wide", ({ endpoints }) => endpoints.map((name) => html("span", {}, endpointLink(name), " "))],
];

/** @param {import("./dom.js").Child[]} rows */
const problemCard = (rows) => rows.length > 0 && html("section.card", { "aria-label": "Problems" }, ...rows);

/** @type {import("./main.js").View} */
export async function overview(query, status) {
  const { endpoints } = status;
  const [found, traffic] = await Promise.all([problems(status, endpoints), charts("", query)]);
  const sum = (/** @type {string} */ name) => endpoints.reduce((all, { totals }) => all + totals[name], 0);
  const verdict = found.length === 0 ? "All is well"
    : `${counted(found.length, "thing")} need${found.length === 1 ? "s" : ""} attention`;
  return [
    bar(html("h1", {}, verdict), html("span.soft", {},
      `${whole(sum("accepted"))} accepted and ${whole(sum("delivered"))} delivered in ${age(status.started_at)}`)),
    problemCard(found),
    html("section.card", { "aria-label": "Endpoints" },
      endpoints.length > 0 ? table(COLUMNS, endpoints) : empty("There are no endpoints to show.")),
    status.nodes !== undefined && html("section.card", { "aria-label": "Nodes" }, table(NODE_COLUMNS, status.nodes)),
    ...traffic,
  ];
}

/** @type {import("./main.js").View} */
export async function endpointView(query, status) {
  const endpoint = status.endpoints.find(({ name }) => name === query.name);
  if (!endpoint) return [empty(`There is no endpoint "${query.name}".`)];
  const [found, traffic, sequences, { settings }] = await Promise.all([
    problems(status, [endpoint]), charts("endpoint", query),
    sequenceList({ endpoint: endpoint.name, limit: "10" }),
    call(`endpoints/${encodeURIComponent(endpoint.name)}`),
  ]);
  const button = (/** @type {string} */ label, /** @type {string} */ verb) =>
    action(label, endpointPath(endpoint, verb));
  /** @type {import("./parts.js").Column<import("./api.js").Setting>[]} */
  const settingColumns = [
    ["Setting", "", ({ name }) => html("code", {}, name)],
    ["Value", "wide", ({ value, origin }) => html(origin === "default" ? "span.soft" : "b", {}, value)],
    ["From", "wide", ({ origin }) => html("span.soft", {}, origin)],
  ];
  return [
    bar(html("h1", {}, endpoint.name), badge(endpoint.health), html("span.soft", {}, endpoint.path),
      link("Messages", "messages", { endpoint: endpoint.name }),
      buttons(endpoint.traced ? button("Stop trace", "untrace") : button("Trace to the log", "trace"),
        endpoint.paused ? button("Resume", "resume") : button("Pause", "pause"))),
    problemCard(found),
    html("section.card", {}, table(COLUMNS, [endpoint])),
    ...traffic,
    card("Sequences", ...sequences),
    card("Effective settings and policy", table(settingColumns, settings)),
  ];
}
