/**
 * Gives a picture the pixels that training saw. A canvas resizes in a way of its own, so this
 * follows Pillow's bilinear filter instead, down to its fixed-point rounding.
 */

import { decodeAsTrained } from "./decoding.js";
import { BoundaryError } from "./errors.js";

const PRECISION = 22;
const HALF = 1 << (PRECISION - 1);
// Phones limit the area of a canvas, so a large photo is read a strip at a time.
const STRIP_PIXELS = 1 << 20;
// Past this the exact filter takes many seconds, so the browser's own does most of the shrinking.
const EXACT_PIXELS = 13e6;
const ROUGH_PIXELS = 2e6;
const MAX_PIXELS = 120e6;
const JPEG_QUALITY = 0.92;

/**
 * @typedef {Blob | ImageBitmap} Source
 * @typedef {{data: Uint8Array<ArrayBuffer>, shape: number[]}} Pixels [H, W] or [H, W, 1 or 3].
 */

/** @type {OffscreenCanvasRenderingContext2D | undefined} */
let scratch;

/**
 * Turns a picture upright, lays it over white, and stretches it to a shape.
 * @param {Source} source A bitmap is closed afterwards.
 * @param {(height: number, width: number) => number[]} shapeFor
 * @returns {Promise<Pixels>}
 */
export async function fit(source, shapeFor) {
  let bitmap = source instanceof Blob ? await decode(source) : source;
  try {
    const { width, height } = bitmap;
    requireUsableSize(width, height);
    const shape = shapeFor(height, width);
    if (width * height > EXACT_PIXELS) bitmap = shrink(bitmap);
    return { data: resize(bitmap, shape), shape };
  } finally {
    bitmap.close();
  }
}

/**
 * @param {number} width
 * @param {number} height
 */
export function requireUsableSize(width, height) {
  if (width * height <= MAX_PIXELS) return;
  throw new BoundaryError(
    "picture",
    `That picture has ${Math.ceil((width * height) / 1e6)} megapixels, and the limit is ` +
      `${MAX_PIXELS / 1e6}. Take it at a lower resolution, or use a screenshot of it.`,
  );
}

/**
 * @param {Pixels} pixels
 * @param {string} type PNG's or JPEG's.
 */
export function encode({ data, shape: [height, width, channels = 1] }, type) {
  const image = new ImageData(width, height);
  const step = channels === 3 ? 1 : 0;
  for (let from = 0, to = 0; from < data.length; from += channels, to += 4) {
    image.data[to] = data[from];
    image.data[to + 1] = data[from + step];
    image.data[to + 2] = data[from + 2 * step];
    image.data[to + 3] = 255;
  }
  const context = newContext(width, height);
  context.putImageData(image, 0, 0);
  return context.canvas.convertToBlob({ type, quality: JPEG_QUALITY });
}

/** @param {Blob} file */
async function decode(file) {
  try {
    return await decodeAsTrained(file);
  } catch {
    throw new BoundaryError(
      "picture",
      `${file instanceof File ? `“${file.name}”` : "That file"} is damaged, or is not a picture ` +
        "that this browser can read. Try a JPEG, PNG or WebP file.",
    );
  }
}

/** @param {ImageBitmap} bitmap It is closed. */
function shrink(bitmap) {
  const zoom = Math.sqrt(ROUGH_PIXELS / (bitmap.width * bitmap.height));
  const context = newContext(Math.ceil(bitmap.width * zoom), Math.ceil(bitmap.height * zoom));
  context.imageSmoothingQuality = "high";
  context.drawImage(bitmap, 0, 0, context.canvas.width, context.canvas.height);
  bitmap.close();
  return context.canvas.transferToImageBitmap();
}

/**
 * @param {ImageBitmap} bitmap
 * @param {number[]} shape
 */
