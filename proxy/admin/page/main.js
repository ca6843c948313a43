// Chooses the view by the address, keeps it live, and says when it is not.
import { act } from "./actions.js";
import { ApiError, call, causeOf, hasToken, signIn } from "./api.js";
import { auditView, forgetAudit } from "./audit.js";
import { find, html, update } from "./dom.js";
import { endpointView, overview } from "./endpoints.js";
import { forgetListing } from "./listing.js";
import { messageView } from "./message.js";
import { messagesView } from "./messages.js";
import { badge, bytes, counted, empty, session } from "./parts.js";
import { address, arrive, isShown, setParameter } from "./place.js";
import { isAimedAt, underPointer } from "./pointer.js";
import { jobs } from "./problems.js";
import { routingView } from "./routing.js";
import { sequencesView } from "./sequences.js";

/** @typedef {import("./dom.js").Child} Child */
/**
 * @typedef {(query: import("./api.js").Query, status: import("./api.js").Status,
 *   comeBackSoon: () => void) => Promise<Child[]>} View
 */

const REFRESH_MS = 2000;

/** @type {Map<string, View>} */
const VIEWS = new Map([
  ["endpoint", endpointView], ["message", messageView], ["messages", messagesView], ["sequences", sequencesView],
  ["routing", routingView], ["audit", auditView],
]);

let timer = 0;
let latestTurn = 0;
let endedJobs = "";
/** When the proxy gave what is on the screen; null if it gave none of it. @type {?Date} */
let seenAt = null;

function signInForm() {
  return html("form.card.sign-in", {}, html("h1", {}, "Sign in"),
    html("p.soft", {}, "Paste the admin token, or open the link that ", html("code", {}, "rmproxy status"), " prints."),
    html("input", { name: "token", type: "password", "aria-label": "Admin token", autocomplete: "off" }),
    hasToken() && html("p.toned.bad", { role: "alert" },
      "The proxy does not know that token. ", html("code", {}, "rmproxy token"), " prints the right one."),
    html("button.primary", {}, "Sign in"));
}

/** @param {import("./api.js").Status} status */
function take(status) {
  session.now = Date.parse(status.now);
  session.readOnly = status.read_only;
  const unwell = status.endpoints.filter(({ health }) => health !== "ok").length;
  document.title = unwell > 0 ? `(${unwell}) rmproxy` : "rmproxy";
  find("footer").textContent = `rmproxy ${status.version} · ${counted(status.connections, "connection")} · ` +
    `${bytes(status.store.free_bytes)} of disk free`;
  const ended = status.jobs.map(({ ended_at }) => ended_at).join();
  if (ended !== endedJobs) forgetListing();
  endedJobs = ended;
}

/** @param {Child[]} content */
function show(content) {
  const main = find("main");
  if (isShown()) return update(main, content, isAimedAt);
  const isAnotherScreen = arrive(() => update(main, content));
  if (isAnotherScreen && !(document.activeElement instanceof HTMLInputElement)) main.focus({ preventScroll: true });
}

/** @param {"live" | "read-only" | "signed out" | "offline"} standing */
function showStanding(standing) {
  const isOffline = standing === "offline";
  if (isOffline) document.title = "(offline) rmproxy";
  document.body.classList.toggle("offline", isOffline);
  update(find("#pulse"), [badge(standing === "read-only" ? "live" : standing)]);
  update(find("#standing"), [
    isOffline && html("p.bad", {}, html("b", {}, "The proxy does not answer. "),
      seenAt && `This is how things stood at ${seenAt.toLocaleTimeString()}.`),
    standing === "read-only" && html("p.busy", {}, html("b", {}, "Read-only. "), "This token can look, but not act. ",
      html("button", { id: "sign-out" }, "Use another token")),
  ]);
}

async function refresh() {
  clearTimeout(timer);
  const turn = ++latestTurn;
  const { view, query } = address();
  const asked = location.hash;
  let delay = REFRESH_MS;
  /** @type {Parameters<typeof showStanding>[0]} */
  let standing;
  /** @type {?Child[]} */
  let content = null;
  try {
    const status = await call("status");
    take(status);
    content = [jobs(status), ...await (VIEWS.get(view) ?? overview)(query, status, () => { delay = 0; })];
    standing = status.read_only ? "read-only" : "live";
  } catch (error) {
    standing = !(error instanceof ApiError) ? "offline" : error.status === 401 ? "signed out" : "live";
    if (standing !== "offline") content = [standing === "live" ? empty(causeOf(error)) : signInForm()];
  }
  if (turn !== latestTurn || asked !== location.hash) return;
  if (content || !isShown()) seenAt = content && new Date();
  underPointer(() => {
    showStanding(standing);
    if (content || !isShown()) show(content ?? [empty("This will be shown when the proxy answers.")]);
  });
  for (const tab of document.querySelectorAll("header nav a")) {
    tab.ariaCurrent = tab.getAttribute("href") === `#/${view}` ? "page" : null;
  }
  if (!document.hidden) timer = setTimeout(refresh, delay);
}

function showAfresh() {
  forgetAudit();
  forgetListing();
  refresh();
}

document.addEventListener("click", async (click) => {
  const { target } = click;
  if (!(target instanceof HTMLButtonElement)) return;
  if (target.id === "sign-out") signIn("");
  if (target.id === "sign-out" || target.id === "look-again") showAfresh();
  if (target.dataset.post && await act(target, click)) refresh();
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  const { token, search } = Object.fromEntries(new FormData(form));
  if (token !== undefined) signIn(String(token));
  else location.hash = `#/${form.dataset.view ?? "messages"}?${new URLSearchParams({ search: String(search).trim() })}`;
  find("main").focus({ preventScroll: true });
  showAfresh();
});

document.addEventListener("input", ({ target }) => {
  if (!(target instanceof HTMLInputElement) || target.name !== "filter") return;
  setParameter("filter", target.value);
  refresh();
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || (event.target instanceof Element && event.target.closest("input, dialog"))) return;
  event.preventDefault();
  /** @type {HTMLInputElement} */ (find("#search input")).select();
});

document.addEventListener("visibilitychange", refresh);
addEventListener("hashchange", forgetAudit);
addEventListener("hashchange", refresh);

const linkedToken = new URLSearchParams(location.search).get("token");
if (linkedToken !== null) {
  signIn(linkedToken);
  history.replaceState(null, "", location.pathname + location.hash);
}
refresh();
