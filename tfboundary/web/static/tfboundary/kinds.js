/** What differs between photos, sounds and text. */

import { blake2b } from "./blake2b.js";
import { cut, OVERRUN, variance } from "./clips.js";
import { importLibrary } from "./download.js";
import { BoundaryError } from "./errors.js";
import { encode, fit } from "./pixels.js";
import { fromWav, resample, toWav } from "./waves.js";
import { crc32 } from "./zip.js";

// A taught picture is kept at up to the area of this square, as the next model may be larger.
const KEPT_SIDE = 600;
const PREVIEW_SIDE = 160;
// A model file holds a picture as JPEG if it is larger than this.
const LARGEST_EXACT_SIDE = 64;
const MU = 255;
const SHORTEST_S = 0.02;
// In characters, and in tokens.
const LONGEST_TEXT = 50_000;
const PADDING = -1;

/**
 * @typedef {import("./metadata.js").Metadata} Metadata
 * @typedef {import("./waves.js").Wave} Wave
 * @typedef {Blob | ImageBitmap | string | Wave} Source An input, as it is sent to the worker.
 *
 * @typedef {object} Kind
 * @property {string} ending Of a kept copy's name.
 * @property {string} type A kept copy's media type.
 * @property {{source: Source, fault: string}} [blank] An input with nothing in it, and what to say
 *   of one that the model cannot tell from that.
 * @property {(source: any) => Promise<import("./graph.js").Arrays>} inputs What the model takes.
 * @property {(source: any) => Promise<Blob>} keep A lossless copy, which is itself a source.
 * @property {(copy: Blob) => Promise<Blob>} [preview] If a copy is too large to show thousands of.
 * @property {(copy: Blob) => Promise<import("./finishing.js").Input>} stored
 * @property {(original: import("./metadata.js").Original) => Promise<Blob | null>} show
 * @property {(sound: Wave) => Promise<Blob[]>} [split] A file for each word or clip.
 */

/** @param {Metadata} file */
export async function kindOf(file) {
  return { image: photos, sound: sounds, text: texts }[file.kind](file);
}

/**
 * The copy of an input that is enrolled and kept, so that a reload, a later model and Python all
 * start from the same bytes. Its name follows from them.
 * @param {Kind} kind
 * @param {Source} source
 */
export async function keep(kind, source) {
  const copy = await kind.keep(source);
  const bytes = new Uint8Array(await copy.arrayBuffer());
  const digests = [crc32(bytes), crc32(bytes.reverse())];
  const digest = digests.map((each) => each.toString(36).padStart(7, "0")).join("");
  return { name: `taught-${digest}${kind.ending}`, copy };
}

/** @type {(file: Metadata) => Kind} */
function photos({ shape, store, array }) {
  const type = "image/png";
  return {
    ending: ".png",
    type,
    inputs: async (picture) => ({ inputs: (await fit(picture, () => shape)).data }),
    // The copy has none of the picture's tags, such as where it was taken.
    keep: async (picture) => encode(await within(picture, Math.max(KEPT_SIDE, ...shape)), type),
    preview: async (copy) => encode(await within(copy, PREVIEW_SIDE), "image/jpeg"),
    async stored(copy) {
      const { dtype } = store.input;
      const { data } = await fit(copy, () => shape);
      if (dtype !== "uint8") return { input: { data: Float32Array.from(data), dtype, shape } };
      if (Math.max(...shape) <= LARGEST_EXACT_SIDE) return { input: { data, dtype, shape } };
      const file = await encode({ data, shape }, "image/jpeg");
      const jpeg = { data: new Uint8Array(await file.arrayBuffer()), dtype, shape: [file.size] };
      return { jpeg, digest: blake2b(data) };
    },
    async show({ jpeg, input, thumbnail }) {
      if (jpeg) return new Blob([array(jpeg)], { type: "image/jpeg" });
      const place = input ?? thumbnail;
      if (!place || typeof place === "string") return null;
      return encode({ data: Uint8Array.from(array(place)), shape: place.shape }, type);
    },
  };
}

/**
 * @param {Blob | ImageBitmap} picture
 * @param {number} side It is shrunk to at most the area of this square.
 */
function within(picture, side) {
  return fit(picture, (height, width) => {
    const zoom = Math.min(1, side / Math.sqrt(height * width));
    return [Math.ceil(height * zoom), Math.ceil(width * zoom), 3];
  });
}

/** @type {(file: Metadata) => Kind} */
function sounds({ shape, rate, array }) {
  const wav = (/** @type {Wave["samples"]} */ samples) => toWav({ samples, rate });

  /**
   * Each clip, with the samples that it is cut from. A short source keeps them all.
   * @param {Blob | Wave} source A Blob is a kept copy.
   */
  async function takes(source) {
    const wave = resample(source instanceof Blob ? await fromWav(source) : source, rate);
    if (wave.length < SHORTEST_S * rate) throw new BoundaryError("picture", "That sound is empty.");
    const isOne = wave.length <= OVERRUN * shape[0];
    return cut(wave, rate, shape[0]).map(({ values, first, end }) => {
      return { values, samples: isOne ? wave : wave.slice(first, end) };
    });
  }

  /** @param {Blob | Wave} source */
  async function liveliest(source) {
    const all = await takes(source);
    return all.reduce((a, b) => (variance(b.values) > variance(a.values) ? b : a));
  }

  return {
    ending: ".wav",
    type: "audio/wav",
    inputs: async (source) => ({ inputs: (await liveliest(source)).values }),
    keep: async (source) => wav((await liveliest(source)).samples),
    split: async (source) => (await takes(source)).map(({ samples }) => wav(samples)),
    async stored(copy) {
      return { input: { data: (await liveliest(copy)).values, dtype: "float32", shape } };
    },
    async show({ input, thumbnail }) {
      if (input && typeof input !== "string") return wav(Float32Array.from(array(input)));
      const expand = (/** @type {number} */ code) =>
        (Math.sign(code - 128) * ((1 + MU) ** (Math.abs(code - 128) / 127) - 1)) / MU;
      return thumbnail && wav(Float32Array.from(array(thumbnail), expand));
    },
  };
}

/** @type {(file: Metadata) => Promise<Kind>} */
async function texts(file) {
  const { Tokenizer } = await importLibrary("tokenizers/tokenizers.js");
  const tokenizer = new Tokenizer(JSON.parse(new TextDecoder().decode(file.tokenizer)), {});
  const type = "text/plain";
  return {
    ending: ".txt",
    type,
    blank: {
      source: "",
      fault: "The model reads no words in that text. Other scripts need --preset=multilingual.",
    },
    async inputs(source) {
      const { ids } = tokenizer.encode(await tidied(source), { add_special_tokens: false });
      requireShort(ids.length);
      const inputs = new Int32Array(LONGEST_TEXT).fill(PADDING);
      inputs.set(ids);
      return { inputs };
    },
    keep: async (source) => new Blob([await tidied(source)], { type }),
    stored: async (copy) => ({ input: await copy.text() }),
    show: async ({ input }) => (typeof input === "string" ? new Blob([input], { type }) : null),
  };
}

/** @param {string | Blob} source Gives the text as every system spells it. */
async function tidied(source) {
  const text = await new Blob([source]).text();
  requireShort([...text].length);
  return text.replaceAll("\r\n", "\n").replaceAll("\0", "").normalize().trim();
}

/** @param {number} length */
function requireShort(length) {
  if (length <= LONGEST_TEXT) return;
  const limit = LONGEST_TEXT.toLocaleString("en");
  throw new BoundaryError("picture", `That text is longer than the limit of ${limit} characters.`);
}
