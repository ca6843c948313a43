// Says what came of an action, and asks before one.
import { find, html } from "./dom.js";
import { bar, buttons } from "./parts.js";
import { underPointer } from "./pointer.js";

/** @typedef {import("./dom.js").Child} Child */

const NOTICE_MS = 12000;
const UNDO_MS = 60000;

/**
 * One that offers to undo takes the focus, so that this is one Tab away. Escape gives it back.
 * @param {"good" | "warn" | "bad"} tone
 * @param {string} text
 * @param {Child} undo
 * @param {?HTMLElement} wayBack
 */
export function tell(tone, text, undo = null, wayBack = null) {
  const notice = html(`div.card.${tone}`, { tabindex: -1 }, bar(text, undo));
  const dismiss = () => {
    if (notice.contains(document.activeElement)) {
      (wayBack?.isConnected ? wayBack : find("main")).focus({ preventScroll: true });
    }
    notice.remove();
  };
  notice.addEventListener("keydown", ({ key }) => key === "Escape" && dismiss());
  underPointer(() => find("#outcomes").replaceChildren(notice));
  if (undo) notice.focus();
  setTimeout(dismiss, undo ? UNDO_MS : NOTICE_MS);
}

/**
 * Cancel comes first, and so has the focus unless there is a field.
 * @param {string} question
 * @param {string} verb
 * @param {...Child} content
 * @returns {{heading: HTMLElement, accept: HTMLButtonElement, isAccepted: Promise<boolean>}}
 */
export function ask(question, verb, ...content) {
  const dialog = /** @type {HTMLDialogElement} */ (find("dialog"));
  const heading = html("h2", { id: "question", "aria-live": "polite" }, question);
  const cancel = html("button", {}, "Cancel");
  const accept = /** @type {HTMLButtonElement} */ (html("button.primary", {}, verb));
  // One answer must never pass for the answer to two questions.
  if (dialog.open) return { heading, accept, isAccepted: Promise.resolve(false) };
  cancel.addEventListener("click", () => dialog.close());
  accept.addEventListener("click", () => dialog.close("accepted"));
  dialog.replaceChildren(heading, ...content.map((child) => child || ""), buttons(cancel, accept));
  dialog.returnValue = "";
  dialog.showModal();
  const isAccepted = new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "accepted"), { once: true });
  });
  return { heading, accept, isAccepted };
}
