/** From what is typed to a class, and from a class to what is shown. */

import { isBlank } from "../tfboundary/log.js";
import { find, quoted } from "./dom.js";
import { state } from "./state.js";

const UNKNOWN = "Unknown";

const alike = new Intl.Collator("en", { sensitivity: "base", ignorePunctuation: true });

/**
 * A phone's keyboard adds capitals and spaces, which should not found a second class.
 * @param {string} typed
 */
export function labelFor(typed) {
  const classes = state.known?.classes ?? [];
  const tidy = typed.trim().normalize();
  const isAlike = (/** @type {string} */ label) =>
    label.trim().normalize().toLowerCase() === tidy.toLowerCase();
  return classes.includes(tidy) ? tidy : (classes.find(isAlike) ?? tidy);
}

/** @param {string} label Returns why it cannot name a class, if it cannot. */
export function faultOf(label) {
  if (state.known?.classes.includes(label)) return "";
  if (isBlank(label)) return "Name the class first.";
  if (alike.compare(label, UNKNOWN)) return "";
  return `“${UNKNOWN}” is its answer for what it has not been taught. Choose another name.`;
}

/**
 * @param {string} selector Of a form with a field for a class's name.
 * @param {(label: string) => void} take
 */
export function onName(selector, take) {
  const field = find(`${selector} input`, HTMLInputElement);
  field.oninput = () => field.setCustomValidity(faultOf(labelFor(field.value)));
  find(selector).onsubmit = (event) => {
    event.preventDefault();
    take(labelFor(field.value));
    field.value = "";
  };
}

/** @param {import("./state.js").Explanation} answer */
export function verdictOf({ label, unknown }) {
  if (unknown || label === null) return UNKNOWN;
  // A model may come with a class that would pass for no answer at all.
  return isBlank(label) || !alike.compare(label, UNKNOWN) ? `The class ${quoted(label)}` : label;
}
