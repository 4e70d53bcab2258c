/** Sorting a pile of unlabelled inputs. An answer about one is a lesson like any other. */

import { saveAs } from "./dom.js";
import { teachEach } from "./edits.js";
import { classifier, inputs } from "./model.js";
import { tell, warn } from "./notice.js";
import { state, update, view } from "./state.js";
import { free, previewOf } from "./thumbnails.js";

const MOST_ITEMS = 5000;
// So many typical items are asked about first, to find the classes. The closest calls follow.
const TYPICAL = 20;
// The questions begin once so many are read.
const READ_AT_ONCE = 400;
const GUESSES_AT_ONCE = 128;

/**
 * @typedef {object} Item
 * @property {string} key The name of its lesson, once it has one.
 * @property {(Blob | string)[]} copies The inputs that are this one.
 * @property {import("./thumbnails.js").Preview} preview
 *
 * @typedef {object} Pile
 * @property {symbol} id Tells it from one that is opened after it is closed.
 * @property {Item[]} items
 * @property {number} unread How many inputs are still to be read.
 * @property {string[]} typical Empty until the first are read.
 * @property {Map<string, import("../tfboundary/index.js").Guess>} guesses
 * @property {object | null} guessedBy The `state.known` that the guesses are from, or soon will be.
 * @property {boolean} isGuessing
 * @property {Map<string, string>} answers Those that are on their way to being learned.
 * @property {Set<string>} skipped
 * @property {string | undefined} question The item that is asked about.
 * @property {Set<string>} selected
 * @property {Map<string | null, number>} shown How many of a group, if more were asked for.
 */

/** @type {Omit<Pile, "id">} */
const EMPTY = {
  items: [],
  unread: 0,
  typical: [],
  guesses: new Map(),
  guessedBy: null,
  isGuessing: false,
  answers: new Map(),
  skipped: new Set(),
  question: undefined,
  selected: new Set(),
  shown: new Map(),
};

/** @param {{inputs: (Blob | string)[], faults: string[]}} found These join the pile. */
export async function addToPile({ inputs: arrivals, faults }) {
  const pile = state.pile ?? { ...EMPTY, id: Symbol() };
  const total = arrivals.length + pile.items.length + pile.unread;
  if (total > MOST_ITEMS) return warn(`A pile holds ${inputs(MOST_ITEMS)} at most, not ${total}.`);
  update({ pile: { ...pile, unread: pile.unread + arrivals.length } });

  // Each round takes from all over the pile, as a folder may be in the order of its classes.
  const rounds = Math.ceil(arrivals.length / READ_AT_ONCE);
  for (const round of Map.groupBy(arrivals, (_, at) => at % rounds).values()) {
    for (const input of round) {
      const item = await itemOf(input).catch((error) => void faults.push(error.message));
      if (state.pile?.id !== pile.id) return item && free(item.preview);
      const { items, unread } = state.pile;
      const twin = items.find(({ key }) => key === item?.key);
      twin?.copies.push(input);
      if (twin && item) free(item.preview);
      change({ items: item && !twin ? [...items, item] : items, unread: unread - 1 });
    }
    const keys = state.pile?.items.map(({ key }) => key) ?? [];
    change({ typical: await classifier.typical(keys, TYPICAL), guessedBy: null });
  }
  if (faults.length) warn(`${faults.length} could not be used. ${faults[0]}`);
  if (!state.pile?.items.length && !state.pile?.unread) closePile();
}

export function closePile() {
  for (const { preview } of state.pile?.items ?? []) free(preview);
  update({ pile: null });
}

/** The labels that a person gave, by key. */
export function confirmed() {
  const lessons = state.known?.lessons.map(({ name, label }) => [name, label]) ?? [];
  return new Map([.../** @type {[string, string][]} */ (lessons), ...(state.pile?.answers ?? [])]);
}

