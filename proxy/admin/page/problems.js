// What is stuck and why, worst first, each with the step that mends it.
import { call, withQuery } from "./api.js";
import { html } from "./dom.js";
import {
  action, age, badge, buttons, bytes, capital, counted, due, endpointLink, link, session, whole,
} from "./parts.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./api.js").Status} Status */
/** @typedef {import("./api.js").Endpoint} Endpoint */

const JOB_SHOWN_FOR_MS = 30000;

/** @type {Record<string, string>} */
const NOUNS = { dead: "dead letter", in_doubt: "in-doubt message", unmatched: "unmatched message" };

/**
 * @param {string} state
 * @param {Child[]} headline
 * @param {Child} detail
 * @param {...Child} remedies
 */
function problem(state, headline, detail, ...remedies) {
  return html("div.problem", {}, html("div", {}, badge(state)),
    html("div", {}, html("b", {}, ...headline), html("small", {}, detail)), buttons(...remedies));
}

/** @type {(endpoint: Endpoint, verb: string) => string} */
export const endpointPath = (endpoint, verb) => `endpoints/${encodeURIComponent(endpoint.name)}/${verb}`;

/** @param {Status} status */
function ofProxy({ store, reload_failure, nodes = [], unserved = [] }) {
  return [
    store.failure && problem("down", ["The store has failed, so nothing is accepted or sent"], store.failure),
    ...store.damage.map((finding) =>
      problem("failed", ["The store was damaged; to clear this, remove its damage.txt"], finding)),
    store.disk_is_low && problem("full", ["The disk is nearly full, so new messages are refused"],
      `${bytes(store.free_bytes)} is free`),
    reload_failure && problem("failed", ["The last reload was refused; the old settings run"], reload_failure),
    ...nodes.map(({ address, state }) => state === "silent" &&
      problem("offline", [`The node at ${address} does not answer`], "The others take over when its lease runs out")),
    unserved.length > 0 && problem("down", ["No node serves these endpoints just now"], unserved.join(", ")),
  ];
}

/** @param {Endpoint} endpoint */
function ofEndpoint(endpoint) {
  const { name, health, backlog } = endpoint;
  const waiting = counted(backlog, "message") + " waiting" +
    (endpoint.oldest_at ? `, the oldest for ${age(endpoint.oldest_at)}` : "");
  const say = (/** @type {string} */ text) => [endpointLink(name), ` ${text}`];
  const next = endpoint.next_attempt_at ? ` · next try ${due(endpoint.next_attempt_at)}` : "";
  return [
    health === "removed" && problem(health, say("is no longer in the configuration"),
      `${waiting}. Put it back and reload, or discard them.`, link("Messages", "messages", { endpoint: name })),
    health === "paused" &&
      problem(health, say("is paused"), waiting, action("Resume", endpointPath(endpoint, "resume"))),
    health === "blocked" &&
      problem(health, say("keeps order, so it waits until a message below is retried or discarded"), waiting),
    health === "full" && problem(health, say("has reached max_backlog, and refuses new messages"), waiting),
    health === "slow" && endpoint.slow_since &&
      problem(health, say(`has waited ${age(endpoint.slow_since)} for its target to answer a message`),
`${waiting}. If no answer comes, that one is in doubt.`,
        link("Messages", "messages", { endpoint: name, state: "sending" })),
    endpoint.failing && (health === "failing" || health === "full") &&
      problem("failing", say(backlog > 0 ? `cannot deliver: ${waiting}` : "failed in its last exchange"),
        endpoint.last_error + next, backlog > 0 && action("Retry now", endpointPath(endpoint, "retry"))),
  ];
}

/** @param {Endpoint} endpoint */
function ofGaps({ name, counts }) {
  return counts.held > 0 &&
    problem("held", [endpointLink(name), ` holds ${counted(counts.held, "message")} past a gap`],
      "They go on when their sender resends what is missing.", link("Sequences", "sequences", { endpoint: name }));
}

/**
 * The buttons for all the messages that a filter matches.
 * @param {import("./api.js").Query} filter
 * @param {string} which
 */
export function bulkActions(filter, which = " all") {
  const path = (/** @type {string} */ verb) => withQuery(`messages/${verb}`, filter);
  const { state } = filter;
  return [
    state === "dead" && action(`Retry${which}`, path("retry")),
    state === "in_doubt" &&
      action(`Retry${which}`, path("retry"), "The target may already have acted. Send again?"),
    (state in NOUNS || state === "queued") &&
      action(`Discard${which}`, path("discard"), "Discard? It can be undone for a day."),
    state === "discarded" && action(`Restore${which}`, path("restore"), "Queue them all for delivery?"),
  ];
}

/**
 * @param {import("./api.js").Cause} group
 * @param {boolean} isSampled Whether there are more in its state than were counted.
 */
function ofCause({ endpoint, state, cause, count, first }, isSampled) {
  const filter = { endpoint, state, cause };
  const text = (isSampled ? "At least " : "") + counted(count, NOUNS[state]);
  const isOne = count === 1 && !isSampled;
  const target = isOne ? link(text, "message", { id: first }) : link(text, "messages", filter);
  return problem(state, [target, " on ", endpointLink(endpoint)], cause,
    ...bulkActions(filter, isOne ? "" : " all"));
}

/**
 * @param {Status} status
 * @param {Endpoint[]} endpoints Those to speak of.
 */
export async function problems(status, endpoints) {
  /** @type {import("./api.js").Cause[]} */
  const causes = status.store.failure ? [] : (await call("causes")).causes;
  const groups = causes.flatMap((group) => {
    const endpoint = endpoints.find(({ name }) => name === group.endpoint);
    const seen = causes.filter((other) => other.endpoint === group.endpoint && other.state === group.state)
      .reduce((sum, { count }) => sum + count, 0);
    return endpoint ? [ofCause(group, seen < endpoint.counts[group.state])] : [];
  });
  const uncounted = endpoints.flatMap(({ name, counts }) => Object.keys(NOUNS).map((state) =>
    counts[state] > 0 && !causes.some((group) => group.endpoint === name && group.state === state) &&
    ofCause({ endpoint: name, state, cause: "", count: counts[state], first: "" }, true)));
  return [...ofProxy(status), ...endpoints.flatMap(ofEndpoint), ...groups, ...uncounted,
    ...endpoints.map(ofGaps)].filter(Boolean);
}

/** Those that run or have just ended. @param {Status} status */
export function jobs(status) {
  const rows = status.jobs
    .filter(({ ended_at }) => !ended_at || session.now - Date.parse(ended_at) < JOB_SHOWN_FOR_MS)
    .map((job) => problem(job.state, [capital(job.title)],
      job.outcome ?? html("span", {}, html("progress", { value: job.progress }), `${whole(job.changed)} changed`),
      job.state === "running" && action("Cancel", `jobs/${job.id}/cancel`)));
  return rows.length > 0 && html("section.card", { "aria-label": "Jobs" }, ...rows);
}
