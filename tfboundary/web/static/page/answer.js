/** The answer, and the stored examples behind it. */

import { fill, fillList, find, percent, quoted } from "./dom.js";
import { verdictOf } from "./labels.js";
import { view } from "./state.js";
import { paint } from "./thumbnails.js";

const MOST_REASONS = 4;
// Where the threshold lies along the gauge, as parts.css draws it.
const THRESHOLD_PERCENT = 66;
const SETTLE_MS = 700;

let speaking = { words: "", timer: 0 };

view(["answer", "isReading", "known"], ({ answer, isReading, known }) => {
  const tone = !answer ? "empty" : answer.unknown ? "unknown" : "known";
  const isUntaught = known?.classes.length === 0;
  fill({
    "#answer": { ariaBusy: String(isReading), className: `card answer ${tone}` },
    "#tour": { hidden: isUntaught || Boolean(answer) },
    "#first-steps": { hidden: !isUntaught },
  });
  if (!answer || !known) return;

  const { label, confidence, unknown, neighbors, classmates } = answer;
  const reasons = classmates.slice(0, MOST_REASONS);
  const rival = neighbors.find((each) => each.label !== label);
  const doubt =
    label === null ? "It has not been taught anything yet" : "Not close to anything it knows";
  const reason = unknown
    ? `Its nearest class is ${quoted(String(label))}, and that is too far`
    : `Because of ${reasons.length > 1 ? "these stored examples" : "this stored example"}`;
  fill({
    "#label": verdictOf(answer),
    "#confidence": unknown ? doubt : `${percent(confidence)} confident`,
    "#correct": { textContent: unknown ? "Name it" : "Correct it", hidden: !known.capacity },
    "#reason": { textContent: reason, hidden: !reasons.length },
    "#rival": { hidden: !rival },
    "#rival bdi": rival?.label ?? "",
    "#rival small": rival && !unknown ? percent(rival.weight) : "too far",
    "#no-threshold": { hidden: known.threshold !== null },
    "#gauge": { hidden: known.threshold === null || label === null },
  });
  // A button stays in its place as the camera moves, so that it can be tapped.
  fillList(
    find("#voters"),
    reasons.map((each, key) => ({ key, template: "#thumb", draw: (tile) => paint(tile, each) })),
  );
  if (rival) paint(find("#rival .thumb"), rival);
  const share = neighbors[0]?.distance / Number(known.threshold) || 0;
  find("#needle").style.translate = `${Math.min(100, Math.round(THRESHOLD_PERCENT * share))}%`;
  speak(unknown ? verdictOf(answer) : `It says ${quoted(verdictOf(answer))}`);
});

/**
 * Tells a screen reader once an answer has held still.
 * @param {string} words
 */
function speak(words) {
  if (words === speaking.words) return;
  clearTimeout(speaking.timer);
  speaking = { words, timer: setTimeout(() => fill({ "#spoken": words }), SETTLE_MS) };
}
