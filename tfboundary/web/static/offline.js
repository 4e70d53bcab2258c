// The service worker. It prefers the network, so that an updated model shows on the next load,
// and falls back on a whole copy of one version of the site.
"use strict";

/** @type {{version: string, files: string[]}} `tfboundary site` fills this in. */
const SITE = { version: "", files: [] };

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));
const PREFIX = `tfboundary ${worker.registration.scope} `;
const CACHE = PREFIX + SITE.version;
// Of LiteRT.js's large builds, the page names the one that this browser runs.
const BUILD = new URLSearchParams(location.search).get("build");

async function install() {
  const files = SITE.files.filter((file) => !file.includes("_wasm_") || file.includes(`${BUILD}.`));
  const cache = await caches.open(CACHE);
  await cache.addAll(["./", ...files].map((file) => new Request(file, { cache: "no-cache" })));
  await worker.skipWaiting();
}

async function activate() {
  for (const name of await caches.keys()) {
    if (name.startsWith(PREFIX) && name !== CACHE) await caches.delete(name);
  }
  await worker.clients.claim();
}

/** @param {Request} request */
async function respond(request) {
  const fresh = await fetch(request, { cache: "no-cache" }).catch(() => Response.error());
  if (fresh.type !== "error" && fresh.status < 500) return fresh;
  return (await caches.match(request, { cacheName: CACHE, ignoreSearch: true })) ?? fresh;
}

worker.addEventListener("install", (event) => event.waitUntil(install()));
worker.addEventListener("activate", (event) => event.waitUntil(activate()));
worker.addEventListener("fetch", (event) => event.respondWith(respond(event.request)));
