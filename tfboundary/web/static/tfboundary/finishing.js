/**
 * Makes a model file that starts as the running graph stands now. The graph stays as Python built
 * it: only the constants that its variables start from, the store and the label file are replaced.
 */

import { FIELDS, Flatbuffer } from "./flatbuffer.js";
import { bytesAt, numeral, spelt } from "./metadata.js";
import { crc32, zip, zipStart } from "./zip.js";

const ALIGNMENT = 16;
const INT64 = 4;
const ROUNDING = 1e-5;

/**
 * @typedef {import("./metadata.js").Metadata} Metadata
 * @typedef {Uint8Array<ArrayBuffer>} Bytes
 * @typedef {{data: ArrayBufferView<ArrayBuffer>, dtype: string, shape: number[]}} Tensor
 * @typedef {{input?: Tensor | string, jpeg?: Tensor, digest?: string}} Input How a store holds an
 *   example's input. Without a digest, a reader takes that of the input.
 *
 * @typedef {object} Row An example of the new file.
 * @property {number} id
 * @property {number} column
 * @property {string} label
 * @property {Float32Array<ArrayBuffer>} embedding
 * @property {import("./metadata.js").Original} [original]
 * @property {string} [name]
 * @property {Input} [input]
 */

/**
 * @param {Metadata} file
 * @param {Row[]} rows By ascending id.
 * @param {import("./graph.js").Arrays} state
 */
export async function finishedFile(file, rows, state) {
  const head = file.bytes.slice(0, zipStart(file.bytes));
  const old = new Flatbuffer(head);
  const entry = (/** @type {string} */ name) => Number(old.entries().get(name));
  const { store, arrays } = newStore(file, rows, old.buffer(entry("arrays")), state);
  if (store.centres) wipeCentres(file, old, arrays[0], store.centres.counts);
  const buffers = new Map([
    [entry("store"), [new TextEncoder().encode(JSON.stringify(store))]],
    [entry("arrays"), arrays],
    // An app's saved state of the old file must not pass for one of this.
    ...startingValues(old, { ...state, fingerprint: crypto.getRandomValues(new Int32Array(1)) }),
  ]);

  // A flatbuffer's pointers lead forwards, so any buffer can be replaced by one at the file's end.
  /** @type {BlobPart[]} */
  const tail = [];
  let end = head.length;
  for (const [number, parts] of buffers) {
    // The graph reads some of its constants from the old arrays.
    if (number !== entry("arrays")) old.buffer(number).fill(0);
    const size = parts.reduce((sum, part) => sum + part.length, 0);
    // A table's layout, the table, and its vector's length, so that the bytes are aligned.
    const gap = -end & (ALIGNMENT - 1);
    const table = end + gap + 20;
    tail.push(
      new Uint8Array(gap),
      Uint16Array.of(6, 8, 4, 0),
      Uint32Array.of(0, 0, 0, 20, 4, size),
    );
    tail.push(...parts);
    const pointer = old.pointerTo(number);
    new DataView(head.buffer).setUint32(pointer, table - pointer, true);
    end = table + 12 + size;
  }
  const columns = Math.max(Number(file.capacity), store.classes.length);
  const labels = await zip([{ path: "probabilities.txt", content: labelFile(rows, columns) }], end);

  const bytes = new Uint8Array(await new Blob([head, ...tail, labels]).arrayBuffer());
  const at = old.buffer(entry("checksum")).byteOffset;
  const checksum = crc32(bytes.subarray(0, at), bytes.subarray(at + 4));
  new DataView(bytes.buffer).setUint32(at, checksum, true);
  return new Blob([bytes], { type: "application/octet-stream" });
}

/**
 * @param {Metadata} file
 * @param {Row[]} rows
 * @param {Bytes} kept The file's arrays. What is forgotten is wiped from them, and the rest stays
 *   where it is, as the store points there.
 * @param {import("./graph.js").Arrays} state
 */
