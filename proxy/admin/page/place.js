// The address of what is shown, and how far each entry of the browser's history was scrolled.
import { withQuery } from "./api.js";

/** Parameters that rearrange a screen rather than lead to another. */
const ARRANGING = ["minutes", "sort", "rows", "filter", "show"];

/** @type {Map<number, number>} */
const scrolled = new Map();
let shown = { entry: 0, screen: "", hash: "" };

export function address() {
  const [view, query = ""] = location.hash.slice(2).split("?");
  return { view, query: Object.fromEntries(new URLSearchParams(query)) };
}

/** Without a new entry in the history. @type {(name: string, value: string) => void} */
export function setParameter(name, value) {
  const { view, query } = address();
  history.replaceState(history.state, "", withQuery(`#/${view}`, { ...query, after: "", [name]: value }));
}

export const isShown = () => shown.entry === history.state?.entry && shown.hash === location.hash;

/**
 * Shows what the address names: a new screen from its top, and one that is come back to where it was left.
 * @param {() => void} render
 * @returns {boolean} Whether it is another screen.
 */
export function arrive(render) {
  if (!history.state?.entry) history.replaceState({ entry: performance.timeOrigin + performance.now() }, "");
  const { view, query } = address();
  const screen = withQuery(view, { ...query, ...Object.fromEntries(ARRANGING.map((name) => [name, ""])) });
  const left = shown;
  shown = { entry: history.state.entry, screen, hash: location.hash };
  scrolled.set(left.entry, scrollY);
  render();
  if (shown.entry !== left.entry) scrollTo(0, scrolled.get(shown.entry) ?? (screen === left.screen ? scrollY : 0));
  return screen !== left.screen;
}

// The browser would do it before the screen is there.
history.scrollRestoration = "manual";
