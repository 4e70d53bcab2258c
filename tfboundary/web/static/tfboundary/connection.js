/** Calls to the engine in its worker, which take turns in the order made. */

import { BoundaryError } from "./errors.js";
import { decodeSound } from "./microphone.js";
import { requireUsableSize } from "./pixels.js";

/** @typedef {import("./engine.js").Engine & {open(url: string, name: string): object}} Engine */

export class Connection {
  #worker = new Worker(new URL("worker.js", import.meta.url));
  /** @type {Map<number, {resolve: (result: any) => void, reject: (error: Error) => void}>} */
  #pending = new Map();
  #calls = 0;
  /** @type {Promise<unknown>} */
  #sent = Promise.resolve();
  /** @type {Error | undefined} */
  #ended;

  /**
   * @param {(contents: ReturnType<Engine["contents"]>) => void} oncontents Told of each change.
   * @param {import("./index.js").OnProgress} [onprogress]
   */
  constructor(oncontents, onprogress) {
    this.#worker.onmessage = ({ data: { id, result, contents, error, progress } }) => {
      if (progress) return onprogress?.(progress[0], progress[1]);
      const call = this.#pending.get(id);
      this.#pending.delete(id);
      if (contents) oncontents(contents);
      if (!error) call?.resolve(result);
      else if (error.name !== "BoundaryError") call?.reject(new Error(error.message));
      else call?.reject(new BoundaryError(error.code, error.message));
    };
    this.#worker.onerror = (event) => {
      const cause = event.message ?? "Its script, worker.js, did not arrive.";
      this.end(`The worker cannot run. ${cause}`);
    };
  }

  /**
   * @template {keyof Engine} Method
   * @param {Method} method
   * @param {{[At in keyof Parameters<Engine[Method]>]: any}} parameters Any may be a promise.
   * @returns {Promise<Awaited<ReturnType<Engine[Method]>>>}
   */
  call(method, ...parameters) {
    const id = this.#calls++;
    const prepared = Promise.all(/** @type {unknown[]} */ (parameters));
    return new Promise((resolve, reject) => {
      this.#sent = Promise.allSettled([this.#sent, prepared])
        .then(async () => {
          const parameters = await prepared;
          if (this.#ended) throw this.#ended;
          const inputs = parameters.flat().map((each) => Object(each).input ?? each);
          const bitmaps = inputs.filter((each) => each instanceof ImageBitmap);
          this.#worker.postMessage({ id, method, parameters }, bitmaps);
          this.#pending.set(id, { resolve, reject });
        })
        .catch(reject);
    });
  }

  /** @param {string} reason Calls that are waiting, and later ones, are rejected with it. */
  end(reason) {
    this.#ended = new BoundaryError("model", reason);
    this.#worker.terminate();
    for (const { reject } of this.#pending.values()) reject(this.#ended);
    this.#pending.clear();
  }
}

/**
 * Puts an input in a form that can be sent to the worker. The caller's own is left usable.
 * @type {Record<string, (input: any) => Promise<import("./kinds.js").Source>>}
 */
export const CAPTURES = {
  async image(picture) {
    if (picture instanceof Blob) return checkSize(picture);
    try {
      return await createImageBitmap(picture);
    } catch {
      throw new BoundaryError("picture", "That is not a picture, or it has not loaded yet.");
    }
  },

  async sound(sound) {
    if (sound instanceof Blob) return decodeSound(sound);
    if (sound?.samples instanceof Float32Array && sound.rate > 0) return sound;
    throw new BoundaryError("picture", "A sound is a file, or {samples, rate}.");
  },

  async text(text) {
    if (typeof text === "string") return text;
    throw new BoundaryError("picture", "This model takes strings.");
  },
};

/**
 * An image element tells a file's size without decoding it, which for a huge one takes long.
 * @param {Blob} file
 */
async function checkSize(file) {
  if (!globalThis.Image) return file;
  const image = Object.assign(new Image(), { src: URL.createObjectURL(file) });
  await new Promise((resolve) => (image.onload = image.onerror = resolve));
  URL.revokeObjectURL(image.src);
  requireUsableSize(image.naturalWidth, image.naturalHeight);
  return file;
}
