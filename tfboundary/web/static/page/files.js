/** From the files that a user picks or drops to the model's inputs. */

import { BoundaryError } from "../tfboundary/index.js";
import { classifier } from "./model.js";

const MOST_TEXT_BYTES = 20e6;
const MARKS = /[\t;,]/;
const TEXT_HEADER = /^[\s"]*(text|sentence|message|utterance|query|question|review)[\s"]*$/i;

/**
 * All that was dropped, with what lies in any folder. Call it while the event is being handled.
 * @param {DataTransfer} dropped
 */
export async function droppedFiles({ items, files }) {
  const entries = [...items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  if (!entries.some(({ isDirectory }) => isDirectory)) return [...files];
  return (await Promise.all(entries.map(filesUnder))).flat();
}

/** @param {File} file */
export function isDownload({ name }) {
  return /\.(zip|tflite)$/i.test(name);
}

/**
 * A photo is one input, a recording has one for each word, and a text file one for each line.
 * @param {File[]} files
 */
export async function inputsIn(files) {
  /** @type {(Blob | string)[][]} */
  const found = [];
  /** @type {string[]} */
  const faults = [];
  // A folder also holds what its system hides there.
  for (const file of files.filter(({ name }) => !/^\.|^(Thumbs\.db|desktop\.ini)$/i.test(name))) {
    try {
      if (classifier.kind === "image") found.push([file]);
      else found.push(await (classifier.kind === "text" ? textsIn(file) : classifier.split(file)));
    } catch (error) {
      faults.push(Object(error).message);
    }
  }
  return { inputs: found.flat(), faults };
}

/** @param {File} file */
export async function readText(file) {
  if (file.size > MOST_TEXT_BYTES) refuse(file.name, "is over 20 MB.");
  const text = await file.text();
  if (/[\0\ufffd]/.test(text)) refuse(file.name, "is not UTF-8 text. Save it as that.");
  return text;
}

/** @type {(name: string, fault: string) => never} */
function refuse(name, fault) {
  throw new BoundaryError("picture", `“${name}” ${fault}`);
}

/** @param {File} file */
async function textsIn(file) {
  const lines = (await readText(file)).split(/\r\n?|\n/);
  const found = /\.[ct]sv$/i.test(file.name) ? textColumn(lines, file.name) : lines;
  const texts = found.filter((text) => text.trim());
  if (!texts.length) refuse(file.name, "has no text.");
  return texts;
}

/**
 * The header is the first line that names such a column, and says what parts the cells.
 * @param {string[]} lines
 * @param {string} name
 */
function textColumn(lines, name) {
  const placeIn = (/** @type {string} */ line) =>
    line.split(MARKS).findIndex((cell) => TEXT_HEADER.test(cell));
  const start = lines.findIndex((line) => placeIn(line) >= 0);
  if (start < 0) refuse(name, "has no column named “text”. Give that name to the sentences.");
  const [mark = ""] = MARKS.exec(lines[start]) ?? [];
  const cell = new RegExp(`(?:"((?:[^"]|"")*)"|([^${mark}\\n]*))([${mark}\\n]|$)`, "gy");
  /** @type {string[][]} */
  const rows = [[]];
  for (const [, quoted, plain, end] of lines.slice(start).join("\n").matchAll(cell)) {
    rows[rows.length - 1].push(quoted?.replaceAll('""', '"') ?? plain);
    if (end === "\n") rows.push([]);
  }
  const column = rows[0].findIndex((each) => TEXT_HEADER.test(each));
  return rows.slice(1).map((row) => row[column] ?? "");
}

/**
 * @param {FileSystemEntry} entry
 * @returns {Promise<File[]>}
 */
async function filesUnder(entry) {
  if (entry.isFile) {
    const { file } = /** @type {FileSystemFileEntry} */ (entry);
    return [await new Promise(file.bind(entry))];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  const entries = [];
  // A folder is read a hundred entries at a time.
  for (let more; (more = await new Promise(reader.readEntries.bind(reader))).length;) {
    entries.push(...more);
  }
  const shown = entries.filter(({ name }) => !name.startsWith("."));
  return (await Promise.all(shown.map(filesUnder))).flat();
}
