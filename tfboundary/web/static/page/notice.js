/** The message at the edge of the window. News fades, and a fault stays until it is dealt with. */

import { BoundaryError } from "../tfboundary/index.js";
import { fill, find, onClick } from "./dom.js";
import { state, update, view } from "./state.js";

const NEWS_MS = 7000;

/**
 * @param {string} text
 * @param {import("./state.js").Action} [offer]
 */
export function tell(text, offer) {
  const notice = { text, offer, isFault: false };
  update({ notice });
  setTimeout(() => {
    if (state.notice === notice && !find("#notice").matches(":hover, :focus-within")) dismiss();
  }, NEWS_MS);
}

/**
 * @param {unknown} error
 * @param {import("./state.js").Action} [offer]
 */
export function warn(error, offer) {
  const text = error instanceof Error ? error.message : String(error);
  update({ notice: { text, offer, isFault: true } });
}

/** Takes down a message that a new picture has outdated. One that offers something still holds. */
export function moveOn() {
  if (!state.notice?.offer) dismiss();
}

function dismiss() {
  update({ notice: null });
}

// Whatever an action fails with is shown. What is no fault of the user's reaches the console too.
addEventListener("unhandledrejection", (event) => {
  warn(event.reason);
  if (event.reason instanceof BoundaryError) event.preventDefault();
});

onClick({
  "#notice-close": dismiss,
  "#notice-action": () => {
    const offer = state.notice?.offer;
    dismiss();
    offer?.run();
  },
});

view(["notice"], ({ notice }) => {
  // These are written even if they are the same, so that a screen reader says them again.
  find("#notice-text").textContent = notice && !notice.isFault ? notice.text : "";
  find("#notice-fault").textContent = notice?.isFault ? notice.text : "";
  fill({
    "#notice-close": { hidden: !notice },
    "#notice-action": { hidden: !notice?.offer, textContent: notice?.offer?.name ?? "" },
  });
});
