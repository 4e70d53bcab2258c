// Reads {model path: [[signature, {input: values}], ...]} as JSON, makes those calls in LiteRT.js,
// and writes their outputs in the same arrangement. An input may name an earlier call, by its place
// in the list, whose output of the same name it then takes.
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import vm from "node:vm";
import * as litert from "@litertjs/core";

const ARRAYS = { uint8: Uint8Array, int32: Int32Array, float32: Float32Array };
const require = createRequire(import.meta.url);
const wasm = path.resolve(require.resolve("@litertjs/core"), "../../wasm");

// LiteRT.js loads its glue script as a web worker would.
Object.assign(globalThis, {
  self: globalThis,
  require,
  __dirname: wasm,
  importScripts: (script) => vm.runInThisContext(fs.readFileSync(script, "utf8")),
});
await litert.loadLiteRt(wasm);

const results = {};
for (const [file, calls] of Object.entries(JSON.parse(fs.readFileSync(0, "utf8")))) {
  const model = await litert.loadAndCompile(fs.readFileSync(file), { accelerator: "wasm" });
  const answers = (results[file] = []);
  for (const [signature, given] of calls) {
    const inputs = {};
    for (const { name, dtype, shape } of model.signatures[signature].getInputDetails()) {
      const values = Array.isArray(given[name]) ? given[name] : answers[given[name]][name];
      inputs[name] = new litert.Tensor(ARRAYS[dtype].from(values), shape);
    }
    const answer = {};
    for (const [name, tensor] of Object.entries(await model.run(signature, inputs))) {
      answer[name] = Array.from(tensor.toTypedArray(), String); // JSON has no infinity.
    }
    answers.push(answer);
  }
}
fs.writeFileSync(process.argv[2], JSON.stringify(results));
