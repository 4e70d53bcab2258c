/** A model file running in LiteRT.js, with plain arrays in and out. */

import { BoundaryError } from "./errors.js";

const FOLDER = new URL("litert/", import.meta.url);

/**
 * @typedef {Uint8Array<ArrayBuffer> | Int32Array<ArrayBuffer> | Float32Array<ArrayBuffer>} Values
 * @typedef {Record<string, Values>} Arrays
 *
 * @typedef {object} Graph
 * @property {(signature: string, inputs: Arrays) => Promise<Arrays>} run
 * @property {string} build The name of the WebAssembly build that suits this browser.
 */

/**
 * @param {Uint8Array} file
 * @returns {Promise<Graph>}
 */
export async function openGraph(file) {
  let build = "";
  // Left alone, the runtime looks for its .wasm file beside the worker's script.
  const locateFile = (/** @type {string} */ name) => {
    build = name.replace(".wasm", "");
    return new URL(name, FOLDER).href;
  };
  Object.assign(globalThis, { Module: { locateFile, printErr: console.debug } });

  /** @type {typeof import("@litertjs/core")} */
  let litert;
  /** @type {import("@litertjs/core").CompiledModel} */
  let model;
  try {
    litert = await import(new URL("core.js", FOLDER).href);
    // Nothing here runs on the GPU, which loading would otherwise wake.
    litert.Environment.create = async () => new litert.Environment({ webGpuDevice: null });
    await litert.loadLiteRt(FOLDER.href);
    model = await litert.loadAndCompile(file, { accelerator: "wasm" });
  } catch (error) {
    throw new BoundaryError("model", `LiteRT.js cannot run the model in this browser: ${error}`);
  }

  /** @type {Graph["run"]} */
  async function run(signature, arrays) {
    // Tensors live in WebAssembly's memory, where nothing collects them.
    /** @type {Record<string, import("@litertjs/core").Tensor>} */
    const inputs = {};
    let outputs = inputs;
    try {
      for (const { name, shape, dtype } of model.signatures[signature].getInputDetails()) {
        const values = dtype === "float32" ? new Float32Array(arrays[name]) : arrays[name];
        inputs[name] = new litert.Tensor(values, shape);
      }
      outputs = await model.run(signature, inputs);
      const pairs = Object.entries(outputs).map(([name, tensor]) => [name, tensor.toTypedArray()]);
      return Object.fromEntries(pairs);
    } finally {
      for (const tensor of [...Object.values(inputs), ...Object.values(outputs)]) tensor.delete();
    }
  }
  return { run, build };
}
