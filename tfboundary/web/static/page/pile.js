/** The pile: one question, and the rest under their guesses, to be confirmed many at once. */

import { count, fill, fillList, find, folded, onClick, onFiles, set, showBlob } from "./dom.js";
import { inputsIn } from "./files.js";
import { onName } from "./labels.js";
import { inputs } from "./model.js";
import * as sorting from "./sorting.js";
import { state, view } from "./state.js";
import { show } from "./thumbnails.js";

const FIRST_SHOWN = 23;
const MORE_SHOWN = 120;
const DIGITS = 9;
// The second tap of a double tap comes within this time, and is not about the next question.
const DOUBLE_TAP_MS = 350;

/**
 * @typedef {import("./sorting.js").Pile} Pile
 * @typedef {import("./sorting.js").Item} Item
 * @typedef {import("./dom.js").Entry} Entry
 */

const groups = find("#groups");
const question = find("#question");
/** @type {HTMLElement | undefined} Where a selection with Shift starts. */
let anchor;
let lastTap = -Infinity;

/** @param {File[]} files */
export async function sortFiles(files) {
  sorting.addToPile(await inputsIn(files));
  find("#pile-title").focus({ preventScroll: true });
  find("#pile").scrollIntoView({ block: "start" });
}

/** @param {Pile} pile */
function drawQuestion({ items, question: asked, guesses, answers }) {
  const item = items.find(({ key }) => key === asked);
  question.hidden = !item;
  if (!item) return;
  const { examples = [], lessons = [] } = state.known ?? {};
  // In the order first taught, so that a new class does not change another's digit.
  const known = [...examples.filter(({ taught }) => !taught), ...lessons].map(({ label }) => label);
  const choices = [...new Set([...known, ...answers.values()])].map((label, at) => {
    const draw = (/** @type {HTMLElement} */ button) => {
      fill({ bdi: label, kbd: at < DIGITS ? String(at + 1) : "" }, button);
      button.classList.toggle("guessed", label === guesses.get(item.key)?.label);
      button.onclick = ({ detail, timeStamp }) => {
        if (!detail || timeStamp - lastTap > DOUBLE_TAP_MS) answer(label);
        lastTap = timeStamp;
      };
    };
    return { key: label, template: "#choice", draw };
  });
  fillList(find("#question-choices"), choices);

  if (question.dataset.item === item.key) return;
  question.dataset.item = item.key;
  const [input] = item.copies;
  if (input instanceof Blob) showBlob(input, find("img", HTMLImageElement, question));
  else fill({ ".thumb": input }, question);
}

/** @param {Pile} pile */
function drawGroups({ guesses, shown, selected }) {
  const found = Map.groupBy(sorting.unsorted(), ({ key }) => guesses.get(key)?.label ?? null);
  const sorted = [...found].sort(([a], [b]) => `${a}`.localeCompare(`${b}`));
  const cards = sorted.map(([label, items]) => {
    const most = shown.get(label) ?? FIRST_SHOWN;
    const showMore = () => sorting.change({ shown: new Map(shown).set(label, most + MORE_SHOWN) });
    const tiles = items.map((item, at) => tileEntry(item, at, selected.has(item.key)));
    const draw = (/** @type {HTMLElement} */ card) => {
      const bdi = label === null ? "No guess yet" : `${label}?`;
      fill({ bdi, small: `${items.length}`, button: { onclick: () => toggleAll(card) } }, card);
      fillList(find(".thumbs", HTMLElement, card), folded(tiles, most, showMore));
    };
    return { key: label, template: "#group", draw };
  });
  fillList(groups, cards);
}

/** @type {(item: Item, at: number, isSelected: boolean) => Entry} */
function tileEntry({ key, preview }, at, isSelected) {
  const draw = (/** @type {HTMLElement} */ tile) => {
    const ariaLabel = preview.text ? null : `Item ${at + 1}`;
    set(tile, { ariaLabel, ariaPressed: String(isSelected), tabIndex: at ? -1 : 0 });
    if (tile.dataset.key) return;
    tile.dataset.key = key;
    tile.onclick = ({ shiftKey }) => pick(tile, shiftKey);
    show(tile, preview);
  };
  return { key, template: "#thumb", draw };
}

/** @param {Element} parent */
function tilesIn(parent) {
  return /** @type {HTMLElement[]} */ ([...parent.querySelectorAll(".thumb")]);
}

/**
 * @param {HTMLElement[]} tiles
 * @param {boolean} isOn
 */
