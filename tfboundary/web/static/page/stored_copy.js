/** The page's side of offline.js, which keeps a copy of the site in the browser. */

import { fill } from "./dom.js";
import { state, update, view } from "./state.js";

const PATIENCE_MS = 3000;
// Without a secure address there are no service workers, and the page works online alone.
const workers = /** @type {ServiceWorkerContainer | undefined} */ (navigator.serviceWorker);

/** On a first visit the model must pass through the service worker, or be downloaded twice. */
export async function startCopying() {
  if (!workers || workers.controller) return;
  await new Promise((resolve) => {
    setTimeout(resolve, PATIENCE_MS);
    workers.addEventListener("controllerchange", resolve);
    // One that is active already has been bypassed by a forced reload.
    workers.register("offline.js").then((each) => each?.installing ?? resolve(null), resolve);
  });
}

/** @param {string | undefined} build LiteRT.js's, if the model has started. */
export async function finishCopying(build) {
  if (!workers) return;
  if (workers.controller && !isOurs(workers.controller)) {
    await settled(await workers.register("offline.js"));
  }
  const registration = await workers.ready;
  if (build) update({ worksOffline: await ask(registration.active, { build }) });

  await settled(await registration.update());
  if (await ask(registration.active, "renew")) update({ isOutdated: true });
}

/** @param {ServiceWorker | null} worker An earlier release's takes no messages. */
function isOurs(worker) {
  return Boolean(worker?.scriptURL.endsWith("/offline.js"));
}

/** @param {ServiceWorkerRegistration} registration Waits for a new worker to take over, or fail. */
async function settled({ installing, waiting }) {
  const next = installing ?? waiting;
  while (next && next.state !== "activated" && next.state !== "redundant") {
    await new Promise((resolve) => next.addEventListener("statechange", resolve, { once: true }));
  }
}

/**
 * @param {ServiceWorker | null} worker
 * @param {{build: string} | "renew"} request
 * @returns {Promise<boolean>}
 */
function ask(worker, request) {
  const { port1, port2 } = new MessageChannel();
  worker?.postMessage(request, [port2]);
  return new Promise((resolve) => (port1.onmessage = ({ data }) => resolve(data)));
}

// The browser also looks for a new site by itself, so one may take over at any moment.
let controller = workers?.controller ?? null;
workers?.addEventListener("controllerchange", () => {
  if (isOurs(controller)) update({ isOutdated: true });
  controller = workers.controller;
});

view(["worksOffline", "isOutdated"], ({ worksOffline, isOutdated }) => {
  fill({ "#offline": { hidden: !worksOffline }, "#outdated": { hidden: !isOutdated } });
  const { stream, input, text, name, dialog, work, pile, known } = state;
  const isInUse = [stream, input, text, name, dialog, work, pile, known?.canUndo].some(Boolean);
  if (isOutdated && !isInUse) location.reload();
});
