"""The head of a large set: a matrix product finds the few examples that are worth measuring.

Each class is cut into blocks, and only the best block of each voting class is measured. The product
is fast but rounded, so where that could have misled, as among equal distances or in float16, every
example is measured instead. The answer is therefore always that of a scan.
"""

import itertools

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfboundary.litert import voting
from tfboundary.litert.graph import Graph, Value
from tfboundary.store.store import Store

# Below this many stored numbers, a scan costs less than this head's extra operators.
_SMALLEST_STORE = 1 << 16
_LARGEST_BLOCK = 32


def suits(store: Store) -> bool:
    """Whether the set is large, and its classes even enough for a table with a row each."""
    sizes = np.bincount(store.class_indices)
    cells = len(sizes) * -(-sizes.max() // _LARGEST_BLOCK)
    is_large = store.embeddings.size >= _SMALLEST_STORE
    return is_large and not store.centres and cells <= 2 * len(store)


def head(graph: Graph, embeddings: Value, store: Store) -> dict[str, Value]:
    """The outputs of `classify`."""
    scale = voting.scale_of(store)
    stored, queries = store.embeddings * scale, graph.each("MUL", embeddings, scale)
    cut = _blocks(store)
    blocks, is_sure = _best_blocks(graph, queries, stored, cut, store)
    # A short block repeats its members. The spare one is chosen only in doubt.
    members = np.array([np.resize(block, len(cut[-1])) for block in (*cut, cut[0])], np.int32)
    places, rows = graph.gather(members, blocks), graph.expand(graph.expand(queries, 1), 1)
    gaps = graph.each("SQUARED_DIFFERENCE", graph.gather(stored, places), rows)
    columns = graph.first("ARG_MIN", squares := graph.reduce("SUM", gaps, 3))
    likely = [graph.gather(x, columns, 2, 2) for x in (places, squares)]

    # A branch is set up anew for each query, so the usual one has nothing in it.
    sure, scan = Graph(graph.model, "sure"), Graph(graph.model, "scan")
    given = [sure.tensor(x.shape, x.dtype) for x in (queries, *likely)]
    sure.close(given, given[1:])
    given = [scan.tensor(x.shape, x.dtype) for x in (queries, *likely)]
    squares = voting.squared_distances(scan, given[0], stored)
    places, _, squares = voting.nearest_by_rounds(scan, squares, store.class_indices, store.voters)
    scan.close(given, [places, squares])

    places, squares = found = [graph.tensor(x.shape, x.dtype) for x in likely]
    branches = schema.IfOptionsT(sure.number, scan.number)
    graph.emit("IF", [is_sure, queries, *likely], found, branches)
    ids, classes = graph.gather(store.ids, places), graph.gather(store.class_indices, places)
    return voting.vote(graph, ids, classes, squares, store)


def _best_blocks(
    graph: Graph, queries: Value, stored: np.ndarray, blocks: list[np.ndarray], store: Store
) -> tuple[Value, Value]:
    """[batch, voters] the blocks that hold the voters, and whether that is beyond all doubt."""
    origin = stored.mean(axis=0, dtype=np.float64).astype(np.float32)
    stored, moved = stored - origin, graph.each("SUB", queries, origin)
    longest = np.square(stored).sum(axis=1).max()
    size = graph.each("ADD", graph.reduce("SUM", graph.each("SQUARE", moved), 1, True), longest)
    # Several times the rounding of such a sum. In float16 this comes to zero, which means doubt.
    factor = np.float32(1 + (8 + np.sqrt(len(origin))) * 2**-22)
    tolerance = graph.each("SUB", graph.each("MUL", size, factor), size)

    scores, voters = (
        _block_scores(graph, moved, stored, blocks),
        np.arange(store.voters, dtype="i4"),
    )
    table = _by_class(store.class_indices[[block[0] for block in blocks]])
    if is_cut := table.shape[1] > 2:
        by_class = graph.gather(scores, table, 1)
        scores = graph.reduce("REDUCE_MAX", by_class, 2)
    best, chosen = graph.top(scores, store.voters + 1)
    chosen, rivals = graph.gather(chosen, voters, 1), graph.gather(best, voters + 1, 1)
    if is_cut:  # So far it is classes that are chosen.
        pairs, columns = graph.top(graph.gather(by_class, chosen, 1, 1), 2)
        rivals = graph.each("MAXIMUM", graph.gather(pairs, np.int32(1), 2), rivals)
        chosen = graph.gather(
            graph.gather(table, chosen), graph.gather(columns, np.int32(0), 2), 2, 2
        )
    leads = graph.each("SUB", graph.each("SUB", graph.gather(best, voters, 1), rivals), tolerance)
    least = graph.reduce(
        "REDUCE_MIN", graph.reshape(graph.each("MINIMUM", leads, tolerance), -1), 0
    )
    return chosen, graph.each("GREATER", least, np.float32(0))


def _block_scores(
    graph: Graph, queries: Value, stored: np.ndarray, blocks: list[np.ndarray]
) -> Value:
    """[batch, blocks + 1] how near each block comes, but for a constant. The last never wins."""
    # Blocks of one size lie side by side, so that their maxima are vectorised.
    groups = [np.array([*alike]).T for _, alike in itertools.groupby(blocks, len)]
    groups.append(np.zeros((1, 1), int))
    rows = stored[np.concatenate(groups, axis=None)]
    batch, bias = queries.shape[0], -np.square(rows).sum(axis=1)
    bias[-1], options = -np.inf, schema.FullyConnectedOptionsT()
    scores = graph.op(
        "FULLY_CONNECTED", [queries, 2 * rows, bias], (batch, len(rows)), "float32", options
    )
    maxima, start = [], 0
    for group in groups:
        span = np.array([[0, start], [-1, group.size]], np.int32)
        part = graph.op("SLICE", [scores, *span], (batch, group.size), "float32")
        maxima.append(graph.reduce("REDUCE_MAX", graph.reshape(part, batch, *group.shape), 1))
        start += group.size
    return graph.concatenate(maxima, 1)


def _blocks(store: Store) -> list[np.ndarray]:
    """Ascending places within one class, the smallest blocks first."""
    sizes = np.bincount(store.class_indices)
    classes = np.split(np.argsort(store.class_indices, kind="stable"), np.cumsum(sizes))
    cut = (np.array_split(c, -(-len(c) // _LARGEST_BLOCK)) for c in classes if len(c))
    return sorted(itertools.chain(*cut), key=len)


def _by_class(owners: np.ndarray) -> np.ndarray:
    """[classes + 1, any] the numbers of each class's blocks, padded with the one past the last."""
    counts = np.append(np.bincount(owners), 0)
    table = np.full((len(counts), counts.max() + 1), len(owners), np.int32)
    table[np.arange(table.shape[1]) < counts[:, None]] = np.argsort(owners, kind="stable")
    return table
