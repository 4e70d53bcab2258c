/** Examples as a data set that `tfboundary train` and `enroll` read, and back. */

import { BoundaryError } from "./errors.js";
import { unzip, zip } from "./zip.js";

const LIST = "metadata.jsonl";
const TEXTS = "texts.jsonl";
const FOLDERS = { image: "photos", sound: "sounds" };
const NAME_LETTERS = 48;

/**
 * @typedef {object} Entry
 * @property {Blob | string} input
 * @property {string} name A file's own, which no other entry has.
 * @property {string | null} label
 * @property {boolean} [isGuess] Whether the label is the model's, and so not to be learned from.
 */

/**
 * A label is any text and a path is not, so a list has the labels, and a file's name only a hint.
 * @param {Entry[]} entries
 * @param {import("./metadata.js").Metadata["kind"]} kind
 */
export async function pack(entries, kind) {
  const files = [];
  const rows = [];
  for (const { input, name, label, isGuess } of entries) {
    const source = isGuess === undefined ? {} : { label_source: isGuess ? "guess" : "person" };
    if (kind === "text") {
      rows.push({ text: await new Blob([input]).text(), label, ...source });
      continue;
    }
    const hint = label === null || isGuess ? "" : `${hintFor(label)}-`;
    const path = `${FOLDERS[kind]}/${hint}${name}`;
    files.push({ path, content: new Blob([input]) });
    rows.push({ file_name: path, label, ...source });
  }
  return zip([{ path: kind === "text" ? TEXTS : LIST, content: jsonLines(rows) }, ...files]);
}

/**
 * @param {Blob} archive
 * @param {import("./metadata.js").Metadata["kind"]} kind
 * @returns {Promise<Entry[]>}
 */
export async function unpack(archive, kind) {
  try {
    const files = await unzip(archive);
    const list = /** @type {Blob} */ (files.get(kind === "text" ? TEXTS : LIST));
    return (await list.text())
      .split("\n")
      .filter(Boolean)
      .map((line) => {
        const { text, file_name: path = "", label, label_source } = JSON.parse(line);
        const name = path.split("/").pop();
        const content = files.get(path);
        if (kind !== "text" && !(content && path.startsWith(FOLDERS[kind]))) throw new Error(path);
        const input = content ? new File([content], name) : text;
        return { input, name, label, isGuess: label_source === "guess" };
      });
  } catch {
    const cause = `That is not a download from a page for ${kind} inputs`;
    throw new BoundaryError("model", `${cause}, or it has been changed or packed again.`);
  }
}

/** @param {object[]} rows Gives a line for each, in ASCII, so that no reader has to guess. */
function jsonLines(rows) {
  const escape = (/** @type {string} */ unit) =>
    `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return new Blob(rows.map((row) => `${JSON.stringify(row).replace(/[^ -~]/g, escape)}\n`));
}

/** @param {string} label */
function hintFor(label) {
  const letters = [...label].slice(0, NAME_LETTERS).join("");
  return letters.replace(/[^\p{L}\p{M}\p{N}]/gu, "_");
}
