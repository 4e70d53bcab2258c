/** Checks each taught example against all the others, while the page is not being taught. */

import { classifier } from "./model.js";
import { state, update, view } from "./state.js";

const CALM_MS = 1000;
const AT_ONCE = 4;
const MOST_UNASKED = 200;
// From a few examples of classes that are alike, many right labels lose narrowly.
const SURE = 0.75;

/** The examples that can be checked: one that is alone in its class has nothing to go by. */
export function checkable() {
  const classes = [...Map.groupBy(state.known?.examples ?? [], ({ label }) => label).values()];
  if (classes.length < 2 || !state.known?.capacity) return [];
  return classes.flatMap((each) => (each.length > 1 ? each.filter(({ taught }) => taught) : []));
}

/** @param {import("./state.js").Example} example Gives another class that it surely has. */
export function rivalOf({ id, label }) {
  const guess = state.review?.answers.get(id);
  return guess && guess.label !== label && guess.confidence > SURE ? guess.label : null;
}

/** Whether the check waits to be asked for: it would take long, or hold up a camera or a pile. */
export function isOnRequest() {
  return Boolean(state.stream ?? state.pile) || checkable().length > MOST_UNASKED;
}

/** Fills `state.review`, unless an edit overtakes it. */
export async function review() {
  const { known } = state;
  const ids = checkable().map(({ id }) => id);
  const answers = new Map();
  for (let done = 0; done < ids.length; done += AT_ONCE) {
    update({ review: { done, total: ids.length, answers: new Map() } });
    const some = ids.slice(done, done + AT_ONCE);
    const guesses = await classifier.review(some).catch(() => null);
    if (state.known !== known) return;
    if (!guesses) return update({ review: null });
    guesses.forEach((guess, at) => answers.set(some[at], guess));
  }
  if (ids.length) update({ review: { done: ids.length, total: ids.length, answers } });
}

let timer = 0;
view(["known"], () => update({ review: null }));
view(["known", "work", "stream", "pile"], ({ work }) => {
  clearTimeout(timer);
  if (!work) timer = setTimeout(() => state.review ?? (isOnRequest() || review()), CALM_MS);
});
