// Runs the calls of a `Classifier`, one at a time. It is a classic script, because LiteRT.js loads
// its runtime with importScripts, which a module may not call.
"use strict";

/** @type {import("./engine.js").Engine} */
let engine;
let queue = Promise.resolve();
let told = "";

/**
 * @param {string} url
 * @param {string} name
 */
async function start(url, name) {
  const { openEngine } = await import("./engine.js").catch(() => {
    const message = "A script of the tfboundary module did not arrive.";
    throw { name: "BoundaryError", code: "model", message };
  });
  const opened = await openEngine(url, name, (...progress) => postMessage({ progress }));
  engine = opened.engine;
  return opened.facts;
}

/** @param {{id: number, method: string, parameters: unknown[]}} call */
async function answer({ id, method, parameters }) {
  let outcome;
  try {
    const run = method === "open" ? start : Reflect.get(engine, method);
    outcome = { result: await Reflect.apply(run, engine, parameters) };
  } catch (error) {
    const { name, code, message } = Object(error);
    outcome = { error: { name, code, message: message ?? String(error) } };
  }
  const isQuery = ["explain", "picture", "review", "prepare", "guess"].includes(method);
  postMessage({ id, ...outcome, contents: isQuery ? null : changedContents() });
}

function changedContents() {
  const contents = engine?.contents();
  const before = told;
  told = JSON.stringify(contents);
  return told === before ? null : contents;
}

onmessage = ({ data }) => {
  const done = queue.then(() => answer(data));
  // A picture is looked up at once, and nothing need wait while the browser encodes it.
  if (data.method !== "picture") queue = done;
};
