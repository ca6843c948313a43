// The proxy's JSON API, and the shapes of what it answers.

/**
 * @typedef {object} Endpoint
 * @property {string} name
 * @property {string} health
 * @property {?string} path
 * @property {?string} target
 * @property {boolean} paused
 * @property {?string} paused_until
 * @property {boolean} traced
 * @property {boolean} failing
 * @property {Record<string, number>} counts
 * @property {Record<string, number>} totals
 * @property {number} backlog
 * @property {number} accepted_per_second
 * @property {number} delivered_per_second
 * @property {?string} oldest_at
 * @property {?string} next_attempt_at
 * @property {?string} last_error
 * @property {?string} last_error_at
 * @property {?string} slow_since
 */

/**
 * @typedef {object} Status
 * @property {string} version
 * @property {string} now
 * @property {string} started_at
 * @property {boolean} read_only
 * @property {?string} reload_failure
 * @property {?string} notice_failure
 * @property {Certificate[]} certificates
 * @property {Store} store
 * @property {number} connections
 * @property {Endpoint[]} endpoints
 * @property {Job[]} jobs
 * @property {ClusterNode[]} [nodes]
 * @property {string[]} [unserved]
 */

/**
 * @typedef {{failure: ?string, damage: string[], disk_is_low: boolean, free_bytes: number}} Store
 * @typedef {{thumbprint: string, subject: string, setting: string, expires_at: string,
 *   expired: boolean}} Certificate
 * @typedef {{address: string, url: ?string, state: string, endpoints: string[], store: ?Store,
 *   reload_failure: ?string}} ClusterNode
 * @typedef {{id: string, title: string, state: string, progress: number, changed: number,
 *   skipped: number, may_have_arrived: number, cause: ?string, outcome: ?string, ended_at: ?string}} Job
 * @typedef {{endpoint: string, state: string, cause: string, count: number, first: string}} Cause
 * @typedef {{at: string, accepted_per_second: number, delivered_per_second: number,
 *   backlog: number, mean_latency_ms: ?number}} Point
 * @typedef {{name: string, value: string, origin: string}} Setting
 * @typedef {{id: string, direction: string, carries: string, identifier: ?string, endpoint: string,
 *   caller: string, phase: string, version: ?string, ranges: [number, number][],
 *   range_count: number, highest: number, waiting: number, next_resend_at: ?string,
 *   last_heard_at: ?string}} Sequence
 * @typedef {{id: string, endpoint: string, state: string, kind: string, cause: ?string,
 *   caller: string, message_id: string, caller_message_id: ?string, accepted_at: string,
 *   attempts: number, redeliveries: number, size: number, actions: string[],
 *   may_have_arrived: boolean, matched?: {by: string, text: string}}} Summary
 * @typedef {{id: string, identifier: ?string, number: number}} Place
 * @typedef {Summary & {inbound: ?Place, outbound: ?Place, reply: ?string, correlation: ?string,
 *   source: ?string, trail: ?string, can_resend: boolean, resent_from: ?string, resent_as: string[],
 *   next_attempt_at: ?string, story: {at: string, text: string, detail: ?string}[],
 *   body: ?string, action?: ?string,
 *   has_attachments?: boolean, headers?: {name: string, value: string}[]}} Message
 * @typedef {Record<string, string>} Query
 */

export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {string} cause
   */
  constructor(status, cause) {
    super(cause);
    this.status = status;
  }
}

/** The token is kept by this tab alone, and is never a cookie. @param {string} token */
export function signIn(token) {
  sessionStorage.setItem("token", token.trim().replace(/[^!-~]/g, "?"));
}

export const hasToken = () => Boolean(sessionStorage.getItem("token"));

/**
 * @param {string} path
 * @param {Query} query Empty values are left out.
 */
export function withQuery(path, query) {
  const given = Object.entries(query).filter(([, value]) => value);
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

/**
 * @param {string} path
 * @param {string} method
 * @param {Blob | string} [xml]
 */
export async function request(path, method = "GET", xml = undefined) {
  const headers = new Headers({ Authorization: `Bearer ${sessionStorage.getItem("token") ?? ""}` });
  if (xml !== undefined) headers.set("Content-Type", `application/xml${xml instanceof Blob ? "" : "; charset=utf-8"}`);
  const response = await fetch(`api/${path}`, { method, headers, body: xml, signal: AbortSignal.timeout(15000) });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: `HTTP ${response.status}` }));
  throw new ApiError(response.status, error);
}

/** @type {(...how: Parameters<typeof request>) => Promise<any>} */
export const call = async (...how) => (await request(...how)).json();

/** @param {unknown} error */
export const causeOf = (error) => error instanceof ApiError
  ? error.message.charAt(0).toUpperCase() + error.message.slice(1)
  : "The proxy does not answer";
