// The small pieces that the views are made of: numbers, times, badges, buttons and links.
import { withQuery } from "./api.js";
import { html } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./api.js").Query} Query */

/** What the last status said. Ages are reckoned by the proxy's clock, not the browser's. */
export const session = { now: 0, readOnly: true };

const TONES = {
  good: "ok delivered replied open done live",
  warn: "attention slow paused held waiting in_doubt unmatched expiring creating removed",
  bad: "failing blocked full dead expired failed offline down",
  busy: "queued sending unacknowledged awaiting_reply running",
};

/** @param {string} state */
export function toneOf(state) {
  return Object.entries(TONES).find(([, states]) => states.split(" ").includes(state))?.[0] ?? "calm";
}

/** @param {string} state */
export const words = (state) => state.replaceAll("_", " ");
/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
/** @param {string} state */
export const badge = (state) => html(`span.badge.${toneOf(state)}`, {}, words(state));
/** @param {number} value */
export const whole = (value) => value.toLocaleString("en");
/** @param {number} value */
export const brief = (value) =>
  value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * @param {number} value
 * @param {[string, number][]} units Each with its size, smallest first.
 */
function inUnits(value, units) {
  const [unit, size] = units.filter(([, size]) => value >= size).pop() ?? units[0];
  return `${Number((value / size).toFixed(value < 10 * size ? 1 : 0))} ${unit}`;
}

/** @param {number} milliseconds */
export const duration = (milliseconds) =>
  inUnits(milliseconds, [["ms", 1], ["s", 1e3], ["min", 6e4], ["h", 36e5], ["d", 864e5]]);
/** @param {number} count */
export const bytes = (count) =>
  inUnits(count, [["B", 1], ["KiB", 2 ** 10], ["MiB", 2 ** 20], ["GiB", 2 ** 30]]);

/** In whole units. @param {number} milliseconds */
function roughly(milliseconds) {
  const size = [864e5, 36e5, 6e4].find((size) => milliseconds >= size) ?? 1e3;
  return duration(Math.max(1, Math.floor(milliseconds / size)) * size);
}
/** @param {string} time */
export const age = (time) => roughly(session.now - Date.parse(time));
/** @param {string} time */
export const ago = (time) => html("time", { title: new Date(time).toLocaleString() }, `${age(time)} ago`);
/** @param {string} time */
export const due = (time) =>
  Date.parse(time) <= session.now ? "now" : `in ${roughly(Date.parse(time) - session.now)}`;

/** @type {(text: Child, view: string, query?: Query) => HTMLElement} */
export const link = (text, view, query = {}) => html("a", { href: withQuery(`#/${view}`, query) }, text);
/** @param {string} name */
export const endpointLink = (name) => link(name, "endpoint", { name });

/**
 * Links to the same view, each with another value of one parameter.
 * @param {string} view
 * @param {Query} query
 * @param {string} parameter
 * @param {[string, string][]} choices Values and their labels.
 * @param {Query} changes To other parameters, on leaving the current one.
 */
export function tabs(view, query, parameter, choices, changes = {}) {
  return html("nav", { "aria-label": parameter }, ...choices.map(([value, label]) =>
    html("a", {
      href: withQuery(`#/${view}`, { ...query, after: "", ...changes, [parameter]: value }),
      "aria-current": (query[parameter] ?? "") === value && "true",
    }, label)));
}

/**
 * A button that calls the API; see actions.js. There is none for a read-only token.
 * @param {string} label
 * @param {string} path
 * @param {{question?: string, flow?: string}} how A question to confirm first, or steps other than a POST.
 */
export function action(label, path, { question, flow } = {}) {
  const kind = /^(Retry|Resume|Restore)/.test(label) ? "button.primary" : "button";
  return !session.readOnly &&
    html(kind, { "data-post": path, "data-question": question ?? null, "data-flow": flow ?? null }, label);
}

/** @param {...Child} children */
export const buttons = (...children) => html("div.buttons", {}, ...children);
/** @param {...Child} children */
export const bar = (...children) => html("div.bar", {}, ...children);
/** @param {string} text */
export const empty = (text) => html("p.empty", {}, text);
/** @type {(title: string, ...content: Child[]) => HTMLElement} */
export const card = (title, ...content) => html("section.card", {}, bar(html("h2", {}, title)), ...content);

/** @param {[string, Child | undefined][]} pairs Those with no value are left out. */
export function facts(pairs) {
  return html("dl", {}, ...pairs.flatMap(([name, value]) =>
    value ? [html("dt", {}, name), html("dd", {}, value)] : []));
}

/**
 * @param {string} view
 * @param {Query} query
 * @param {?string} next
 */
export function pager(view, query, next) {
  return Boolean(query.after || next) && html("nav", { "aria-label": "Pages" },
    query.after ? link("← First page", view, { ...query, after: "" }) : null,
    next && link("Next page →", view, { ...query, after: next }));
}
