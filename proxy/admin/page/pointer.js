// Keeps a click from landing on something other than what it was aimed at.

const AIMING_MS = 10000;
const REACTION_MS = 1000;

const pointer = { x: -1, y: -1, usedAt: -Infinity };
/** @type {{button: ?Element, at: number}} */
let intruder = { button: null, at: 0 };

const buttonUnderPointer = () => document.elementFromPoint(pointer.x, pointer.y)?.closest("button") ?? null;

/** Whether the operator may be aiming at something in it. @param {Element} element */
export const isAimedAt = (element) => performance.now() - pointer.usedAt < AIMING_MS &&
  element.contains(document.elementFromPoint(pointer.x, pointer.y));

/** Changes the page, and notes a button that this puts under the pointer. @param {() => void} change */
export function underPointer(change) {
  const before = buttonUnderPointer();
  change();
  const after = buttonUnderPointer();
  if (after !== before) intruder = { button: after, at: performance.now() };
}

/** A key's click has no count. @param {MouseEvent} click */
export const hitsIntruder = ({ detail, target }) =>
  detail > 0 && target === intruder.button && performance.now() - intruder.at < REACTION_MS;

for (const type of /** @type {const} */ (["pointermove", "pointerdown"])) {
  document.addEventListener(type, ({ clientX, clientY }) => {
    Object.assign(pointer, { x: clientX, y: clientY, usedAt: performance.now() });
  });
}

// The first click of a double click may have put anything in the way of the second.
document.addEventListener("click", (click) => {
  if (click.detail < 2 || !(click.target instanceof Element) || !click.target.closest("button, a")) return;
  click.preventDefault();
  click.stopPropagation();
}, { capture: true });
