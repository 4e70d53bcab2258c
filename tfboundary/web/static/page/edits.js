/** Each change that a user can make: do it, save it, and say so. */

import { count, quoted, saveAs } from "./dom.js";
import { classifier, inputs, words } from "./model.js";
import { tell, warn } from "./notice.js";
import { state, update } from "./state.js";

// The second tap of a double tap comes within this time, and must not hit what has moved up.
const SETTLE_MS = 600;
const MOST_FAULTS_TOLD = 2;
const UNDO = { name: "Undo", run: undo };
const DOWNLOAD = { name: "Download", run: downloadExamples };

let queue = Promise.resolve();
let teaching = new AbortController();
let batches = 0;
/** @type {Promise<boolean> | undefined} */
let persisting;

/**
 * @typedef {import("../tfboundary/index.js").Unpacked & {label: string}} Lesson
 * @typedef {Record<"learned" | "moved" | "known" | "noRoom" | "stopped", number>
 *   & {faults: string[]}} Tally What became of some lessons.
 */

/**
 * @param {(Blob | string)[]} examples
 * @param {string} label
 * @param {string[]} faults Of files that gave no example, to be told with the rest.
 */
export function teach(examples, label, faults = []) {
  return teachEach(
    examples.map((input) => ({ input, label })),
    { faults },
  );
}

/**
 * Learns and saves them one by one, so that whatever goes wrong, those done are kept.
 * @param {Lesson[]} lessons
 * @param {{wait?: boolean, faults?: string[]}} options With `wait`, what does not fit is kept too.
 */
export function teachEach(lessons, { wait, faults = [] }) {
  const { signal } = teaching;
  const options = { batch: String(batches++), wait };
  advance(0, lessons.length);
  queue = queue.then(async () => {
    /** @type {Tally} */
    const tally = { learned: 0, moved: 0, known: 0, noRoom: 0, stopped: 0, faults };
    let unsaved;
    for (const lesson of lessons) {
      if (signal.aborted) tally.stopped++;
      else if (tally.noRoom) tally.noRoom++;
      else {
        await learn(lesson, options, tally);
        unsaved = await save().catch((error) => error);
      }
      advance(1, 0);
    }
    report(tally, [...new Set(lessons.map(({ label }) => label))], unsaved);
  });
  return queue;
}

export function stopTeaching() {
  teaching.abort();
  teaching = new AbortController();
}

/**
 * @param {{ids?: number[], labels?: string[]}} which
 * @param {string} what
 */
export async function forget(which, what) {
  if (state.isSettling) return;
  update({ isSettling: true });
  await finish(classifier.forget(which), `Forgot ${what}.`, UNDO);
  setTimeout(() => update({ isSettling: false }), SETTLE_MS);
}

export function reset() {
  return finish(classifier.reset(), "Back to the model as it came.", UNDO);
}

export async function undo() {
  if (state.work || !state.known?.canUndo) return;
  if (await classifier.undo()) return finish(null, "Undone.");
  await save().catch(() => {});
  warn("That cannot be undone, as another tab has changed it since.");
}

export async function downloadExamples() {
  saveAs(await classifier.zip(), "taught.zip");
}

export async function downloadModel() {
  tell("Writing the model…");
  saveAs(await classifier.tflite(), "taught.tflite");
  const { waiting } = classifier;
  if (waiting) warn(`The model has no room for ${waiting} of your examples. The zip has them all.`);
  else tell("Downloaded taught.tflite.");
}

/** Says what became of the edits of earlier visits. */
export async function resume() {
  const { examples, waiting, updated, unreadable, edited } = classifier;
  if (unreadable) warn("This browser will not open its storage, so what you teach is not kept.");
  if (edited) persist();
  if (!updated) return;
  const again = examples.filter(({ taught }) => taught).length;
  const news = again ? `It has learned your ${count(again, words().noun)} again.` : "";
  await finish(null, `The model has changed. ${news}`);
  if (!waiting) return;
  const kept = "They are kept, and can be downloaded.";
  warn(`The new model has no room for ${waiting} of your examples. ${kept}`, DOWNLOAD);
}

/**
 * @param {Lesson} lesson
 * @param {{batch: string, wait?: boolean}} options
 * @param {Tally} tally
 */
async function learn(lesson, options, tally) {
  const before = classifier.examples;
  try {
    const [id] = await classifier.enroll(lesson, lesson.label, options);
    const isNew = id === undefined || classifier.examples.length > before.length;
    if (before.some((each) => each.id === id && each.label === lesson.label)) tally.known++;
    else tally[isNew ? "learned" : "moved"]++;
  } catch (error) {
    if (Object(error).code === "full") tally.noRoom++;
    else tally.faults.push(Object(error).message);
  }
}

/**
 * @param {Tally} tally
 * @param {string[]} labels
 * @param {Error | undefined} unsaved
 */
function report({ learned, moved, known, noRoom, stopped, faults }, labels, unsaved) {
  const classes = labels.length === 1 ? quoted(labels[0]) : `${labels.length} classes`;
  const untold = faults.length - MOST_FAULTS_TOLD;
  const text = [
    learned && `Learned ${inputs(learned)} of ${classes}.`,
    moved && `Moved ${inputs(moved)} from another class to ${classes}.`,
    known && `Skipped ${inputs(known)} that it had already.`,
    stopped && `Stopped with ${inputs(stopped)} to go.`,
    noRoom && `The store is full, so it left out ${inputs(noRoom)}. Forget some to make room.`,
    ...faults.slice(0, MOST_FAULTS_TOLD),
    untold > 0 && `${count(untold, "more file")} could not be used.`,
    unsaved?.message,
  ];
  if (!text.some(Boolean)) return;
  const undoable = learned + moved ? UNDO : undefined;
  const say = noRoom || faults.length || unsaved ? warn : tell;
  say(text.filter(Boolean).join(" "), unsaved ? DOWNLOAD : undoable);
}

/**
 * @param {number} moreDone
 * @param {number} moreToDo
 */
function advance(moreDone, moreToDo) {
  const done = (state.work?.done ?? 0) + moreDone;
  const total = (state.work?.total ?? 0) + moreToDo;
  update({ work: done < total ? { done, total } : null });
}

/**
 * @param {Promise<unknown> | null} change
 * @param {string} news
 * @param {import("./state.js").Action} [offer]
 */
async function finish(change, news, offer) {
  try {
    await change;
    await save();
    tell(news, offer);
  } catch (error) {
    warn(error, Object(error).code === "storage" ? DOWNLOAD : undefined);
  }
}

async function save() {
  try {
    await classifier.save();
  } catch (error) {
    update({ isUnsaved: true });
    throw error;
  }
  update({ isUnsaved: false });
  persist();
}

/** Firefox puts this to the user, who may never answer. So it counts as refused until granted. */
async function persist() {
  if (persisting) return;
  persisting = navigator.storage?.persisted() ?? Promise.resolve(false);
  update({ isEvictable: !(await persisting) });
  if (state.isEvictable) update({ isEvictable: !(await navigator.storage?.persist()) });
}
