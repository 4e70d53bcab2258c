/** The page's one state. Actions change it through `update`, and views are drawn from it. */

/**
 * @typedef {import("../tfboundary/index.js").Example} Example
 * @typedef {import("../tfboundary/index.js").Explanation} Explanation
 * @typedef {import("../tfboundary/index.js").Guess} Guess
 * @typedef {{name: string, run: () => unknown}} Action
 *
 * @typedef {import("../tfboundary/index.js").Classifier} Classifier
 * @typedef {{[Key in keyof Classifier as Classifier[Key] extends Function ? never : Key]:
 *   Classifier[Key]}} Knowledge A copy of the classifier's properties.
 *
 * @typedef {{name: "example", example: Example}
 *   | {name: "correction", input: Blob | string, choices: string[]}
 *   | {name: "start-over" | "take-away"}} Dialog
 *
 * @typedef {object} State
 * @property {"loading" | "failed" | "idle" | "live" | "still"} mode What the stage shows.
 * @property {{task: import("../tfboundary/index.js").Task, share: number}} loading
 * @property {string} failure Why the model cannot start.
 * @property {Knowledge | null} known Null until the model has loaded.
 * @property {MediaStream | null} stream
 * @property {Blob | string | null} input The photo, sound or text on the stage.
 * @property {string} text What is typed on the stage, which becomes the input a moment later.
 * @property {boolean} showsWhere Whether the map fills the stage. Otherwise a photo has it inset.
 * @property {boolean} isMirrored
 * @property {boolean} canFlip Whether there is another camera.
 * @property {boolean} isReading Whether a new file awaits its answer.
 * @property {Explanation | null} answer
 * @property {Explanation[]} heard The last few words.
 * @property {(() => void) | null} recording Ends the recording, if there is one.
 * @property {string} name What is typed as the class to teach.
 * @property {{done: number, total: number} | null} work The inputs being learned.
 * @property {{done: number, total: number, answers: Map<number, Guess>} | null} review What the
 *   other examples take each for, by its id.
 * @property {import("./sorting.js").Pile | null} pile
 * @property {boolean} isSettling Whether the shelf has just moved, or is about to.
 * @property {Set<string | null>} unfolded The classes shown in full. Null is the list of classes.
 * @property {Dialog | null} dialog
 * @property {{text: string, isFault: boolean, offer?: Action} | null} notice
 * @property {boolean} isUnsaved Whether the browser has refused to store an edit.
 * @property {boolean} isEvictable Whether it has refused to promise to keep what it stored.
 * @property {boolean} worksOffline
 * @property {boolean} isOutdated Whether a newer site is stored, for the next load.
 */

/** @type {Readonly<State>} */
export const state = {
  mode: "loading",
  loading: { task: "model", share: 0 },
  failure: "",
  known: null,
  stream: null,
  input: null,
  text: "",
  showsWhere: false,
  isMirrored: false,
  canFlip: false,
  isReading: false,
  answer: null,
  heard: [],
  recording: null,
  name: "",
  work: null,
  review: null,
  pile: null,
  isSettling: false,
  unfolded: new Set(),
  dialog: null,
  notice: null,
  isUnsaved: false,
  isEvictable: false,
  worksOffline: false,
  isOutdated: false,
};

/** @type {{keys: string[], draw: (state: any) => void}[]} */
const views = [];

/** @param {Partial<State>} changes A value is replaced, and never changed in place. */
export function update(changes) {
  const changed = Object.entries(changes).filter(([key, to]) => Reflect.get(state, key) !== to);
  Object.assign(state, changes);
  for (const { keys, draw } of views) if (changed.some(([key]) => keys.includes(key))) draw(state);
}

/**
 * Draws now, and whenever one of these parts of the state changes.
 * @template {keyof State} Key
 * @param {Key[]} keys
 * @param {(state: Pick<State, Key>) => void} draw
 */
export function view(keys, draw) {
  views.push({ keys, draw });
  draw(state);
}
