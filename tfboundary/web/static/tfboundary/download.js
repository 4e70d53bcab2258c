import { BoundaryError } from "./errors.js";

/**
 * Fetches a large file.
 * @param {URL} url
 * @param {(share: number) => void} onprogress
 */
export async function download(url, onprogress) {
  try {
    const response = await fetch(url, { cache: "no-cache" });
    if (!response.ok) throw new Error(`the server answered ${response.status}`);
    const size = Number(response.headers.get("content-length")) || Infinity;
    let done = 0;
    const counter = new TransformStream({
      transform(chunk, stream) {
        done += chunk.length;
        onprogress(Math.min(1, done / size));
        stream.enqueue(chunk);
      },
    });
    return new Uint8Array(await new Response(response.body?.pipeThrough(counter)).arrayBuffer());
  } catch (error) {
    throw didNotArrive(url, error);
  }
}

/** @param {string} path Of a library that `tfboundary site` puts in this folder. */
export function importLibrary(path) {
  const url = new URL(path, import.meta.url);
  return import(url.href).catch((error) => Promise.reject(didNotArrive(url, error)));
}

/**
 * @param {URL} url
 * @param {unknown} error
 */
export function didNotArrive(url, error) {
  const name = url.pathname.split("/").pop();
  // A browser's own words for a network's fault, such as "Failed to fetch", add nothing.
  const cause = Object(error).name === "Error" ? Object(error).message : "the connection failed";
  return new BoundaryError("model", `The file ${name} did not arrive: ${cause}.`);
}
