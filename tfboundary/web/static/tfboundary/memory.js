/** The stored examples: the graph holds their embeddings and votes, and this holds the rest. */

import { BoundaryError } from "./errors.js";
import { fit } from "./pixels.js";

const STORED = 0;
const FULL = 1;
// Two runs on one picture differ by less than this share of the distance to other classes.
const ROUNDING = 1e-4;

/**
 * @typedef {object} Lesson A taught picture, kept so that any later model can enrol it.
 * @property {string} name Its file name, which is random.
 * @property {string} label
 * @property {Uint8Array<ArrayBuffer>} png
 *
 * @typedef {import("./index.js").Example & {column: number}} Entry `column` is its class's place
 *   in the graph's probabilities. The `source` of a taught one is the name of its lesson.
 *
 * @typedef {object} Snapshot
 * @property {Entry[]} entries
 * @property {Lesson[]} lessons
 * @property {string[]} forgotten Keys of the file's examples and classes that are to stay out.
 * @property {import("./graph.js").Arrays | null} state The graph's, if it can learn.
 */

/** Its lists are replaced and never changed, so snapshots share them. */
export class Memory {
  /** @type {Lesson[]} */
  lessons = [];
  /** @type {string[]} */
  forgotten = [];
  #graph;
  #file;

  /**
   * @param {import("./graph.js").Graph} graph
   * @param {import("./metadata.js").Metadata} file
   */
  constructor(graph, file) {
    this.#graph = graph;
    this.#file = file;
    /** @type {Entry[]} */
    this.entries = file.examples.map(({ id, class: column, source }) => {
      return { id, label: file.classes[column], source, taught: false, column };
    });
  }

  /** The lessons that this model has no room for. */
  get waiting() {
    const stored = new Set(this.entries.map(({ source }) => source));
    return this.lessons.filter(({ name }) => !stored.has(name));
  }

  /** @returns {Promise<Snapshot>} */
  async snapshot() {
    const { entries, lessons, forgotten } = this;
    const unused = new Int32Array(1);
    const state = this.#file.capacity ? await this.#graph.run("get_state", { unused }) : null;
    return { entries, lessons, forgotten, state };
  }

  /** @param {Snapshot} snapshot One of this same file. */
  async restore({ entries, lessons, forgotten, state }) {
    if (state) await this.#graph.run("set_state", state);
    Object.assign(this, { entries, lessons, forgotten });
  }

