/** The stage, which holds the input, and before that shows how loading goes. */

import { pauseCamera, startCamera, switchCamera } from "./camera.js";
import { fill, find, make, onClick, onFiles, showBlob } from "./dom.js";
import { readText } from "./files.js";
import { verdictOf } from "./labels.js";
import { startListening } from "./listening.js";
import { classifier } from "./model.js";
import { present, rest } from "./source.js";
import { state, update, view } from "./state.js";
import { words } from "./words.js";

const TYPING_MS = 150;
const TASKS = {
  model: "Loading the model",
  runtime: "Loading what runs it",
  lessons: "Learning your examples again",
};
/** @type {Record<string, string>} */
const FIRST_BUTTONS = { idle: "#start", live: "#pause", still: "#resume" };

const stage = find("#stage");
const text = find("#text", HTMLTextAreaElement);
let typing = 0;

/** @param {File} file */
export async function presentFile(file) {
  if (classifier.kind !== "text") return present(file);
  update({ text: await readText(file) });
}

const isSound = () => classifier.kind === "sound";
onClick({
  "#start, #resume": () => (isSound() ? startListening() : startCamera()),
  "#pause": () => (isSound() ? rest() : pauseCamera()),
  "#flip": switchCamera,
  "#choose-first, #choose": () => find("#file").click(),
});
onFiles("#file", ([file]) => presentFile(file));
text.oninput = () => update({ text: text.value });

view(["text"], () => {
  fill({ "#text": { value: state.text } });
  clearTimeout(typing);
  if (state.known) typing = setTimeout(() => present(state.text.trim()), TYPING_MS);
});

view(["known"], ({ known }) => {
  if (!known) return;
  document.body.dataset.kind = known.kind;
  for (const field of document.querySelectorAll("input")) {
    if (field.dataset.takes === "inputs") field.accept = words().accept;
  }
});

view(["mode", "failure"], ({ mode, failure }) => {
  const focused = stage.querySelector(":focus");
  stage.dataset.mode = mode;
  fill({ "#failure": failure });
  // The button that was pressed may just have been hidden.
  if (focused && !focused.getClientRects().length && mode in FIRST_BUTTONS) {
    find(FIRST_BUTTONS[mode]).focus();
  }
});

view(["loading"], ({ loading: { task, share } }) => {
  fill({ "#task": TASKS[task] });
  const bar = find("#progress", HTMLProgressElement);
  if (share > 0 && share < 1) bar.value = share;
  else bar.removeAttribute("value");
  // The style sheet shows this after a wait, so that it shows even if no script arrives.
  for (const wait of find("#stalled").getAnimations()) wait.currentTime = 0;
});

view(["stream"], ({ stream }) => {
  find("#video", HTMLVideoElement).srcObject = stream?.getVideoTracks().length ? stream : null;
});

view(["input"], ({ input }) => {
  if (!(input instanceof Blob)) return;
  if (isSound()) showBlob(input, find("#sound", HTMLAudioElement));
  else showBlob(input, ...stage.querySelectorAll("img"));
});

view(["heard"], ({ heard }) => {
  const items = heard.map((answer) => make("li", { textContent: verdictOf(answer) }));
  find("#heard").replaceChildren(...items);
});

view(["isMirrored", "canFlip", "isReading"], ({ isMirrored, canFlip, isReading }) => {
  stage.classList.toggle("mirrored", isMirrored);
  fill({ "#flip": { hidden: !canFlip }, "#reading": { hidden: !isReading } });
});
