/** The camera as the stage's source. */

import { find } from "./dom.js";
import { classifier } from "./model.js";
import { goLive, present } from "./source.js";
import { state, update } from "./state.js";

// A small model would otherwise flicker, and drain a phone, at the camera's full rate.
const FRAME_MS = 80;
// Each frame is decoded and drawn even if it is not answered, at the model's expense.
const VIEW = { width: 640, height: 480, frameRate: 15 };

const video = find("#video", HTMLVideoElement);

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
