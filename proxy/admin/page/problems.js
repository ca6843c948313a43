// What is stuck and why, worst first, each with the step that mends it.
import { call } from "./api.js";
import { bulkActions, undoOf } from "./bulk.js";
import { html } from "./dom.js";
import {
  action, age, badge, buttons, bytes, capital, counted, due, endpointLink, link, session, whole,
} from "./parts.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./api.js").Status} Status */
/** @typedef {import("./api.js").Endpoint} Endpoint */
/** @typedef {import("./api.js").Cause} Cause */

const JOB_SHOWN_FOR_MS = 30000;
const SHOWN_CAUSES = 5;
/** What a message in each state waits for its target to do. */
const AWAITED = [["sending", "answer"], ["unacknowledged", "acknowledge"]];

/** @type {Record<string, string>} */
const NOUNS = {
  in_doubt: "in-doubt message", dead: "dead letter", unmatched: "unmatched message", expired: "expired message",
};

/**
 * @param {string} subject With the state, it tells this row from the others.
 * @param {string} state
 * @param {Child[]} headline
 * @param {Child} detail
 * @param {...Child} remedies
 */
function problem(subject, state, headline, detail, ...remedies) {
  return html("div.problem", { "data-key": `${subject} ${state}` }, html("div", {}, badge(state)),
    html("div", {}, html("b", {}, ...headline), html("small", {}, detail)), buttons(...remedies));
}

/** @type {(endpoint: Endpoint, verb: string) => string} */
export const endpointPath = (endpoint, verb) => `endpoints/${encodeURIComponent(endpoint.name)}/${verb}`;

/**
 * A single proxy has no address.
 * @param {{store: ?import("./api.js").Store, reload_failure: ?string, address?: string}} node
 */
function ofNode({ store, reload_failure, address }) {
  const where = address ? ` (at ${address})` : "";
  if (!store) {
    return [problem(where, "offline", [`The node at ${address} does not answer`],
      "The others take over when its lease runs out")];
  }
  return [
    store.failure &&
      problem(where, "down", ["The store has failed, so nothing is accepted or sent", where], store.failure),
    ...store.damage.map((finding) => problem(where + finding, "failed",
      ["The store was damaged; to clear this, remove its damage.txt", where], finding)),
    store.disk_is_low && problem(where, "full", ["The disk is nearly full, so new messages are refused", where],
      `${bytes(store.free_bytes)} is free`),
    reload_failure && problem(where, "failed", ["The last reload was refused; the old settings run", where],
      reload_failure, !address && action("Reload", "reload")),
  ];
}

/** @param {import("./api.js").Certificate} certificate */
function ofCertificate({ thumbprint, subject, setting, expires_at, expired }) {
  return problem(thumbprint, expired ? "expired" : "expiring",
    [`The certificate of ${subject} ${expired ? "expired" : "expires"} on ${new Date(expires_at).toLocaleString()}`],
    `Replace it in ${setting}, and reload.`);
}

/** @param {Status} status */
function ofProxy(status) {
  const { nodes, unserved = [], notice_failure } = status;
  return [
    ...nodes ? nodes.flatMap(ofNode) : ofNode(status),
    unserved.length > 0 && problem("(nodes)", "down", ["No node serves these endpoints just now"], unserved.join(", ")),
    ...status.certificates.map(ofCertificate),
    notice_failure && problem("(notices)", "failing", ["[notify] url takes no notice"], capital(notice_failure)),
  ];
}

