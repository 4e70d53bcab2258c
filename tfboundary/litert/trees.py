"""The heads of a tree and of a forest: a loop that descends for every query at once."""

from collections.abc import Callable

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfboundary.litert import voting
from tfboundary.litert.graph import BATCH, Graph, Value
from tfboundary.store.links import Links
from tfboundary.store.store import Store

# From what is known of the queries, their squared distances to [batch, trees, width] examples.
_Measure = Callable[[Graph, Value, Value], Value]


def tree_head(graph: Graph, embeddings: Value, store: Store, links: Links) -> dict[str, Value]:
    """The outputs of `classify` for a tree, which measures only the examples on its way."""
    scale = voting.scale_of(store)
    stored = store.embeddings * scale

    def measure(graph: Graph, queries: Value, places: Value) -> Value:
        gaps = graph.each("SQUARED_DIFFERENCE", graph.gather(stored, places), queries)
        return graph.reduce("SUM", gaps, 3)

    batch, width = embeddings.shape
    queries = graph.reshape(graph.each("MUL", embeddings, scale), batch, 1, 1, width)
    stops = _descend(graph, links, embeddings, queries, measure)
    family = _families(graph, links, graph.gather(links.neighborhoods, stops))
    places = graph.gather(links.examples, family)
    squares = graph.reshape(measure(graph, queries, places), batch, places.shape[2])
    places = graph.reshape(places, *squares.shape)
    classes = graph.gather(store.class_indices, places)
    columns, classes, squares = voting.nearest_by_rounds(graph, squares, classes, store.voters)
    ids = graph.gather(store.ids, graph.gather(places, columns, 1, 1))
    answer = voting.padded_vote(graph, ids, classes, squares, store, len(store.classes))
    return {**answer, "stop": graph.reshape(stops, batch)}


def forest_head(graph: Graph, embeddings: Value, store: Store, links: Links) -> dict[str, Value]:
    """The outputs of `classify` for a forest, which measures each example once for all trees."""

    def measure(graph: Graph, squares: Value, places: Value) -> Value:
        return graph.gather(squares, places, 1, 1)

    squares = voting.measure_all(graph, embeddings, store)
    places = graph.gather(links.examples, _descend(graph, links, embeddings, squares, measure))
    scores = voting.scores_of(graph, measure(graph, squares, places), store)
    scores, order = graph.top(scores, len(links.roots))
    places = graph.gather(places, order, 1, 1)
    # 1 / distance, as a share of the nearest voter's: no float overflows, even at distance zero.
    best = graph.gather(scores, np.zeros(1, np.int32), 1)
    ratios = graph.each("DIV", best, scores)
    weights = graph.select(graph.each("EQUAL", scores, best), np.float32(1), ratios)
    weights = graph.each("DIV", weights, graph.reduce("SUM", weights, 1, keep=True))
    classes = graph.gather(store.class_indices, places)
    probabilities = voting.tally(graph, weights, classes, len(store.classes))
    label = graph.first("ARG_MAX", probabilities)
    answer = voting.outputs(
        graph, label, probabilities, graph.gather(store.ids, places), scores, store
    )
    return {**answer, "neighbor_weights": weights}


def _descend(
    graph: Graph, links: Links, embeddings: Value, queries: Value, measure: _Measure
) -> Value:
    """[batch, trees] the nodes at which the descents stop."""
    zeros = graph.first("ARG_MAX", graph.expand(graph.gather(embeddings, np.zeros(1, "i4"), 1), 2))
    state = [graph.value(np.int32(1)), graph.each("ADD", zeros, links.roots), queries]

    def like_state(graph: Graph) -> list[Value]:
        return [graph.tensor(value.shape, value.dtype) for value in state]

    test = Graph(graph.model, "descent_test")
    inputs = like_state(test)
    test.close(inputs, [test.each("GREATER", inputs[0], np.int32(0))])

    step = Graph(graph.model, "descent_step")
    _, nodes, known = inputs = like_state(step)
    family = _families(step, links, nodes)
    columns = step.first("ARG_MIN", measure(step, known, step.gather(links.examples, family)))
    moved = step.reduce("REDUCE_MAX", step.reshape(columns, BATCH), 0)
    step.close(inputs, [moved, step.gather(family, columns, 2, 2), known])

    results = like_state(graph)
    graph.emit("WHILE", state, results, schema.WhileOptionsT(test.number, step.number))
    return results[1]


def _families(graph: Graph, links: Links, nodes: Value) -> Value:
    """Each node's family, padded with its last member, which changes no answer."""
    starts = graph.gather(links.starts[:-1, None], nodes)
    lasts = graph.gather(links.starts[1:, None] - 1, nodes)
    spots = graph.each("ADD", starts, np.arange(links.widest, dtype=np.int32))
    return graph.gather(links.members, graph.each("MINIMUM", spots, lasts))
