/** What the worker does for each call of a `Classifier`. An edit goes into the log first. */

import { pack, unpack } from "./archive.js";
import { download } from "./download.js";
import { BoundaryError } from "./errors.js";
import { finishedFile } from "./finishing.js";
import { openGraph } from "./graph.js";
import { Journal } from "./journal.js";
import { keep, kindOf } from "./kinds.js";
import { labelAmong } from "./log.js";
import { Memory } from "./memory.js";
import { readMetadata, refuse } from "./metadata.js";
import { Replay } from "./replay.js";
import { medoids, twinsAmong } from "./sketch.js";

/**
 * @typedef {import("./log.js").Change} Change
 * @typedef {import("./kinds.js").Source} Source
 * @typedef {{input: Source, key?: string}} Given With a key, its embedding is known.
 *
 * @typedef {object} Parts
 * @property {import("./metadata.js").Metadata} file
 * @property {import("./kinds.js").Kind} kind
 * @property {Memory} memory
 * @property {Journal} journal
 */

/**
 * @param {string} url The model file's.
 * @param {string} name What to save under.
 * @param {import("./index.js").OnProgress} report
 */
export async function openEngine(url, name, report) {
  const bytes = await download(new URL(url), (share) => report(share, "model"));
  const file = readMetadata(bytes);
  if (!file.isForWeb) refuse("The model was not exported for the web.");
  const kind = await kindOf(file);
  const graph = await openGraph(bytes, (share) => report(share, "runtime"));
  // A site of another kind may come to have this address, and must leave these lessons alone.
  const journal = new Journal(file.kind === "image" ? name : `${name} ${file.kind}`);
  const parts = { file, kind, memory: new Memory(graph, file), journal };
  const replay = new Replay(parts);
  const unreadable = await journal.read().then(
    () => false,
    () => true,
  );
  await replay.start((share) => report(share, "lessons"));

  const engine = new Engine(parts, replay);
  const updated = engine.contents().edited && (await journal.note("checksum")) !== file.checksum;
  const { capacity, threshold, shape, rate } = file;
  const facts = { capacity, threshold, updated, unreadable, seconds: shape[0] / rate };
  return {
    engine,
    facts: { ...facts, hasMap: parts.memory.hasMap, kind: file.kind, build: graph.build },
  };
}

export class Engine {
  /** @type {{step: string, batch?: string}[]} The steps that this tab can undo. */
  #steps = [];
  /** @type {Set<string>} The names that `prepare` has given. */
  #prepared = new Set();
  #file;
  #kind;
  #memory;
  #journal;
  #replay;

  /**
   * @param {Parts} parts
   * @param {Replay} replay
   */
  constructor({ file, kind, memory, journal }, replay) {
    this.#file = file;
    this.#kind = kind;
    this.#memory = memory;
    this.#journal = journal;
    this.#replay = replay;
  }

  contents() {
    const { lessons } = this.#journal.standing();
    const { stored } = this.#replay;
    const originals = stored.filter(({ original }) => original);
    return {
      examples: stored.map(exampleOf),
      classes: [...new Set(stored.map(({ label }) => label))],
      lessons,
      waiting: lessons.length - stored.filter(({ name }) => name).length,
      edited: lessons.length > 0 || originals.length < this.#file.examples.length,
      canUndo: this.#steps.length > 0,
    };
  }