function select(tiles, isOn) {
  const keys = new Set(tiles.map(({ dataset }) => String(dataset.key)));
  const selected = state.pile?.selected ?? keys;
  sorting.change({ selected: isOn ? selected.union(keys) : selected.difference(keys) });
}

/**
 * @param {HTMLElement} tile
 * @param {boolean} isRange
 */
function pick(tile, isRange) {
  const tiles = tilesIn(groups);
  const ends = [tiles.indexOf(anchor ?? tile), tiles.indexOf(tile)];
  anchor = tile;
  if (isRange && ends[0] >= 0) select(tiles.slice(Math.min(...ends), Math.max(...ends) + 1), true);
  else select([tile], tile.ariaPressed !== "true");
}

/** @param {Element} card */
function toggleAll(card) {
  const tiles = tilesIn(card);
  select(tiles, !tiles.every((tile) => tile.ariaPressed === "true"));
}

function deselect() {
  sorting.change({ selected: new Set() });
}

/** @param {string} [label] By default, each gets its guess. */
function confirmSelected(label) {
  const labels = new Map();
  for (const key of state.pile?.selected ?? []) {
    const own = label ?? state.pile?.guesses.get(key)?.label ?? null;
    if (own !== null) labels.set(key, own);
  }
  sorting.confirm(labels);
}

/** @param {string} label */
function answer(label) {
  if (state.pile?.question) sorting.confirm(new Map([[state.pile.question, label]]));
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const { key, target, shiftKey, ctrlKey, metaKey, altKey, repeat } = event;
  if (!(target instanceof HTMLElement) || target instanceof HTMLInputElement) return;
  const card = target.dataset.key ? target.closest("li") : null;
  const tiles = card ? tilesIn(card) : [];
  const across = tiles.filter(({ offsetTop }) => offsetTop === tiles[0].offsetTop).length;
  const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across };
  const next = tiles[tiles.indexOf(target) + Reflect.get(steps, key)];
  const isPlain = !ctrlKey && !metaKey && !altKey && !repeat;
  if (next) {
    if (shiftKey) select([target, next], true);
    next.focus();
  } else if (card && key === "a" && (ctrlKey || metaKey)) toggleAll(card);
  else if (card && key === "Enter" && state.pile?.selected.size) confirmSelected();
  else if (key === "Escape") deselect();
  else if (/^[1-9]$/.test(key) && isPlain && !target.closest("#groups, #selection")) {
    find("#question-choices").querySelectorAll("button")[Number(key) - 1]?.click();
  } else return;
  event.preventDefault();
}

onFiles("#pile-files", sortFiles);
onFiles("#pile-folder", sortFiles);
onName("#question form", (label) => {
  answer(label);
  question.focus({ preventScroll: true });
});
onName("#selection form", confirmSelected);
onClick({
  "#choose-pile": () => find("#pile-files").click(),
  "#choose-folder": () => find("#pile-folder").click(),
  "#skip": sorting.skip,
  "#confirm-guesses": confirmSelected,
  "#deselect": deselect,
  "#download-pile": sorting.downloadPile,
  "#close-pile": sorting.closePile,
});
find("#pile").onkeydown = onKey;

view(["pile", "known"], ({ pile, known }) => {
  const hidden = !known?.capacity || known.kind === "sound";
  fill({ "#pile": { hidden, className: `card pile ${pile ? "open" : "empty"}` } });
  if (!pile) {
    fill({ "#pile-tally": "It asks about the most useful ones, and guesses the rest." });
    return fillList(groups, []);
  }
  const { items, unread, selected, guesses } = pile;
  const labels = sorting.confirmed();
  const done = items.filter(({ key }) => labels.has(key)).length;
  const [sure, rest] = [done, items.length - done].map((number) => number.toLocaleString("en"));
  fill({
    "#pile-tally": unread
      ? `Reading ${items.length + 1} of ${items.length + unread}…`
      : `${inputs(items.length)} · ${sure} confirmed · ${rest} guessed`,
    "#pile progress": { hidden: !unread, value: items.length / (items.length + unread || 1) },
    "#pile-help": { hidden: !guesses.size || done === items.length },
    "#groups": { ariaBusy: String(pile.isGuessing) },
    "#download-pile": { disabled: unread > 0 },
    "#selection": { hidden: !selected.size },
    "#confirm-guesses": {
      textContent: `Confirm ${count(selected.size, "guess", "guesses")}`,
      hidden: selected.values().some((key) => guesses.get(key)?.label === null),
    },
  });
  drawQuestion(pile);
  drawGroups(pile);
});
