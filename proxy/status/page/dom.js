// Builds and updates elements. Data enters the page only here, and only as text or an attribute's value.

const present = (value) => value !== null && value !== undefined && value !== false;

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (present(value)) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(present));
  return element;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const keyOf = (node) => node.dataset?.key;

/** Gives `parent` these children by changing only what differs, so that focus, selection and open folds survive. */
export function update(parent, children) {
  const wanted = children.filter(present);
  const keys = new Set(wanted.map(keyOf));
  for (const old of [...parent.childNodes]) {
    if (keyOf(old) !== undefined && !keys.has(keyOf(old))) old.remove();
  }
  const unused = [...parent.childNodes];
  wanted.forEach((fresh, position) => {
    const match = unused.findIndex((old) => old.nodeName === fresh.nodeName && keyOf(old) === keyOf(fresh));
    const node = match < 0 ? fresh : copy(fresh, unused.splice(match, 1)[0]);
    if (parent.childNodes[position] !== node) parent.insertBefore(node, parent.childNodes[position] ?? null);
  });
  for (const old of unused) old.remove();
}

/** Runs `change`, then gives the focus back: an element loses it when it moves, or is built anew in another list. */
export function keepingFocus(change) {
  const focused = document.activeElement;
  const section = focused.closest("section");
  const key = focused.closest("[data-key]")?.dataset.key;
  change();
  if (!section || document.activeElement === focused) return;
  const rebuilt = section.querySelector(`[data-key="${CSS.escape(key)}"] ${focused.localName}`);
  const heir = focused.isConnected ? focused : rebuilt;
  heir?.closest("details")?.setAttribute("open", "");
  heir?.focus({ preventScroll: true });
}

function copy(fresh, old) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  update(old, [...fresh.childNodes]);
  return old;
}