/** The items that have a guess and no label, the most doubtful first. */
export function unsorted() {
  const { items = [], guesses } = state.pile ?? {};
  const labels = confirmed();
  const margin = (/** @type {Item} */ { key }) => guesses?.get(key)?.margin ?? 0;
  const open = items.filter(({ key }) => guesses?.has(key) && !labels.has(key));
  return open.sort((a, b) => margin(a) - margin(b));
}

/** @param {Map<string, string>} labels By key. */
export async function confirm(labels) {
  if (!state.pile || !labels.size) return;
  const items = state.pile.items.filter(({ key }) => labels.has(key));
  change({ answers: new Map([...state.pile.answers, ...labels]), selected: new Set() });
  askNext();
  const lessons = items.map(({ key, copies }) => {
    return { input: copies[0], key, label: String(labels.get(key)) };
  });
  await teachEach(lessons, { wait: true });
  change({ answers: new Map(state.pile?.answers.entries().filter(([key]) => !labels.has(key))) });
  askNext();
}

export function skip() {
  if (!state.pile?.question) return;
  change({ skipped: new Set([...state.pile.skipped, state.pile.question]) });
  askNext();
}

/** @param {Partial<Pile>} changes */
export function change(changes) {
  if (state.pile) update({ pile: { ...state.pile, ...changes } });
}

/** Every input, with its label or the present guess at it, and which of the two that is. */
export async function downloadPile() {
  const items = state.pile?.items ?? [];
  tell("Packing the pile…");
  const guesses = await classifier.guess(items.map(({ key }) => key));
  const labels = confirmed();
  let number = 0;
  const entries = items.flatMap(({ key, copies }, at) => {
    return copies.map((input) => {
      // Files from different folders may have one name.
      const own = input instanceof File ? input.name.replace(/[^\p{L}\p{M}\p{N}._-]/gu, "_") : key;
      const label = labels.get(key) ?? guesses[at].label;
      return { input, name: `${++number}-${own.slice(-60)}`, label, isGuess: !labels.has(key) };
    });
  });
  saveAs(await classifier.zip(entries), "sorted.zip");
  const guessed = entries.filter(({ isGuess }) => isGuess).length;
  tell(`It has ${entries.length - guessed} confirmed, and ${guessed} marked as guesses.`);
}

/** @param {Blob | string} input */
async function itemOf(input) {
  const { key, preview } = await classifier.prepare(input);
  return { key, copies: [input], preview: await previewOf(preview) };
}

/** A question stays until it is answered or skipped, so that it never changes under a finger. */
function askNext() {
  if (!state.pile) return;
  const { guesses, typical, skipped, question } = state.pile;
  const open = unsorted().map(({ key }) => key);
  const isEarly = guesses.size - open.length < TYPICAL;
  const order = [String(question), ...(isEarly ? typical : []), ...open];
  const waiting = new Set(open.filter((key) => !skipped.has(key)));
  change({ question: order.find((key) => waiting.has(key)) });
}

/** Goes through the pile in small calls, so that the camera and teaching get their turns. */
async function guessAll() {
  const keys = state.pile?.items.map(({ key }) => key) ?? [];
  change({ isGuessing: true, guessedBy: state.known });
  const guesses = new Map();
  try {
    for (let at = 0; at < keys.length && state.pile; at += GUESSES_AT_ONCE) {
      const some = keys.slice(at, at + GUESSES_AT_ONCE);
      (await classifier.guess(some)).forEach((guess, n) => guesses.set(some[n], guess));
    }
    // Nothing moves while a selection is being made.
    change(state.pile?.selected.size ? { guessedBy: null } : { guesses });
    askNext();
  } finally {
    change({ isGuessing: false });
  }
}

view(["known", "work", "pile"], ({ known, work, pile }) => {
  const isStale = pile?.typical.length && pile.guessedBy !== known;
  if (isStale && !work && !pile.isGuessing && !pile.selected.size) guessAll();
});
