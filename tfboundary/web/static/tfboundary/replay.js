/** Keeps the graph in line with the log, and caches the work so that a reload need not redo it. */

import { BoundaryError } from "./errors.js";
import { plan } from "./log.js";
import { sketchOf, twinsAmong } from "./sketch.js";

// The graph's state is cached once following the log again would take this long.
const WORTH_CACHING_MS = 3000;

/**
 * @typedef {{embedding: Float32Array<ArrayBuffer>, sketch: number[]}} Embedded
 * @typedef {import("./log.js").Wanted & import("./memory.js").Slot} Stored
 */

export class Replay {
  /** @type {Stored[]} What the graph holds, oldest first. */
  stored = [];
  /** @type {Map<string, Embedded>} Of each input that was taught or prepared, by its name. */
  embedded = new Map();
  /** @type {Embedded | undefined} */
  #blank;
  #uncachedMs = 0;
  #parts;

  /** @param {import("./engine.js").Parts} parts */
  constructor(parts) {
    this.#parts = parts;
  }

  /** @param {(share: number) => void} onprogress */
  async start(onprogress) {
    const { file, journal, memory } = this.#parts;
    const cache = await journal.note("cache");
    if (cache?.checksum === file.checksum) {
      this.embedded = cache.embedded;
      await memory.restore(cache.snapshot);
    } else if (cache) {
      this.outdateCache();
    }
    await this.follow(onprogress);
    await this.cache();
  }

  /** @param {(share: number) => void} onprogress */
  async follow(onprogress = () => {}) {
    const { journal, memory } = this.#parts;
    const fresh = journal.standing().lessons.filter(({ name }) => !this.embedded.has(name));
    for (const [done, { name }] of fresh.entries()) {
      onprogress(done / fresh.length / 2);
      // A lesson that this model cannot use waits for one that can.
      await this.input(name)
        .then((copy) => this.embed(name, copy))
        .catch(console.warn);
    }

    const start = performance.now();
    const { wanted } = this.plan();
    const rowOf = (/** @type {string} */ name) => this.#rowOf(name);
    // Nothing of a forgotten example may stay in the cache.
    if (await memory.reach(wanted, rowOf, (s) => onprogress((1 + s) / 2))) this.outdateCache();
    const held = wanted.flatMap((each) => {
      const slot = memory.slots.get(each.key);
      return slot ? { ...each, ...slot } : [];
    });
    this.stored = held.sort((a, b) => a.id - b.id);
    this.#uncachedMs += performance.now() - start;
  }

  /** @param {import("./log.js").Change[]} proposed Changes to count as if they had been made. */
  plan(proposed = []) {
    const { file, journal } = this.#parts;
    const edits = journal.standing(proposed.map((change) => ({ ...change, step: "" })));
    return plan(edits, file, (name) => this.embedded.get(name)?.sketch);
  }

  /** @param {number} id */
  find(id) {
    const found = this.stored.find((each) => each.id === id);
    if (!found) throw new BoundaryError("example", `No stored example has the id ${id}.`);
    return found;
  }

  /** @param {string} name */
  async input(name) {
    const copy = await this.#parts.journal.input(name);
    if (!copy) throw new BoundaryError("example", "Another tab has just forgotten that example.");
    return copy;
  }

  /**
   * @param {string} name
   * @param {Blob} copy
   */
  async embed(name, copy) {
    if (this.embedded.has(name)) return;
    const start = performance.now();
    const embedded = await this.#run(copy);
    const { blank } = this.#parts.kind;
    if (blank) {
      this.#blank ??= await this.#run(blank.source);
      const [isBlank] = twinsAmong(embedded.sketch, [this.#blank]);
      if (isBlank) throw new BoundaryError("picture", blank.fault);
    }
    this.embedded.set(name, embedded);
    this.#uncachedMs += performance.now() - start;
  }

  /** @param {{name?: string, original?: Embedded}} example */
  embeddingOf({ name, original }) {
    const found = original ?? this.embedded.get(String(name));
    if (!found) throw new BoundaryError("example", `Nothing was prepared as ${name}.`);
    return found.embedding;
  }

  outdateCache() {
    this.#uncachedMs = Infinity;
  }

  async cache() {
    if (this.#uncachedMs < WORTH_CACHING_MS) return;
    const { file, journal, memory } = this.#parts;
    const names = new Set(journal.standing().lessons.map(({ name }) => name));
    const embedded = new Map([...this.embedded].filter(([name]) => names.has(name)));
    const { checksum, capacity } = file;
    const cache = capacity && { checksum, embedded, snapshot: await memory.snapshot() };
    await journal.setNote("cache", cache);
    this.#uncachedMs = 0;
  }

  /** @param {import("./kinds.js").Source} source */
  async #run(source) {
    const { kind, memory } = this.#parts;
    const embedding = await memory.embed(await kind.inputs(source));
    return { embedding, sketch: sketchOf(embedding) };
  }

  /** @param {string} name */
  async #rowOf(name) {
    const { kind, memory } = this.#parts;
    if (memory.takesEmbeddings) return { embeddings: this.embeddingOf({ name }) };
    return kind.inputs(await this.input(name));
  }
}
