/** A model file running in LiteRT.js, with plain arrays in and out. */

import { didNotArrive, download, importLibrary } from "./download.js";
import { BoundaryError } from "./errors.js";

const FOLDER = new URL("litert/", import.meta.url);

/**
 * @typedef {Uint8Array<ArrayBuffer> | Int32Array<ArrayBuffer> | Float32Array<ArrayBuffer>} Values
 * @typedef {Record<string, Values>} Arrays
 *
 * @typedef {object} Graph
 * @property {(signature: string, inputs: Arrays) => Promise<Arrays>} run
 * @property {Record<string, number>} signatures How many rows each takes, by its name.
 * @property {string} build The name of the WebAssembly build that suits this browser.
 */

/**
 * @param {Uint8Array} file
 * @param {(share: number) => void} onprogress Told how much of the runtime has been downloaded.
 * @returns {Promise<Graph>}
 */
export async function openGraph(file, onprogress) {
  /** @type {typeof import("@litertjs/core")} */
  const litert = await importLibrary("litert/core.js");
  const isCompat = !(await litert.supportsFeature("relaxedSimd"));
  const build = `litert_wasm_${isCompat ? "compat_" : ""}internal`;
  const script = new URL(`${build}.js`, FOLDER);
  onprogress(0);
  const wasmBinary = await download(new URL(`${build}.wasm`, FOLDER), onprogress);
  Object.assign(globalThis, { Module: { wasmBinary, printErr: console.debug } });

  /** @type {import("@litertjs/core").CompiledModel} */
  let model;
  try {
    // Nothing here runs on the GPU, which loading would otherwise wake.
    litert.Environment.create = async () => new litert.Environment({ webGpuDevice: null });
    await litert.loadLiteRt(script.href);
    model = await litert.loadAndCompile(file, { accelerator: "wasm" });
  } catch (error) {
    if (Object(error).name === "NetworkError") throw didNotArrive(script, error);
    throw new BoundaryError("model", `LiteRT.js cannot run the model in this browser: ${error}`);
  }

  // Nothing collects tensors, but a signature's must stay until it runs again. If they are freed
  // and another signature's first run takes their place, an output may stay unwritten for good.
  /** @type {Map<string, import("@litertjs/core").Tensor[]>} */
  const lastTensors = new Map();

  /** @type {Graph["run"]} */
  async function run(signature, arrays) {
    for (const tensor of lastTensors.get(signature) ?? []) tensor.delete();
    /** @type {Record<string, import("@litertjs/core").Tensor>} */
    const inputs = {};
    let outputs = {};
    try {
      for (const { name, shape, dtype } of model.signatures[signature].getInputDetails()) {
        const values = arrays[name];
        const needsFloats = dtype === "float32" && !(values instanceof Float32Array);
        inputs[name] = new litert.Tensor(needsFloats ? new Float32Array(values) : values, shape);
      }
      outputs = await model.run(signature, inputs);
      const pairs = Object.entries(outputs).map(([name, tensor]) => [name, tensor.toTypedArray()]);
      return Object.fromEntries(pairs);
    } finally {
      lastTensors.set(signature, [...Object.values(inputs), ...Object.values(outputs)]);
    }
  }
  const rows = Object.entries(model.signatures).map(([name, each]) => {
    return [name, each.getInputDetails()[0].shape[0]];
  });
  return { run, signatures: Object.fromEntries(rows), build };
}
