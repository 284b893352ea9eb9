// Describes a page as a tree of views, and changes the document only where it differs. So focus,
// selections and typed text outlive a refresh. A string always becomes a text node, never markup.

/**
 * An attribute named onEVENT is a listener. "key" says which sibling a view is, if they can move.
 * @typedef {(event: any) => unknown} Listener
 * @typedef {Record<string, string | number | boolean | undefined | Listener>} Attributes
 * @typedef {{tag: string, attributes: Attributes, children: (View | string)[]}} View
 * @typedef {View | string | false | null | undefined} Child
 */

const SVG_TAGS = new Set(['svg', 'path', 'line']);

/**
 * What each element was last made from.
 * @type {WeakMap<Node, View>}
 */
const shown = new WeakMap();

/**
 * @param {string} selector A tag and its classes, as in "td.number".
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 * @returns {View}
 */
export function h(selector, attributes = {}, ...children) {
    const [tag, ...classes] = selector.split('.');
    return {
        tag,
        attributes: classes.length > 0 ? {class: classes.join(' '), ...attributes} : attributes,
        children: /** @type {(View | string)[]} */ (children.flat().filter(Boolean)),
    };
}

/** @param {Element} element @param {View} view */
function update(element, view) {
    const before = (shown.get(element) || {attributes: /** @type {Attributes} */ ({})}).attributes;
    for (const name of Object.keys({...before, ...view.attributes})) {
        const value = view.attributes[name];
        if (name === 'key' || value === before[name]) continue;
        if (name.startsWith('on')) Object.assign(element, {[name]: value || null});
        else if (value === undefined || value === false) element.removeAttribute(name);
        else element.setAttribute(name, value === true ? '' : String(value));
    }
    shown.set(element, view);
    render(element, view.children);
}

/** @param {View | string | undefined} view */
function identity(view) {
    return typeof view === 'object' ? `${view.tag} ${view.attributes.key || ''}` : '#text';
}

/** @param {View | string} view */
function create(view) {
    if (typeof view === 'string') return document.createTextNode(view);
    return SVG_TAGS.has(view.tag)
        ? document.createElementNS('http://www.w3.org/2000/svg', view.tag)
        : document.createElement(view.tag);
}

/**
 * Makes the parent's children match the views.
 * @param {Element} parent @param {Child[]} children
 */
export function render(parent, children) {
    const views = /** @type {(View | string)[]} */ (children.filter(Boolean));
    /** @type {Map<string, ChildNode[]>} */
    const spare = new Map();
    for (const node of parent.childNodes) {
        const name = identity(shown.get(node));
        spare.set(name, [...(spare.get(name) || []), node]);
    }
    const nodes = views.map(view => (spare.get(identity(view)) || []).shift() || create(view));
    for (const node of [...spare.values()].flat()) node.remove();

    // A node that is moved loses the focus, so the others are placed around the one that has it.
    /** @type {ChildNode | null} */
    let next = null;
    for (const node of [...nodes].reverse()) {
        const isPlaced = node.parentNode === parent && node.nextSibling === next;
        if (!isPlaced && !node.contains(document.activeElement)) parent.insertBefore(node, next);
        next = node;
    }
    nodes.forEach((node, index) => {
        const view = views[index];
        if (typeof view !== 'string') update(/** @type {Element} */ (node), view);
        else if (node.nodeValue !== view) node.nodeValue = view;
    });
}

/**
 * An element of index.html.
 * @param {string} id
 */
export function byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}
