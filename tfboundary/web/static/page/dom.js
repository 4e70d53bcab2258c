/** Users' text only ever reaches the page through `textContent` and attributes. */

/**
 * @template {Element} [T=HTMLElement]
 * @param {string} selector
 * @param {new () => T} [type]
 * @param {ParentNode} [parent]
 * @returns {T}
 */
export function find(selector, type, parent = document) {
  const element = parent.querySelector(selector);
  if (element instanceof (type ?? HTMLElement)) return /** @type {T} */ (element);
  throw new Error(`The page lacks ${selector}.`);
}

/** @param {string} selector Of a template with one element in it. */
export function stamp(selector) {
  const { content } = find(selector, HTMLTemplateElement);
  return find("*", HTMLElement, document.importNode(content, true));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 */
export function make(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

/**
 * Shows a picture, and frees the one that it replaces.
 * @param {HTMLImageElement} image
 * @param {Blob} picture
 */
export function showBlob(image, picture) {
  URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(picture);
}

/**
 * @param {number} number
 * @param {string} one
 */
export function count(number, one, many = `${one}s`) {
  return `${number.toLocaleString("en")} ${number === 1 ? one : many}`;
}

/** @param {string} label Isolated, so that its direction does not turn the sentence round. */
export function quoted(label) {
  return `“\u2068${label}\u2069”`;
}