function resize(bitmap, [height, width, channels = 1]) {
  // Each pass rounds, so their order matters. Pillow shortens first when that saves much work.
  const isTransposed = bitmap.height - height > Math.max(0, 2 * (bitmap.width - width));
  const axes = [
    { from: bitmap.width, to: width },
    { from: bitmap.height, to: height },
  ];
  const [across, down] = isTransposed ? axes.reverse() : axes;

  const narrowed = new Uint8ClampedArray(4 * across.to * down.from);
  const columns = filters(across);
  const stripRows = Math.ceil(STRIP_PIXELS / across.from);
  for (let top = 0; top < down.from; top += stripRows) {
    const context = whiteCanvas(across.from, Math.min(stripRows, down.from - top));
    context.translate(0, -top);
    if (isTransposed) context.transform(0, 1, 1, 0, 0, 0);
    context.drawImage(bitmap, 0, 0);
    const rgba = context.getImageData(0, 0, across.from, context.canvas.height).data;
    if (channels === 1) makeGrey(rgba);
    filterRows(rgba, across.from, columns, narrowed.subarray(4 * top), [4, 4 * down.from]);
  }
  // The first pass wrote its rows as columns, so the second is along rows too.
  const resized = new Uint8Array(height * width * channels);
  const steps = [channels, channels * width];
  filterRows(
    narrowed,
    down.from,
    filters(down),
    resized,
    isTransposed ? steps.reverse() : steps,
    channels,
  );
  return resized;
}

/**
 * For each new pixel, the weights of a triangle of old ones that widens as the picture shrinks.
 * @param {{from: number, to: number}} sizes
 */
function filters({ from, to }) {
  const scale = from / to;
  const reach = Math.max(scale, 1);
  return Array.from({ length: to }, (_, index) => {
    const centre = (index + 0.5) * scale;
    const first = Math.max(0, Math.trunc(centre - reach + 0.5));
    const end = Math.min(from, Math.trunc(centre + reach + 0.5));
    const heights = [];
    for (let at = first; at < end; at++) {
      heights.push(Math.max(0, 1 - Math.abs((at - centre + 0.5) * (1 / reach))));
    }
    const total = heights.reduce((sum, each) => sum + each);
    const weights = heights.map((each) => Math.trunc(0.5 + (each / total) * (1 << PRECISION)));
    return { first, weights };
  });
}

/**
 * Resizes each row of a picture.
 * @param {Uint8ClampedArray} rgba
 * @param {number} width
 * @param {ReturnType<filters>} columns
 * @param {Uint8Array | Uint8ClampedArray} out
 * @param {number[]} steps How far apart the rows lie in `out`, and the pixels of a row.
 */
function filterRows(rgba, width, columns, out, [rowStep, pixelStep], channels = 3) {
  for (let row = 0; 4 * width * row < rgba.length; row++) {
    let to = row * rowStep;
    for (const { first, weights } of columns) {
      let red = HALF;
      let green = HALF;
      let blue = HALF;
      for (let tap = 0, at = 4 * (row * width + first); tap < weights.length; tap++, at += 4) {
        const weight = weights[tap];
        red = (red + Math.imul(rgba[at], weight)) | 0;
        green = (green + Math.imul(rgba[at + 1], weight)) | 0;
        blue = (blue + Math.imul(rgba[at + 2], weight)) | 0;
      }
      out[to] = red >> PRECISION;
      if (channels === 3) {
        out[to + 1] = green >> PRECISION;
        out[to + 2] = blue >> PRECISION;
      }
      to += pixelStep;
    }
  }
}

/**
 * Puts the ITU-R 601 luma in the red channel.
 * @param {Uint8ClampedArray} rgba
 */
function makeGrey(rgba) {
  for (let at = 0; at < rgba.length; at += 4) {
    rgba[at] = (19595 * rgba[at] + 38470 * rgba[at + 1] + 7471 * rgba[at + 2] + 0x8000) >> 16;
  }
}

/**
 * Frames come in one size, so they all share one canvas.
 * @param {number} width
 * @param {number} height
 */
function whiteCanvas(width, height) {
  if (scratch?.canvas.width !== width || scratch.canvas.height !== height) {
    scratch = Object.assign(newContext(width, height), { fillStyle: "white" });
  }
  scratch.resetTransform();
  scratch.fillRect(0, 0, width, height);
  return scratch;
}

/**
 * @param {number} width
 * @param {number} height
 */
function newContext(width, height) {
  const context = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  return /** @type {OffscreenCanvasRenderingContext2D} */ (context);
}
