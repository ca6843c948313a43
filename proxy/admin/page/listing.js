// Reads a page of messages. On a large store that takes several calls, and so it is done only once:
// after that, the messages that it found are kept up to date.
import { call, withQuery } from "./api.js";

/** @typedef {import("./api.js").Summary} Summary */
/**
 * @typedef {{key: string, messages: Summary[], next: ?string, parts: number, begunAt: Date,
 *   isUnfinished: boolean}} Listing
 */

const PAGE_SIZE = 50;

/** @type {?Listing} */
let latest = null;

export function forgetListing() {
  latest = null;
}

/** @param {Summary[]} messages */
async function upToDate(messages) {
  if (messages.length === 0) return [];
  /** @type {{messages: Summary[]}} */
  const page = await call(withQuery("messages", { ids: messages.map(({ id }) => id).join() }));
  const byId = new Map(page.messages.map((message) => [message.id, message]));
  return messages.flatMap(({ id, matched }) => {
    const message = byId.get(id);
    return message ? [{ ...message, matched }] : [];
  });
}

/** Takes it one part further. @type {(query: import("./api.js").Query) => Promise<Listing>} */
export async function readListing(query) {
  const key = JSON.stringify(query);
  const known = latest?.key === key ? latest : null;
  if (known && !known.isUnfinished && known.parts > 1) {
    return { ...known, messages: await upToDate(known.messages) };
  }
  const before = known?.isUnfinished ? known : { messages: [], next: query.after, parts: 0, begunAt: new Date() };
  const { messages, next } = await call(withQuery("messages",
    { ...query, after: before.next ?? "", limit: String(PAGE_SIZE - before.messages.length) }));
  const found = [...before.messages, ...messages];
  const isUnfinished = next !== null && found.length < PAGE_SIZE;
  latest = { key, messages: found, next, parts: before.parts + 1, begunAt: before.begunAt, isUnfinished };
  return latest;
}
