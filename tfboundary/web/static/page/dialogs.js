/** The dialogs: an example, a correction, the downloads and starting over. */

import { count, fill, find, make, onClick, quoted, showBlob } from "./dom.js";
import { downloadExamples, downloadModel, forget, reset, teach } from "./edits.js";
import { onName } from "./labels.js";
import { classifier } from "./model.js";
import { rivalOf } from "./review.js";
import { still } from "./source.js";
import { state, update, view } from "./state.js";
import { keyOf, paint, storedPreview } from "./thumbnails.js";

const MOST_CHOICES = 12;

async function offerCorrection() {
  // The camera moves on while the dialog is open, so the picture is taken now.
  const input = await still();
  if (!input) return;
  const near = state.answer?.neighbors.map(({ label }) => label) ?? [];
  const choices = [...new Set([...near, ...classifier.classes])].slice(0, MOST_CHOICES);
  update({ dialog: { name: "correction", input, choices } });
}

/** @param {string} label */
function correct(label) {
  if (state.dialog?.name === "correction") teach([state.dialog.input], label);
  update({ dialog: null });
}

/** @param {() => unknown} action */
function closing(action = () => {}) {
  return () => {
    update({ dialog: null });
    action();
  };
}

/** @param {import("./state.js").Example} example */
async function drawExample(example) {
  const { id, label, source, taught } = example;
  const rival = rivalOf(example) ?? label;
  const origin = `Came with the model${source ? `, from ${source}` : ""}`;
  const remove = () => forget({ ids: [id] }, `an example of ${quoted(label)}`);
  const move = async () => {
    const { text, input = text } = await storedPreview(example);
    if (input) await teach([input], rival);
  };
  fill({
    "#example-label": label,
    "#example-source": taught ? "You taught it this one." : origin,
    "#doubt": { hidden: rival === label },
    "#doubt p": `Going by the other examples, this is ${quoted(rival)}.`,
    "#move-example": { onclick: closing(move) },
    "#forget-example": { hidden: !classifier.capacity, onclick: closing(remove) },
  });
  paint(find("#example-picture"), example);
  if (classifier.kind !== "sound") return;
  const { input = new Blob() } = await storedPreview(example);
  showBlob(input, find("#example audio", HTMLAudioElement));
}

/**
 * @param {Blob | string} input
 * @param {string[]} choices
 */
function drawCorrection(input, choices) {
  const buttons = choices.map((label) => {
    return make("button", { textContent: label, dir: "auto", onclick: () => correct(label) });
  });
  find("#choices").replaceChildren(...buttons);
  fill({
    "#correction-title": state.answer?.unknown ? "What is it?" : "What is it really?",
    "#correction-name": { value: "", placeholder: choices.length ? "Something else" : "Its name" },
  });
  if (input instanceof Blob && classifier.kind === "image") {
    showBlob(input, find("#correction-picture", HTMLImageElement));
  }
}

onName("#correction-form", correct);
onClick({
  "#correct": offerCorrection,
  "#download-first": downloadExamples,
  "#download-examples": closing(downloadExamples),
  "#download-model": closing(downloadModel),
  "#confirm-reset": closing(reset),
  "dialog [data-close]": closing(),
});
for (const element of document.querySelectorAll("dialog")) {
  element.onclose = () => {
    if (state.dialog?.name === element.id && !element.open) update({ dialog: null });
  };
}

view(["dialog"], ({ dialog }) => {
  if (dialog?.name === "example") drawExample(dialog.example);
  if (dialog?.name === "correction") drawCorrection(dialog.input, dialog.choices);
  if (!dialog) find("#example audio", HTMLAudioElement).pause();
  for (const element of document.querySelectorAll("dialog")) {
    if (element.id !== dialog?.name) element.close();
    else if (!element.open) element.showModal();
  }
});

view(["known"], ({ known }) => {
  const taught = known?.lessons.length;
  const loss = taught ? `This deletes the ${count(taught, "example")} that you taught. ` : "";
  fill({
    "#start-over-loss": `${loss}The model goes back to how it came.`,
    "#download-first": { hidden: !taught },
    "#download-examples": { disabled: !taught },
    "#download-model": { disabled: !known?.capacity },
  });
  // Another tab may forget the example that is open, and its id may then pass to another.
  if (state.dialog?.name !== "example") return;
  const key = keyOf(state.dialog.example);
  if (!known?.examples.some((each) => keyOf(each) === key)) update({ dialog: null });
});
