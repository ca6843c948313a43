// Lists of messages, the search, and one message's story.
import { call, withQuery } from "./api.js";
import { html } from "./dom.js";
import {
  action, ago, badge, bar, buttons, bytes, capital, card, due, empty, endpointLink, facts, link, pager,
  table, tabs, toneOf, whole, words,
} from "./parts.js";
import { bulkActions } from "./problems.js";

/** @typedef {import("./api.js").Summary} Summary */
/** @typedef {import("./api.js").Query} Query */

const PAGE_SIZE = 50;
const OPEN_STATES = ["queued", "unacknowledged", "held", "waiting", "awaiting_reply", "in_doubt", "dead", "unmatched"];
const STATES = [...OPEN_STATES, "discarded", "delivered", "replied"];

/** @type {Record<string, string>} */
const ADVICE = {
  dead: "It could not be delivered. Mend the cause and retry it, or discard it.",
  in_doubt: "It may or may not have arrived. Ask the target's owner: discard it if it did, and retry it if not.",
  held: "It came early, and waits for its sender to resend the messages before it.",
  unmatched: "It is a reply to no open request, or no subscription takes it. A retry routes a published message again.",
  waiting: "It came before the message that starts its conversation.",
  discarded: "For a day, it can be restored to the end of its queue.",
};

/** @param {Summary} message */
function actionsOn({ id, state, actions }) {
  return buttons(...actions.map((verb) => action(capital(verb), `messages/${id}/${verb}`,
    verb === "retry" && state === "in_doubt" ? "The target may already have acted. Send again?" : undefined)));
}

/** @type {import("./parts.js").Column<Summary>[]} */
const COLUMNS = [
  ["Message", "", ({ id, kind }) => [link(id, "message", { id }), html("span.soft", {}, ` ${kind}`)]],
  ["State", "", ({ state }) => badge(state)],
  ["Endpoint", "", ({ endpoint }) => endpointLink(endpoint)],
  ["Accepted", "", ({ accepted_at }) => ago(accepted_at)],
  ["Attempts", "number", ({ attempts }) => whole(attempts)],
  ["Size", "number", ({ size }) => bytes(size)],
  ["Last setback", "wide", ({ cause }) => cause && html("span.clipped", { title: cause }, cause)],
  ["", "", actionsOn],
];

/**
 * A large store is read in parts. One that took several is not read again at each live update.
 * @type {{key: string, messages: Summary[], next: ?string, parts: number}}
 */
let listing = { key: "", messages: [], next: null, parts: 0 };

export function forgetListing() {
  listing = { key: "", messages: [], next: null, parts: 0 };
}

const isUnfinished = () => listing.next !== null && listing.messages.length < PAGE_SIZE;

/** @param {Query} query */
async function readMore(query) {
  const key = JSON.stringify(query);
  const goesOn = listing.key === key && isUnfinished();
  if (listing.key === key && !goesOn && listing.parts > 1) return;
  const before = goesOn ? listing : { messages: [], next: query.after, parts: 0 };
  const { messages, next } = await call(withQuery("messages", {
    order: OPEN_STATES.includes(query.state) ? "oldest" : "newest",
    ...query,
    after: before.next ?? "",
    limit: String(PAGE_SIZE - before.messages.length),
  }));
  listing = { key, messages: [...before.messages, ...messages], next, parts: before.parts + 1 };
}

