"""The centre rule as LiteRT operators: `store.centres.Measure.squares`, step for step."""

from typing import NamedTuple

import numpy as np

from tfboundary.litert.graph import Graph, Operand, Value
from tfboundary.store.centres import BEYOND, UNLIKE, UNSURE_ROWS, Measure
from tfboundary.store.store_format import compact


class Examples(NamedTuple):
    """The fields of `Measure` that have a row for each example, as constants or as variables."""

    classes: Operand
    counts: Operand
    factors: Operand
    spreads: Operand


def squares(graph: Graph, queries: Value, measure: Measure) -> Value:
    """[batch, n] for a store that is constant."""
    parts = [products(graph, queries, rows) for rows in (measure.examples, measure.centres)]
    dots, sizes = graph.concatenate(parts, 1), graph.dot(queries, queries)
    if len(measure.axes):
        along = graph.project(queries, measure.axes)
        dots = graph.sub(dots, graph.project(along, measure.shadows))
        sizes = graph.sub(sizes, graph.dot(along, along))
    gaps, count = (
        squared_gaps(graph, graph.sub(sizes, measure.rounding), measure.norms, dots),
        len(measure.classes),
    )
    to_examples = graph.gather(gaps, np.arange(count, dtype=np.int32), 1)
    to_centres = graph.gather(gaps, count + measure.classes, 1)
    likeness = None
    if columns := measure.looks.shape[1]:
        likeness = graph.add(
            parts[0], graph.project(look_of(graph, queries, columns), measure.looks)
        )
    # Microcontrollers gather only floats.
    examples = Examples(
        measure.classes.astype(np.float32), measure.counts, measure.factors, measure.spreads
    )
    return blend(graph, to_examples, to_centres, likeness, examples)


def look_of(graph: Graph, rows: Value, columns: int) -> Value:
    return graph.gather(rows, np.arange(rows.shape[1], dtype=np.int32)[-columns:], 1)


def products(graph: Graph, queries: Value, rows: np.ndarray) -> Value:
    """[batch, rows], from the very bytes in which the metadata holds the rows."""
    values, scales = compact(rows)
    if scales is None:
        return graph.project(queries, values)
    return graph.mul(graph.project(queries, graph.dequantized(values)), scales)


def mixed(graph: Graph, weights: Value, rows: np.ndarray) -> Value:
    """weights @ rows, from the same bytes as `products`."""
    values, scales = compact(rows)
    if scales is None:
        return graph.matmul(weights, values)
    return graph.matmul(graph.mul(weights, scales), graph.dequantized(values))


def squared_gaps(graph: Graph, sizes: Value, norms: Operand, dots: Value) -> Value:
    gaps = graph.add(graph.mul(dots, np.float32(-2)), norms)
    gaps = graph.add(gaps, sizes)
    return graph.each("MAXIMUM", gaps, np.float32(0))


def blend(
    graph: Graph,
    to_examples: Value,
    to_centres: Value,
    likeness: Value | None,
    examples: Examples,
    is_empty: Value | None = None,
) -> Value:
    """The squared distances by which the examples vote, from those to them and to their centres."""
    classes, counts, factors, spreads = examples
    beyond = graph.mul(graph.sub(to_examples, to_centres), np.float32(BEYOND))
    to_examples = graph.each("MINIMUM", to_examples, graph.add(to_centres, beyond))
    # Roots come first, so that nothing overflows in float16.
    root = graph.each("SQRT", graph.mul(to_centres, factors))
    distances = graph.each("SQRT", graph.mul(root, graph.each("SQRT", to_examples)))
    distances = ranked = graph.each("SQRT", graph.mul(root, distances))
    if is_empty:
        ranked = graph.select(is_empty, np.float32(np.inf), distances)
    first = graph.expand(graph.first("ARG_MIN", ranked), 1)
    nearest, count = graph.gather(distances, first, 1, 1), graph.gather(counts, first)
    trust = graph.div(count, graph.add(count, np.float32(UNSURE_ROWS)))
    distances = graph.add(nearest, graph.mul(graph.sub(distances, nearest), trust))
    if likeness:
        is_mate = graph.each("EQUAL", classes, graph.gather(classes, first))
        likest = graph.select(is_mate, likeness, np.float32(-np.inf))
        lags = graph.sub(graph.reduce("REDUCE_MAX", likest, 1, keep=True), likeness)
        behind = graph.add(nearest, graph.mul(lags, np.float32(UNLIKE)))
        behind = graph.each("MAXIMUM", distances, behind)
        behind = graph.select(graph.each("GREATER", lags, np.float32(0)), behind, nearest)
        distances = graph.select(is_mate, behind, distances)
    return graph.div(graph.mul(distances, distances), graph.gather(spreads, first))
