/** The viewfinder: the camera or one photo, and the loop that keeps the answer up to date. */

import { find, showBlob } from "./dom.js";
import { moveOn, warn } from "./notice.js";

// A small model would otherwise flicker, and drain a phone, at the camera's full rate.
const FRAME_MS = 80;
/** @type {Record<string, string>} */
const CAMERA_FAULTS = {
  NotAllowedError: "The camera was refused. Allow it in this site's settings, or choose a photo.",
  NotFoundError: "No camera was found. Choose a photo instead.",
  NotReadableError: "The camera is in use by another app. Close that, or choose a photo.",
};

const stage = find("#stage");
const video = find("#video", HTMLVideoElement);
const chooser = find("#file", HTMLInputElement);

export class Stage {
  /** @type {Blob | null} */
  #photo = null;
  /** @type {MediaStream | null} */
  #stream = null;
  /** Rises with each change of source, so that an answer about the last one is dropped. */
  #turn = 0;
  #classifier;
  #show;

  /**
   * @param {import("../tfboundary/index.js").Classifier} classifier
   * @param {(answer: import("../tfboundary/index.js").Explanation) => void} show
   */
  constructor(classifier, show) {
    this.#classifier = classifier;
    this.#show = show;
    classifier.addEventListener("change", () => {
      if (this.#photo) this.#answer(this.#photo, this.#turn).catch(warn);
    });
    find("#start-camera").onclick = find("#resume").onclick = () => this.startCamera();
    find("#choose-first").onclick = find("#choose").onclick = () => chooser.click();
    find("#pause").onclick = () => this.#pause().catch(warn);
    find("#flip").onclick = () => this.#switchCamera();
    chooser.onchange = () => {
      if (chooser.files?.length) this.showPhoto(chooser.files[0]);
      chooser.value = "";
    };
    setMode("idle");
  }

  /** What is on show now, as a file. */
  async still() {
    if (!this.#stream) return this.#photo;
    const frame = await grabFrame();
    const canvas = new OffscreenCanvas(frame.width, frame.height);
    canvas.getContext("bitmaprenderer")?.transferFromImageBitmap(frame);
    return canvas.convertToBlob({ type: "image/png" });
  }

  /**
   * @param {Blob} photo If it is broken, what was on show stays.
   * @param {boolean} isFrame Whether it is the camera's, and so stays mirrored if that was.
   */
  async showPhoto(photo, isFrame = false) {
    try {
      const answer = await this.#classifier.explain(photo);
      this.#stopCamera();
      this.#photo = photo;
      for (const image of stage.querySelectorAll("img")) showBlob(image, photo);
      if (!isFrame) stage.classList.remove("mirrored");
      setMode("photo");
      this.#show(answer);
      moveOn();
    } catch (error) {
      warn(error);
    }
  }

  /** @param {MediaTrackConstraints} which */
  async startCamera(which = { facingMode: "environment" }) {
    if (!navigator.mediaDevices) {
      return warn("Browsers give the camera only to https and localhost. Choose a photo instead.");
    }
    const turn = this.#stopCamera();
    try {
      const wanted = { video: { width: 640, height: 480, ...which } };
      const stream = await navigator.mediaDevices.getUserMedia(wanted);
      const [track] = stream.getVideoTracks();
      if (turn !== this.#turn) return track.stop();
      video.srcObject = this.#stream = stream;
      track.onended = () => this.#lose("The camera was disconnected.");
      await video.play();
      find("#flip").hidden = (await cameras()).length < 2;
      if (turn !== this.#turn) return;
      this.#photo = null;
      stage.classList.toggle("mirrored", track.getSettings().facingMode !== "environment");
      setMode("camera");
      moveOn();
      await this.#watch(turn);
    } catch (error) {
      const { name, message } = Object(error);
      if (turn === this.#turn) this.#lose(CAMERA_FAULTS[name] ?? `The camera stopped: ${message}`);
    }
  }

  /** @param {number} turn */
  async #watch(turn) {
    while (turn === this.#turn) {
      const rest = new Promise((resolve) => setTimeout(resolve, FRAME_MS));
      // One frame is in flight at a time, so a slow device skips frames and never lags.
      if (video.readyState >= video.HAVE_CURRENT_DATA) {
        const frame = await grabFrame();
        await this.#answer(frame, turn).finally(() => frame.close());
      }
      await rest;
      if (document.hidden) await new Promise(requestAnimationFrame);
    }
  }

  /**
   * @param {Blob | ImageBitmap} picture
   * @param {number} turn
   */
  async #answer(picture, turn) {
    const answer = await this.#classifier.explain(picture);
    if (turn === this.#turn) this.#show(answer);
  }

  async #pause() {
    const photo = await this.still();
    if (photo) await this.showPhoto(photo, true);
  }

  async #switchCamera() {
    const { deviceId, facingMode } = this.#stream?.getVideoTracks()[0].getSettings() ?? {};
    const ids = (await cameras()).map((camera) => camera.deviceId);
    const next = ids[(ids.indexOf(deviceId ?? "") + 1) % ids.length];
    const otherSide = facingMode === "user" ? "environment" : "user";
    await this.startCamera(facingMode ? { facingMode: otherSide } : { deviceId: { exact: next } });
  }

  /** @param {string} message */
  #lose(message) {
    this.#stopCamera();
    setMode(this.#photo ? "photo" : "idle");
    warn(message);
  }

  #stopCamera() {
    for (const track of this.#stream?.getTracks() ?? []) track.stop();
    video.srcObject = this.#stream = null;
    return ++this.#turn;
  }
}

/** @param {"idle" | "camera" | "photo"} mode */
function setMode(mode) {
  const focused = stage.querySelector(":focus");
  stage.dataset.mode = mode;
  if (mode === "idle") find("#answer").dataset.state = "empty";
  // The button that was pressed may just have been hidden.
  if (focused && !focused.getClientRects().length) {
    find({ idle: "#start-camera", camera: "#pause", photo: "#resume" }[mode]).focus();
  }
}

/** The part of the camera's frame that fills the viewfinder, so the model sees what you see. */
function grabFrame() {
  const { videoWidth, videoHeight } = video;
  const view = stage.getBoundingClientRect();
  const zoom = Math.min(videoWidth / view.width, videoHeight / view.height);
  const [width, height] = [Math.round(view.width * zoom), Math.round(view.height * zoom)];
  const [left, top] = [(videoWidth - width) >> 1, (videoHeight - height) >> 1];
  return createImageBitmap(video, left, top, width, height);
}

async function cameras() {
  const devices = await navigator.mediaDevices.enumerateDevices();
  return devices.filter(({ kind }) => kind === "videoinput");
}
