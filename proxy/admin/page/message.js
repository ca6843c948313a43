// One message: its story, its details and its body, and what can be done to it.
import { call } from "./api.js";
import { html } from "./dom.js";
import {
  action, ago, badge, bar, buttons, bytes, capital, card, due, empty, endpointLink, facts, link, toneOf, whole,
} from "./parts.js";

/** @type {Record<string, string>} */
const ADVICE = {
  dead: "It could not be delivered. Mend the cause and retry it, resend it corrected, or discard it.",
  in_doubt: "It may or may not have arrived. Ask the target's owner: discard it if it did, and retry it if not.",
  held: "It came early, and waits for its sender to resend the messages before it.",
  unmatched: "It is a reply to no open request, or no subscription takes it. A retry routes a published message again.",
  expired: "It was not sent within expire_after. A retry or a resend gives it that long again.",
  waiting: "It came before the message that starts its conversation.",
  discarded: "For a day, it can be restored to the end of its queue.",
};

/** @type {Record<string, string>} */
const IF_IT_MAY_HAVE_ARRIVED = {
  retry: "The target may already have acted. Send it again?",
  discard: "It was already sent, so it may arrive or have arrived all the same. Discard it?",
};

/** @param {import("./api.js").Summary} message */
export function actionsOn({ id, state, actions, may_have_arrived }) {
  // One in doubt is discarded because it arrived, and one on its way is retried by its sequence.
  const risky = state === "in_doubt" ? "retry" : "discard";
  return actions.map((verb) => action(capital(verb), `messages/${id}/${verb}`,
    { question: may_have_arrived && verb === risky ? IF_IT_MAY_HAVE_ARRIVED[verb] : undefined }));
}

/** @param {string} id */
const messageLink = (id) => link(`message ${id}`, "message", { id });

/** @param {?import("./api.js").Place} place */
const placeIn = (place) => place && html("span", {}, `number ${place.number} on `,
  link(place.identifier ?? `sequence ${place.id}`, "messages", { sequence: place.id }));

/** @param {import("./api.js").Message} message */
function story({ story, state, next_attempt_at }) {
  const events = story.map(({ at, text, detail }, index) => {
    const tone = index === story.length - 1 ? toneOf(state) : "calm";
    return html(`li.${tone}`, {}, html("p", {}, capital(text)),
      detail && html("pre.detail", { "aria-label": "Detail of the fault" }, indented(detail)),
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
      html("span.soft", {}, ADVICE[message.state] ?? null),
      buttons(...actionsOn(message),
        message.can_resend && action("Resend…", `messages/${message.id}/resend`, { flow: "resend" }),
        message.body !== null && action("Download", `messages/${message.id}/content`, { flow: "download" }),
        Boolean(message.has_attachments) &&
          action("Download envelope", `messages/${message.id}/content?envelope=true`, { flow: "download" }))),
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
        ["Reply", message.reply && messageLink(message.reply)],
        ["Resent from", message.resent_from && messageLink(message.resent_from)],
        ["Audit trail", link("Its entries", "audit", { search: message.id })],
        ["Resent as", message.resent_as.length > 0 && html("div.stack", {}, ...message.resent_as.map(messageLink))],
      ]))),
    card("Body", message.body === null
      ? empty("Its body is no longer kept, or is damaged.")
      : html("pre", { tabindex: 0 }, indented(message.body))),
    Boolean(message.headers?.length) &&
      card("HTTP headers", facts((message.headers ?? []).map(({ name, value }) => [name, code(value)]))),
  ];
}