/** @param {Endpoint} endpoint */
function ofEndpoint(endpoint) {
  const { name, health, backlog, paused_until, slow_since } = endpoint;
  const waiting = counted(backlog, "message") + " waiting" +
    (endpoint.oldest_at ? `, the oldest for ${age(endpoint.oldest_at)}` : "");
  const say = (/** @type {string} */ text) => [endpointLink(name), ` ${text}`];
  const next = endpoint.next_attempt_at ? ` · next try ${due(endpoint.next_attempt_at)}` : "";
  const [state, awaited] = AWAITED.find(([each]) => endpoint.counts[each] > 0) ?? ["queued", "take"];
  return [
    health === "removed" && problem(name, health, say("is no longer in the configuration"),
      `${waiting}. Put it back and reload, or discard them.`, link("Messages", "messages", { endpoint: name })),
    health === "paused" &&
      problem(name, health, say(`is paused${paused_until ? ` until ${new Date(paused_until).toLocaleString()}` : ""}`),
        waiting, action("Resume", endpointPath(endpoint, "resume"))),
    health === "blocked" &&
      problem(name, health, say("keeps order, so it waits until a message below is retried or discarded"), waiting),
    health === "full" && problem(name, health, say("has reached max_backlog, and refuses new messages"), waiting),
    health === "slow" && slow_since &&
      problem(name, health, say(`has waited ${age(slow_since)} for its target to ${awaited} a message`),
        waiting, link("Messages", "messages", { endpoint: name, state })),
    endpoint.failing && (health === "failing" || health === "full") &&
      problem(name, "failing", say(backlog > 0 ? `cannot deliver: ${waiting}` : "failed in its last exchange"),
        endpoint.last_error + next, backlog > 0 && action("Retry now", endpointPath(endpoint, "retry"))),
  ];
}

/** @param {Endpoint} endpoint */
function ofGaps({ name, counts }) {
  return counts.held > 0 &&
    problem(name, "held", [endpointLink(name), ` holds ${counted(counts.held, "message")} past a gap`],
      "They go on when their sender resends what is missing.",
      link("Sequences", "sequences", { endpoint: name, show: "waiting" }));
}

/**
 * One row for all of an endpoint's messages in a state, and in it their commonest causes.
 * @param {Endpoint} endpoint
 * @param {string} state
 * @param {Cause[]} causes
 */
function ofSetAside({ name, counts }, state, causes) {
  const total = counts[state];
  const filter = { endpoint: name, state };
  const groups = causes.filter((group) => group.endpoint === name && group.state === state).slice(0, SHOWN_CAUSES);
  const rest = total - groups.reduce((sum, { count }) => sum + count, 0);
  const text = counted(total, NOUNS[state]);
  const lines = groups.map(({ cause, count }) => html("span.cause", {},
    html("span", {}, link(whole(count), "messages", { ...filter, cause }), ` ${cause}`),
    buttons(...bulkActions({ ...filter, cause }, " these"))));
  const detail = groups.length === 1 && rest <= 0 ? groups[0].cause : groups.length > 0 &&
    html("span", {}, ...lines, rest > 0 && html("span.cause", {}, `${whole(rest)} more, with these or other causes`));
  const isOne = total === 1 && groups.length === 1;
  const target = isOne ? link(text, "message", { id: groups[0].first }) : link(text, "messages", filter);
  return problem(name, state, [target, " on ", endpointLink(name)], detail, ...bulkActions(filter, isOne ? "" : " all"));
}

/**
 * @param {Status} status
 * @param {Endpoint[]} endpoints Those to speak of.
 */
export async function problems(status, endpoints) {
  /** @type {Cause[]} */
  const causes = status.store.failure ? [] : (await call("causes")).causes;
  const setAside = Object.keys(NOUNS).flatMap((state) =>
    endpoints.map((endpoint) => endpoint.counts[state] > 0 && ofSetAside(endpoint, state, causes)));
  return [...ofProxy(status), ...endpoints.flatMap(ofEndpoint), ...setAside, ...endpoints.map(ofGaps)]
    .flatMap((row) => row || []);
}

/** Those that run or have just ended. @param {Status} status */
export function jobs(status) {
  const rows = status.jobs
    .filter(({ ended_at }) => !ended_at || session.now - Date.parse(ended_at) < JOB_SHOWN_FOR_MS)
    .map((job) => problem(job.id, job.state, [capital(job.title)],
      job.outcome ?? html("span", {}, html("progress", { value: job.progress }), `${whole(job.changed)} changed`),
      job.state === "running" ? action("Cancel", `jobs/${job.id}/cancel`) : job.changed > 0 && undoOf(job)));
  return rows.length > 0 && html("section.card", { "aria-label": "Jobs" }, ...rows);
}