  /**
   * @param {Source} source
   * @param {boolean} withMaps
   * @returns {Promise<import("./index.js").Explanation>}
   */
  async explain(source, withMaps) {
    const inputs = await this.#kind.inputs(source);
    const { neighbors, classmates, ...answer } = await this.#memory.explain(inputs, withMaps);
    /** @type {<Near extends {id: number}>(near: Near) => Near & import("./index.js").Example} */
    const describe = (near) => ({ ...exampleOf(this.#replay.find(near.id)), ...near });
    return { ...answer, neighbors: neighbors.map(describe), classmates: classmates.map(describe) };
  }

  /**
   * @param {Given[]} inputs
   * @param {string} typed
   * @param {{batch?: string, wait?: boolean}} options
   */
  async enroll(inputs, typed, { batch, wait }) {
    this.#requireCapacity();
    const { lessons } = this.#journal.standing();
    const classes = [...this.#replay.stored, ...lessons].map(({ label }) => label);
    const label = labelAmong(typed, [...classes, ...this.#file.classes.flatMap((e) => e ?? [])]);
    /** @type {Map<string, Blob>} */
    const copies = new Map();
    const names = [];
    for (const given of inputs) {
      const { name, copy } = await this.#identify(given, [...copies.keys()]);
      const isKnown = lessons.some((each) => each.name === name && each.label === label);
      if (!isKnown) copies.set(name, copy);
      names.push(name);
    }

    /** @type {Change[]} */
    const changes = [...copies.keys()].map((name) => ({ type: "teach", name, label }));
    const waiting = new Set(this.#replay.plan(changes).waiting.map(({ name }) => name));
    if (!wait && names.some((name) => waiting.has(name))) {
      const room = Number(this.#file.capacity) - this.#memory.slots.size;
      const limit = `The store is full: this model holds at most ${this.#file.capacity} examples.`;
      const cause = room ? `The store has room for only ${room} more.` : limit;
      throw new BoundaryError("full", `${cause} Forget some to make room.`);
    }
    await this.#edit(changes, copies, batch);
    return names.flatMap((name) => this.#replay.stored.find((e) => e.name === name)?.id ?? []);
  }

  /**
   * @param {number[]} ids
   * @param {string[]} labels
   */
  async forget(ids, labels) {
    this.#requireCapacity();
    const { stored, embedded } = this.#replay;
    const stray = labels.find((label) => !stored.some((each) => each.label === label));
    if (stray !== undefined) throw new BoundaryError("label", `There is no class “${stray}”.`);
    for (const id of ids) this.#replay.find(id);
    const gone = stored.filter(({ id, label }) => ids.includes(id) || labels.includes(label));
    const waiting = this.#replay.plan().waiting.filter(({ label }) => labels.includes(label));

    const marks = [...gone, ...waiting].map((/** @type {Partial<typeof gone[0]>} */ each) => {
      const { name, label, original } = each;
      if (name) return { name, sketch: embedded.get(name)?.sketch };
      return { label, sketch: original?.sketch, source: original?.source ?? undefined };
    });
    // A class of the visitor's own must not hide one that a later model brings.
    const classes = labels.filter((label) => gone.some((e) => e.label === label && !e.name));
    await this.#edit(marks.length ? [{ type: "forget", marks, classes }] : []);
    return gone.map(({ id }) => id);
  }

  async reset() {
    await this.#edit([{ type: "reset" }]);
  }

  /** Returns whether anything changed, as another tab may have overtaken the step. */
  async undo() {
    await this.refresh().catch(() => {});
    const last = this.#steps.pop();
    if (!last) return false;
    const before = JSON.stringify({ ...this.contents(), canUndo: null });
    this.#journal.add([{ type: "undo", step: last.step }]);
    await this.#replay.follow();
    return JSON.stringify({ ...this.contents(), canUndo: null }) !== before;
  }

  async save() {
    await this.#journal.save();
    await this.#replay.follow();
    await this.#journal.setNote("checksum", this.#file.checksum);
    await this.#replay.cache();
  }

  /** Takes in what other tabs have saved. */
  async refresh() {
    await this.#journal.read();
    await this.#replay.follow();
  }

  /** @param {number} id */
  async picture(id) {
    const { name, original } = this.#replay.find(id);
    const copy = name && (await this.#journal.input(name));
    if (copy) return new Blob([copy], { type: this.#kind.type });
    return original ? this.#kind.show(original) : null;
  }

  /** @param {import("./waves.js").Wave} sound */
  async split(sound) {
    if (this.#kind.split) return this.#kind.split(sound);
    throw new BoundaryError("model", "This model does not take sounds.");
  }

  /** @param {number[]} ids */
  async review(ids) {
    this.#requireEmbeddings();
    const rows = ids.map((id) => {
      return { id, embeddings: this.#replay.embeddingOf(this.#replay.find(id)) };
    });
    return (await this.#memory.voteWithout(rows)).map(guessOf);
  }

  /** @param {Source} input */
  async prepare(input) {
    this.#requireEmbeddings();
    const { name, copy } = await this.#identify({ input }, []);
    this.#prepared.add(name);
    return { key: name, preview: (await this.#kind.preview?.(copy)) ?? copy };
  }

  /** @param {string[]} keys */
  async guess(keys) {
    const embeddings = keys.map((name) => this.#replay.embeddingOf({ name }));
    return (await this.#memory.voteOnEach(embeddings)).map(guessOf);
  }

  /**
   * @param {string[]} keys
   * @param {number} count
   */
  typical(keys, count) {
    const embeddings = keys.map((name) => this.#replay.embeddingOf({ name }));
    return medoids(embeddings, count).map((at) => keys[at]);
  }

  /** @param {import("./archive.js").Entry[]} [entries] By default the lessons. */
  async zip(entries) {
    if (entries) return pack(entries, this.#file.kind);
    const lessons = [];
    for (const lesson of this.#journal.standing().lessons) {
      lessons.push({ ...lesson, input: await this.#replay.input(lesson.name) });
    }
    return pack(lessons, this.#file.kind);
  }

  async tflite() {
    this.#requireEmbeddings();
    const rows = [];
    for (const each of this.#replay.stored) {
      const copy = each.original ? undefined : await this.#replay.input(String(each.name));
      const input = copy && (await this.#kind.stored(copy));
      rows.push({ ...each, input, embedding: this.#replay.embeddingOf(each) });
    }
    return finishedFile(this.#file, rows, (await this.#memory.snapshot()).state);
  }

  /**
   * @param {Blob} earlier A download.
   * @returns {Promise<import("./index.js").Unpacked[]>}
   */
  async unpack(earlier) {
    if ((await earlier.slice(4, 8).text()) !== "TFL3") return unpack(earlier, this.#file.kind);
    const other = readMetadata(new Uint8Array(await earlier.arrayBuffer()));
    if (other.kind !== this.#file.kind) {
      throw new BoundaryError("model", `That model takes ${other.kind} inputs, and this does not.`);
    }
    const kind = await kindOf(other);
    const isAlike = other.store.encoder_fingerprint === this.#file.store.encoder_fingerprint;
    const entries = [];
    for (const original of other.examples.filter(({ enrolled }) => enrolled)) {
      const input = await kind.show(original);
      if (!input) throw new BoundaryError("model", "That model is private. Open its zip instead.");
      // The file's picture is a JPEG, so its own embedding is the truer one.
      const key = isAlike ? (await keep(this.#kind, input)).name : undefined;
      const { embedding, sketch } = original;
      if (key) this.#replay.embedded.set(key, { embedding: embedding.slice(), sketch });
      entries.push({ input, key, label: original.label });
    }
    this.#replay.outdateCache();
    return entries;
  }

  /**
   * The copy to keep of an input, and its name: that of a lesson or a prepared input, if the
   * model cannot tell the two apart.
   * @param {Given} given
   * @param {string[]} others The names of lessons that are not in the log yet.
   */
  async #identify({ input, key }, others) {
    const { embedded } = this.#replay;
    const { name: own, copy } = await keep(this.#kind, input);
    const name = key && embedded.has(key) ? key : own;
    await this.#replay.embed(name, copy);
    const lessons = this.#journal.standing().lessons.map((each) => each.name);
    const [{ sketch }, ...known] = [name, ...lessons, ...others, ...this.#prepared].flatMap(
      (each) => {
        const found = embedded.get(each);
        return found ? { name: each, sketch: found.sketch } : [];
      },
    );
    return { name: twinsAmong(sketch, known)[0]?.name ?? name, copy };
  }

  /**
   * Adds one step to the log, or carries on the last if that has the same batch.
   * @param {Change[]} changes
   * @param {Map<string, Blob>} [copies]
   * @param {string} [batch]
   */
  async #edit(changes, copies, batch) {
    if (!changes.length) return;
    if (batch === undefined || batch !== this.#steps.at(-1)?.batch) {
      this.#steps.push({ step: crypto.getRandomValues(new Uint32Array(2)).join(), batch });
    }
    const [{ step }] = this.#steps.slice(-1);
    this.#journal.add(
      changes.map((change) => ({ ...change, step })),
      copies,
    );
    await this.#replay.follow();
  }

  #requireCapacity() {
    if (this.#file.capacity) return;
    throw new BoundaryError("fixed", "This model cannot be taught, as it has no capacity.");
  }

  #requireEmbeddings() {
    this.#requireCapacity();
    if (!this.#memory.takesEmbeddings) refuse("The model is from an earlier release.");
  }
}

/**
 * @param {import("./replay.js").Stored} stored
 * @returns {import("./index.js").Example}
 */
function exampleOf({ id, label, name, original }) {
  return { id, label, source: name ?? original?.source ?? null, taught: Boolean(name) };
}

/**
 * @param {Awaited<ReturnType<Memory["voteOnEach"]>>[0]} vote
 * @returns {import("./index.js").Guess}
 */
function guessOf({ label, confidence, unknown, neighbors: [first, second] }) {
  return { label, confidence, unknown, margin: second ? second.distance - first.distance : 0 };
}
