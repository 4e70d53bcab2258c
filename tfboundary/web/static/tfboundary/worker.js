// Runs the calls of a `Classifier`, one at a time. It is a classic script, because LiteRT.js loads
// its runtime with importScripts, which a module may not call.
"use strict";

/** @type {import("./engine.js").Engine} */
let engine;
let queue = Promise.resolve();

/** @param {{id: number, method: string, parameters: unknown[]}} call */
async function answer({ id, method, parameters }) {
  try {
    let result;
    if (method === "open") {
      const { openEngine } = await import("./engine.js");
      ({ engine, facts: result } = await Reflect.apply(openEngine, null, parameters));
    } else {
      result = await Reflect.get(engine, method).apply(engine, parameters);
    }
    const isQuery = method === "explain" || method === "picture";
    postMessage({ id, result, contents: isQuery ? null : engine.contents() });
  } catch (error) {
    const { name, code, message } = Object(error);
    postMessage({ id, error: { name, code, message: message ?? String(error) } });
  }
}

onmessage = ({ data }) => {
  const done = queue.then(() => answer(data));
  // A picture is looked up at once, and nothing need wait while the browser encodes it.
  if (data.method !== "picture") queue = done;
};
