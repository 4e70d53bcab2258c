"""The decision rule as LiteRT operators, and the head of a set.

Class indices travel as floats. XNNPACK vectorises float arithmetic where it would leave a
comparison to a slow kernel, and LiteRT for Microcontrollers gathers nothing but floats.
"""

import dataclasses

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfboundary.litert.graph import Graph, Operand, Value
from tfboundary.store.store import Rule, Store

# Stands for an infinite squared distance, as some kernels clamp their output to finite values.
OUT_OF_REACH = np.float32(3e38)
_LARGEST_FLOAT = float(np.finfo(np.float32).max)
_MAX_PADDING = 4
_MAX_BALLOT_TABLE = 1024


@dataclasses.dataclass(frozen=True)
class Voters:
    """[batch, k] voters, nearest first: their ids, float class indices and distances."""

    ids: Value
    classes: Value
    distances: Value


def set_head(graph: Graph, embeddings: Value, store: Store, static: bool) -> dict[str, Value]:
    """The outputs of `classify` for a set held in constants."""
    squares = squared_distances(graph, embeddings, store.embeddings)
    sizes = np.unique(store.class_indices, return_counts=True)[1]
    # Microcontrollers cannot sort, and very unequal classes would make a padded table huge.
    if not static and len(sizes) * sizes.max() <= _MAX_PADDING * len(store):
        return _vote_by_sorting(graph, squares, store)
    classes = store.class_indices.astype(np.float32)
    places, voter_classes, squares = nearest_by_rounds(graph, squares, classes, store.voters)
    ids = _small_ids(graph, store.ids, places) if static else graph.gather(store.ids, places)
    voters = Voters(ids, voter_classes, graph.each("SQRT", squares))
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
    ballots = one_hot(graph, voters.classes, class_count)
    probabilities = tally(graph, _softmax(graph, scores, rule), ballots)
    label = graph.cast(graph.gather(voters.classes, np.int32(0), 1), "int32")
    return outputs(graph, label, probabilities, voters.ids, voters.distances, rule)


def one_hot(graph: Graph, classes: Value, class_count: int) -> Value:
    return _matches(graph, graph.expand(classes, 2), np.arange(class_count, dtype=np.float32))


def tally(graph: Graph, weights: Value, ballots: Value) -> Value:
    """Sums [batch, k] weights by class, given the voters' one-hot [batch, k, classes] ballots."""
    batch, _, class_count = ballots.shape
    factors, options = [graph.expand(weights, 1), ballots], schema.BatchMatMulOptionsT()
    sums = graph.op("BATCH_MATMUL", factors, (batch, 1, class_count), "float32", options)
    return graph.reshape(sums, batch, class_count)


def outputs(
    graph: Graph, label: Value, probabilities: Value, ids: Value, distances: Value, rule: Rule
) -> dict[str, Value]:
    threshold = _LARGEST_FLOAT if rule.threshold is None else min(rule.threshold, _LARGEST_FLOAT)
    nearest = graph.gather(distances, np.int32(0), 1)
    return {
        "label": label,
        "probabilities": probabilities,
        "neighbor_ids": ids,
        "neighbor_distances": distances,
        "unknown": graph.each("GREATER", nearest, np.float32(threshold)),
    }


def _vote_by_sorting(graph: Graph, squares: Value, store: Store) -> dict[str, Value]:
    """The usual head. Beside a small encoder, what it costs is its number of operators."""
    scores = graph.each("NEG", graph.each("SQRT", squares))
    scores, places = graph.top(_best_of_each_class(graph, scores, store), store.voters)
    classes, class_count = store.class_indices, len(store.classes)
    if len(store) * class_count <= _MAX_BALLOT_TABLE:
        ballots = graph.gather(np.float32(classes[:, None] == np.arange(class_count)), places)
    else:
        ballots = one_hot(graph, graph.gather(classes.astype(np.float32), places), class_count)
    probabilities = tally(graph, _softmax(graph, scores, store.rule), ballots)
    label = graph.gather(classes, graph.gather(places, np.int32(0), 1))
    ids, distances = graph.gather(store.ids, places), graph.each("NEG", scores)
    return outputs(graph, label, probabilities, ids, distances, store.rule)


def _softmax(graph: Graph, scores: Value, rule: Rule) -> Value:
    options = schema.SoftmaxOptionsT(beta=min(1 / rule.temperature, _LARGEST_FLOAT))
    return graph.op("SOFTMAX", [scores], scores.shape, scores.dtype, options)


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
    high, low = (
        graph.cast(graph.gather(half.astype(np.float32), places), "int32")
        for half in (ids & ~0xFFFF, ids & 0xFFFF)
    )
    return graph.each("ADD", high, low)
