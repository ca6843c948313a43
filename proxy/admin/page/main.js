// Chooses the view by the address, keeps it live, and performs its buttons' actions.
import { ApiError, call, signIn } from "./api.js";
import { html, update } from "./dom.js";
import { endpointView, overview } from "./endpoints.js";
import { forgetListing, messageView, messagesView } from "./messages.js";
import { action, badge, bar, bytes, capital, counted, empty, session } from "./parts.js";
import { jobs } from "./problems.js";
import { routingView } from "./routing.js";
import { sequencesView } from "./sequences.js";

/** @typedef {import("./dom.js").Child} Child */
/**
 * @typedef {(query: import("./api.js").Query, status: import("./api.js").Status,
 *   comeBackSoon: () => void) => Promise<Child[]>} View
 */

const REFRESH_MS = 2000;
const OUTCOME_MS = 12000;

/** @type {Map<string, View>} */
const VIEWS = new Map([
  ["endpoint", endpointView], ["message", messageView], ["messages", messagesView], ["sequences", sequencesView],
  ["routing", routingView],
]);

const find = (/** @type {string} */ selector) => /** @type {HTMLElement} */ (document.querySelector(selector));
const causeOf = (/** @type {unknown} */ error) =>
  error instanceof ApiError ? capital(error.message) : "The proxy does not answer";

let timer = 0;
let latestTurn = 0;
let endedJobs = "";

function signInForm() {
  return html("form.card.sign-in", {}, html("h1", {}, "Sign in"),
    html("p.soft", {}, "Paste the admin token, or open the link that ", html("code", {}, "rmproxy status"), " prints."),
    html("input", { name: "token", type: "password", "aria-label": "Admin token", autocomplete: "off" }),
    html("button.primary", {}, "Sign in"));
}

/** @param {import("./api.js").Status} status */
function take(status) {
  session.now = Date.parse(status.now);
  session.readOnly = status.read_only;
  const unwell = status.endpoints.filter(({ health }) => health !== "ok").length;
  document.title = unwell > 0 ? `(${unwell}) rmproxy` : "rmproxy";
  find("footer").textContent = `rmproxy ${status.version} · ${counted(status.connections, "connection")} · ` +
    `${bytes(status.store.free_bytes)} of disk free${status.read_only ? " · read-only" : ""}`;
  const ended = status.jobs.map(({ ended_at }) => ended_at).join();
  if (ended !== endedJobs) forgetListing();
  endedJobs = ended;
}

async function refresh() {
  clearTimeout(timer);
  const turn = ++latestTurn;
  const [name, query = ""] = location.hash.slice(2).split("?");
  let delay = REFRESH_MS;
  let pulse = "live";
  /** @type {?Child[]} */
  let content = null;
  try {
    const status = await call("status");
    take(status);
    const view = VIEWS.get(name) ?? overview;
    const parameters = Object.fromEntries(new URLSearchParams(query));
    content = [jobs(status), ...await view(parameters, status, () => { delay = 0; })];
  } catch (error) {
    if (!(error instanceof ApiError)) pulse = "offline";
    else content = [error.status === 401 ? signInForm() : empty(causeOf(error))];
  }
  if (turn !== latestTurn) return;
  if (content) update(find("main"), content);
  update(find("#pulse"), [badge(pulse)]);
  for (const tab of document.querySelectorAll("header nav a")) {
    tab.ariaCurrent = tab.getAttribute("href") === `#/${name}` ? "page" : null;
  }
  if (!document.hidden) timer = setTimeout(refresh, delay);
}

function showAfresh() {
  forgetListing();
  return refresh();
}

/** @param {HTMLButtonElement} button */
async function act(button) {
  const { post: path = "", confirm: question } = button.dataset;
  if (question && !confirm(question)) return;
  button.disabled = true;
  let outcome;
  try {
    const answer = await call(path, "POST");
    const undo = /^messages\/\d+\/discard$/.test(path) && action("Undo", path.replace("discard", "restore"));
    outcome = html("div.card.good", {}, bar(capital(answer.outcome ?? `started: ${answer.title}`), undo));
  } catch (error) {
    outcome = html("div.card.bad", {}, causeOf(error));
  }
  find("#outcomes").replaceChildren(outcome);
  setTimeout(() => outcome.remove(), OUTCOME_MS);
  await showAfresh();
}

document.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLButtonElement && target.dataset.post) act(target);
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const { token, search } = Object.fromEntries(new FormData(/** @type {HTMLFormElement} */ (event.target)));
  if (token !== undefined) signIn(String(token));
  else location.hash = `#/messages?${new URLSearchParams({ search: String(search).trim() })}`;
  showAfresh();
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  find("#search input").focus();
});

document.addEventListener("visibilitychange", refresh);
addEventListener("hashchange", async () => {
  await showAfresh();
  if (document.activeElement === document.body) find("main").focus({ preventScroll: true });
});

const linkedToken = new URLSearchParams(location.search).get("token");
if (linkedToken !== null) {
  signIn(linkedToken);
  history.replaceState(null, "", location.pathname + location.hash);
}
refresh();
