// The audit trail. A search reads all of it, so what it has found stays until it is asked again.
import { call, withQuery } from "./api.js";
import { html } from "./dom.js";
import { badge, bar, bytes, capital, empty, endpointLink, facts, link, pager, whole, words } from "./parts.js";
import { table } from "./tables.js";

/**
 * An acceptance, an outcome and an action each have only some of these.
 * @typedef {{id: string, at: string, event: string, matched: ?string, endpoint: ?string, message: ?string,
 *   copy_of: ?string, resent_from?: ?string, caller?: ?string, address?: ?string, key?: ?string, action?: ?string,
 *   traceparent?: ?string, properties?: Record<string, string>, size?: number, sha256?: ?string,
 *   attachments_sha256?: string[], caller_message_id?: ?string, message_id?: ?string, sequence?: ?string,
 *   number?: ?number, url?: ?string, status?: ?number, cause?: ?string, attempts?: number, redeliveries?: number,
 *   operator?: ?string, text?: string}} Entry
 * @typedef {{key: string, entries: Entry[], next: ?string, damaged: number, enabled: boolean,
 *   isUnfinished: boolean, begunAt: Date}} Excerpt
 */

const PAGE_SIZE = "50";

/** @type {?Excerpt} */
let latest = null;

export function forgetAudit() {
  latest = null;
}

/** Goes on until it has found something. @type {(search: string, after: string) => Promise<Excerpt>} */
async function readExcerpt(search, after) {
  const key = JSON.stringify([search, after]);
  const known = latest?.key === key ? latest : null;
  if (known && !known.isUnfinished) return known;
  const page = await call(withQuery("audit", { search, after: known?.next ?? after, limit: PAGE_SIZE }));
  /** @type {Excerpt} */
  const excerpt = {
    ...page, key, damaged: page.damaged + (known?.damaged ?? 0), begunAt: known?.begunAt ?? new Date(),
    isUnfinished: page.entries.length === 0 && page.next !== null,
  };
  latest = excerpt;
  return excerpt;
}

const code = (/** @type {?string | undefined} */ text) => text && html("code", {}, text);
const auditLink = (/** @type {?string | undefined} */ id) => id && link(id, "audit", { search: id });

/** @param {Entry} entry */
function details(entry) {
  const whose = entry.event === "accepted" ? "" : "Reply's ";
  /** @typedef {Parameters<typeof facts>[0]} Facts */
  /** @type {Facts} */
  const properties = Object.entries(entry.properties ?? {}).map(([name, value]) => [name, code(value)]);
  /** @type {Facts} */
  const attachments = (entry.attachments_sha256 ?? []).map((digest, index) =>
    [`${whose}SHA-256 of attachment ${index + 1}`, code(digest)]);
  return facts([
    ["Matched", entry.matched && (entry.matched === "message" ? "only the proxy's own id" : words(entry.matched))],
    ["Operator", entry.operator],
    ["Done", entry.text && capital(entry.text)],
    ...properties,
    ["Copy of", auditLink(entry.copy_of)],
    ["Resent from", auditLink(entry.resent_from)],
    ["Caller", entry.caller],
    ["Address", entry.address !== entry.caller && entry.address],
    ["Action", code(entry.action)],
    ["Key", code(entry.key)],
    ["Caller's MessageID", code(entry.caller_message_id)],
    ["MessageID as sent", code(entry.message_id)],
    ["traceparent", code(entry.traceparent)],
    ["Sequence", code(entry.sequence && `${entry.sequence}, number ${entry.number}`)],
    ["Size", entry.size ? bytes(entry.size) : null],
    ["URL", code(entry.url)],
    ["Answer", entry.status ? `HTTP ${entry.status}` : null],
    ["Cause", entry.cause],
    ["Attempts", entry.attempts ? whole(entry.attempts) : null],
    ["Repeats", entry.redeliveries ? whole(entry.redeliveries) : null],
    [`${whose}SHA-256`, code(entry.sha256)],
    ...attachments,
  ]);
}

/** @type {import("./tables.js").Column<Entry>[]} */
const COLUMNS = [
  ["Time", "", ({ at }) => html("time", { title: new Date(at).toLocaleString() }, at)],
  ["Event", "", ({ event }) => badge(event)],
  ["Message", "", ({ message }) => auditLink(message) ?? null],
  ["Endpoint", "", ({ endpoint }) => endpoint && endpointLink(endpoint)],
  ["Details", "wide", details],
];

/** @type {import("./main.js").View} */
export async function auditView(query, _status, comeBackSoon) {
  const { search = "", after = "" } = query;
  const { entries, next, damaged, enabled, isUnfinished, begunAt } = await readExcerpt(search, after);
  if (isUnfinished) comeBackSoon();
  const label = "An id, key, property, trace id, SHA-256 or operator";
  return [
    bar(html("h1", {}, "Audit trail"),
      html("form", { role: "search", "data-view": "audit" }, html("input.filter",
        { type: "search", name: "search", "aria-label": label, placeholder: label, autocomplete: "off", value: search }))),
    !enabled && html("p.toned.warn", {}, "Nothing is added to it, as [audit] enabled is false."),
    damaged > 0 && html("p.toned.bad", {}, "Parts of it are damaged, so entries may be missing."),
    !isUnfinished && bar(html("span.soft", {}, `As it stood at ${begunAt.toLocaleTimeString()}, newest first.`),
      html("button", { id: "look-again" }, "Look again")),
    html("section.card", { "aria-label": "Entries" }, entries.length > 0
      ? table(COLUMNS, entries)
      : empty(isUnfinished ? "Searching…" : "The audit trail has no such entry.")),
    !isUnfinished && pager("audit", query, next),
  ];
}
