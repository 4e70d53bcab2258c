/** Picks a few embeddings that between them stand for all. */

import { sketchOf } from "./sketch.js";

const WIDTH = 512;
const ROUNDS = 8;

/**
 * The row nearest each centre of a k-means by cosine, the largest group's first.
 * @param {Float32Array[]} embeddings
 * @param {number} count
 */
export function medoids(embeddings, count) {
  if (embeddings.length <= count) return [...embeddings.keys()];
  const sketches = embeddings.map((each) => Float32Array.from(sketchOf(each, WIDTH)));
  const total = sum(sketches);
  const rows = sketches.map((row) => unit(row.map((x, at) => x - total[at] / sketches.length)));

  let groups = Array.from({ length: count }, (_, n) => [Math.floor((n * rows.length) / count)]);
  const centreOf = (/** @type {number[]} */ group) => unit(sum(group.map((at) => rows[at])));
  for (let round = 0; round < ROUNDS; round++) {
    const centres = groups.map(centreOf);
    groups = [...Map.groupBy(rows.keys(), (at) => nearest(rows[at], centres)).values()];
  }
  groups.sort((a, b) => b.length - a.length);
  return groups.map((group) => {
    const members = group.map((at) => rows[at]);
    return group[nearest(centreOf(group), members)];
  });
}

/**
 * @param {Float32Array} row
 * @param {Float32Array[]} others
 */
function nearest(row, others) {
  const cosines = others.map((other) => dot(row, other));
  return cosines.indexOf(Math.max(...cosines));
}

/** @param {Float32Array[]} rows */
function sum(rows) {
  const total = new Float32Array(WIDTH);
  for (const row of rows) for (let at = 0; at < WIDTH; at++) total[at] += row[at];
  return total;
}

/** @param {Float32Array} row */
function unit(row) {
  const length = Math.sqrt(dot(row, row)) || 1;
  return row.map((value) => value / length);
}

/** @type {(one: Float32Array, other: Float32Array) => number} */
function dot(one, other) {
  let total = 0;
  for (let at = 0; at < WIDTH; at++) total += one[at] * other[at];
  return total;
}
