/** Keeps what was taught in IndexedDB: one record, and each picture under its own name. */

import { BoundaryError } from "./errors.js";

const VERSION = 1;
const STORE = "taught";
const RECORD = "memory";

/**
 * @typedef {import("./memory.js").Snapshot & {checksum: number}} Saved
 */

/**
 * @param {string} name
 * @returns {Promise<Saved | undefined>} Nothing if nothing was saved.
 */
export async function read(name) {
  /** @type {Saved & {version: number} | undefined} */
  let saved;
  await transact(name, "readonly", async (store) => {
    saved = await result(store.get(RECORD));
    if (saved && saved.version !== VERSION) throw new Error("It is from a later release.");
    for (const lesson of saved?.lessons ?? []) lesson.png = await result(store.get(lesson.name));
  });
  return saved;
}

/**
 * Writes all or nothing.
 * @param {string} name
 * @param {Saved} saved
 */
export async function write(name, saved) {
  try {
    await transact(name, "readwrite", async (store) => {
      const unused = new Set(await result(store.getAllKeys()));
      for (const { name, png } of saved.lessons) if (!unused.delete(name)) store.put(png, name);
      for (const key of unused) store.delete(key);
      const lessons = saved.lessons.map(({ name, label }) => ({ name, label }));
      store.put({ ...saved, lessons, version: VERSION }, RECORD);
    });
  } catch (error) {
    const isFull = error instanceof DOMException && error.name === "QuotaExceededError";
    const cause = isFull ? "This browser's storage is full" : "This browser refuses to store data";
    throw new BoundaryError("storage", `${cause}, so the last change will not survive a reload.`);
  }
}

/**
 * @param {string} name
 * @param {IDBTransactionMode} mode
 * @param {(store: IDBObjectStore) => Promise<void>} work
 */
async function transact(name, mode, work) {
  const opening = indexedDB.open(`tfboundary:${name}`);
  opening.onupgradeneeded = () => opening.result.createObjectStore(STORE);
  const database = await result(opening);
  try {
    const transaction = database.transaction(STORE, mode);
    await new Promise((resolve, reject) => {
      transaction.oncomplete = resolve;
      transaction.onabort = () => reject(transaction.error);
      work(transaction.objectStore(STORE)).catch((error) => {
        reject(error);
        transaction.abort();
      });
    });
  } finally {
    database.close();
  }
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
