// Describes elements as data, and brings the document in line with such a description. What has not
// changed is left alone, so a live update keeps the focus, the selection and whatever was unfolded.
// A string only ever becomes a text node.

/**
 * @typedef {{ tag: string, props: Record<string, any>, children: Described[] }} Tag
 * @typedef {Tag | string} Described
 * @typedef {Described | number | false | null | undefined | Children} Child
 * @typedef {Child[]} Children
 */

const SVG = "http://www.w3.org/2000/svg";
/** What a user can change is set as a property, and compared with what is there now. */
const LIVE_PROPERTIES = new Set(["value", "checked"]);

/** @type {WeakMap<Node, Tag>} */
const described = new WeakMap();

/**
 * `selector` is a tag and its classes, as in "button.small". Besides attributes and `on…` handlers,
 * `props` takes `key`, which names an element among its siblings; `vars`, for CSS variables; and
 * `created`, which is called with the element once it is in the document.
 * @param {string} selector
 * @param {Record<string, any> | null} [props]
 * @param {Children} children
 * @returns {Tag}
 */
export function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split(".");
  const names = [...classes, props?.class].filter(Boolean).join(" ");
  return { tag, props: { ...props, class: names || undefined }, children: flatten(children) };
}

/**
 * @param {Children} children
 * @returns {Described[]}
 */
function flatten(children) {
  return children.flatMap((child) => {
    if (Array.isArray(child)) return flatten(child);
    if (typeof child === "number") return String(child);
    return child || [];
  });
}

/**
 * @param {Element} parent
 * @param {Children} children
 */
export function patch(parent, children) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of parent.childNodes) {
    const kind = kindOf(described.get(node) ?? "");
    if (!spare.get(kind)?.push(node)) spare.set(kind, [node]);
  }
  const pairs = flatten(children).map((child) => ({ child, node: spare.get(kindOf(child))?.shift() }));
  // Removals come first, so that what stays need not move and lose the focus.
  for (const nodes of spare.values()) nodes.forEach((node) => node.remove());
  let next = parent.firstChild;
  for (const { child, node = create(child, parent) } of pairs) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    if (typeof child !== "string") update(/** @type {HTMLElement} */ (node), child);
    else if (node.nodeValue !== child) node.nodeValue = child;
  }
}

/** @param {Described} child */
function kindOf(child) {
  return typeof child === "string" ? "" : `${child.tag} ${child.props.key ?? child.props.class?.split(" ")[0]}`;
}

/**
 * @param {Described} child
 * @param {Element} parent
 * @returns {ChildNode}
 */
function create(child, parent) {
  if (typeof child === "string") return document.createTextNode(child);
  const isDrawn = child.tag === "svg" || parent.namespaceURI === SVG;
  return isDrawn ? document.createElementNS(SVG, child.tag) : document.createElement(child.tag);
}

/**
 * @param {HTMLElement} element
 * @param {Tag} tag
 */
function update(element, tag) {
  const before = described.get(element);
  if (before === tag) return;
  described.set(element, tag);
  // A select's value needs its options.
  patch(element, tag.children);
  for (const name of Object.keys({ ...before?.props, ...tag.props })) {
    const value = tag.props[name];
    if (name === "key" || name === "created") continue;
    if (name === "vars") {
      for (const [own, set] of Object.entries(value ?? {})) element.style.setProperty(`--${own}`, String(set));
    } else if (name.startsWith("on") || LIVE_PROPERTIES.has(name)) {
      if (Reflect.get(element, name) !== value) Reflect.set(element, name, value ?? null);
    } else if (value !== before?.props[name]) {
      if (value === undefined || value === null || value === false) element.removeAttribute(name);
      else element.setAttribute(name, value === true ? "" : value);
    }
  }
  if (!before && tag.props.created) queueMicrotask(() => tag.props.created(element));
}

/**
 * A handler that takes a field's new value.
 * @param {(value: string) => void} take
 */
export function withValue(take) {
  return (/** @type {Event} */ event) => take(/** @type {HTMLInputElement} */ (event.target).value);
}

/**
 * A handler that keeps a form from being posted.
 * @param {() => unknown} submit
 */
export function onSubmit(submit) {
  return (/** @type {Event} */ event) => {
    event.preventDefault();
    submit();
  };
}