  /**
   * Repeats on this file, which must be untouched, what another was taught.
   * @param {Snapshot} snapshot
   */
  async carryOver({ lessons, forgotten }) {
    Object.assign(this, { lessons, forgotten });
    // The file holds a lesson already if it was enrolled from the downloaded zip.
    this.entries = this.entries.map((entry) => {
      const lesson = lessons.find(({ name }) => entry.source?.endsWith(name));
      return lesson ? { ...entry, source: lesson.name, taught: true } : entry;
    });
    if (!this.#file.capacity) return;
    const keys = new Set(forgotten);
    const unwanted = this.entries.filter((entry) => {
      return !entry.taught && (keys.has(exampleKey(entry)) || keys.has(classKey(entry.label)));
    });
    await this.forget(unwanted, []);
  }

  /**
   * @param {import("./pixels.js").Source} picture
   * @returns {Promise<import("./index.js").Explanation>}
   */
  async explain(picture) {
    return this.#vote(await this.#pixels(picture));
  }

  /**
   * @param {Lesson} lesson
   * @returns {Promise<number>} Its id.
   */
  async learn(lesson) {
    const inputs = await this.#pixels(new Blob([lesson.png]));
    // The same picture under another name would tie with this one, and win for being older.
    const { neighbors } = await this.#vote(inputs);
    const near = ROUNDING * Math.max(...neighbors.map(({ distance }) => distance));
    const ids = neighbors.filter(({ distance }) => distance <= near).map(({ id }) => id);
    // The graph may store a correction a little way from its own picture, so compare those too.
    const twins = this.lessons.filter(({ png }) => areEqual(png, lesson.png));
    const copies = this.entries.filter(({ id, source }) => {
      return ids.includes(id) || twins.some(({ name }) => name === source);
    });
    await this.#remove(copies.filter(({ label }) => label !== lesson.label));
    const id = await this.#store(lesson, inputs);
    this.lessons = [...this.lessons, lesson];
    return id;
  }

  /**
   * @param {Entry[]} entries
   * @param {string[]} labels Classes to keep out of later models too.
   */
  async forget(entries, labels) {
    await this.#remove(entries);
    this.lessons = this.lessons.filter(({ label }) => !labels.includes(label));
    this.forgotten = [...new Set([...this.forgotten, ...labels.map(classKey)])];
    for (const lesson of this.waiting) {
      if (this.entries.length === this.#file.capacity) break;
      // One that this model cannot use goes on waiting, and must not hold up the rest.
      await this.#pixels(new Blob([lesson.png]))
        .then((inputs) => this.#store(lesson, inputs))
        .catch(console.warn);
    }
  }

  /** @param {Entry[]} entries */
  async #remove(entries) {
    for (const { id } of entries) await this.#graph.run("forget", { ids: Int32Array.of(id) });
    const keys = entries.filter(({ taught }) => !taught).map(exampleKey);
    this.forgotten = [...this.forgotten, ...keys];
    this.entries = this.entries.filter((entry) => !entries.includes(entry));
    this.lessons = this.lessons.filter(({ name }) => !entries.some((e) => e.source === name));
  }

  /**
   * @param {Lesson} lesson
   * @param {Uint8Array<ArrayBuffer>} inputs
   */
  async #store({ name, label }, inputs) {
    const column = this.#columnFor(label);
    const row = { inputs, label: Int32Array.of(column) };
    const { id, status } = await this.#graph.run("enroll", row);
    if (status[0] === FULL) {
      const limit = `The store is full: this model holds at most ${this.#file.capacity} examples.`;
      throw new BoundaryError("full", `${limit} Forget some to make room.`);
    }
    if (status[0] !== STORED) throw unusable();
    this.entries = [...this.entries, { id: id[0], label, source: name, taught: true, column }];
    return id[0];
  }

  /**
   * A class's own column, or else a spare one. Unless the store is full, there is always one.
   * @param {string} label
   */
  #columnFor(label) {
    const classmate = this.entries.find((entry) => entry.label === label);
    if (classmate) return classmate.column;
    const taken = new Set(this.entries.map(({ column }) => column));
    const own = this.#file.classes.indexOf(label);
    if (own >= 0 && !taken.has(own)) return own;
    let column = (this.#file.capacity ?? 0) - 1;
    while (column > 0 && taken.has(column)) column--;
    return column;
  }

  /** @param {import("./pixels.js").Source} picture */
  async #pixels(picture) {
    return (await fit(picture, () => this.#file.shape)).data;
  }

  /** @param {Uint8Array<ArrayBuffer>} inputs */
  async #vote(inputs) {
    const outputs = await this.#graph.run("classify", { inputs });
    const { probabilities, neighbor_distances: distances, neighbor_weights: weights } = outputs;
    if (this.entries.length && !Number.isFinite(distances[0])) throw unusable();
    const [winner] = outputs.label;
    /** @type {Map<number, import("./index.js").Neighbor>} */
    const voters = new Map();
    outputs.neighbor_ids.forEach((id, rank) => {
      const entry = this.entries.find((each) => each.id === id);
      if (!entry) return;
      const { column, ...example } = entry;
      // Several trees of a forest may vote for one example.
      const weight = (voters.get(id)?.weight ?? 0) + (weights?.[rank] ?? probabilities[column]);
      voters.set(id, { ...example, distance: distances[rank], weight });
    });
    return {
      label: this.entries.find(({ column }) => column === winner)?.label ?? null,
      confidence: probabilities[winner] ?? 0,
      unknown: Boolean(outputs.unknown[0]),
      neighbors: [...voters.values()],
    };
  }
}

/**
 * Ids change when a model is trained again, so an example is known by its source if it has one.
 * @param {Entry} entry
 */
function exampleKey({ label, source, id }) {
  return JSON.stringify([label, source ?? id]);
}

/** @param {string} label */
function classKey(label) {
  return JSON.stringify([label]);
}

/**
 * @param {Uint8Array} one
 * @param {Uint8Array} other
 */
function areEqual(one, other) {
  return one.length === other.length && one.every((byte, at) => byte === other[at]);
}

function unusable() {
  return new BoundaryError("picture", "The model gives no finite embedding for that picture.");
}
