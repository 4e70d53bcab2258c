/**
 * Runs a tfboundary model of photos, sounds or text in a worker, and teaches it. docs/web.md has
 * the guide.
 *
 * @example
 * const classifier = await load("model.tflite");
 * await classifier.enroll(video, "mug");
 * const { label, unknown, classmates } = await classifier.explain(video);
 */

import { CAPTURES, Connection } from "./connection.js";
import { BoundaryError } from "./errors.js";
import { hear } from "./microphone.js";
import { toWav } from "./waves.js";

export { BoundaryError };
export { record } from "./microphone.js";

/**
 * @typedef {ImageBitmapSource} Picture A file or Blob, or a video, image, canvas, ImageBitmap or
 *   ImageData. Pass a photo as its file, since an image element has had its colours managed.
 * @typedef {Blob | import("./waves.js").Wave} Sound A file, or one channel's samples and rate.
 * @typedef {Picture | Sound | string} Input
 *
 * @typedef {object} Example
 * @property {number} id
 * @property {string} label
 * @property {string | null} source The name of its file, unless the model is private.
 * @property {boolean} taught Whether it was enrolled in this browser.
 *
 * @typedef {object} Answer
 * @property {string | null} label Null only when there are no examples.
 * @property {number} confidence From 0 to 1.
 * @property {boolean} unknown Whether the input is too far from every class.
 *
 * @typedef {object} Reasons Both lists come nearest first.
 * @property {(Example & {distance: number, weight: number})[]} neighbors The examples that voted.
 * @property {(Example & {distance: number})[]} classmates Examples of the answered class.
 * @property {Where} [where] If it was asked for.
 *
 * @typedef {object} Where Each pixel's share in two scores, row by row, at the model's size.
 * @property {Float32Array} like In how like its first classmate the input is.
 * @property {Float32Array} unlike In the square of that one's distance.
 * @property {number} width
 * @property {number} height
 *
 * @typedef {Answer & Reasons} Explanation
 * @typedef {Answer & {margin: number}} Guess `margin` is how much further the next class is.
 *
 * @typedef {object} Unpacked An example from an earlier download. `enroll` takes it as it is.
 * @property {Blob | string} input
 * @property {string | null} label
 * @property {boolean} [isGuess]
 * @property {string} [key]
 *
 * @typedef {"model" | "runtime" | "lessons"} Task Loading downloads the first two, and then enrols
 *   what was taught.
 * @typedef {(share: number, task: Task) => void} OnProgress
 */

/**
 * Loads a file from `tfboundary export --target=web`, with whatever was saved for it.
 * @param {string | URL} url
 * @param {object} [options]
 * @param {string} [options.name] What `save` stores under. By default the model's path.
 * @param {OnProgress} [options.onprogress] Told how far each task has got.
 */
export async function load(url, { name, onprogress } = {}) {
  if (!("rawJSON" in JSON)) {
    const needed = "Chrome 122, Firefox 135 or Safari 18.4";
    throw new BoundaryError("model", `This browser is too old. It takes ${needed}, or later.`);
  }
  const { href, pathname } = new URL(url, location.href);
  return Classifier.open(href, name ?? pathname, onprogress);
}

/** Calls take turns, in the order made. A "change" event follows any change to the examples. */
export class Classifier extends EventTarget {
  /** @type {"image" | "sound" | "text"} What it takes. */
  kind = "image";
  /** @type {readonly Example[]} The stored examples, oldest first. */
  examples = [];
  /** @type {string[]} The labels that have examples. Integer labels are given as text. */
  classes = [];
  /** @type {import("./log.js").Lesson[]} All that was taught in this browser, stored or waiting. */
  lessons = [];
  /** How many lessons are kept aside because this model has no room for them. */
  waiting = 0;
  /** @type {number | null} The most examples that it holds, or null if it cannot be taught. */
  capacity = null;
  /** @type {number | null} The distance beyond which an input is unknown, if any ever is. */
  threshold = null;
  /** Whether `explain` can say where. */
  hasMap = false;
  /** The length of a sound's clip. */
  seconds = 0;
  /** Whether anything has been taught or forgotten. */
  edited = false;
  canUndo = false;
  /** Whether what was saved came from another model file, and so was enrolled again. */
  updated = false;
  /** Whether the browser would not give up what was saved, so that `load` started without it. */
  unreadable = false;
  /** Which of the WebAssembly builds in litert/ this browser runs, so as to cache only that. */
  build = "";
  #engine;
  #otherTabs;

