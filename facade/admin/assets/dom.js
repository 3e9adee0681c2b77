// Building and updating the page. Text only ever becomes text nodes and attribute values, never markup.

const svgTags = new Set(['svg', 'path', 'line']);

// h makes an element from "tag.class.class", optional attributes, and children.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const el = svgTags.has(tag) ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
  const { class: more, width, ...attributes } = children[0]?.constructor === Object ? children.shift() : {};
  const names = [...classes, more].filter(Boolean).join(' ');
  if (names) el.setAttribute('class', names);
  if (width !== undefined) el.style.width = `${(100 * width).toFixed(2)}%`;
  for (const [name, value] of Object.entries(attributes)) {
    if (shown(value)) el.setAttribute(name, value === true ? '' : value);
  }
  el.append(...children.flat(Infinity).filter(child => shown(child) && child !== ''));
  return el;
}

const shown = value => value !== undefined && value !== null && value !== false;

// patch makes parent's children like the given ones, in place, so that focus,
// selection and open <details> outlast an update. Children with a data-key keep their identity.
export function patch(parent, children) {
  const keyed = new Map([...parent.children].filter(keyOf).map(el => [keyOf(el), el]));
  const keys = new Set(children.map(keyOf));
  for (const [key, el] of keyed) if (!keys.has(key)) el.remove();
  children.forEach((next, i) => {
    const here = parent.childNodes[i];
    const old = keyOf(next) ? keyed.get(keyOf(next)) : here && !keyOf(here) && here.nodeName === next.nodeName && here;
    keyed.delete(keyOf(next));
    if (old) update(old, next);
    else if (here && !keyOf(here) && !keyOf(next)) here.remove();
    if (old !== here || !old) parent.insertBefore(old || next, parent.childNodes[i] ?? null);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

let heights = new WeakMap();
addEventListener('resize', () => { heights = new WeakMap(); });

// steady stops elements from shrinking: borrowers come and go, and what is below them should not jump.
export function steady(elements) {
  for (const el of elements) {
    heights.set(el, Math.max(heights.get(el) ?? 0, el.offsetHeight));
    el.style.minHeight = `${heights.get(el)}px`;
  }
}

const keyOf = node => node.dataset?.key;

function update(old, next) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== next.data) old.data = next.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!next.hasAttribute(name) && name !== 'open') old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (name === 'style') old.style.width = next.style.width; // the policy forbids the attribute
    else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patch(old, [...next.childNodes]);
}
