/** Every stored example, by class, with the means to forget one or a whole class. */

import { count, find, make, quoted, stamp } from "./dom.js";

const FOLDED_EXAMPLES = 11;
const FOLDED_CLASSES = 60;

/** @typedef {import("../tfboundary/index.js").Example} Example */

export class Shelf {
  /** @type {Set<string | null>} The classes shown in full. Null stands for the list of classes. */
  #unfolded = new Set();
  #classifier;
  #thumbnails;
  #edits;

  /**
   * @param {import("../tfboundary/index.js").Classifier} classifier
   * @param {import("./thumbnails.js").Thumbnails} thumbnails
   * @param {import("./edits.js").Edits} edits
   */
  constructor(classifier, thumbnails, edits) {
    this.#classifier = classifier;
    this.#thumbnails = thumbnails;
    this.#edits = edits;
    classifier.addEventListener("change", () => this.#draw());
    find("#undo").onclick = () => edits.undo();
    find("#reset").onclick = () => edits.reset();
    find("#download").onclick = () => edits.download();
    find("#shelf").hidden = false;
    find("#forget-example").hidden = find("#footer").hidden = !classifier.capacity;
    this.#draw();
  }

  /** @param {number | undefined} id The example to mark as the reason for the answer. */
  highlight(id) {
    const list = find("#classes");
    list.querySelector(".nearest")?.classList.remove("nearest");
    list.querySelector(`[data-id="${id}"]`)?.classList.add("nearest");
  }

  #draw() {
    const { examples, capacity, waiting, canUndo, edited } = this.#classifier;
    /** @type {Map<string, Example[]>} */
    const classes = new Map();
    // What was taught last comes first, where it can be seen to arrive.
    const taught = examples.filter((example) => example.taught).reverse();
    const own = examples.filter((example) => !example.taught);
    own.sort((a, b) => a.label.localeCompare(b.label, undefined, { numeric: true }));
    for (const example of [...taught, ...own]) {
      if (!classes.get(example.label)?.push(example)) classes.set(example.label, [example]);
    }

    const hadFocus = find("#shelf").querySelector(":focus");
    const cards = this.#fold([...classes], null, FOLDED_CLASSES, (each) => this.#card(...each));
    find("#classes").replaceChildren(...cards);
    find("#tally").textContent = [
      `${count(examples.length, "example")} of ${count(classes.size, "class", "classes")}`,
      taught.length && `${taught.length} taught by you`,
      capacity && `room for ${capacity - examples.length} more`,
      waiting && `${waiting} waiting for room`,
    ]
      .filter(Boolean)
      .join(" · ");
    find("#tools").hidden = !capacity && !edited && !canUndo;
    find("#undo", HTMLButtonElement).disabled = !canUndo;
    find("#reset", HTMLButtonElement).disabled = !edited;
    find("#download", HTMLButtonElement).disabled = !taught.length && !waiting;
    if (hadFocus && (!hadFocus.isConnected || hadFocus.matches(":disabled"))) {
      find("#shelf-title").focus({ preventScroll: true });
    }
  }

  /**
   * @param {string} label
   * @param {Example[]} examples
   */
  #card(label, examples) {
    const card = stamp("#class");
    Object.assign(find("bdi", HTMLElement, card), { textContent: label, title: label });
    find("small", HTMLElement, card).textContent = String(examples.length);
    const title = `Forget the class ${label}`;
    const forget = find("button", HTMLElement, card);
    Object.assign(forget, { title, ariaLabel: title, hidden: !this.#classifier.capacity });
    forget.onclick = () => this.#edits.forget({ labels: [label] }, `the class ${quoted(label)}`);
    const thumbs = this.#fold(examples, label, FOLDED_EXAMPLES, (each) => this.#thumb(each));
    find(".thumbs", HTMLElement, card).append(...thumbs);
    return card;
  }

  /** @param {Example} example */
  #thumb(example) {
    const { id, label, source, taught } = example;
    const button = make("button", { className: "thumb", ariaLabel: `Example ${id} of ${label}` });
    button.dataset.id = String(id);
    this.#thumbnails.paint(button, example);
    button.onclick = () => {
      const dialog = find("#example", HTMLDialogElement);
      find("#example-label").textContent = label;
      find("#example-source").textContent = taught
        ? "You taught it this one."
        : `Came with the model${source ? `, from ${source}` : ""}`;
      this.#thumbnails.paint(find("#example-picture"), example);
      find("#forget-example").onclick = () => {
        dialog.close();
        this.#edits.forget({ ids: [id] }, `an example of ${quoted(label)}`);
      };
      dialog.showModal();
    };
    return button;
  }

  /**
   * Draws the first of a long list, and a button for the rest.
   * @template Item
   * @param {Item[]} items
   * @param {string | null} key
   * @param {number} most
   * @param {(item: Item) => HTMLElement} draw
   */
  #fold(items, key, most, draw) {
    if (items.length <= most + 1 || this.#unfolded.has(key)) return items.map(draw);
    const rest = items.length - most;
    const more = make("button", { className: "more", textContent: `+${rest}` });
    more.ariaLabel = `Show ${rest} more`;
    more.onclick = () => {
      this.#unfolded.add(key);
      const added = items.slice(most).map(draw);
      more.replaceWith(...added);
      (added[0].querySelector("button") ?? added[0]).focus();
    };
    return [...items.slice(0, most).map(draw), more];
  }
}
