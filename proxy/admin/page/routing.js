// The message box: its subscriptions, and the conversations that are open.
import { call, withQuery } from "./api.js";
import { html } from "./dom.js";
import { ago, badge, card, due, empty, endpointLink, link, pager, whole } from "./parts.js";
import { table } from "./tables.js";

/**
 * @typedef {{subscriber: string, type: string, filter: ?string, conversation: ?string,
 *   matched: number}} Subscription
 * @typedef {{subscriber: string, values: string, messages: number, started_at: string,
 *   expires_at: string}} Conversation
 */

/** @type {import("./tables.js").Column<Subscription>[]} */
const SUBSCRIPTIONS = [
  ["Subscriber", "", ({ subscriber }) => endpointLink(subscriber)],
  ["Type", "", ({ type }) => [type.slice(type.lastIndexOf("#") + 1), html("small", {}, type)]],
  ["Filter", "wide", ({ filter }) => filter && html("code", {}, filter)],
  ["Conversation", "", ({ conversation }) => conversation && badge(conversation)],
  ["Matched", "number", ({ matched }) => whole(matched)],
];

/** @type {import("./tables.js").Column<Conversation>[]} */
const CONVERSATIONS = [
  ["Subscriber", "", ({ subscriber }) => endpointLink(subscriber)],
  ["Values", "wide", ({ values }) => html("code", {}, values)],
  ["Messages", "number", ({ messages }) => whole(messages)],
  ["Started", "", ({ started_at }) => ago(started_at)],
  ["Times out", "", ({ expires_at }) => due(expires_at)],
];

/** @type {import("./main.js").View} */
export async function routingView(query, status) {
  const { subscriptions, conversations, open_conversations, next } = await call(withQuery("routing", query));
  const stuck = ["waiting", "unmatched"].map((state) => {
    const count = status.endpoints.reduce((sum, { counts }) => sum + counts[state], 0);
    return count > 0 && link(`${whole(count)} ${state}`, "messages", { state });
  });
  return [
    html("h1", {}, "Routing"),
    stuck.some(Boolean) && html("nav", { "aria-label": "Messages with no subscriber" }, ...stuck),
    card("Subscriptions",
      subscriptions.length > 0 ? table(SUBSCRIPTIONS, subscriptions) : empty("No endpoint subscribes to anything.")),
    card(`Open conversations: ${whole(open_conversations)}`,
      conversations.length > 0 ? table(CONVERSATIONS, conversations) : empty("There are none."),
      pager("routing", query, next)),
  ];
}
