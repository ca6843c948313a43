// Performs what a button stands for: asks, calls the API, and says what came of it.
import { call, causeOf, request } from "./api.js";
import { actOnMany, undoOf } from "./bulk.js";
import { html } from "./dom.js";
import { ask, tell } from "./notices.js";
import { action, capital, duration } from "./parts.js";
import { hitsIntruder } from "./pointer.js";
import { resend } from "./resend.js";

/** @typedef {{outcome?: ?string, title?: string, cause?: ?string}} Answer */
/** Null if the operator thought better of it. @typedef {(path: string) => Promise<?Answer>} Flow */

const PAUSE_MINUTES = [15, 60, 240, 720, 1440];

/** @type {Flow} */
async function pauseForAWhile(path) {
  const choice = /** @type {HTMLSelectElement} */ (html("select", { "aria-label": "Length of the pause" },
    ...PAUSE_MINUTES.map((minutes) => html("option", { value: minutes * 60 }, duration(minutes * 6e4)))));
  if (!await ask("Pause for how long?", "Pause", choice).isAccepted) return null;
  return call(`${path}?seconds=${choice.value}`, "POST");
}

/** A link could not carry the token. @type {Flow} */
async function download(path) {
  const response = await request(path);
  const name = response.headers.get("Content-Disposition")?.split('"')[1] ?? "message";
  // With its own type, a partner's markup could be opened as if it were this site's.
  const address = URL.createObjectURL(new Blob([await response.blob()], { type: "application/octet-stream" }));
  html("a", { href: address, download: name }).click();
  URL.revokeObjectURL(address);
  return { outcome: `${name} has the whole message, with any secrets in it` };
}

/** @type {Record<string, Flow>} */
const FLOWS = { many: actOnMany, resend, pauseForAWhile, download, post: (path) => call(path, "POST") };

/** @type {(path: string, answer: Answer) => import("./dom.js").Child} */
const undoAfter = (path, answer) => /^messages\/\d+\/discard$/.test(path)
  ? action("Undo", path.replace("discard", "restore"))
  : undoOf(answer);

/** The paths of the actions that have yet to be answered. @type {Set<string>} */
const underWay = new Set();

/**
 * @param {HTMLButtonElement} button
 * @param {MouseEvent} click
 * @returns {Promise<boolean>} Whether anything may have changed.
 */
export async function act(button, click) {
  const { post: path = "", question, flow = "post" } = button.dataset;
  if (underWay.has(path)) return false;
  if (hitsIntruder(click)) {
    tell("warn", "That button had only just moved under the pointer, so nothing was done.");
    return false;
  }
  const nextRow = button.closest("[data-key]")?.nextElementSibling?.querySelector("a");
  underWay.add(path);
  try {
    if (question && !await ask(question, button.innerText).isAccepted) return false;
    const answer = await FLOWS[flow](path);
    if (answer) tell("good", capital(answer.outcome ?? `started: ${answer.title}`), undoAfter(path, answer), nextRow);
    return answer !== null;
  } catch (error) {
    tell("bad", causeOf(error));
    return true;
  } finally {
    underWay.delete(path);
  }
}
