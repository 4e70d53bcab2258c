/** The stage, which holds the input, and before that shows how loading goes. */

import { fill, find, make, onClick, onFiles, showBlob } from "./dom.js";
import { readText } from "./files.js";
import { verdictOf } from "./labels.js";
import { classifier, words } from "./model.js";
import { pauseCamera, present, rest, startCamera, startListening, switchCamera } from "./source.js";
import { state, update, view } from "./state.js";

const TYPING_MS = 150;
const TASKS = {
  model: "Loading the model",
  runtime: "Loading what runs it",
  lessons: "Learning your examples again",
};
/** @type {Record<string, string>} */
const FIRST_BUTTONS = { idle: "#start", live: "#pause", still: "#resume" };
// The red, green, blue and opacity of the coldest place, and how much the warmest adds to each.
const COLD = [240, 20, 20, 0];
const RISE = [15, 205, 57, 220];

const stage = find("#stage");
const text = find("#text", HTMLTextAreaElement);
const map = find("#map", HTMLCanvasElement);
const photo = find("#photo", HTMLImageElement);
let typing = 0;

/** @param {File} file */
export async function presentFile(file) {
  if (classifier.kind !== "text") return present(file);
  update({ text: await readText(file) });
}

/** The map of where, over the picture. It is chosen and scaled as in Python's pictures. */
function drawMap() {
  const { answer, mode, showsWhere, known } = state;
  const where = known?.classes.length && (showsWhere || mode === "still") && answer?.where;
  fill({
    "#where": { hidden: !known?.hasMap || !known.classes.length, ariaPressed: String(showsWhere) },
    "#overlay": { hidden: !where },
  });
  stage.classList.toggle("mapped", Boolean(where && showsWhere));
  if (!where) return;

  // Where there is one class, what matters is what departs from it, though faintly if it is known.
  const name = answer.unknown || known.classes.length === 1 ? "unlike" : "like";
  const strength = name === "unlike" && !answer.unknown ? 0.5 : 1;
  const { [name]: shares, width, height } = where;
  const mean = shares.reduce((sum, share) => sum + share) / shares.length;
  const peak = shares.reduce((most, share) => Math.max(most, share)) - mean;
  const pixels = new ImageData(width, height);
  for (let at = 0; at < pixels.data.length; at++) {
    const heat = strength * Math.max(0, (shares[at >> 2] - mean) / peak || 0);
    pixels.data[at] = COLD[at & 3] + heat * RISE[at & 3];
  }
  Object.assign(map, { width, height }).getContext("2d")?.putImageData(pixels, 0, 0);
  find("#overlay").style.setProperty("--shape", String(photo.naturalWidth / photo.naturalHeight));
  fill({ "#map-key": name === "like" ? "Where alike" : "Where unlike" });
}

const isSound = () => classifier.kind === "sound";
onClick({
  "#start, #resume": () => (isSound() ? startListening() : startCamera()),
  "#pause": () => (isSound() ? rest() : pauseCamera()),
  "#flip": switchCamera,
  "#where, #overlay": () => update({ showsWhere: !state.showsWhere }),
  "#choose-first, #choose": () => find("#file").click(),
});
onFiles("#file", ([file]) => presentFile(file));
text.oninput = () => update({ text: text.value });
photo.onload = drawMap;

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

view(["answer", "mode", "showsWhere", "known"], drawMap);
