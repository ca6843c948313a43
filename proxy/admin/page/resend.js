// Lets an operator mend a message's envelope, and sends it again as a new message.
import { ApiError, call, causeOf } from "./api.js";
import { html } from "./dom.js";
import { ask } from "./notices.js";

const LARGEST_TO_EDIT = 256 << 10;

/** One with secrets is never shown, so it is mended in a file. @param {string} path Of a message. */
async function editableEnvelope(path) {
  /** @type {import("./api.js").Message} */
  const { size, has_attachments } = await call(path);
  if (size > LARGEST_TO_EDIT && !has_attachments) return null;
  const { body, has_secrets } = await call(`${path}?body=exact`);
  return has_secrets || body === null || body.length > LARGEST_TO_EDIT ? null : String(body);
}

/** @type {import("./actions.js").Flow} */
export async function resend(path) {
  const envelope = await editableEnvelope(path.replace("/resend", ""));
  const editor = /** @type {HTMLTextAreaElement} */ (
    html("textarea", { "aria-label": "Envelope", spellcheck: "false" }, envelope));
  const unchanged = editor.value;
  const picker = /** @type {HTMLInputElement} */ (html("input", { type: "file" }));
  const refusal = html("p.toned.bad", { role: "alert" });
  const content = [
    html("p", {}, "It gets a new MessageID, so its target takes it for a new one even if it has the old. " +
      "It keeps its headers and attachments. The old one is discarded, unless it was delivered."),
    envelope === null ? html("p.soft", {}, "It is large or holds secrets, so to mend it, download it.") : editor,
    html("label", {}, "Or send the envelope in a file", picker),
    refusal,
  ];
  // A refusal brings the dialog back, so that no edit is lost.
  while (await ask("Resend it as a new message?", "Resend", ...content).isAccepted) {
    const [file] = picker.files ?? [];
    const edit = editor.value === unchanged ? undefined : editor.value;
    try {
      const answer = await call(path, "POST", file ?? edit);
      location.hash = `#/message?id=${answer.id}`;
      return answer;
    } catch (error) {
      if (!(error instanceof ApiError) || error.status >= 500) throw error;
      refusal.textContent = causeOf(error);
    }
  }
  return null;
}
