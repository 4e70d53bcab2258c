/** The examples in the running graph, which is edited only through the file's own signatures. */

import { BoundaryError } from "./errors.js";

const STORED = 0;
const CHECKPOINTS = 4;
// Enrolling costs about as much as forgetting this many.
const ENROLMENT_COST = 10;

/**
 * @typedef {import("./graph.js").Arrays} Arrays
 * @typedef {import("./log.js").Wanted} Wanted
 *
 * @typedef {{id: number, label: string, column: number}} Slot `column` is its class's place in the
 *   graph's probabilities.
 *
 * @typedef {object} Snapshot
 * @property {ReadonlyMap<Wanted["key"], Slot>} slots By the key of what each holds, oldest first.
 * @property {Arrays} state The graph's tensors, of which nothing here knows the meaning.
 */

export class Memory {
  /** @type {Snapshot[]} The file as it came, and then states from just before a removal. */
  #checkpoints = [];
  #graph;
  #file;

  /**
   * @param {import("./graph.js").Graph} graph
   * @param {import("./metadata.js").Metadata} file
   */
  constructor(graph, file) {
    this.#graph = graph;
    this.#file = file;
    /** Whether a row may be `{embeddings}` in place of `{inputs}`, which spares the network. */
    this.takesEmbeddings = "classify_many" in graph.signatures;
    this.hasMap = "explain" in graph.signatures;
    /** @type {Map<Wanted["key"], Slot>} */
    this.slots = new Map(
      file.examples.map(({ id, label, class: column }) => [id, { id, label, column }]),
    );
  }

  /** @returns {Promise<Snapshot>} */
  async snapshot() {
    const state = await this.#graph.run("get_state", { unused: new Int32Array(1) });
    return { slots: new Map(this.slots), state };
  }

  /** @param {Snapshot} snapshot One of this same file. */
  async restore({ slots, state }) {
    await this.#noteUntouched();
    await this.#graph.run("set_state", state);
    this.slots = new Map(slots);
  }

