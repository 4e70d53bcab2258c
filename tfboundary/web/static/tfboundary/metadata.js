/** Reads and checks a model file's metadata, which docs/file-format.md describes. */

import { BoundaryError } from "./errors.js";
import { Flatbuffer } from "./flatbuffer.js";
import { sketchOf } from "./sketch.js";
import { crc32 } from "./zip.js";

const FORMAT_VERSION = 3;
const TYPES = { uint8: Uint8Array, int8: Int8Array, float32: Float32Array };

/**
 * @typedef {{offset: number, dtype: keyof TYPES, shape: number[], scales?: Place}} Place
 *
 * @typedef {object} Original An example that came with the file.
 * @property {number} id
 * @property {number} class
 * @property {string} label
 * @property {string | null} source
 * @property {boolean} enrolled
 * @property {Place | string | null} input
 * @property {Place | null} thumbnail
 * @property {Place | null} [jpeg]
 * @property {Float32Array<ArrayBuffer>} embedding
 * @property {number[]} sketch
 *
 * @typedef {ReturnType<typeof readMetadata>} Metadata
 */

/** @param {Uint8Array<ArrayBuffer>} bytes */
export function readMetadata(bytes) {
  if (text(bytes.subarray(4, 8)) !== "TFL3") refuse("The model is not a .tflite file.");
  const entries = locate(bytes);
  if (!entries.has("store")) refuse("The model was not exported by tfboundary.");
  const entry = (/** @type {string} */ name) => entries.get(name) ?? damaged();

  const at = entry("checksum").byteOffset;
  const checksum = crc32(bytes.subarray(0, at), bytes.subarray(at + 4));
  if (checksum !== new DataView(bytes.buffer).getUint32(at, true)) damaged();

  const [layout, store] = ["layout", "store"].map((name) => parseExactly(text(entry(name))));
  if (Math.max(layout.format_version, store.format_version) > FORMAT_VERSION) {
    refuse("The model is from a newer release of tfboundary than this page.");
  }
  const { kind, dtype, shape, resize, rate, unscaled_pixels, class_names } = store.input;
  const takesPhotos = kind === "image" && (dtype === "uint8" || unscaled_pixels);
  if (!takesPhotos && kind !== "text" && kind !== "sound") {
    refuse(`The model takes ${kind} inputs of ${dtype}, not photos, sounds or text.`);
  }
  if (takesPhotos && resize !== "stretch_bilinear") {
    refuse("The model resizes photos in a way unknown here.");
  }

  /** @type {(string | null)[]} By column. A forgotten class has no name. */
  const classes = store.classes.map((/** @type {unknown} */ label) => {
    if (label === null) return null;
    return (/^\d+$/.test(spelt(label)) && class_names?.[spelt(label)]) || spelt(label);
  });
  const array = (/** @type {Place} */ place, arrays = entry("arrays")) => {
    return new TYPES[place.dtype](bytesAt(arrays, place).slice().buffer);
  };
  const rows = embeddingsAt(store.embeddings, array);
  /** @type {Original[]} */
  const examples = store.examples.map((/** @type {Original} */ each, /** @type {number} */ n) => {
    return { ...each, label: classes[each.class], embedding: rows[n], sketch: sketchOf(rows[n]) };
  });
  return {
    bytes,
    /** As it is in the file, to be written back. */
    store,
    /** Tells one file from another. */
    checksum,
    classes,
    examples,
    array,
    kind: /** @type {"image" | "text" | "sound"} */ (kind),
    shape: /** @type {number[]} */ (shape),
    rate: Number(rate),
    tokenizer: entries.get("tokenizer"),
    isQuantised: ["dynamic", "int8"].includes(layout.quantization),
    isForWeb: layout.target === "web",
    capacity: /** @type {number | null} */ (layout.capacity),
    threshold: store.rule.threshold === null ? null : Number(spelt(store.rule.threshold)),
  };
}

/**
 * @param {Uint8Array<ArrayBuffer>} arrays
 * @param {Place} place
 */
export function bytesAt(arrays, { offset, dtype, shape }) {
  const size = shape.reduce((product, side) => product * side, TYPES[dtype].BYTES_PER_ELEMENT);
  return arrays.subarray(offset, offset + size);
}

/**
 * @param {Place} place
 * @param {(place: Place) => ArrayLike<number> & Iterable<number>} array
 */
function embeddingsAt(place, array) {
  const [count, width] = place.shape;
  const values = Float32Array.from(array(place));
  const scales = place.scales && array(place.scales);
  return Array.from({ length: count }, (_, row) => {
    const codes = values.subarray(row * width, (row + 1) * width);
    return scales ? codes.map((code) => code * scales[row]) : codes;
  });
}

/** @param {Uint8Array<ArrayBuffer>} bytes */
function locate(bytes) {
  try {
    const file = new Flatbuffer(bytes);
    return new Map([...file.entries()].map(([name, number]) => [name, file.buffer(number)]));
  } catch {
    return damaged();
  }
}

/**
 * Keeps numbers as Python wrote them: JavaScript would round 2**62, and drop a ".0".
 * @param {string} json
 */
function parseExactly(json) {
  /** @type {(key: string, value: unknown, context?: any) => unknown} */
  const keep = (_, value, { source }) =>
    typeof value === "number" && String(value) !== source ? numeral(source) : value;
  return JSON.parse(json, keep);
}

/** @type {(digits: string) => object} What `JSON.stringify` writes as just these digits. */
export const numeral = Object(JSON).rawJSON;

/** @param {any} value From `parseExactly`. */
export function spelt(value) {
  return String(value.rawJSON ?? value);
}

/** @param {Uint8Array} bytes */
function text(bytes) {
  return new TextDecoder().decode(bytes);
}

/** @returns {never} */
function damaged() {
  refuse("The model is truncated or damaged.");
}

/**
 * @param {string} cause
 * @returns {never}
 */
export function refuse(cause) {
  throw new BoundaryError("model", `${cause} Write it with “tfboundary site”.`);
}
