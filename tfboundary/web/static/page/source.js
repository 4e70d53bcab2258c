/** What is on the stage, a device or one input, and keeping the answer about it up to date. */

import { BoundaryError } from "../tfboundary/index.js";
import { find } from "./dom.js";
import { classifier } from "./model.js";
import { moveOn, warn } from "./notice.js";
import { state, update, view } from "./state.js";

// A small model would otherwise flicker, and drain a phone, at the camera's full rate.
const FRAME_MS = 80;
// Each frame is decoded and drawn even if it is not answered, at the model's expense.
const VIEW = { width: 640, height: 480, frameRate: 15 };
// What makes a call clearer would make a sound unlike its examples.
export const MICROPHONE = {
  audio: { echoCancellation: false, noiseSuppression: false, autoGainControl: false },
};
const MOST_HEARD = 6;

const video = find("#video", HTMLVideoElement);
/** Rises with each choice of a source, so that an earlier one that is still starting gives way. */
let turn = 0;
let stopListening = () => {};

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
async function goLive(wanted, follow) {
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

/** @param {MediaTrackConstraints} which */
export function startCamera(which = { facingMode: "environment" }) {
  return goLive({ video: { ...VIEW, ...which } }, watch);
}

export async function switchCamera() {
  const { deviceId, facingMode } = state.stream?.getVideoTracks()[0].getSettings() ?? {};
  const ids = (await cameras()).map((camera) => camera.deviceId);
  const next = ids[(ids.indexOf(deviceId ?? "") + 1) % ids.length];
  const otherSide = facingMode === "user" ? "environment" : "user";
  await startCamera(facingMode ? { facingMode: otherSide } : { deviceId: { exact: next } });
}

/** What is on the stage now: the camera's frame as a file, or else the input. */
export async function still() {
  if (!state.stream?.getVideoTracks().length) return state.input;
  const frame = await grabFrame();
  const canvas = new OffscreenCanvas(frame.width, frame.height);
  canvas.getContext("bitmaprenderer")?.transferFromImageBitmap(frame);
  return canvas.convertToBlob({ type: "image/png" });
}

export async function pauseCamera() {
  const photo = await still();
  if (photo) await present(photo, state.isMirrored);
}

export function startListening() {
  return goLive(MICROPHONE, async (stream) => {
    update({ answer: null, heard: [] });
    const stop = await classifier.listen(stream, (answer, input) => {
      if (state.stream !== stream) return;
      update({ answer, input, heard: [...state.heard, answer].slice(-MOST_HEARD) });
    });
    if (state.stream === stream) stopListening = stop;
    else stop();
  });
}

/** @param {MediaStream} stream */
async function watch(stream) {
  update({ isMirrored: stream.getVideoTracks()[0].getSettings().facingMode !== "environment" });
  await video.play();
  update({ canFlip: (await cameras()).length > 1 });
  while (state.stream === stream) {
    const rest = new Promise((resolve) => setTimeout(resolve, FRAME_MS));
    // One frame is in flight at a time, so a slow device skips frames and never lags.
    if (video.readyState >= video.HAVE_CURRENT_DATA) {
      const [frame, where] = [await grabFrame(), state.showsWhere];
      const answer = await classifier.explain(frame, { where }).finally(() => frame.close());
      if (state.stream === stream) update({ answer });
    }
    await rest;
    if (document.hidden) await new Promise(requestAnimationFrame);
  }
}

/** The part of the camera's frame that fills the viewfinder, so the model sees what you see. */
function grabFrame() {
  const { videoWidth, videoHeight } = video;
  const box = find("#stage").getBoundingClientRect();
  const zoom = Math.min(videoWidth / box.width, videoHeight / box.height);
  const [width, height] = [Math.round(box.width * zoom), Math.round(box.height * zoom)];
  const [left, top] = [(videoWidth - width) >> 1, (videoHeight - height) >> 1];
  return createImageBitmap(video, left, top, width, height);
}

async function cameras() {
  const devices = await navigator.mediaDevices.enumerateDevices();
  return devices.filter(({ kind }) => kind === "videoinput");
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
  stopListening();
  stopListening = () => {};
  update({ stream: null });
}

// An input is answered anew after any edit, though not after each example of a long one.
view(["known", "work"], async ({ work }) => {
  const { input } = state;
  if (!input || work) return;
  const answer = await explain(input);
  if (state.input === input) update({ answer });
});
