/** The log of edits and the taught inputs, in IndexedDB, where every tab adds to the same log. */

import { BoundaryError } from "./errors.js";
import { standing } from "./log.js";

const VERSION = 2;

/**
 * @typedef {import("./log.js").Edit} Edit
 * @typedef {Record<"edits" | "inputs" | "notes", IDBObjectStore>} Stores
 */

export class Journal {
  /** @type {Edit[]} */
  #saved = [];
  /** @type {Edit[]} */
  #unsaved = [];
  /** @type {Set<IDBValidKey>} The names of the inputs in the database. */
  #stored = new Set();
  /** @type {Map<string, Blob>} Inputs that are not saved yet, or that an undo may need again. */
  #held = new Map();
  #name;

  /** @param {string} name */
  constructor(name) {
    this.#name = name;
  }

  /**
   * What the edits come to.
   * @param {Edit[]} proposed Edits to count as if they had been added.
   */
  standing(proposed = []) {
    const { lessons, ...rest } = standing([...this.#saved, ...this.#unsaved, ...proposed]);
    const isNew = (/** @type {string} */ name) =>
      proposed.some((edit) => edit.type === "teach" && edit.name === name);
    // If two tabs forgot one lesson, the one that undoes last may never have held its input.
    return { lessons: lessons.filter(({ name }) => this.#has(name) || isNew(name)), ...rest };
  }

  /**
   * @param {Edit[]} edits
   * @param {Map<string, Blob>} inputs Those that they teach, by name.
   */
  add(edits, inputs = new Map()) {
    this.#unsaved.push(...edits);
    for (const [name, input] of inputs) if (!this.#has(name)) this.#held.set(name, input);
  }

  /**
   * @param {string} name
   * @returns {Promise<Blob | undefined>} Nothing if another tab has just forgotten it.
   */
  async input(name) {
    if (this.#held.has(name)) return this.#held.get(name);
    const bytes = await this.#transact("readonly", ({ inputs }) => result(inputs.get(name)));
    return bytes && new Blob([bytes]);
  }

  /** Takes in what other tabs have saved. */
  async read() {
    [this.#saved, this.#stored] = await this.#transact("readonly", contents);
  }

  /** Adds the unsaved edits, and keeps just the inputs that stand. It writes all or nothing. */
  async save() {
    // Bytes and not Blobs, which Safari does not store in a private window.
    const arriving = new Map();
    for (const { name } of this.standing().lessons) {
      if (this.#held.has(name)) arriving.set(name, await this.#held.get(name)?.arrayBuffer());
    }
    const leaving = new Map();
    [this.#saved, this.#stored] = await this.#transact("readwrite", async (stores) => {
      for (const edit of this.#unsaved) stores.edits.add(edit);
      const [log, stored] = await contents(stores);
      for (const { name } of standing(log).lessons) {
        if (!stored.delete(name) && arriving.has(name)) stores.inputs.put(arriving.get(name), name);
      }
      for (const name of stored) {
        leaving.set(name, new Blob([await result(stores.inputs.get(name))]));
        stores.inputs.delete(name);
      }
      return [log, new Set(await result(stores.inputs.getAllKeys()))];
    });
    this.#unsaved = [];
    this.#held = new Map([...this.#held, ...leaving].filter(([name]) => !this.#stored.has(name)));
  }

  /**
   * A note is anything that can be worked out again if it is lost.
   * @param {string} key
   */
  note(key) {
    return this.#transact("readonly", ({ notes }) => result(notes.get(key))).catch(() => {});
  }

  /**
   * If there is no room, the key is left without a note.
   * @param {string} key
   * @param {unknown} value
   */
  async setNote(key, value) {
    await this.#transact("readwrite", ({ notes }) => result(notes.put(value, key)))
      .catch(() => this.#transact("readwrite", ({ notes }) => result(notes.delete(key))))
      .catch(console.warn);
  }

  /** @param {string} name */
  #has(name) {
    return this.#stored.has(name) || this.#held.has(name);
  }

  /**
   * @template T
   * @param {IDBTransactionMode} mode
   * @param {(stores: Stores) => Promise<T>} work
   * @returns {Promise<T>}
   */
  async #transact(mode, work) {
    let database;
    try {
      const opening = indexedDB.open(`tfboundary:${this.#name}`, VERSION);
      opening.onupgradeneeded = () => migrate(opening);
      database = await result(opening);
      const transaction = database.transaction(["edits", "inputs", "notes"], mode);
      const [edits, inputs, notes] = ["edits", "inputs", "notes"].map((name) => {
        return transaction.objectStore(name);
      });
      return await new Promise((resolve, reject) => {
        const outcome = work({ edits, inputs, notes });
        transaction.oncomplete = () => resolve(outcome);
        transaction.onabort = () => reject(transaction.error);
        outcome
          .catch((error) => {
            reject(transaction.error ?? error);
            if (!transaction.error) transaction.abort();
          })
          .catch(() => {}); // It had ended already.
      });
    } catch (error) {
      const cause = CAUSES[Object(error).name] ?? "This browser refuses to store data";
      throw new BoundaryError("storage", `${cause}, so new changes will not survive a reload.`);
    } finally {
      database?.close();
    }
  }
}

/** @type {Record<string, string>} */
const CAUSES = {
  QuotaExceededError: "This browser's storage is full",
  VersionError: "What this browser saved is from a later release of the page",
};

/**
 * @param {Stores} stores
 * @returns {Promise<[Edit[], Set<IDBValidKey>]>}
 */
async function contents({ edits, inputs }) {
  return [await result(edits.getAll()), new Set(await result(inputs.getAllKeys()))];
}

/**
 * @template T
 * @param {IDBRequest<T>} request
 * @returns {Promise<T>}
 */
function result(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

/**
 * Sets up the database. Version 1 held one record of lessons and forgotten keys, and no log.
 * This runs in the upgrade's transaction, so a failure leaves the old database as it was.
 * @param {IDBOpenDBRequest} opening
 */
function migrate({ result: database, transaction }) {
  const edits = database.createObjectStore("edits", { autoIncrement: true });
  const notes = database.createObjectStore("notes");
  if (!transaction || !database.objectStoreNames.contains("taught")) {
    database.createObjectStore("inputs");
    return;
  }
  // The pictures stay where they are. A tab of the old page no longer finds them, to delete them.
  const inputs = transaction.objectStore("taught");
  inputs.name = "inputs";
  const reading = inputs.get("memory");
  reading.onsuccess = () => {
    if (!reading.result) return;
    for (const change of changesOf(reading.result)) edits.add({ ...change, step: "version 1" });
    notes.put(reading.result.checksum, "checksum");
    inputs.delete("memory");
  };
}

/**
 * @param {{lessons: import("./log.js").Lesson[], forgotten: string[]}} record A forgotten key is
 *   the JSON of [label] or of [label, source or id].
 * @returns {import("./log.js").Change[]}
 */
function changesOf({ lessons, forgotten }) {
  /** @type {[string, (string | number)?][]} */
  const keys = forgotten.map((key) => JSON.parse(key));
  const marks = keys.flatMap(([label, which]) => {
    if (which === undefined) return [];
    return typeof which === "string" ? { label, source: which } : { label, id: which };
  });
  // A class that took none of the file's examples with it was the visitor's own.
  const classes = keys
    .filter(([label, which]) => which === undefined && marks.some((mark) => mark.label === label))
    .map(([label]) => label);
  const type = "teach";
  return [
    { type: "forget", marks, classes },
    ...lessons.map(({ name, label }) => /** @type {const} */ ({ type, name, label })),
  ];
}
