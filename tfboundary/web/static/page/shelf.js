/** Every stored example, by class, with the means to forget, undo and open a download. */

import { count, fill, fillList, find, folded, onClick, onFiles, percent, quoted } from "./dom.js";
import { forget, teachEach, undo } from "./edits.js";
import { classifier } from "./model.js";
import { warn } from "./notice.js";
import { checkable, isOnRequest, review, rivalOf } from "./review.js";
import { addToPile } from "./sorting.js";
import { state, update, view } from "./state.js";
import { keyOf, paint } from "./thumbnails.js";

const FOLDED_EXAMPLES = 11;
const FOLDED_CLASSES = 60;

/**
 * @typedef {import("./state.js").Example} Example
 * @typedef {import("./dom.js").Entry} Entry
 */

const list = find("#classes");
const title = find("#shelf-title");

/** @param {File} file Its examples join those here, and its guesses go on the pile. */
export async function openDownload(file) {
  const entries = await classifier.unpack(file);
  if (!entries.length) return warn(`“${file.name}” has no taught examples.`);
  const lessons = entries.filter(({ isGuess }) => !isGuess);
  const guessed = entries.filter(({ isGuess }) => isGuess).map(({ input }) => input);
  await teachEach(
    lessons.map((each) => ({ ...each, label: String(each.label) })),
    { wait: true },
  );
  if (guessed.length) await addToPile({ inputs: guessed, faults: [] });
}

/**
 * @param {[string, Example[]]} members
 * @returns {Entry}
 */
function classEntry([label, examples]) {
  const draw = (/** @type {HTMLElement} */ card) => {
    const checked = examples.flatMap(({ id }) => state.review?.answers.get(id) ?? []);
    const recall = checked.filter((guess) => guess.label === label).length / checked.length;
    const name = `Forget the class ${label}`;
    const onclick = () => forget({ labels: [label] }, `the class ${quoted(label)}`);
    const parts = {
      bdi: label,
      small: String(examples.length),
      button: { title: name, ariaLabel: name, hidden: !state.known?.capacity, onclick },
      ".hint": checked.length ? `${percent(recall)} recognised from the others` : "",
    };
    fill(parts, card);
    const sorted = [...examples.filter(rivalOf), ...examples.filter((each) => !rivalOf(each))];
    fold(find(".thumbs", HTMLElement, card), sorted.map(exampleEntry), label, FOLDED_EXAMPLES);
  };
  return { key: label, template: "#class", draw };
}

/**
 * @param {Example} example
 * @returns {Entry}
 */
function exampleEntry(example) {
  const draw = (/** @type {HTMLElement} */ tile) => {
    paint(tile, example);
    const isDoubtful = tile.classList.toggle("doubtful", Boolean(rivalOf(example)));
    tile.title = isDoubtful ? `Looks like ${rivalOf(example)}` : "";
  };
  return { key: keyOf(example), template: "#thumb", draw };
}

/** @type {(list: HTMLElement, entries: Entry[], key: string | null, most: number) => void} */
function fold(list, entries, key, most) {
  const unfold = () => update({ unfolded: new Set([...state.unfolded, key]) });
  fillList(list, state.unfolded.has(key) ? entries : folded(entries, most, unfold));
}

/** @param {import("./state.js").Knowledge} known */
function tallyOf({ examples, classes, capacity, waiting }) {
  const taught = examples.filter((example) => example.taught).length;
  const parts = [
    count(examples.length, "example") +
      (classes.length ? ` of ${count(classes.length, "class", "classes")}` : ""),
    taught && `${taught.toLocaleString("en")} taught by you`,
    capacity && `room for ${(capacity - examples.length).toLocaleString("en")} more`,
    waiting && `${waiting} waiting for room`,
  ];
  return parts.filter(Boolean).join(" · ");
}

/** @param {readonly Example[]} examples */
function reviewOf(examples) {
  if (!state.review) return "";
  const { done, total } = state.review;
  if (done < total) return `Checking each against the others: ${done} of ${total}…`;
  const doubts = examples.filter(rivalOf).length;
  if (doubts) return `${count(doubts, "example")} may be mislabelled, marked with a “?”.`;
  return "No example that you taught looks mislabelled.";
}

onClick({
  "#undo": undo,
  "#reset": () => update({ dialog: { name: "start-over" } }),
  "#download": () => update({ dialog: { name: "take-away" } }),
  "#open": () => find("#earlier").click(),
  "#check": review,
});
onFiles("#earlier", ([file]) => openDownload(file));

view(["known", "unfolded", "review"], ({ known }) => {
  if (!known) return;
  // What was taught last comes first, where it can be seen to arrive.
  const taught = known.examples.filter((example) => example.taught).reverse();
  const own = known.examples.filter((example) => !example.taught);
  own.sort((a, b) => a.label.localeCompare(b.label, undefined, { numeric: true }));
  const classes = Map.groupBy([...taught, ...own], ({ label }) => label);
  // After a forgetting, a key that is held down must not reach the next bin.
  if (state.isSettling && list.matches(":focus-within")) title.focus({ preventScroll: true });
  fold(list, [...classes].map(classEntry), null, FOLDED_CLASSES);
  fill({ "#tally": tallyOf(known), "#review": reviewOf(known.examples) });
});

view(["known", "work", "isEvictable", "review", "stream", "pile"], (state) => {
  if (!state.known) return;
  const { lessons, capacity, canUndo, edited } = state.known;
  const focused = find("#tools").querySelector(":focus");
  fill({
    "#shelf": { hidden: false },
    "#tools": { hidden: !capacity && !edited && !canUndo },
    "#undo": { disabled: !canUndo || Boolean(state.work) },
    "#reset": { disabled: !edited || Boolean(state.work) },
    "#download": { disabled: !edited },
    "#open": { hidden: !capacity },
    "#check": { hidden: Boolean(state.review) || !isOnRequest() || !checkable().length },
    "#evictable": { hidden: !(state.isEvictable && lessons.length) },
    "#footer": { hidden: !capacity },
  });
  if (focused?.matches(":disabled, [hidden]")) title.focus({ preventScroll: true });
});

view(["isSettling"], ({ isSettling }) => find("#shelf").classList.toggle("settling", isSettling));

view(["answer", "unfolded"], ({ answer }) => {
  const id = answer?.unknown === false && answer.neighbors[0].id;
  for (const tile of list.querySelectorAll(`.nearest, [data-id="${id}"]`)) {
    tile.classList.toggle("nearest", tile.matches(`[data-id="${id}"]`));
  }
});
