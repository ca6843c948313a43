// Builds and updates elements. A string always becomes text, never markup.

/** @typedef {Node | string | null | false} Child */
/** @typedef {Record<string, string | number | null | false>} Attributes */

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
  for (const child of children) if (child) node.append(child);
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

/**
 * A button that acts is only ever kept for the same action, so that the focus cannot come to rest
 * on another message's.
 * @param {Node} a
 * @param {Node} b
 */
function isSameKind(a, b) {
  const action = (/** @type {Node} */ node) => node instanceof HTMLElement ? node.dataset.post : null;
  return a.nodeName === b.nodeName && action(a) === action(b);
}

/**
 * Makes `parent` hold the likes of `children`, and leaves alone what is already right, so that
 * the focus, the selection and the scroll position survive a live update.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function update(parent, children) {
  const wanted = [...html("div", {}, ...children).childNodes];
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
  wanted.forEach((fresh, index) => {
    const old = parent.childNodes[index];
    if (!old) {
      parent.append(fresh);
    } else if (!isSameKind(old, fresh)) {
      old.replaceWith(fresh);
    } else if (old instanceof Element && fresh instanceof Element) {
      for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of fresh.attributes) {
        if (old.getAttribute(name) !== value) old.setAttribute(name, value);
      }
      update(old, [...fresh.childNodes]);
    } else if (old.nodeValue !== fresh.nodeValue) {
      old.nodeValue = fresh.nodeValue;
    }
  });
}
