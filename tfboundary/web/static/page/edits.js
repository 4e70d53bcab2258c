/** Each change that a user can make: do it, save it, and say so. */

import { count, make, quoted } from "./dom.js";
import { tell, warn } from "./notice.js";

export class Edits {
  #classifier;
  #undo = { name: "Undo", run: () => this.undo() };
  #download = { name: "Download", run: () => this.download() };

  /** @param {import("../tfboundary/index.js").Classifier} classifier */
  constructor(classifier) {
    this.#classifier = classifier;
  }

  /**
   * @param {Blob[]} pictures
   * @param {string} label
   */
  teach(pictures, label) {
    const what = pictures.length === 1 ? "a picture" : count(pictures.length, "picture");
    const done = this.#classifier.enroll(pictures, label);
    if (pictures.length > 1) tell(`Learning ${what}…`);
    return this.#finish(done, `Learned ${what} of ${quoted(label)}.`, this.#undo);
  }

  /**
   * @param {{ids?: number[], labels?: string[]}} which
   * @param {string} what
   */
  forget(which, what) {
    return this.#finish(this.#classifier.forget(which), `Forgot ${what}.`, this.#undo);
  }

  reset() {
    return this.#finish(this.#classifier.reset(), "Back to the model as it came.", this.#undo);
  }

  undo() {
    return this.#finish(this.#classifier.undo(), "Undone.");
  }

  async download() {
    const href = URL.createObjectURL(await this.#classifier.zip());
    make("a", { href, download: "taught.zip" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  /** Reports on pictures that were taught to an earlier model. */
  async afterUpdate() {
    const { examples, waiting } = this.#classifier;
    const again = examples.filter(({ taught }) => taught).length;
    const news = again ? `It has learned your ${count(again, "picture")} again.` : "";
    const offer = { name: "Start over", run: () => this.reset() };
    await this.#finish(Promise.resolve(), `The model has changed. ${news}`, offer);
    if (!waiting) return;
    const kept = "They are kept, and can be downloaded.";
    warn(`The new model has no room for ${waiting} of your pictures. ${kept}`, this.#download);
  }

  /**
   * @param {Promise<unknown>} change
   * @param {string} news
   * @param {import("./notice.js").Action} [offer]
   */
  async #finish(change, news, offer) {
    try {
      await change;
      await this.#classifier.save();
      tell(news, offer);
    } catch (error) {
      warn(error, Object(error).code === "storage" ? this.#download : undefined);
    }
  }
}
