"""The decision rule as LiteRT operators, and the head of a set.

Class indices travel as floats. XNNPACK vectorises float arithmetic where it would leave a
comparison to a slow kernel, and LiteRT for Microcontrollers gathers nothing but floats.
"""

import dataclasses

import numpy as np

from tfboundary.core.store import Rule, Store
from tfboundary.errors import StoreError
from tfboundary.runtime._graph import Graph, Operand, Value

# Stands for an infinite squared distance, as some kernels clamp their output to finite values.
OUT_OF_REACH = np.float32(3e38)
_LARGEST_FLOAT = float(np.finfo(np.float32).max)
_MAX_PADDING = 4


@dataclasses.dataclass(frozen=True)
class Voters:
    """[batch, k] voters, nearest first: their ids, float class indices and distances."""

    ids: Value
    classes: Value
    distances: Value


def set_head(graph: Graph, embeddings: Value, store: Store, static: bool) -> dict[str, Value]:
    """The outputs of `classify` for a set held in constants."""
    squares = squared_distances(graph, embeddings, store.embeddings)
    classes = store.class_indices.astype(np.float32)
    sizes = np.unique(classes, return_counts=True)[1]
    # Microcontrollers cannot sort, and very unequal classes would make the padded table huge.
    if static or len(sizes) * sizes.max() > _MAX_PADDING * len(store):
        places, voter_classes, squares = nearest_by_rounds(graph, squares, classes, store.voters)
        distances = graph.each("SQRT", squares)
    else:
        scores = graph.each("NEG", graph.each("SQRT", squares))
        scores, places = graph.top(_best_of_each_class(graph, scores, store), store.voters)
        voter_classes, distances = graph.gather(classes, places), graph.each("NEG", scores)
    ids = _small_ids(graph, store.ids, places) if static else graph.gather(store.ids, places)
    voters = Voters(ids, voter_classes, distances)
    return softmax_vote(graph, voters, store.rule, len(store.classes))


def squared_distances(graph: Graph, embeddings: Value, stored: Operand) -> Value:
    """[batch, n] from differences, not a matrix product, so that an exact match gives zero."""
    gaps = graph.each("SQUARED_DIFFERENCE", graph.expand(embeddings, 1), stored)
    return graph.reduce("SUM", gaps, 2)


def nearest_by_rounds(
    graph: Graph, squares: Value, classes: Operand, count: int
) -> tuple[Value, Value, Value]:
    """Takes the first nearest candidate and rules out its class, `count` times.

    Args:
        graph: Where to build.
        squares: [batch, n] squared distances to the candidates.
        classes: [n] or [batch, n] their float class indices.
        count: How many voters to find.

    Returns:
        The voters' columns, classes and squared distances. A squared distance is `OUT_OF_REACH`
        once no class is left.
    """
    classes = graph.value(classes)
    shared = len(classes.shape) - 1
    rounds = []
    for turn in range(count):
        column = graph.expand(graph.first("ARG_MIN", squares), 1)
        chosen = graph.gather(classes, column, shared, shared)
        rounds.append((column, chosen, graph.gather(squares, column, 1, 1)))
        if turn < count - 1:
            barrier = graph.each("MUL", _matches(graph, classes, chosen), OUT_OF_REACH)
            squares = graph.each("MAXIMUM", squares, barrier)
    columns, found, nearest = (graph.concatenate(each, 1) for each in zip(*rounds, strict=True))
    return columns, found, nearest


def padded_voters(graph: Graph, ids: Value, classes: Value, squares: Value) -> Voters:
    """Blanks the voters that `nearest_by_rounds` did not find."""
    found = graph.each("LESS", squares, OUT_OF_REACH)
    return Voters(
        graph.select(found, ids, np.int64(-1)),
        graph.select(found, classes, np.float32(-1)),
        graph.select(found, graph.each("SQRT", squares), np.float32(np.inf)),
    )


def softmax_vote(
    graph: Graph, voters: Voters, rule: Rule, class_count: int, may_be_empty: bool = False
) -> dict[str, Value]:
    """The outputs of `classify`, given voters of distinct classes."""
    scores = graph.each("NEG", voters.distances)
    if may_be_empty:
        # A softmax of nothing but minus infinity is NaN.
        scores = graph.each("MAXIMUM", scores, -OUT_OF_REACH)
    weights = graph.softmax(scores, min(1 / rule.temperature, _LARGEST_FLOAT))
    label = graph.cast(graph.gather(voters.classes, np.int32(0), 1), "int32")
    return outputs(graph, label, sum_by_class(graph, voters, weights, class_count), voters, rule)


def sum_by_class(graph: Graph, voters: Voters, weights: Value, class_count: int) -> Value:
    one_hot = _matches(graph, graph.expand(voters.classes, 2), np.arange(class_count, dtype="f4"))
    return graph.reduce("SUM", graph.each("MUL", one_hot, graph.expand(weights, 2)), 1)


def outputs(
    graph: Graph, label: Value, probabilities: Value, voters: Voters, rule: Rule
) -> dict[str, Value]:
    threshold = _LARGEST_FLOAT if rule.threshold is None else min(rule.threshold, _LARGEST_FLOAT)
    nearest = graph.gather(voters.distances, np.int32(0), 1)
    return {
        "label": label,
        "probabilities": probabilities,
        "neighbor_ids": voters.ids,
        "neighbor_distances": voters.distances,
        "unknown": graph.each("GREATER", nearest, np.float32(threshold)),
    }


def _matches(graph: Graph, left: Operand, right: Operand) -> Value:
    """One where two whole numbers are equal, and zero elsewhere."""
    gaps = graph.each("SQUARED_DIFFERENCE", left, right)
    return graph.each("RELU", graph.each("SUB", np.float32(1), gaps))


def _best_of_each_class(graph: Graph, scores: Value, store: Store) -> Value:
    """`scores`, with minus infinity for all but the first best example of each class."""
    _, groups, sizes = np.unique(store.class_indices, return_inverse=True, return_counts=True)
    if sizes.max() == 1:
        return scores
    members = np.argsort(groups, kind="stable").astype(np.int32)
    starts = np.cumsum(sizes) - sizes
    table = members[starts[:, None] + np.minimum(np.arange(sizes.max()), sizes[:, None] - 1)]
    columns = (np.argsort(members) - starts[groups]).astype(np.int32)
    best = graph.first("ARG_MAX", graph.gather(scores, table, 1))
    is_best = graph.each("EQUAL", graph.gather(best, groups.astype(np.int32), 1), columns[None])
    return graph.select(is_best, scores, np.full((1, len(store)), -np.inf, np.float32))


def _small_ids(graph: Graph, ids: np.ndarray, places: Value) -> Value:
    """Gathers int32 ids as two halves, each of which a float holds exactly."""
    if ids.max() >= 2**31:
        raise StoreError(f"A static file's ids must be below 2**31, but one is {ids.max()}.")
    high, low = (
        graph.cast(graph.gather(half.astype(np.float32), places), "int32")
        for half in (ids & ~0xFFFF, ids & 0xFFFF)
    )
    return graph.each("ADD", high, low)
