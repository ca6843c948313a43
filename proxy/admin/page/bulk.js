// Actions on all the messages that a filter matches. Each is counted first, and takes just those.
import { call, withQuery } from "./api.js";
import { find, html } from "./dom.js";
import { ask } from "./notices.js";
import { action, capital, counted, whole, words } from "./parts.js";

/** @typedef {import("./api.js").Job} Job */

const POLL_MS = 100;

/** @type {Record<string, string[]>} */
const VERBS = {
  dead: ["retry", "discard"], in_doubt: ["retry", "discard"], unmatched: ["retry", "discard"],
  expired: ["retry", "discard"], queued: ["discard"], discarded: ["restore"],
};

/** @type {Record<string, string>} */
const CONSEQUENCES = {
  retry: "They go to the end of their queues.",
  discard: "For a day, they can be restored.",
  restore: "They will be delivered, unless they may have arrived already.",
};

/** @type {(label: string, verb: string, filter: import("./api.js").Query) => import("./dom.js").Child} */
const button = (label, verb, filter) => action(label, withQuery(`messages/${verb}`, filter), { flow: "many" });

/**
 * Discarded messages are restored only by cause, since each discard had a reason of its own.
 * @param {import("./api.js").Query} filter
 * @param {string} which
 */
export function bulkActions(filter, which = " all") {
  if (filter.state === "discarded" && !filter.cause) return [];
  return (VERBS[filter.state] ?? []).map((verb) => button(capital(verb) + which, verb, filter));
}

/** For what a job has discarded, and nothing else. @param {{cause?: ?string}} job */
export const undoOf = ({ cause }) => cause ? button("Undo", "restore", { state: "discarded", cause }) : null;

/**
 * @param {Job} job
 * @param {HTMLElement} heading Of a dialog, whose closing cancels the job.
 */
async function awaitCount(job, heading) {
  const dialog = /** @type {HTMLDialogElement} */ (find("dialog"));
  while (job.state === "running") {
    if (!dialog.open) return call(`jobs/${job.id}/cancel`, "POST").then(() => job, () => job);
    if (job.changed > 0) heading.textContent = `Counting: ${whole(job.changed)} so far…`;
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    job = await call(`jobs/${job.id}`);
  }
  return job;
}

/** @type {import("./actions.js").Flow} */
export async function actOnMany(path) {
  const [route, query] = path.split("?");
  const verb = route.split("/")[1];
  const { state, endpoint, sequence, cause } = Object.fromEntries(new URLSearchParams(query));
  const bounded = `${path}&as_of=${(await call("status")).now}`;
  const counting = await call(`${bounded}&dry_run=true`, "POST");

  const warning = html("p.toned.warn");
  const { heading, accept, isAccepted } = ask("Counting…", capital(verb),
    html("p", {}, `Those that are ${words(state)} now${endpoint ? ` on ${endpoint}` : ""}`,
      sequence && `, on sequence ${sequence}`, cause && `, with the cause “${cause}”`,
      `. None that comes later is touched. ${CONSEQUENCES[verb]}`),
    warning);
  accept.disabled = true;
  /** @type {Job} */
  const count = await awaitCount(counting, heading).catch(() => counting);
  if (count.state !== "done") {
    heading.textContent = "They could not be counted";
  } else {
    heading.textContent = count.changed === 0 ? `There is none to ${verb}`
      : `${capital(verb)} ${counted(count.changed, "message")}?`;
    accept.disabled = count.changed === 0;
    const { may_have_arrived: sent, skipped } = count;
    warning.textContent = (sent > 0 ? `Already sent, so they may arrive or have arrived: ${whole(sent)}. ` : "") +
      (skipped > 0 ? `Left as they are, since it does not apply to them: ${whole(skipped)}.` : "");
  }
  return await isAccepted ? call(bounded, "POST") : null;
}
