/** Shows an input in an element: a picture as its background, a sound as its outline, or a text. */

import { fromWav } from "../tfboundary/waves.js";
import { classifier } from "./model.js";
import { update, view } from "./state.js";

const BARS = 48;

/**
 * @typedef {import("./state.js").Example} Example
 * @typedef {{input?: Blob, url?: string, text?: string}} Preview
 */

/** @type {Map<string, Promise<Preview>>} The stored examples', each fetched once. */
const previews = new Map();

/**
 * If the element is a button, it opens the example.
 * @param {HTMLElement} element
 * @param {Example} example
 */
export async function paint(element, example) {
  const { id, label, taught } = example;
  const key = keyOf(example);
  if (element.dataset.key === key) return;
  Object.assign(element.dataset, { key, id });
  // The dot tells a visitor's examples from the model's, which come first if it has any.
  element.classList.toggle("taught", taught && !classifier.examples[0]?.taught);
  if (element instanceof HTMLButtonElement) {
    element.ariaLabel = classifier.kind === "text" ? null : `Example ${id} of ${label}`;
    element.onclick = () => update({ dialog: { name: "example", example } });
  }
  const preview = await storedPreview(example);
  if (element.dataset.key !== key) return;
  show(element, preview);
  element.dataset.blank = preview.url || preview.text ? "" : `#${id}`;
}

/** @param {Example} example It may be forgotten while the call waits its turn. */
export function storedPreview(example) {
  const key = keyOf(example);
  const preview = previews.get(key) ?? classifier.picture(example.id).then(previewOf, () => ({}));
  previews.set(key, preview);
  return /** @type {Promise<Preview>} */ (preview);
}

/**
 * @param {HTMLElement} element
 * @param {Preview} preview
 */
export function show(element, { url, text }) {
  element.style.backgroundImage = url ? `url("${url}")` : "";
  element.textContent = text ?? "";
  element.dir = "auto";
}

/**
 * @param {Blob | null} input A sound is a WAV file from the module.
 * @returns {Promise<Preview>} Whoever has it frees it.
 */
export async function previewOf(input) {
  if (!input) return {};
  if (classifier.kind === "text") return { text: await input.text() };
  const picture = classifier.kind === "sound" ? await outline(input) : input;
  return { input, url: URL.createObjectURL(picture) };
}

/** @param {Preview} preview */
export function free({ url }) {
  if (url) URL.revokeObjectURL(url);
}

/**
 * An id alone will not do, since undoing frees it for the next example.
 * @param {Example} example
 */
export function keyOf({ id, label, source }) {
  return JSON.stringify([id, label, source]);
}

/** @param {Blob} sound */
async function outline(sound) {
  const { samples } = await fromWav(sound);
  const peaks = Array(BARS).fill(1e-9);
  samples.forEach((sample, at) => {
    const bar = Math.floor((at * BARS) / samples.length);
    peaks[bar] = Math.max(peaks[bar], Math.abs(sample));
  });
  const bars = peaks.map((peak, bar) => {
    const height = (0.7 * BARS * peak) / Math.max(...peaks);
    return `M${bar + 0.5} ${(BARS - height) / 2}v${height}`;
  });
  const frame = `xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${BARS} ${BARS}"`;
  const pen = 'stroke="#3d84ea" stroke-width=".7" stroke-linecap="round"';
  const svg = `<svg ${frame}><path d="${bars.join("")}" ${pen}/></svg>`;
  return new Blob([svg], { type: "image/svg+xml" });
}

view(["known"], ({ known }) => {
  const stored = new Set(known?.examples.map(keyOf));
  for (const [key, preview] of previews) {
    if (stored.has(key)) continue;
    previews.delete(key);
    preview.then(free);
  }
});
