// Builds and updates elements. Text only ever becomes a text node, so no name or payload can be markup.

const SVG = "http://www.w3.org/2000/svg";

export const h = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) => fill(document.createElementNS(SVG, tag), attributes, children);

const isShown = (value) => value !== null && value !== undefined && value !== false && value !== "";

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[name] = value;
    else if (isShown(value)) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(isShown));
  return element;
}

/** Gives `parent` these children, changing only what differs, so that focus, selection and scrolling last. */
export function show(parent, ...children) {
  patchChildren(parent, h("div", {}, children));
}

function patchChildren(parent, model) {
  const wanted = [...model.childNodes];
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
  wanted.forEach((node, at) => (parent.childNodes[at] ? patch(parent.childNodes[at], node) : parent.append(node)));
}

function patch(node, model) {
  if (node.nodeName !== model.nodeName) return node.replaceWith(model);
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== model.data) node.data = model.data;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!model.hasAttribute(name) && name !== "open") node.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  node.onclick = model.onclick;
  patchChildren(node, model);
}
