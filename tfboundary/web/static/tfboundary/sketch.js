/** An embedding folded into a few numbers: enough to know an input again, and not to see it. */

const SIZE = 32;
// Two runs of a model on one input differ by less than this share of the embedding's length.
const ROUNDING = 1e-4;
// A quantised encoder rounds one way in Python and another here. Up to 4% has been seen.
const QUANTISED_ROUNDING = 0.06;
// Typical inputs are found from finer sketches, in so many rounds.
const FINE_SIZE = 512;
const ROUNDS = 8;

/**
 * Sums with fixed random signs, which keep lengths and distances roughly as they are.
 * @param {ArrayLike<number>} embedding
 * @param {number} size
 */
export function sketchOf(embedding, size = SIZE) {
  /** @type {number[]} */
  const sketch = Array(size).fill(0);
  for (let at = 0, random = 1; at < embedding.length; at++) {
    random = (Math.imul(random, 1664525) + 1013904223) | 0;
    sketch[at % size] += random < 0 ? -embedding[at] : embedding[at];
  }
  return sketch;
}

/**
 * Those of the examples that have the sketch's input.
 * @template {{sketch: number[]}} Example
 * @param {number[]} sketch
 * @param {Example[]} examples
 * @param {boolean} isRough Whether a quantised encoder embedded them elsewhere.
 */
export function twinsAmong(sketch, examples, isRough = false) {
  const length = Math.hypot(...sketch);
  const gaps = examples.map((each) => distance(sketch, each.sketch));
  const exact = examples.filter((_, at) => gaps[at] <= ROUNDING * length);
  const least = gaps.reduce((a, b) => Math.min(a, b), Infinity);
  if (exact.length || !isRough || least > QUANTISED_ROUNDING * length) return exact;
  // Among shots that are all much alike, none can be told for this one.
  const close = examples.filter((_, at) => gaps[at] <= 2 * least);
  return close.length === 1 ? close : [];
}

/** @type {(one: number[], other: number[]) => number} */
function distance(one, other) {
  return Math.sqrt(one.reduce((total, value, at) => total + (value - other[at]) ** 2, 0));
}

/**
 * A few rows that stand for all: the nearest to each centre of a k-means by cosine, the largest
 * group's first.
 * @param {Float32Array[]} embeddings
 * @param {number} count
 */
export function medoids(embeddings, count) {
  if (embeddings.length <= count) return [...embeddings.keys()];
  const sketches = embeddings.map((each) => Float32Array.from(sketchOf(each, FINE_SIZE)));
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
  const total = new Float32Array(FINE_SIZE);
  for (const row of rows) for (let at = 0; at < FINE_SIZE; at++) total[at] += row[at];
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
  for (let at = 0; at < FINE_SIZE; at++) total += one[at] * other[at];
  return total;
}
