/** What the worker does for each call of a `Classifier`: edits, their history, and saving. */

import { BoundaryError } from "./errors.js";
import { openGraph } from "./graph.js";
import { Memory } from "./memory.js";
import { readMetadata } from "./metadata.js";
import { fit, toPng } from "./pixels.js";
import * as storage from "./storage.js";
import { zipLessons } from "./zip.js";

const UNDO_STEPS = 20;
// A taught picture is kept at up to the area of this square, as the next model may be larger.
const KEPT_SIDE = 600;

/**
 * @typedef {import("./memory.js").Snapshot} Snapshot
 * @typedef {import("./pixels.js").Source} Source
 */

/**
 * @param {Uint8Array<ArrayBuffer>} bytes The model file.
 * @param {string} name What to save under.
 */
export async function openEngine(bytes, name) {
  const file = readMetadata(bytes);
  const graph = await openGraph(bytes);
  const memory = new Memory(graph, file);
  const engine = new Engine(file, memory, await memory.snapshot(), name);
  const facts = { capacity: file.capacity, threshold: file.threshold, build: graph.build };
  return { engine, facts: { ...facts, updated: await engine.reload() } };
}

export class Engine {
  /** @type {Snapshot[]} */
  #history = [];
  #couldRead = false;
  #file;
  #memory;
  #untouched;
  #name;

  /**
   * @param {import("./metadata.js").Metadata} file
   * @param {Memory} memory
   * @param {Snapshot} untouched
   * @param {string} name
   */
  constructor(file, memory, untouched, name) {
    this.#file = file;
    this.#memory = memory;
    this.#untouched = untouched;
    this.#name = name;
  }

  contents() {
    const { entries, lessons, forgotten, waiting } = this.#memory;
    return {
      examples: entries.map(({ id, label, source, taught }) => ({ id, label, source, taught })),
      waiting: waiting.length,
      edited: lessons.length + forgotten.length > 0,
      canUndo: this.#history.length > 0,
    };
  }

  /** @param {Source} picture */
  explain(picture) {
    return this.#memory.explain(picture);
  }

  /**
   * @param {Source[]} pictures
   * @param {string} label
   */
  enroll(pictures, label) {
    return this.#edit(async () => {
      if (!label.trim()) throw new BoundaryError("label", "Give the class a name.");
      const ids = [];
      for (const picture of pictures) {
        const [high, low] = crypto.getRandomValues(new Uint32Array(2));
        const name = `taught-${high.toString(36)}${low.toString(36)}.png`;
        ids.push(await this.#memory.learn({ name, label, png: await this.#copyToKeep(picture) }));
      }
      return ids;
    });
  }

  /**
   * @param {number[]} ids
   * @param {string[]} labels
   */
  forget(ids, labels) {
    return this.#edit(async () => {
      const { entries } = this.#memory;
      const stray = labels.find((label) => !entries.some((entry) => entry.label === label));
      if (stray !== undefined) throw new BoundaryError("label", `There is no class “${stray}”.`);
      for (const id of ids) this.#entry(id);
      const gone = entries.filter(({ id, label }) => ids.includes(id) || labels.includes(label));
      await this.#memory.forget(gone, labels);
      return gone.map(({ id }) => id);
    });
  }

  async reset() {
    await this.#remember(() => this.#memory.restore(this.#untouched));
  }

  async undo() {
    const previous = this.#history.pop();
    if (previous) await this.#memory.restore(previous);
    return Boolean(previous);
  }

  async save() {
    if (!this.#couldRead) {
      const cause = "What this browser saved cannot be read, or it refuses to store data";
      throw new BoundaryError("storage", `${cause}, so changes will not survive a reload.`);
    }
    const snapshot = await this.#memory.snapshot();
    await storage.write(this.#name, { ...snapshot, checksum: this.#file.checksum });
  }

  /** Goes back to what was saved. Returns whether that was taught to another model. */
  async reload() {
    const saved = await storage.read(this.#name).catch(() => null);
    this.#couldRead = saved !== null;
    if (!saved) return false;
    const isOurs = saved.checksum === this.#file.checksum;
    this.#history = [];
    await this.#memory.restore(isOurs ? saved : this.#untouched);
    if (!isOurs) await this.#memory.carryOver(saved);
    return !isOurs && this.contents().edited;
  }

  zip() {
    return zipLessons(this.#memory.lessons);
  }

  /**
   * @param {number} id
   * @returns {Promise<Blob | null>}
   */
  async picture(id) {
    const { source } = this.#entry(id);
    const lesson = this.#memory.lessons.find(({ name }) => name === source);
    if (lesson) return new Blob([lesson.png], { type: "image/png" });
    const example = this.#file.examples.find((each) => each.id === id);
    const place = example?.jpeg ?? example?.input ?? example?.thumbnail;
    if (!place) return null;
    const { offset, dtype, shape } = place;
    const Values = dtype === "float32" ? Float32Array : Uint8Array;
    const size = shape.reduce((product, side) => product * side, Values.BYTES_PER_ELEMENT);
    const { buffer } = this.#file.arrays.slice(offset, offset + size);
    if (example?.jpeg) return new Blob([buffer], { type: "image/jpeg" });
    return toPng({ data: Uint8Array.from(new Values(buffer)), shape });
  }

  /** @param {number} id */
  #entry(id) {
    const entry = this.#memory.entries.find((each) => each.id === id);
    if (!entry) throw new BoundaryError("example", `No stored example has the id ${id}.`);
    return entry;
  }

  /**
   * A lossless copy with none of the photo's tags. It is what gets enrolled, so that a reload, a
   * later model and Python all start from the same pixels.
   * @param {Source} picture
   */
  async #copyToKeep(picture) {
    const most = Math.max(KEPT_SIDE, ...this.#file.shape);
    const copy = await fit(picture, (height, width) => {
      const zoom = Math.min(1, most / Math.sqrt(height * width));
      return [Math.ceil(height * zoom), Math.ceil(width * zoom), 3];
    });
    return new Uint8Array(await (await toPng(copy)).arrayBuffer());
  }

  /**
   * @template T
   * @param {() => Promise<T>} change
   */
  #edit(change) {
    if (this.#file.capacity) return this.#remember(change);
    throw new BoundaryError("fixed", "This model cannot be taught, as it has no capacity.");
  }

  /**
   * Makes a change as one step of the history, or not at all.
   * @template T
   * @param {() => Promise<T>} change
   */
  async #remember(change) {
    const before = await this.#memory.snapshot();
    try {
      const result = await change();
      this.#history = [...this.#history, before].slice(-UNDO_STEPS);
      return result;
    } catch (error) {
      await this.#memory.restore(before);
      throw error;
    }
  }
}