function newStore(file, rows, kept, state) {
  const { store } = file;
  const staying = new Set(rows.map(({ original }) => original));
  const gone = file.examples.filter((each) => !staying.has(each));
  const erased = [store.embeddings, ...gone.flatMap((e) => [e.input, e.thumbnail, e.jpeg])];
  for (const place of erased) if (place?.shape) bytesAt(kept, place).fill(0);

  const arrays = [kept];
  let offset = kept.length;
  const put = (/** @type {Tensor | string | undefined} */ tensor) => {
    if (typeof tensor !== "object") return tensor ?? null;
    const place = { offset, dtype: tensor.dtype, shape: tensor.shape };
    arrays.push(bytesOf(tensor.data));
    offset += tensor.data.byteLength;
    return place;
  };
  const width = store.embeddings.shape[1];
  const data = new Float32Array(rows.length * width);
  rows.forEach(({ embedding }, row) => data.set(embedding, row * width));
  const examples = rows.map(({ id, column, original, name, input }) => {
    if (original) return store.examples[file.examples.indexOf(original)];
    const [source, raw] = store.private ? [null] : [name, input];
    const pictures = { input: put(raw?.input), thumbnail: null, jpeg: put(raw?.jpeg) };
    return { id, class: column, source, enrolled: true, ...pictures, digest: raw?.digest };
  });
  // A trained class's centre goes with the last of the file's own examples of it.
  const counts = store.centres?.counts.map((/** @type {number} */ n, /** @type {number} */ at) => {
    return rows.some(({ original, column }) => original && column === at) ? n : 0;
  });
  const changes = {
    ...newClasses(file, rows),
    examples,
    embeddings: put({ data, dtype: "float32", shape: [rows.length, width] }),
    centres: store.centres && { ...store.centres, counts },
    next_id: state.next_id[0],
    forgotten_ids: [...store.forgotten_ids, ...gone.map(({ id }) => id)],
  };
  return { store: { ...store, ...changes }, arrays };
}

/**
 * Wipes the means that no longer count from the store, and the graph's shortened copies of them.
 * @param {Metadata} file
 * @param {Flatbuffer} graph
 * @param {Bytes} arrays
 * @param {number[]} counts The new ones.
 */
function wipeCentres({ store: { centres }, array }, graph, arrays, counts) {
  const { means, length } = centres;
  const own = bytesAt(arrays, means);
  // Quantised rows are shortened by their scales, so their codes are the same.
  const points = Float32Array.from(array(means), (value, at) => {
    const count = Math.max(1, centres.counts[Math.floor(at / means.shape[1])]);
    return means.scales ? value : value * Number(spelt(length)) ** ((1 - 1 / count) ** 2);
  });
  const isCopy = (/** @type {Bytes} */ bytes) =>
    bytes.length === own.length &&
    array({ ...means, offset: 0 }, bytes).every((value, at) => {
      return Math.abs(value - points[at]) <= ROUNDING * Math.abs(value);
    });
  const copies = graph
    .tables(graph.model, FIELDS.model.buffers)
    .map((buffer) => graph.bytes(buffer, FIELDS.buffer.data))
    .filter(isCopy);
  const size = own.length / counts.length;
  for (const bytes of [...copies, own]) {
    counts.forEach((count, at) => count || bytes.fill(0, at * size, (at + 1) * size));
  }
}

/**
 * Each class keeps its column. Labels are all integers or all text, as in any store.
 * @param {Metadata} file
 * @param {Row[]} rows
 */
function newClasses({ store, classes }, rows) {
  const names = namesOf(rows, Math.max(classes.length, ...rows.map(({ column }) => column + 1)));
  const numerals = names.map((name, column) => {
    if (name === null) return null;
    if (name === classes[column]) return store.classes[column];
    const isInteger = /^(0|-?[1-9]\d{0,17})$/.test(name) && !store.input.class_names?.length;
    return isInteger ? numeral(name) : name;
  });
  const wereIntegers = store.classes.some(
    (/** @type {unknown} */ each) => each !== null && typeof each !== "string",
  );
  const areIntegers = wereIntegers && numerals.every((each) => typeof each !== "string");
  // A forgotten class's name gives way to its number.
  const shown = store.input.class_names?.map(
    (/** @type {string} */ name, /** @type {number} */ n) => {
      return classes.includes(name) && !names.includes(name) ? String(n) : name;
    },
  );
  const input = { ...store.input, class_names: areIntegers ? shown : undefined };
  return { classes: areIntegers ? numerals : names, input };
}

