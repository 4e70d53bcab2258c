/** The page's classifier, of which the state holds a copy, and the words for its inputs. */

import { load } from "../tfboundary/index.js";
import { count } from "./dom.js";
import { update } from "./state.js";

// index.html has the other words that depend on the kind of input, under `data-for`.
const WORDS = {
  image: {
    noun: "picture",
    accept: "image/*",
    missing: "Start the camera or choose a photo first.",
    first: "Take a few shots of it.",
    next: "Now one from another angle.",
  },
  sound: {
    noun: "sound",
    accept: "audio/*",
    missing: "Nothing was heard.",
    first: "Record it a few times, with pauses between.",
    next: "Now a few more takes.",
  },
  text: {
    noun: "text",
    accept: ".txt,.csv,.tsv",
    missing: "Type or paste a text first.",
    first: "Give it a few texts of that kind.",
    next: "Now one in other words.",
  },
};

/** @type {import("../tfboundary/index.js").Classifier} It is there once `state.known` is. */
export let classifier;

export async function openModel() {
  classifier = await load("model.tflite", {
    onprogress: (share, task) => update({ loading: { task, share } }),
  });
  const copyToState = () => update({ known: { ...classifier } });
  classifier.addEventListener("change", copyToState);
  copyToState();
}

export function words() {
  return WORDS[classifier.kind];
}

/** @param {number} number Gives "a picture", or "3 sounds". */
export function inputs(number) {
  return number === 1 ? `a ${words().noun}` : count(number, words().noun);
}
