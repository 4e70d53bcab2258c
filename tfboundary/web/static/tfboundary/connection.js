/** Calls to the engine in its worker, which take turns in the order made. */

import { BoundaryError } from "./errors.js";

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
