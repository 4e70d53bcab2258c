/** Starts the page, and takes what is dropped, pasted or typed anywhere on it. */

import "./answer.js";
import "./dialogs.js";
import { resume, undo } from "./edits.js";
import { droppedFiles, isDownload } from "./files.js";
import { classifier, openModel } from "./model.js";
import { warn } from "./notice.js";
import { sortFiles } from "./pile.js";
import { openDownload } from "./shelf.js";
import { presentFile } from "./stage.js";
import { state, update } from "./state.js";
import { finishCopying, startCopying } from "./stored_copy.js";
import { teachFiles } from "./teaching.js";

async function start() {
  try {
    await startCopying();
    await openModel();
    update({ mode: "idle" });
    await resume();
  } catch (error) {
    update({ mode: "failed", failure: Object(error).message });
  }
  // Out of the host's reach, the copy in use will do.
  await finishCopying(classifier?.build).catch(console.debug);
}

/**
 * @param {File[]} files
 * @param {Element} target What they were dropped on.
 */
async function take(files, target) {
  if (!files.length) return warn("That was not a file. Save it, and then drop it here.");
  if (!state.known?.capacity) return presentFile(files[0]);
  if (isDownload(files[0])) return openDownload(files[0]);
  if (target.closest("#teach")) return teachFiles(files);
  const isList = classifier.kind === "text" && !target.closest("#stage");
  const isPile = files.length > 1 || isList || target.closest("#pile");
  return isPile && classifier.kind !== "sound" ? sortFiles(files) : presentFile(files[0]);
}

/** @param {DragEvent} event Whether it carries text to a field, which takes that by itself. */
function isForField({ target, dataTransfer }) {
  return target instanceof HTMLTextAreaElement && !dataTransfer?.types.includes("Files");
}

// A file that is dropped would otherwise replace the page, even while the model loads.
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (isForField(/** @type {DragEvent} */ (event))) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
  });
}
document.addEventListener("drop", (event) => {
  const { dataTransfer, target } = event;
  if (isForField(event) || !state.known || !dataTransfer || !(target instanceof Element)) return;
  droppedFiles(dataTransfer).then((files) => take(files, target));
});
document.addEventListener("paste", ({ clipboardData }) => {
  // A word processor copies a picture of the text beside the text.
  const [file] = clipboardData?.files ?? [];
  if (file && state.known && state.known.kind !== "text") presentFile(file);
});
document.addEventListener("keydown", ({ key, ctrlKey, metaKey, shiftKey, target }) => {
  const isUndo = key === "z" && (ctrlKey || metaKey) && !shiftKey;
  if (isUndo && !Object(target).matches("input, textarea")) undo();
});
addEventListener("beforeunload", (event) => {
  if (state.work || state.isUnsaved || state.recording) event.preventDefault();
});

start();