/**
 * @param {Row[]} rows
 * @param {number} length
 */
function namesOf(rows, length) {
  const labels = new Map(rows.map(({ column, label }) => [column, label]));
  return Array.from({ length }, (_, column) => labels.get(column) ?? null);
}

/**
 * @param {Row[]} rows
 * @param {number} columns
 */
function labelFile(rows, columns) {
  const lines = namesOf(rows, columns).map((name, column) => {
    if (name === null) return `#${column}\n`;
    return `${/[\p{Cc}\u2028\u2029]|^\s*$/u.test(name) ? JSON.stringify(name) : name}\n`;
  });
  return new Blob(lines);
}

/**
 * A variable starts from the constant `initial/NAME`, filled up by `padding/NAME`. This sets the
 * shapes and paddings in place, and returns the constants' new bytes by buffer.
 * @param {Flatbuffer} file
 * @param {import("./graph.js").Arrays} state
 */
function startingValues(file, state) {
  /** @type {Map<number, Bytes[]>} */
  const buffers = new Map();
  const bufferOf = (/** @type {number} */ tensor) => file.number(tensor, FIELDS.tensor.buffer);
  const nameOf = (/** @type {number} */ tensor) => file.text(tensor, FIELDS.tensor.name);

  for (const graph of file.tables(file.model, FIELDS.model.subgraphs)) {
    const tensors = file.tables(graph, FIELDS.subgraph.tensors);
    const operands = file.tables(graph, FIELDS.subgraph.operators).map((operator) => {
      return [...file.integers(operator, FIELDS.operator.inputs)].map((at) => tensors[at]);
    });
    for (const tensor of tensors) {
      const name = /^initial\/(.*)/.exec(nameOf(tensor))?.[1];
      if (!name) continue;
      let values = wordsOf(state[name]);
      const [, padding, blank] = operands.find(([first]) => first === tensor) ?? [];
      if (padding && nameOf(padding) === `padding/${name}`) {
        const shape = file.integers(tensor, FIELDS.tensor.shape);
        const [filler] = wordsOf(file.buffer(bufferOf(blank)));
        values = trim(values, shape, wordsOf(file.buffer(bufferOf(padding))), filler);
      }
      // The signatures give ids as int32, and the variables hold them as int64.
      const isWide = file.byte(tensor, FIELDS.tensor.type) === INT64;
      const constant = isWide ? BigInt64Array.from(values, (id) => BigInt(id)) : values;
      buffers.set(bufferOf(tensor), [bytesOf(constant)]);
    }
  }
  return buffers;
}

/**
 * Leaves off the last rows and columns that are all filler, and makes the padding restore them.
 * @param {Int32Array} values The bits of a vector or a matrix.
 * @param {Int32Array} shape It is changed, as is the padding.
 * @param {Int32Array} padding
 * @param {number} filler
 */
function trim(values, shape, padding, filler) {
  const whole = shape.map((size, axis) => size + padding[2 * axis + 1]);
  const width = whole[1] ?? 1;
  const used = [1, 1];
  values.forEach((value, at) => {
    if (value === filler || (filler === 0 && value === -(2 ** 31))) return; // Or minus zero.
    used[0] = Math.floor(at / width) + 1;
    used[1] = Math.max(used[1], (at % width) + 1);
  });
  whole.forEach((size, axis) => {
    shape[axis] = used[axis];
    padding[2 * axis + 1] = size - used[axis];
  });
  const kept = new Int32Array(used[0] * used[1]);
  for (let row = 0; row < used[0]; row++) {
    kept.set(values.subarray(row * width, row * width + used[1]), row * used[1]);
  }
  return kept;
}

/** @param {ArrayBufferView} values */
function bytesOf({ buffer, byteOffset, byteLength }) {
  return /** @type {Bytes} */ (new Uint8Array(buffer, byteOffset, byteLength));
}

/** @param {ArrayBufferView<ArrayBuffer>} values */
function wordsOf({ buffer, byteOffset, byteLength }) {
  return new Int32Array(buffer, byteOffset, byteLength / 4);
}
