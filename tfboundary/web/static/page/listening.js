/** The microphone: as the stage's source, and for recording takes to teach. */

import { record } from "../tfboundary/index.js";
import { variance } from "../tfboundary/clips.js";
import { teach } from "./edits.js";
import { classifier } from "./model.js";
import { warn } from "./notice.js";
import { goLive, openDevice } from "./source.js";
import { state, update, view } from "./state.js";
import { words } from "./words.js";

// What makes a call clearer would make a sound unlike its examples.
const RAW = { audio: { echoCancellation: false, noiseSuppression: false, autoGainControl: false } };
const LONGEST_RECORDING_MS = 60_000;
const MOST_HEARD = 6;

let stopListening = () => {};
// It is set before `state.recording`, which waits until the microphone is really on.
let isRecording = false;

export function startListening() {
  return goLive(RAW, async (stream) => {
    update({ answer: null, heard: [] });
    const stop = await classifier.listen(stream, (answer, input) => {
      if (state.stream !== stream) return;
      update({ answer, input, heard: [...state.heard, answer].slice(-MOST_HEARD) });
    });
    if (state.stream === stream) stopListening = stop;
    else stop();
  });
}

/** @param {string} label Records until `state.recording` is called, and then teaches each take. */
export async function recordTakes(label) {
  if (isRecording) return;
  isRecording = true;
  const { promise: ended, resolve } = Promise.withResolvers();
  const end = () => resolve(null);
  let stream;
  try {
    stream = await openDevice(RAW);
    const stop = await record(stream);
    update({ recording: end });
    setTimeout(end, LONGEST_RECORDING_MS);
    await ended;
    const sound = stop();
    if (!(variance(sound.samples) > 0)) return warn(words().missing);
    teach(await classifier.split(sound), label);
  } finally {
    for (const track of stream?.getTracks() ?? []) track.stop();
    update({ recording: null });
    isRecording = false;
  }
}

view(["stream"], () => {
  stopListening();
  stopListening = () => {};
});
