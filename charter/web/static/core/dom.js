// A minimal virtual DOM. Views build nodes with `h`, and `render` patches only the differences, which preserves focus,
// input, selection and scroll position. Strings become text nodes and are never parsed as HTML.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const DOM_PROPERTIES = new Set(["value", "checked"]);
const virtualNodes = new WeakMap();

/** Create a virtual node: `h("a.big", {href}, "Text")`. Props are optional. `key` identifies it among its siblings. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const props = isProps(rest[0]) ? rest.shift() : {};
  const className = [...classes, props.class].filter(Boolean).join(" ");
  return new VirtualNode(tag || "div", { ...props, class: className }, rest, `${selector} ${props.key ?? ""}`);
}

/** Patch `parent` to contain `children`: virtual nodes, strings, externally managed DOM nodes, or arrays of those. */
export function render(parent, ...children) {
  const focusedElement = /** @type {HTMLElement} */ (document.activeElement);
  patchChildren(parent, children);
  if (focusedElement?.isConnected && focusedElement !== document.activeElement)
    focusedElement.focus({ preventScroll: true });
}

/** @type {(selector: string, parent?: ParentNode) => HTMLElement | null} */
export const findElement = (selector, parent = document) => parent.querySelector(selector);

/** @type {(selector: string, parent?: ParentNode) => HTMLElement[]} */
export const findElements = (selector, parent = document) => Array.from(parent.querySelectorAll(selector));

class VirtualNode {
  constructor(tag, props, children, identity) {
    this.tag = tag;
    this.props = props;
    this.children = children;
    this.identity = identity;
  }
}

const isProps = (value) => value?.constructor === Object;
const isRenderable = (child) => child != null && child !== false && child !== "";
const getIdentity = (node) => (node instanceof Text ? "#text" : virtualNodes.get(node)?.identity);

function patchChildren(parent, children) {
  const reusableNodes = Map.groupBy(parent.childNodes, getIdentity);
  const takeReusableNode = (identity) => reusableNodes.get(identity)?.shift();
  const nodes = children
    .flat(Infinity)
    .filter(isRenderable)
    .map((child) => {
      if (child instanceof Node) return child;
      if (child instanceof VirtualNode)
        return patchElement(takeReusableNode(child.identity) ?? createElement(child.tag, parent), child);
      const text = takeReusableNode("#text") ?? new Text();
      if (text.data !== String(child)) text.data = child;
      return text;
    });
  const retainedNodes = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!retainedNodes.has(node)) node.remove();
  let nextNode = parent.firstChild;
  for (const node of nodes) {
    if (node === nextNode) nextNode = nextNode.nextSibling;
    else parent.insertBefore(node, nextNode);
  }
}

function createElement(tag, parent) {
  const isSvg = tag === "svg" || parent.namespaceURI === SVG_NAMESPACE;
  return isSvg ? document.createElementNS(SVG_NAMESPACE, tag) : document.createElement(tag);
}

function patchElement(element, virtualNode) {
  const previousProps = virtualNodes.get(element)?.props ?? {};
  virtualNodes.set(element, virtualNode);
  // Patch the children first: a select's value can be set only after its options exist.
  patchChildren(element, virtualNode.children);
  for (const name of Object.keys({ ...previousProps, ...virtualNode.props })) {
    const value = virtualNode.props[name];
    if (DOM_PROPERTIES.has(name)) {
      if (element[name] !== value) element[name] = value ?? "";
    } else if (name.startsWith("on")) {
      element[name] = value;
    } else if (name !== "key" && value !== previousProps[name]) {
      setAttribute(element, name, value);
    }
  }
  return element;
}

function setAttribute(element, name, value) {
  if (name.startsWith("--")) element.style.setProperty(name, value);
  else if (name.startsWith("aria-") && value != null) element.setAttribute(name, value);
  else if (isRenderable(value)) element.setAttribute(name, value === true ? "" : value);
  else element.removeAttribute(name);
}
