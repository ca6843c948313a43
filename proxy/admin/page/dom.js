// Builds and updates elements. A string always becomes text, never markup.

/** @typedef {Node | string | null | false} Child */
/** @typedef {Record<string, string | number | null | false>} Attributes */

export const find = (/** @type {string} */ selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/**
 * @template {Element} E
 * @param {E} node
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null && value !== false) node.setAttribute(name, String(value));
  }
  // What is absent keeps its place, so that a live update finds the rest where it was.
  for (const child of children) node.append(child || "");
  return node;
}

/**
 * @param {string} selector A tag and its classes, as in "div.card".
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function html(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), { class: classes.join(" ") || null, ...attributes }, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** A row's name, or a button's action. @param {Node} node */
const keyOf = (node) => node instanceof HTMLElement ? node.dataset.key ?? node.dataset.post : undefined;

/** @typedef {(rows: Element) => boolean} IsHeld */

/**
 * A row or a button is only ever kept for the same thing, so that neither the focus nor the pointer
 * can come to rest on another's.
 * @param {ChildNode} old
 * @param {ChildNode} fresh
 * @param {IsHeld} isHeld
 */
function renew(old, fresh, isHeld) {
  if (old.nodeName !== fresh.nodeName || keyOf(old) !== keyOf(fresh)) {
    old.replaceWith(fresh);
  } else if (old instanceof Element && fresh instanceof Element) {
    for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of fresh.attributes) {
      if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    if (old instanceof HTMLInputElement && fresh.hasAttribute("value") && old !== document.activeElement) {
      old.value = old.defaultValue;
    }
    (fresh.hasAttribute("data-rows") ? renewRows : renewChildren)(old, [...fresh.childNodes], isHeld);
  } else if (old.nodeValue !== fresh.nodeValue) {
    old.nodeValue = fresh.nodeValue;
  }
}

/** @type {(parent: Element, wanted: ChildNode[], isHeld: IsHeld) => void} */
function renewChildren(parent, wanted, isHeld) {
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
  wanted.forEach((fresh, index) => {
    const old = parent.childNodes[index];
    if (old) renew(old, fresh, isHeld);
    else parent.append(fresh);
  });
}

/**
 * While they are held, no row moves: one that has gone stays, disabled, and a new one comes last.
 * @type {(parent: Element, wanted: ChildNode[], isHeld: IsHeld) => void}
 */
function renewRows(parent, wanted, isHeld) {
  const holds = isHeld(parent);
  const keys = new Set(wanted.map(keyOf));
  for (const row of [...parent.childNodes].filter((each) => !keys.has(keyOf(each)))) {
    if (holds && row instanceof HTMLElement) {
      row.classList.add("gone");
      for (const button of row.querySelectorAll("button")) button.disabled = true;
    } else {
      row.remove();
    }
  }
  const kept = new Map([...parent.childNodes].map((row) => [keyOf(row), row]));
  wanted.forEach((fresh, index) => {
    const old = kept.get(keyOf(fresh));
    if (old) renew(old, fresh, isHeld);
    const row = old?.isConnected ? old : fresh;
    if (holds ? !old : parent.childNodes[index] !== row) {
      parent.insertBefore(row, holds ? null : parent.childNodes[index] ?? null);
    }
  });
}

/**
 * Makes `parent` hold the likes of `children`, and leaves alone what is already right, so that
 * the focus, the selection and the scroll position survive a live update. The children of an
 * element with `data-rows` are known by their `data-key`.
 * @param {Element} parent
 * @param {Child[]} children
 * @param {IsHeld} isHeld
 */
export function update(parent, children, isHeld = () => false) {
  renewChildren(parent, [...html("div", {}, ...children).childNodes], isHeld);
}