  /**
   * Makes the graph hold these examples and no others, from the nearest state that is known.
   * @param {Wanted[]} wanted
   * @param {(name: string) => Promise<Arrays>} rowOf Gives what a lesson is enrolled from.
   * @param {(share: number) => void} onprogress
   * @returns {Promise<boolean>} Whether an example was removed.
   */
  async reach(wanted, rowOf, onprogress) {
    const cost = (/** @type {Snapshot["slots"]} */ slots) => {
      const { surplus, arrivals } = this.#difference(slots, wanted);
      // The file's own examples cannot be enrolled, as it may lack their inputs.
      if (arrivals.some(({ original }) => original)) return Infinity;
      return ENROLMENT_COST * arrivals.length + surplus.length;
    };
    if (!cost(this.slots)) return false;
    await this.#noteUntouched();

    const start = this.#checkpoints.reduce((a, b) => (cost(b.slots) < cost(a.slots) ? b : a));
    const removes = this.#difference(this.slots, wanted).surplus.length > 0;
    if (removes && this.#checkpoints.push(await this.snapshot()) > CHECKPOINTS) {
      this.#checkpoints.splice(1, 1);
    }
    if (cost(start.slots) < cost(this.slots)) await this.restore(start);

    const { surplus, arrivals } = this.#difference(this.slots, wanted);
    for (const [key, { id }] of surplus) {
      await this.#graph.run("forget", { ids: Int32Array.of(id) });
      this.slots.delete(key);
    }
    for (const [done, { key, label, name }] of arrivals.entries()) {
      onprogress(done / arrivals.length);
      // One that cannot be enrolled stays out, and must not hold up the rest.
      await rowOf(String(name))
        .then((row) => this.#enroll(key, label, row))
        .catch(console.warn);
    }
    return removes;
  }

  /** @param {Arrays} inputs */
  async embed(inputs) {
    const { embeddings } = await this.#graph.run("embed", inputs);
    if (!embeddings.every(Number.isFinite)) throw unusable();
    return /** @type {Float32Array<ArrayBuffer>} */ (embeddings);
  }

  /**
   * @param {Arrays} inputs
   * @param {boolean} withMaps
   */
  async explain(inputs, withMaps) {
    if (withMaps && !this.hasMap) {
      throw new BoundaryError("model", "This model has no map of where.");
    }
    const outputs = await (this.takesEmbeddings && !withMaps
      ? this.#graph.run("classify_embedded", { embeddings: await this.embed(inputs) })
      : this.#graph.run(withMaps ? "explain" : "classify", inputs));
    if (!this.slots.size) return this.#voteIn(outputs);
    if (!Number.isFinite(outputs.neighbor_distances[0])) throw unusable();
    const { like, unlike } = /** @type {Record<string, Float32Array>} */ (outputs);
    const [height, width] = this.#file.shape;
    return {
      ...this.#voteIn(outputs),
      ...(withMaps && { where: { like, unlike, height, width } }),
    };
  }

  /** @param {Float32Array[]} embeddings */
  async voteOnEach(embeddings) {
    const many = this.#graph.signatures.classify_many;
    const votes = [];
    while (votes.length < embeddings.length) {
      const some = embeddings.slice(votes.length, votes.length + many);
      const rows = new Float32Array(many * some[0].length);
      some.forEach((each, row) => rows.set(each, row * each.length));
      const outputs = Object.entries(await this.#graph.run("classify_many", { embeddings: rows }));
      for (const row of some.keys()) {
        const own = outputs.map(([name, all]) => {
          return [name, all.subarray((row * all.length) / many, ((row + 1) * all.length) / many)];
        });
        votes.push(this.#voteIn(Object.fromEntries(own)));
      }
    }
    return votes;
  }

  /** @param {{id: number, embeddings: Arrays[string]}[]} examples Each is left out in its turn. */
  async voteWithout(examples) {
    const { state } = await this.snapshot();
    const votes = [];
    for (const { id, embeddings } of examples) {
      try {
        await this.#graph.run("forget", { ids: Int32Array.of(id) });
        votes.push(this.#voteIn(await this.#graph.run("classify_embedded", { embeddings })));
      } finally {
        await this.#graph.run("set_state", state);
      }
    }
    return votes;
  }

  /**
   * What must be forgotten and enrolled. The graph keeps a trained centre until its class is empty.
   * So that order leaves no trace, a class is emptied as it loses the last of the file's examples.
   * @param {Snapshot["slots"]} slots
   * @param {Wanted[]} wanted
   */
  #difference(slots, wanted) {
    const { examples, store } = this.#file;
    const held = examples.filter((e) => slots.has(e.id) && store.centres?.counts[e.class]);
    const ending = new Set(held.map(({ label }) => label));
    for (const { original, label } of wanted) if (original) ending.delete(label);
    const staying = wanted.filter(({ key, label }) => slots.has(key) && !ending.has(label));
    const keys = new Set(staying.map(({ key }) => key));
    return {
      surplus: [...slots].filter(([key]) => !keys.has(key)),
      arrivals: wanted.filter(({ key }) => !keys.has(key)),
    };
  }

  /** @param {Arrays} outputs Of any signature that classifies, for one row. */
  #voteIn(outputs) {
    const { probabilities, neighbor_distances: distances, neighbor_weights: weights } = outputs;
    const slots = new Map(this.slots.values().map((slot) => [slot.id, slot]));
    const [winner] = outputs.label;
    /** @type {Map<number, {id: number, distance: number, weight: number}>} */
    const voters = new Map();
    outputs.neighbor_ids.forEach((id, rank) => {
      const slot = slots.get(id);
      if (!slot) return;
      // Several trees of a forest may vote for one example.
      const share = weights?.[rank] ?? probabilities[slot.column];
      const weight = (voters.get(id)?.weight ?? 0) + share;
      voters.set(id, { id, distance: distances[rank], weight });
    });
    // A file without a list of classmates has the voters of that class.
    const { classmate_ids: ids, classmate_distances: gaps } = outputs;
    const near = ids ? [...ids].map((id, at) => ({ id, distance: gaps[at] })) : voters.values();
    return {
      label: slots.values().find(({ column }) => column === winner)?.label ?? null,
      confidence: probabilities[winner] ?? 0,
      unknown: Boolean(outputs.unknown[0]),
      neighbors: [...voters.values()],
      classmates: [...near].filter(({ id }) => slots.get(id)?.column === winner),
    };
  }

  async #noteUntouched() {
    if (!this.#checkpoints.length) this.#checkpoints.push(await this.snapshot());
  }

  /**
   * @param {Wanted["key"]} key
   * @param {string} label
   * @param {Arrays} row
   */
  async #enroll(key, label, row) {
    const column = this.#columnFor(label);
    const signature = row.embeddings ? "enroll_embedded" : "enroll";
    const { id, status } = await this.#graph.run(signature, {
      ...row,
      label: Int32Array.of(column),
    });
    if (status[0] !== STORED) throw new Error(`The model refused ${key} with status ${status}.`);
    this.slots.set(key, { id: id[0], label, column });
  }

  /**
   * A class's own column, or else the first spare one, or else that of a class with no examples.
   * Unless the store is full, there is always one.
   * @param {string} label
   */
  #columnFor(label) {
    const slots = [...this.slots.values()];
    const classmate = slots.find((slot) => slot.label === label);
    if (classmate) return classmate.column;
    const { classes, capacity } = this.#file;
    const columns = [...Array(Math.max(capacity ?? 0, classes.length)).keys()];
    const taken = new Set(slots.map(({ column }) => column));
    const preferred = [classes.indexOf(label), ...columns.slice(classes.length), ...columns];
    return Number(preferred.find((column) => column >= 0 && !taken.has(column)));
  }
}

function unusable() {
  return new BoundaryError("picture", "The model gives no finite embedding for that input.");
}
