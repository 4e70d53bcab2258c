/** Loads the model, and joins the parts of the page. */

import { load } from "../tfboundary/index.js";
import { showAnswer } from "./answer.js";
import { find } from "./dom.js";
import { Edits } from "./edits.js";
import { warn } from "./notice.js";
import { Shelf } from "./shelf.js";
import { Stage } from "./stage.js";
import { Teaching } from "./teaching.js";
import { Thumbnails } from "./thumbnails.js";

async function start() {
  const classifier = await load("model.tflite", { onprogress });
  const thumbnails = new Thumbnails(classifier);
  const edits = new Edits(classifier);
  const shelf = new Shelf(classifier, thumbnails, edits);
  const stage = new Stage(classifier, (answer) => {
    showAnswer(answer, classifier.threshold, thumbnails);
    shelf.highlight(answer.unknown ? undefined : answer.neighbors[0].id);
  });
  const teaching = new Teaching(classifier, stage, thumbnails, edits);

  document.addEventListener("drop", ({ dataTransfer, target }) => {
    const files = [...(dataTransfer?.files ?? [])];
    if (!files.length) warn("That was not a file. Save the picture, and then drop it here.");
    else if (classifier.capacity && Object(target).closest?.("#teach")) teaching.teachFiles(files);
    else stage.showPhoto(files[0]);
  });
  document.addEventListener("paste", ({ clipboardData }) => {
    if (clipboardData?.files.length) stage.showPhoto(clipboardData.files[0]);
  });
  document.addEventListener("keydown", ({ key, ctrlKey, metaKey, shiftKey, target }) => {
    const isUndo = key === "z" && (ctrlKey || metaKey) && !shiftKey;
    if (isUndo && classifier.canUndo && !(target instanceof HTMLInputElement)) edits.undo();
  });

  if (classifier.updated) await edits.afterUpdate();
  // Without a secure address or room for a copy, the page still works online.
  keepForOffline(classifier.build).catch(console.warn);
}

/** @param {number} share */
function onprogress(share) {
  const bar = find("#progress", HTMLProgressElement);
  if (share > 0 && share < 1) bar.value = share;
  else bar.removeAttribute("value");
}

/** @param {string} build */
async function keepForOffline(build) {
  const registration = await navigator.serviceWorker.register(`offline.js?build=${build}`);
  // This fails when offline, where the copy in use will do.
  await registration.update().catch(() => {});
  const newest = registration.installing ?? registration.waiting ?? registration.active;
  const show = () => (find("#offline").hidden = newest?.state !== "activated");
  newest?.addEventListener("statechange", show);
  show();
}

// A file that is dropped would otherwise replace the page, even while the model loads.
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
  });
}
for (const dialog of document.querySelectorAll("dialog")) {
  find("[data-close]", HTMLElement, dialog).onclick = () => dialog.close();
}

start().catch((error) => {
  find("#stage").dataset.mode = "failed";
  find("#failure").textContent = error.message;
});
