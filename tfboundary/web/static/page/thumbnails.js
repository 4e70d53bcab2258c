/** The stored examples' pictures, each fetched from the worker once. */

/** @typedef {import("../tfboundary/index.js").Example} Example */

export class Thumbnails {
  /** @type {Map<string, Promise<string | null>>} */
  #urls = new Map();
  #classifier;

  /** @param {import("../tfboundary/index.js").Classifier} classifier */
  constructor(classifier) {
    this.#classifier = classifier;
    classifier.addEventListener("change", () => this.#prune());
  }

  /**
   * Makes an example the background of an element.
   * @param {HTMLElement} element
   * @param {Example} example
   */
  async paint(element, example) {
    const key = keyOf(example);
    if (element.dataset.example === key) return;
    element.dataset.example = key;
    element.classList.toggle("taught", example.taught);
    if (!this.#urls.has(key)) this.#urls.set(key, this.#fetch(example.id));
    const url = await this.#urls.get(key);
    if (element.dataset.example !== key) return;
    element.style.backgroundImage = url ? `url("${url}")` : "";
    element.dataset.blank = url ? "" : `#${example.id}`;
  }

  /** @param {number} id */
  async #fetch(id) {
    // It may have been forgotten while this call waited its turn.
    const picture = await this.#classifier.picture(id).catch(() => null);
    return picture && URL.createObjectURL(picture);
  }

  #prune() {
    const stored = new Set(this.#classifier.examples.map(keyOf));
    for (const [key, url] of this.#urls) {
      if (stored.has(key)) continue;
      this.#urls.delete(key);
      url.then((each) => each && URL.revokeObjectURL(each));
    }
  }
}

/**
 * An id alone will not do, since undoing frees it for the next example.
 * @param {Example} example
 */
function keyOf({ id, source }) {
  return `${id} ${source}`;
}
