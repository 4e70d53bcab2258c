/** The card that teaches a named class, and the progress of a long lesson. */

import { record } from "../tfboundary/index.js";
import { count, fill, find, make, onClick, onFiles } from "./dom.js";
import { stopTeaching, teach } from "./edits.js";
import { inputsIn } from "./files.js";
import { faultOf, labelFor } from "./labels.js";
import { classifier, words } from "./model.js";
import { warn } from "./notice.js";
import { MICROPHONE, openDevice, still } from "./source.js";
import { state, update, view } from "./state.js";
import { paint } from "./thumbnails.js";

const ENOUGH_SHOTS = 3;
const SHOTS_SHOWN = 5;
const LONGEST_RECORDING_MS = 60_000;
const FIXED = {
  "#teach-title": "This model cannot be taught",
  "#teach-hint":
    "Its examples are fixed in a tree or a forest. Train it with --index=set to teach it here.",
};

const field = find("#name", HTMLInputElement);
// It is set before `state.recording`, which waits until the microphone is really on.
let isRecording = false;

/** @param {File[]} files */
export async function teachFiles(files) {
  if (!hasName()) return;
  const label = labelFor(state.name);
  const { inputs, faults } = await inputsIn(files);
  await teach(inputs, label, faults);
}

async function teachFromStage() {
  if (state.recording) return state.recording();
  if (!hasName()) return;
  const label = labelFor(state.name);
  if (classifier.kind === "sound") return recordTakes(label);
  const input = classifier.kind === "text" ? state.text.trim() : await still();
  if (!input) return warn(words().missing);
  if (!matchMedia("(prefers-reduced-motion)").matches) {
    find("#stage").animate({ filter: ["brightness(1.8)", "none"] }, 250);
  }
  // The next text is typed over this one.
  if (classifier.kind === "text") find("#text", HTMLTextAreaElement).select();
  await teach([input], label);
}

/** @param {string} label Records until `state.recording` is called, and then teaches each take. */
async function recordTakes(label) {
  if (isRecording) return;
  isRecording = true;
  const { promise: ended, resolve } = Promise.withResolvers();
  const end = () => resolve(null);
  let stream;
  try {
    stream = await openDevice(MICROPHONE);
    const stop = await record(stream);
    update({ recording: end });
    setTimeout(end, LONGEST_RECORDING_MS);
    await ended;
    const sound = stop();
    if (sound.samples.every((sample) => sample === sound.samples[0])) return warn(words().missing);
    teach(await classifier.split(sound), label);
  } finally {
    for (const track of stream?.getTracks() ?? []) track.stop();
    update({ recording: null });
    isRecording = false;
  }
}

function hasName() {
  const fault = faultOf(labelFor(state.name));
  if (!fault) return true;
  warn(fault);
  field.focus();
  return false;
}

field.oninput = () => update({ name: field.value });
update({ name: field.value }); // A browser may have filled it in from before a reload.
find("#teach").onsubmit = (event) => {
  event.preventDefault();
  teachFromStage();
};
onClick({ "#add-photos": () => hasName() && find("#files").click(), "#stop": stopTeaching });
onFiles("#files", teachFiles);

view(["known", "name"], ({ known, name }) => {
  if (!known) return;
  fill({ "#teach-fields": { disabled: !known.capacity, hidden: !known.capacity } });
  if (!known.capacity) return fill(FIXED);
  find("#names").replaceChildren(...known.classes.map((value) => make("option", { value })));
  const label = labelFor(name);
  const own = known.examples.filter((example) => example.label === label);
  const shots = own.slice(-SHOTS_SHOWN).map((example) => {
    const shot = make("span", { className: "thumb" });
    paint(shot, example);
    return shot;
  });
  while (shots.length < ENOUGH_SHOTS) shots.push(make("span", { className: "slot" }));
  find("#shots").replaceChildren(...shots);

  let hint = `It knows this from ${count(own.length, "example")}.`;
  if (own.length < ENOUGH_SHOTS) hint = words().next;
  if (!own.length) hint = words().first;
  fill({ "#teach-hint": hint });
});

view(["recording"], ({ recording }) => {
  fill({ "#record": recording ? "Stop and learn" : "Record" });
  find("#shoot").classList.toggle("recording", Boolean(recording));
});

view(["work"], ({ work }) => {
  const { done, total } = work ?? { done: 0, total: 1 };
  fill({
    "#work": { hidden: total < 2 },
    "#work p": `Learning ${done + 1} of ${total}…`,
    "#work progress": { max: total, value: done },
  });
});
