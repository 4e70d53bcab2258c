"""Compiled loops over one boundary tree.

A tree is three arrays. `nodes[n]` holds node n's row in the table, its parent, and where its
children start in `slots` and how many they are. `slots` keeps each node's children together, as
(node, row) pairs. `used` counts the nodes and slots taken. Nodes are numbered in order of
attachment, so the lowest key settles a tie for the current node, and then for the earlier child.
"""

import numpy as np

from tfboundary.neighbors.compiling import inlined, kernel
from tfboundary.neighbors.keys import INDEX_BITS, NO_KEY, offer
from tfboundary.neighbors.simd import (
    LANES,
    add_square,
    load,
    make_key,
    repeat,
    subtract,
    total,
    zero_first,
)

ROW, PARENT, START, COUNT = range(4)
# A list of children moves to twice the room when it is full, so c children take under 4 c slots.
SLOTS_A_NODE = 4


@inlined
def _squared_distance(points: np.ndarray, row: int, queries: np.ndarray, query: int) -> np.float32:
    """Needs rows at least `LANES` wide: the last load overlaps the one before it."""
    width = points.shape[1]
    left, right = row * width, query * width
    sums = add_square(repeat(np.float32(0)), subtract(load(points, left), load(queries, right)))
    done, last = LANES, width - LANES
    while done < last:
        sums = add_square(sums, subtract(load(points, left + done), load(queries, right + done)))
        done += LANES
    tail = subtract(load(points, left + last), load(queries, right + last))
    return total(add_square(sums, zero_first(tail, done - last)))


@inlined
def _descend(
    nodes: np.ndarray,
    slots: np.ndarray,
    limit: int,
    points: np.ndarray,
    queries: np.ndarray,
    query: int,
    met: np.ndarray | None,
) -> int:
    """Returns the key of the node at which a query stops.

    Every example on the way is offered to the sorted list `met[query]`, if there is one.
    """
    squared = _squared_distance(points, nodes[0, ROW], queries, query)
    here = make_key(squared, 0)
    if met is not None:
        offer(met, query, make_key(squared, nodes[0, ROW]))
    while True:
        start, count = nodes[here & INDEX_BITS, START], nodes[here & INDEX_BITS, COUNT]
        best = here if count < limit else NO_KEY
        for slot in range(np.uint64(start), np.uint64(start + count)):
            squared = _squared_distance(points, slots[slot, 1], queries, query)
            best = min(best, make_key(squared, slots[slot, 0]))
            if met is not None:
                offer(met, query, make_key(squared, slots[slot, 1]))
        if best == here:
            return here
        here = best


@inlined
def _attach(nodes: np.ndarray, slots: np.ndarray, used: np.ndarray, row: int, parent: int) -> None:
    node = used[0]
    nodes[node, ROW], nodes[node, PARENT] = row, parent
    nodes[node, START] = nodes[node, COUNT] = 0
    used[0] += 1
    if parent < 0:
        return
    start, count = nodes[parent, START], nodes[parent, COUNT]
    if count & (count - 1) == 0:
        for child in range(count):
            slots[used[1] + child, 0] = slots[start + child, 0]
            slots[used[1] + child, 1] = slots[start + child, 1]
        start = nodes[parent, START] = used[1]
        used[1] += max(1, 2 * count)
    slots[start + count, 0], slots[start + count, 1] = node, row
    nodes[parent, COUNT] += 1


@kernel
def link(
    nodes: np.ndarray, slots: np.ndarray, used: np.ndarray, rows: np.ndarray, parents: np.ndarray
) -> None:
    """Fills an empty tree with nodes whose parents are known."""
    for node in range(len(rows)):
        _attach(nodes, slots, used, rows[node], parents[node])


@kernel
def grow(
    nodes: np.ndarray,
    slots: np.ndarray,
    used: np.ndarray,
    limit: int,
    points: np.ndarray,
    targets: np.ndarray,
    rows: np.ndarray,
    tolerance: float,
) -> int:
    """Learns `rows` of the table until `nodes` is full. Returns how many it has dealt with."""
    for done in range(len(rows)):
        if used[0] == len(nodes):
            return done
        row = rows[done]
        if used[0] == 0:
            _attach(nodes, slots, used, row, -1)
            continue
        answer = _descend(nodes, slots, limit, points, points, row, None) & INDEX_BITS
        gap = 0.0
        for output in range(targets.shape[1]):
            gap = max(gap, abs(targets[row, output] - targets[nodes[answer, ROW], output]))
        if gap > tolerance:
            _attach(nodes, slots, used, row, answer)
    return len(rows)


@kernel
def renumber(
    nodes: np.ndarray, slots: np.ndarray, first: int, end: int, new_rows: np.ndarray, offset: int
) -> None:
    """Points nodes `first` to `end`, the newest, at `new_rows[their row - offset]`."""
    for node in range(first, end):
        row = nodes[node, ROW] = new_rows[nodes[node, ROW] - offset]
        parent = nodes[node, PARENT]
        if parent >= 0:
            low = nodes[parent, START]
            high = low + nodes[parent, COUNT] - 1
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if slots[middle, 0] < node else (low, middle)
            slots[low, 1] = row


@kernel
def find_final_nodes(
    nodes: np.ndarray,
    slots: np.ndarray,
    limit: int,
    points: np.ndarray,
    queries: np.ndarray,
    keys: np.ndarray,
    met: np.ndarray | None,
) -> None:
    """Writes the key of each query's final node, with the node's number as its index."""
    for query in range(len(queries)):
        keys[query] = _descend(nodes, slots, limit, points, queries, query, met)


@kernel
def find_by_class(
    nodes: np.ndarray,
    slots: np.ndarray,
    limit: int,
    points: np.ndarray,
    targets: np.ndarray,
    queries: np.ndarray,
    finals: np.ndarray,
    keys: np.ndarray,
) -> None:
    """Lowers `keys[query, class]` to the class's nearest example in the last neighbourhood."""
    for query in range(len(queries)):
        head = max(nodes[finals[query], PARENT], 0)
        for child in range(-1, nodes[head, COUNT]):
            node = head if child < 0 else slots[nodes[head, START] + child, 0]
            if nodes[node, COUNT] < limit:
                row = nodes[node, ROW]
                key = make_key(_squared_distance(points, row, queries, query), row)
                label = int(targets[row, 0])
                keys[query, label] = min(keys[query, label], key)


@kernel
def fill_short_lists(points: np.ndarray, size: int, queries: np.ndarray, keys: np.ndarray) -> None:
    """Scans the whole table for each query whose list is not yet full."""
    for query in range(len(queries)):
        if keys[query, -1] == NO_KEY:
            for row in range(size):
                offer(keys, query, make_key(_squared_distance(points, row, queries, query), row))
