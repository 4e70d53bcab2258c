/** The message at the foot of the window. News fades, and a fault stays until it is dealt with. */

import { find } from "./dom.js";

const NEWS_MS = 7000;
const [box, news, fault, action, close] = ["", "-text", "-fault", "-action", "-close"].map((part) =>
  find(`#notice${part}`),
);
let timer = 0;

/** @typedef {{name: string, run: () => unknown}} Action */

/**
 * @param {string} text
 * @param {Action} [offer]
 */
export function tell(text, offer) {
  show(news, text, offer);
  timer = setTimeout(() => box.matches(":hover, :focus-within") || dismiss(), NEWS_MS);
}

/**
 * @param {unknown} error
 * @param {Action} [offer]
 */
export function warn(error, offer) {
  show(fault, error instanceof Error ? error.message : String(error), offer);
}

/** Takes down a message that a new picture has outdated. One that offers something still holds. */
export function moveOn() {
  if (action.hidden) dismiss();
}

function dismiss() {
  clearTimeout(timer);
  news.textContent = fault.textContent = "";
  action.hidden = close.hidden = true;
}

/**
 * @param {HTMLElement} line
 * @param {string} text
 * @param {Action} [offer]
 */
function show(line, text, offer) {
  dismiss();
  line.textContent = text;
  close.hidden = false;
  if (!offer) return;
  Object.assign(action, { hidden: false, textContent: offer.name, onclick: offer.run });
}

close.onclick = dismiss;
