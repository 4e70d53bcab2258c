/** What is on the stage, a device or one input, and keeping the answer about it up to date. */

import { BoundaryError } from "../tfboundary/index.js";
import { classifier } from "./model.js";
import { moveOn, warn } from "./notice.js";
import { state, update, view } from "./state.js";

/** Rises with each choice of a source, so that an earlier one that is still starting gives way. */
let turn = 0;

/**
 * @param {Blob | string} input If it is broken, what was on show stays.
 * @param {boolean} isMirrored
 */
export async function present(input, isMirrored = false) {
  const own = ++turn;
  update({ isReading: input instanceof Blob });
  try {
    const answer = input === "" ? null : await explain(input);
    if (own !== turn) return;
    stopDevice();
    update({ mode: "still", input, answer, isMirrored });
    moveOn();
  } finally {
    if (own === turn) update({ isReading: false });
  }
}

/**
 * Puts the camera or the microphone on the stage.
 * @param {MediaStreamConstraints} wanted
 * @param {(stream: MediaStream) => Promise<void>} follow Keeps `state.answer` up to date.
 */
export async function goLive(wanted, follow) {
  const own = ++turn;
  stopDevice();
  update({ isReading: false });
  try {
    const stream = await openDevice(wanted);
    const [track] = stream.getTracks();
    if (own !== turn) return track.stop();
    track.onended = () => rest(`The ${nameOf(wanted)} was disconnected.`);
    update({ mode: "live", stream, input: null });
    moveOn();
    await follow(stream);
  } catch (error) {
    if (own === turn) rest(Object(error).message);
  }
}

/** @param {string} [fault] Turns the device off, and says why if that was not asked for. */
export function rest(fault) {
  stopDevice();
  update(state.input ? { mode: "still" } : { mode: "idle", answer: null });
  if (fault) warn(fault);
}

/** @param {MediaStreamConstraints} wanted */
export async function openDevice(wanted) {
  const name = nameOf(wanted);
  const instead = `choose a ${wanted.video ? "photo" : "sound file"}`;
  /** @type {Record<string, string>} */
  const causes = {
    TypeError: `Browsers give the ${name} only to https and localhost. You can ${instead}.`,
    NotAllowedError: `The ${name} was refused. Allow it in the site's settings, or ${instead}.`,
    NotFoundError: `No ${name} was found. You can ${instead}.`,
    NotReadableError: `The ${name} is in use by another app. Close that, or ${instead}.`,
  };
  try {
    return await navigator.mediaDevices.getUserMedia(wanted);
  } catch (error) {
    const { name: kind, message } = Object(error);
    throw new BoundaryError("picture", causes[kind] ?? `The ${name} cannot start: ${message}`);
  }
}

/** @param {Blob | string} input */
function explain(input) {
  return classifier.explain(input, { where: classifier.hasMap });
}

/** @param {MediaStreamConstraints} wanted */
function nameOf({ video }) {
  return video ? "camera" : "microphone";
}

function stopDevice() {
  for (const track of state.stream?.getTracks() ?? []) track.stop();
  update({ stream: null });
}

// An input is answered anew after any edit, though not after each example of a long one.
view(["known", "work"], async ({ work }) => {
  const { input } = state;
  if (!input || work) return;
  const answer = await explain(input);
  if (state.input === input) update({ answer });
});