/** @type {import("./main.js").View} */
export async function messagesView(query, status, comeBackSoon) {
  await readMore(query);
  const { messages, next } = listing;
  const { endpoint, state, cause, sequence, search } = query;
  if (isUnfinished()) comeBackSoon();
  if (search && !state && !query.after && next === null && messages.length === 1) {
    return messageView({ id: messages[0].id }, status, comeBackSoon);
  }

  const counts = status.endpoints.filter(({ name }) => !endpoint || name === endpoint).map((one) => one.counts);
  /** @type {[string, string][]} */
  const choices = STATES.map((name) => {
    const count = cause || sequence || search ? 0 : counts.reduce((sum, one) => sum + (one[name] ?? 0), 0);
    return [name, capital(words(name)) + (count > 0 ? ` ${whole(count)}` : "")];
  });
  const title = "Messages" + (endpoint ? ` of ${endpoint}` : "") + (sequence ? ` on sequence ${sequence}` : "") +
    (search ? ` with “${search}”` : "");
  return [
    bar(html("h1", {}, title),
      buttons(...messages.length > 0 && !search ? bulkActions({ endpoint, state, cause, sequence }) : [])),
    Boolean(cause) && html("p.soft", {}, `With the cause: ${cause}`),
    tabs("messages", query, "state", [["", "All"], ...choices]),
    html("section.card", {}, messages.length > 0 && table(COLUMNS, messages),
      isUnfinished() ? empty(`Searching, now at message ${next}…`)
        : messages.length === 0 && empty("There are none. Settled messages are kept only as far as the history goes.")),
    !isUnfinished() && pager("messages", query, next),
  ];
}

/** @param {?import("./api.js").Place} place */
const placeIn = (place) => place && html("span", {}, `number ${place.number} on `,
  link(place.identifier ?? `sequence ${place.id}`, "messages", { sequence: place.id }));

/** @param {import("./api.js").Message} message */
function story({ story, state, next_attempt_at }) {
  const events = story.map(({ at, text }, index) => {
    const tone = index === story.length - 1 ? toneOf(state) : "calm";
    return html(`li.${tone}`, {}, html("p", {}, capital(text)),
      html("small", {}, `${new Date(at).toLocaleString()} · `, ago(at),
        index === story.length - 1 && next_attempt_at && ` · next try ${due(next_attempt_at)}`));
  });
  return html("ol.story", {}, ...events);
}

/** Breaks an envelope that came on one line between its tags, for the eye only. @param {string} xml */
function indented(xml) {
  if (/>\s*\n\s+</.test(xml) || xml.includes("<![CDATA[")) return xml;
  let depth = 0;
  return xml.split(/(?<=>)(?=<)/).map((piece) => {
    if (piece.startsWith("</")) depth = Math.max(0, depth - 1);
    const line = "  ".repeat(Math.min(depth, 20)) + piece;
    if (/^<[^/?!][^<]*(?<!\/)>$/.test(piece)) depth += 1;
    return line;
  }).join("\n");
}

/** @type {import("./main.js").View} */
export async function messageView({ id }) {
  /** @type {import("./api.js").Message} */
  const message = await call(`messages/${encodeURIComponent(id)}`);
  const code = (/** @type {?string | undefined} */ text) => text && html("code", {}, text);
  return [
    bar(html("h1", {}, `Message ${message.id}`), badge(message.state),
      html("span.soft", {}, ADVICE[message.state] ?? null), actionsOn(message)),
    html("div.columns", {},
      card("Story", story(message)),
      card("Details", facts([
        ["Endpoint", endpointLink(message.endpoint)],
        ["Published at", message.source && endpointLink(message.source)],
        ["Trail", code(message.trail)],
        ["Kind", `${message.kind}, ${bytes(message.size)}${message.has_attachments ? " with attachments" : ""}`],
        ["Action", code(message.action)],
        ["Caller", message.caller],
        ["Caller's MessageID", code(message.caller_message_id)],
        ["MessageID as sent", code(message.message_id)],
        ["Correlation", code(message.correlation)],
        ["Came as", placeIn(message.inbound)],
        ["Sent as", placeIn(message.outbound)],
        ["Repeats", message.redeliveries > 0 && whole(message.redeliveries)],
        ["Reply", message.reply && link(`message ${message.reply}`, "message", { id: message.reply })],
      ]))),
    card("Body", message.body === null
      ? empty("Its body is no longer kept, or is damaged.")
      : html("pre", { tabindex: 0 }, indented(message.body))),
    Boolean(message.headers?.length) &&
      card("HTTP headers", facts((message.headers ?? []).map(({ name, value }) => [name, code(value)]))),
  ];
}
