/** The two ways to teach: shots of a named class, and correcting an answer. */

import { count, find, make, showBlob } from "./dom.js";
import { warn } from "./notice.js";

const ENOUGH_SHOTS = 3;
const SHOTS_SHOWN = 5;
const MOST_CHOICES = 12;

const name = find("#name", HTMLInputElement);

export class Teaching {
  #classifier;
  #stage;
  #thumbnails;
  #edits;

  /**
   * @param {import("../tfboundary/index.js").Classifier} classifier
   * @param {import("./stage.js").Stage} stage
   * @param {import("./thumbnails.js").Thumbnails} thumbnails
   * @param {import("./edits.js").Edits} edits
   */
  constructor(classifier, stage, thumbnails, edits) {
    this.#classifier = classifier;
    this.#stage = stage;
    this.#thumbnails = thumbnails;
    this.#edits = edits;
    if (!classifier.capacity) {
      find("#teach-title").textContent = "This model cannot be taught";
      find("#teach-hint").textContent =
        "Its examples are fixed in a tree or a forest. Train it with --index=set to teach it here.";
      find("#teach-fields").hidden = find("#correct").hidden = true;
      return;
    }
    const chooser = find("#files", HTMLInputElement);
    find("#teach-fields", HTMLFieldSetElement).disabled = false;
    find("#teach").onsubmit = (event) => {
      event.preventDefault();
      this.#shoot().catch(warn);
    };
    find("#add-photos").onclick = () => this.#hasName() && chooser.click();
    chooser.onchange = () => {
      this.teachFiles([...(chooser.files ?? [])]);
      chooser.value = "";
    };
    find("#correct").onclick = () => this.#correct().catch(warn);
    name.oninput = () => this.#draw();
    classifier.addEventListener("change", () => this.#draw());
    this.#draw();
  }

  /** @param {File[]} files */
  teachFiles(files) {
    if (files.length && this.#hasName()) this.#edits.teach(files, this.#labelFor(name.value));
  }

  async #shoot() {
    if (!this.#hasName()) return;
    const label = this.#labelFor(name.value);
    const picture = await this.#stage.still();
    if (!picture) return warn("Start the camera or choose a photo first.");
    if (!matchMedia("(prefers-reduced-motion)").matches) {
      find("#stage").animate({ filter: ["brightness(1.8)", "none"] }, 250);
    }
    await this.#edits.teach([picture], label);
  }

  async #correct() {
    // The camera moves on while the dialog is open, so the picture is taken now.
    const picture = await this.#stage.still();
    if (!picture) return;
    const dialog = find("#correction", HTMLDialogElement);
    const other = find("#correction-name", HTMLInputElement);
    const choose = (/** @type {string} */ label) => {
      dialog.close();
      this.#edits.teach([picture], label);
    };
    const { neighbors } = await this.#classifier.explain(picture);
    const ranked = new Set([...neighbors.map(({ label }) => label), ...this.#classifier.classes]);
    const choices = [...ranked].slice(0, MOST_CHOICES).map((label) => {
      return make("button", { textContent: label, dir: "auto", onclick: () => choose(label) });
    });
    find("#choices").replaceChildren(...choices);
    showBlob(find("#correction-picture", HTMLImageElement), picture);
    other.value = "";
    find("#correction-form").onsubmit = (event) => {
      event.preventDefault();
      choose(this.#labelFor(other.value));
    };
    dialog.showModal();
  }

  #hasName() {
    if (name.value.trim()) return true;
    warn("Name the class first.");
    name.focus();
    return false;
  }

  /**
   * A phone's keyboard adds capitals and spaces, which should not found a second class.
   * @param {string} typed
   */
  #labelFor(typed) {
    const { classes } = this.#classifier;
    const tidy = typed.trim().normalize();
    const isAlike = (/** @type {string} */ label) =>
      label.trim().normalize().toLowerCase() === tidy.toLowerCase();
    return classes.includes(tidy) ? tidy : (classes.find(isAlike) ?? tidy);
  }

  #draw() {
    const { classes, examples } = this.#classifier;
    find("#names").replaceChildren(...classes.map((value) => make("option", { value })));
    const label = this.#labelFor(name.value);
    const own = examples.filter((example) => example.label === label);
    const shots = own.slice(-SHOTS_SHOWN).map((example) => {
      const shot = make("span", { className: "thumb" });
      this.#thumbnails.paint(shot, example);
      return shot;
    });
    while (shots.length < ENOUGH_SHOTS) shots.push(make("span", { className: "slot" }));
    find("#shots").replaceChildren(...shots);

    let hint = `It knows this from ${count(own.length, "example")}.`;
    if (own.length < ENOUGH_SHOTS) hint = "Now one from another angle.";
    if (!own.length) hint = "Take a few shots of it.";
    find("#teach-hint").textContent = hint;
  }
}
