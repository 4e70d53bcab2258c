"""The boundary set: a flat scan over examples laid out in blocks of sixteen.

`blocks[b, j]` holds coordinate j of examples 16 b to 16 b + 15, so one instruction serves sixteen
distances. Unused places hold infinity, and so are never nearest.
"""

import numpy as np

from tfboundary.neighbors.compiling import inlined, kernel
from tfboundary.neighbors.keys import INDEX_BITS, NO_KEY, offer
from tfboundary.neighbors.simd import (
    LANES,
    add_square,
    lane,
    load,
    lowest_key,
    make_key,
    repeat,
    subtract,
)
from tfboundary.neighbors.stored_rows import Table

# Queries scanned together: each block is read once for all, and their sums overlap in the pipeline.
_TILE = 4


class ExampleSet:
    """A table of examples, with a copy of its points in blocks."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._lay_out(table.size)

    @property
    def nbytes(self) -> int:
        return self.table.nbytes + self._blocks.nbytes + self._labels.nbytes

    def learn(
        self,
        points: np.ndarray,
        targets: np.ndarray,
        ids: np.ndarray,
        tolerance: float,
        n_jobs: int | None,
    ) -> None:
        """Stores each row whose nearest example has another label; all, if `tolerance` < 0."""
        table, labels = self.table, targets[:, 0].astype(np.int32)
        self._labels[: table.size] = table.targets[: table.size, 0]  # New classes renumber them.
        kept = np.empty(len(points), np.int64)
        done, store_all = 0, tolerance < 0
        while done < len(points):
            if table.size == len(self._labels):
                self._lay_out(2 * table.size + 1)
            try:
                done, count = _grow(
                    self._blocks, self._labels, table.size, points, labels, done, store_all, kept
                )
                rows = kept[:count]
                table.append(points[rows], targets[rows], ids[rows])
            except BaseException:  # An interrupt must not leave the blocks ahead of the table.
                self._lay_out(table.size)
                raise

    def without(self, doomed: np.ndarray, n_jobs: int | None) -> "ExampleSet":
        return ExampleSet(self.table.without(doomed))

    def nearest(self, queries: np.ndarray) -> np.ndarray:
        """Returns the key of each query's nearest example."""
        keys = np.empty(len(queries), np.int64)
        _find_nearest(self._blocks, self.table.size, queries, keys)
        return keys

    def nearest_by_class(self, queries: np.ndarray, classes: int) -> np.ndarray:
        """Returns [queries, classes] keys: the nearest example of each class, or `NO_KEY`."""
        keys = np.full((len(queries), classes), NO_KEY)
        _find_by_class(self._blocks, self._labels, self.table.size, queries, keys)
        return keys

    def k_nearest(self, queries: np.ndarray, k: int) -> np.ndarray:
        """Returns [queries, k] keys, nearest first."""
        keys = np.full((len(queries), k), NO_KEY)
        _find_k_nearest(self._blocks, self.table.size, queries, keys)
        return keys

    def _lay_out(self, capacity: int) -> None:
        table, width = self.table, self.table.points.shape[1]
        count = -(-capacity // LANES)
        padded = np.full((count * LANES, width), np.inf, np.float32)
        padded[: table.size] = table.points[: table.size]
        labels = np.zeros(count * LANES, np.int32)
        labels[: table.size] = table.targets[: table.size, 0]
        self._blocks = padded.reshape(count, LANES, width).transpose(0, 2, 1).copy()
        self._labels = labels


@inlined
def _tile_distances(blocks: np.ndarray, block: int, queries: np.ndarray, first: int) -> tuple:
    """Squared distances from four queries to one block. Past the end, the last query repeats."""
    width, last = blocks.shape[1], len(queries) - 1
    second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
    a = b = c = d = repeat(np.float32(0))
    for column in range(width):
        values = load(blocks, (block * width + column) * LANES)
        a = add_square(a, subtract(values, repeat(queries[np.uint64(first), column])))
        b = add_square(b, subtract(values, repeat(queries[np.uint64(second), column])))
        c = add_square(c, subtract(values, repeat(queries[np.uint64(third), column])))
        d = add_square(d, subtract(values, repeat(queries[np.uint64(fourth), column])))
    return a, b, c, d


@inlined
def _tile_nearest(blocks: np.ndarray, size: int, queries: np.ndarray, first: int) -> tuple:
    a = b = c = d = NO_KEY
    for start in range(0, size, LANES):
        distances = _tile_distances(blocks, start // LANES, queries, first)
        a = min(a, lowest_key(distances[0], start))
        b = min(b, lowest_key(distances[1], start))
        c = min(c, lowest_key(distances[2], start))
        d = min(d, lowest_key(distances[3], start))
    return a, b, c, d


@kernel
def _grow(
    blocks: np.ndarray,
    stored_labels: np.ndarray,
    size: int,
    points: np.ndarray,
    labels: np.ndarray,
    row: int,
    store_all: bool,
    kept: np.ndarray,
) -> tuple[int, int]:
    """Learns from `row` on until the blocks are full. Returns the next row and the count kept."""
    count = 0
    while row < len(points) and size < len(stored_labels):
        store = store_all or size == 0
        if not store:
            for key in _tile_nearest(blocks, size, points, row):
                # Storing a row outdates the answers for the rest of its tile.
                store = row < len(points) and stored_labels[key & INDEX_BITS] != labels[row]
                if store:
                    break
                row = min(row + 1, len(points))
        if store:
            for column in range(points.shape[1]):
                blocks[size // LANES, column, size % LANES] = points[row, column]
            stored_labels[size], kept[count] = labels[row], row
            size, count, row = size + 1, count + 1, row + 1
    return row, count


@kernel
def _find_nearest(blocks: np.ndarray, size: int, queries: np.ndarray, keys: np.ndarray) -> None:
    for first in range(0, len(queries), _TILE):
        found = _tile_nearest(blocks, size, queries, first)
        for place in range(_TILE):
            keys[min(first + place, len(queries) - 1)] = found[place]


@kernel
def _find_by_class(
    blocks: np.ndarray, labels: np.ndarray, size: int, queries: np.ndarray, keys: np.ndarray
) -> None:
    for first in range(0, len(queries), _TILE):
        for start in range(0, size, LANES):
            distances = _tile_distances(blocks, start // LANES, queries, first)
            for query in range(first, min(first + _TILE, len(queries))):
                squared = distances[query - first]
                for row in range(start, min(start + LANES, size)):
                    key = make_key(lane(squared, row - start), row)
                    keys[query, labels[row]] = min(keys[query, labels[row]], key)


@kernel
def _find_k_nearest(blocks: np.ndarray, size: int, queries: np.ndarray, keys: np.ndarray) -> None:
    for first in range(0, len(queries), _TILE):
        for start in range(0, size, LANES):
            distances = _tile_distances(blocks, start // LANES, queries, first)
            for query in range(first, min(first + _TILE, len(queries))):
                squared = distances[query - first]
                if lowest_key(squared, start) < keys[query, -1]:
                    for row in range(start, min(start + LANES, size)):
                        offer(keys, query, make_key(lane(squared, row - start), row))
