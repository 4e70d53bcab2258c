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

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 */
export function make(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

/**
 * As `Object.assign`, but what is so already is left alone, and so is not laid out again.
 * @param {Element} element
 * @param {object} properties
 */
export function set(element, properties) {
  for (const [name, value] of Object.entries(properties)) {
    if (Reflect.get(element, name) !== value) Reflect.set(element, name, value);
  }
}

/**
 * @param {Record<string, string | object>} parts By selector, an element's text or properties.
 * @param {ParentNode} [parent]
 */
export function fill(parts, parent) {
  for (const [selector, part] of Object.entries(parts)) {
    set(
      find(selector, HTMLElement, parent),
      typeof part === "string" ? { textContent: part } : part,
    );
  }
}

/** @typedef {{key: unknown, template: string, draw: (element: HTMLElement) => void}} Entry */

/**
 * Gives a list an element for each entry. One whose key is there already stays, so that no tap or
 * focus is lost. If the focused one goes, the button that takes its place gets the focus.
 * @param {HTMLElement} list
 * @param {Entry[]} entries
 */
export function fillList(list, entries) {
  const focused = list.querySelector("button:focus");
  const place = focused ? [...list.querySelectorAll("button")].findIndex((e) => e === focused) : 0;
  const old = new Map([...list.children].map((each) => [each.getAttribute("data-entry"), each]));
  const keys = new Set(entries.map(({ key }) => JSON.stringify(key)));
  for (const [key, element] of old) if (!keys.has(String(key))) element.remove();

  entries.forEach(({ key, template, draw }, at) => {
    const element = /** @type {HTMLElement} */ (old.get(JSON.stringify(key)) ?? stamp(template));
    if (list.children[at] !== element) {
      element.dataset.entry = JSON.stringify(key);
      list.insertBefore(element, list.children[at]);
    }
    draw(element);
  });
  if (!focused || list.matches(":focus-within")) return;
  const buttons = [...list.querySelectorAll("button")];
  const heir = buttons.find((each) => each === focused) ?? buttons[place] ?? buttons.at(-1);
  heir?.focus({ preventScroll: true });
}

/**
 * The first of a long list, and a button for more.
 * @param {Entry[]} entries
 * @param {number} most
 * @param {() => void} onclick
 * @returns {Entry[]}
 */
export function folded(entries, most, onclick) {
  const rest = entries.length - most;
  if (rest < 2) return entries;
  const more = { textContent: `+${rest}`, ariaLabel: `Show more of the other ${rest}`, onclick };
  const draw = (/** @type {HTMLElement} */ button) => set(button, more);
  return [...entries.slice(0, most), { key: ["more"], template: "#more", draw }];
}

/** @param {string} selector Of a template with one element in it. */
function stamp(selector) {
  return document.importNode(find(selector, HTMLTemplateElement).content, true).firstElementChild;
}

/** @param {Record<string, () => unknown>} actions By the selector of their buttons. */
export function onClick(actions) {
  for (const [selector, action] of Object.entries(actions)) {
    for (const button of document.querySelectorAll(selector)) {
      button.addEventListener("click", () => action());
    }
  }
}

/**
 * @param {string} selector Of a file input.
 * @param {(files: File[]) => unknown} take
 */
export function onFiles(selector, take) {
  const input = find(selector, HTMLInputElement);
  input.onchange = () => {
    if (input.files?.length) take([...input.files]);
    input.value = "";
  };
}

/**
 * Shows a picture or a sound, and frees the one that it replaces.
 * @param {Blob} picture
 * @param {(HTMLImageElement | HTMLAudioElement)[]} images
 */
export function showBlob(picture, ...images) {
  URL.revokeObjectURL(images[0].src);
  const url = URL.createObjectURL(picture);
  for (const image of images) image.src = url;
}

/**
 * @param {Blob} file
 * @param {string} name
 */
export function saveAs(file, name) {
  const href = URL.createObjectURL(file);
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {number} share */
export function percent(share) {
  return share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`;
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