  /** @type {(url: string, name: string, onprogress?: OnProgress) => Promise<Classifier>} */
  static async open(url, name, onprogress) {
    const classifier = new Classifier(name, onprogress);
    try {
      Object.assign(classifier, await classifier.#engine.call("open", url, name));
    } catch (error) {
      classifier.close();
      throw error;
    }
    return classifier;
  }

  /**
   * @private
   * @param {string} name
   * @param {OnProgress} [onprogress]
   */
  constructor(name, onprogress) {
    super();
    this.#engine = new Connection((contents) => {
      Object.assign(this, contents);
      this.dispatchEvent(new Event("change"));
    }, onprogress);
    this.#otherTabs = new BroadcastChannel(`tfboundary:${name}`);
    this.#otherTabs.onmessage = () => this.#engine.call("refresh").catch(console.warn);
  }

  /**
   * @param {Input} input
   * @returns {Promise<Answer>}
   */
  async classify(input) {
    const { label, confidence, unknown } = await this.explain(input);
    return { label, confidence, unknown };
  }

  /**
   * Classifies an input, and gives the stored examples behind the answer.
   * @param {Input} input
   * @param {{where?: boolean}} [options]
   */
  explain(input, { where = false } = {}) {
    return this.#engine.call("explain", this.#capture(input), where);
  }

  /**
   * Explains each word that a microphone hears. A steady sound is told of when its class changes.
   * @param {MediaStream} stream
   * @param {(answer: Explanation, sound: Blob) => void} onword
   * @returns {Promise<() => void>} The function that stops listening.
   */
  listen(stream, onword) {
    /** @type {string | null} */
    let steady = null;
    let waiting = 0;
    return hear(stream, this.seconds, async (sound, isSteady) => {
      if (isSteady && waiting) return; // A slow device must not fall ever further behind.
      waiting++;
      const answer = await this.explain(sound).finally(() => waiting--);
      const isNews = !isSteady || (!answer.unknown && answer.label !== steady);
      if (isSteady) steady = answer.unknown ? null : answer.label;
      if (isNews) onword(answer, toWav(sound));
    });
  }

  /** @param {Sound} sound Gives a WAV file for each word in it, or each clip of a long sound. */
  split(sound) {
    return this.#engine.call("split", this.#capture(sound));
  }

  /**
   * Stores inputs of a known or new class: all of them, or on an error none. One that is stored
   * already is stored once, under the new label.
   * @param {Input | Unpacked | (Input | Unpacked)[]} inputs
   * @param {string | number} label
   * @param {object} [options]
   * @param {string} [options.batch] Calls in a row with the same one are undone together.
   * @param {boolean} [options.wait] Whether what does not fit waits for room, and is no error.
   * @returns {Promise<number[]>} The ids of those that are stored.
   */
  enroll(inputs, label, { batch, wait } = {}) {
    const given = [inputs].flat().map(async (each) => {
      const { input = each, key } = Object(each);
      return { input: await this.#capture(input), key };
    });
    return this.#engine.call("enroll", Promise.all(given), String(label ?? ""), { batch, wait });
  }

  /**
   * Removes examples, or classes with all their examples.
   * @param {{ids?: number[], labels?: (string | number)[]}} which
   * @returns {Promise<number[]>} The ids removed.
   */
  forget({ ids = [], labels = [] }) {
    return this.#engine.call("forget", ids, labels.map(String));
  }

  /** Drops all that was taught, and brings back all that was forgotten. */
  reset() {
    return this.#engine.call("reset");
  }

  /**
   * Takes back this tab's last `enroll`, `forget` or `reset`. Resolves to false if there was none,
   * or if another tab's edits have left nothing of it to take back.
   */
  undo() {
    return this.#engine.call("undo");
  }

  /** Keeps the changes so far in this browser, for the next `load` and for other open tabs. */
  async save() {
    await this.#engine.call("save");
    this.#otherTabs.postMessage("saved");
  }

  /** @param {number[]} ids Gives what it would answer for each example, had it not that one. */
  review(ids) {
    return this.#engine.call("review", ids);
  }

  /**
   * Runs the network on an input, so that `guess` need not. Gives a small `preview` of it, and
   * its `key`, which is also its lesson's name if it is taught.
   * @param {Input} input
   */
  prepare(input) {
    return this.#engine.call("prepare", this.#capture(input));
  }

  /** @param {string[]} keys Gives the present answer for each prepared input. */
  guess(keys) {
    return this.#engine.call("guess", keys);
  }

  /**
   * The keys of a few prepared inputs that between them stand for all of these.
   * @param {string[]} keys
   * @param {number} count
   */
  typical(keys, count) {
    return this.#engine.call("typical", keys, count);
  }

  /**
   * A data set for `tfboundary train` or `enroll`.
   * @param {import("./archive.js").Entry[]} [entries] By default, all that was taught.
   */
  zip(entries) {
    return this.#engine.call("zip", entries);
  }

  /** The model as it stands now, as a file that answers the same anywhere. */
  tflite() {
    return this.#engine.call("tflite");
  }

  /** @param {Blob} download From `zip` or `tflite`. Gives the examples that it was taught. */
  unpack(download) {
    return this.#engine.call("unpack", download);
  }

  /** @param {number} id Gives that example's picture, sound or text, or null if it is private. */
  picture(id) {
    return this.#engine.call("picture", id);
  }

  /** Frees the model's memory. Calls that are waiting, and later ones, are rejected. */
  close() {
    this.#engine.end("The classifier is closed.");
    this.#otherTabs.close();
  }

  /** @param {Input} input This starts at once, so a video gives its present frame. */
  #capture(input) {
    return CAPTURES[this.kind](input);
  }
}
