/** The answer, and the stored examples behind it. */

import { find, quoted, stamp } from "./dom.js";

const MOST_VOTERS = 5;
// Where the threshold lies along the gauge, as parts.css draws it.
const THRESHOLD_AT = 0.66;
const SETTLE_MS = 700;

const list = find("#voters");
let speaking = { words: "", timer: 0 };

/**
 * @param {import("../tfboundary/index.js").Explanation} answer
 * @param {number | null} threshold
 * @param {import("./thumbnails.js").Thumbnails} thumbnails
 */
export function showAnswer({ label, confidence, unknown, neighbors }, threshold, thumbnails) {
  const verdict = unknown ? "Unknown" : String(label);
  let detail = `${percent(confidence)} confident`;
  if (unknown) detail = label === null ? "It has no examples" : "Not close to anything it knows";
  find("#answer").dataset.state = unknown ? "unknown" : "known";
  Object.assign(find("#label"), { textContent: verdict, title: verdict });
  find("#confidence").textContent = detail;
  find("#correct").textContent = unknown ? "Name it" : "Correct it";
  find("#reason").textContent = unknown
    ? "Even its nearest examples are too far"
    : "Because of these stored examples";
  find("#reason").hidden = !neighbors.length;

  showVoters(neighbors, unknown, thumbnails);
  find("#no-threshold").hidden = threshold !== null;
  find("#gauge").hidden = threshold === null || !neighbors.length;
  if (threshold !== null && neighbors.length) {
    const place = Math.min(1, (THRESHOLD_AT * neighbors[0].distance) / threshold || 0);
    find("#needle").style.left = `${100 * place}%`;
  }
  speak(unknown ? "Unknown" : `It sees ${quoted(verdict)}`);
}

/**
 * Reuses the elements, as this runs on every frame.
 * @param {import("../tfboundary/index.js").Neighbor[]} neighbors
 * @param {boolean} unknown
 * @param {import("./thumbnails.js").Thumbnails} thumbnails
 */
function showVoters(neighbors, unknown, thumbnails) {
  const voters = neighbors.slice(0, MOST_VOTERS);
  while (list.children.length > voters.length) list.lastElementChild?.remove();
  while (list.children.length < voters.length) list.append(stamp("#voter"));
  voters.forEach((voter, rank) => {
    const item = find(`:scope > :nth-child(${rank + 1})`, HTMLElement, list);
    item.title = `${voter.source ?? voter.label}, at distance ${voter.distance.toPrecision(3)}`;
    thumbnails.paint(find(".thumb", HTMLElement, item), voter);
    find("bdi", HTMLElement, item).textContent = voter.label;
    find("small", HTMLElement, item).textContent = unknown ? "too far" : percent(voter.weight);
  });
}

/**
 * Tells a screen reader once an answer has held still.
 * @param {string} words
 */
function speak(words) {
  if (words === speaking.words) return;
  clearTimeout(speaking.timer);
  speaking = { words, timer: setTimeout(() => (find("#spoken").textContent = words), SETTLE_MS) };
}

/** @param {number} share */
function percent(share) {
  return share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`;
}
