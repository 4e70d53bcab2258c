/** The page's classifier, of which the state holds a copy of all that is shown. */

import { load } from "../tfboundary/index.js";
import { update } from "./state.js";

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
