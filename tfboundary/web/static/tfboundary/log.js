/**
 * All that a browser was taught is one log of edits, which only grows. Which examples are stored
 * follows from the log and the model file alone, so it is the same after a reload, in another tab,
 * after an undo and under a later model.
 */

import { BoundaryError } from "./errors.js";
import { twinsAmong } from "./sketch.js";

/**
 * @typedef {object} Lesson A taught input, kept so that any later model can enrol it.
 * @property {string} name Its file name.
 * @property {string} label
 *
 * @typedef {object} Mark What tells an example in this file, or in a later one.
 * @property {string} [name] A lesson's. It ends the source of a copy enrolled from the download.
 * @property {number[]} [sketch] Of its embedding, which is all that a private file has.
 * @property {string} [label] With a label, only examples of that class are meant.
 * @property {string} [source] For a file with another encoder.
 * @property {number} [id] For an example without a source, where there is no sketch.
 *
 * @typedef {{type: "teach"} & Lesson
 *   | {type: "forget", marks: Mark[], classes: string[]}
 *   | {type: "reset"}
 *   | {type: "undo"}} Change
 * @typedef {Change & {step: string}} Edit An "undo" voids the other edits of its step.
 *
 * @typedef {object} Standing What the edits come to.
 * @property {Lesson[]} lessons Oldest first.
 * @property {Mark[]} marks The examples to keep out.
 * @property {string[]} classes The file's classes to keep out, with any examples that they gain.
 *
 * @typedef {object} Wanted An example to store.
 * @property {number | string} key Tells it from any other: an original's is its id.
 * @property {string} label
 * @property {Original} [original] The file's own example, if it has this one.
 * @property {string} [name] Its lesson, if it was taught.
 *
 * @typedef {import("./metadata.js").Original} Original
 */

/**
 * @param {Edit[]} log
 * @returns {Standing}
 */
export function standing(log) {
  const undone = new Set(log.filter(({ type }) => type === "undo").map(({ step }) => step));
  const edits = log.filter(({ step }) => !undone.has(step));
  /** @type {Map<string | undefined, Lesson>} */
  const lessons = new Map();
  const marks = [];
  const classes = [];
  for (const edit of edits.slice(edits.findLastIndex(({ type }) => type === "reset") + 1)) {
    if (edit.type === "teach") lessons.set(edit.name, { name: edit.name, label: edit.label });
    if (edit.type !== "forget") continue;
    for (const mark of edit.marks) lessons.delete(mark.name);
    marks.push(...edit.marks);
    classes.push(...edit.classes);
  }
  return { lessons: [...lessons.values()], marks, classes };
}

/**
 * The examples that a file should hold, and the lessons that it cannot take.
 * @param {Standing} edits
 * @param {import("./metadata.js").Metadata} file
 * @param {(name: string) => number[] | undefined} sketchOf Nothing if the model cannot embed it.
 */
export function plan({ lessons, marks, classes }, file, sketchOf) {
  const unwanted = new Set(marks.flatMap((mark) => copiesOf(mark, file)));
  /** @type {Map<Original, string>} */
  const names = new Map();
  /** @type {Lesson[]} */
  const absent = [];
  for (const { name, label } of lessons) {
    const copies = copiesOf({ name, sketch: sketchOf(name) }, file);
    for (const copy of copies) unwanted.add(copy);
    const own = copies.find((copy) => copy.label === label && !names.has(copy));
    if (own) names.set(own, name);
    else absent.push({ name, label });
  }

  const stays = (/** @type {Original} */ each) =>
    !file.capacity || names.has(each) || !(unwanted.has(each) || classes.includes(each.label));
  /** @type {Wanted[]} */
  const wanted = file.examples.filter(stays).map((original) => {
    return { key: original.id, label: original.label, original, name: names.get(original) };
  });
  /** @type {Lesson[]} */
  const waiting = [];
  for (const { name, label } of absent) {
    const fits = wanted.length < (file.capacity ?? 0) && sketchOf(name);
    if (fits) wanted.push({ key: `${name} ${label}`, label, name });
    else waiting.push({ name, label });
  }
  return { wanted, waiting };
}

/**
 * @param {Mark} mark
 * @param {import("./metadata.js").Metadata} file
 */
function copiesOf({ name, sketch, label, source, id }, { examples, isQuantised }) {
  const candidates = examples.filter((each) => (label ?? each.label) === each.label);
  const named = candidates.filter((each) => name && each.source?.endsWith(name));
  const twins = [...named, ...(sketch ? twinsAmong(sketch, candidates, isQuantised) : [])];
  if (twins.length) return twins;
  return candidates.filter((each) => (each.source ?? each.id) === (source ?? id));
}

/** @param {string} label Whether it shows nothing. */
export function isBlank(label) {
  return !/[^\s\p{Cc}\p{M}\p{Default_Ignorable_Code_Point}\u2800]/u.test(label);
}

/**
 * Labels that differ only in Unicode form or outer spaces are one class.
 * @param {string} given
 * @param {string[]} classes
 */
export function labelAmong(given, classes) {
  if (classes.includes(given)) return given;
  if (isBlank(given)) throw new BoundaryError("label", "Give the class a name.");
  const tidy = (/** @type {string} */ label) => label.trim().normalize();
  return classes.find((label) => tidy(label) === tidy(given)) ?? tidy(given);
}
