"""Writes an encoder's `Whitening` layer into its flatbuffer.

The layer multiplies by one matrix twice. TensorFlow's converter would store a transposed copy.
"""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfboundary.layers.whitening import BLANK, LONGEST, LOOK_LENGTH, TINY, Whitening
from tfboundary.litert.flatbuffer import ModelBuilder, unpack
from tfboundary.litert.graph import Graph, Value
from tfboundary.litert.layout import Layout
from tfboundary.litert.voting import INFINITY
from tfboundary.store.store_format import rounded


def appended(features: schema.ModelT, layer: Whitening, layout: Layout) -> schema.ModelT:
    """The model that gives the layer's input, followed by the layer."""
    model = ModelBuilder(features, Layout(static=layout.takes_one_row))
    graph = Graph(model, "encoder")
    x = graph.encode(features, layer.width)
    scale = layer.scale.numpy() * layer.gain.numpy()
    # XNNPACK turns a NaN into minus infinity.
    size = graph.reduce("SUM", graph.each("SQUARED_DIFFERENCE", x, np.float32(0)), 1, keep=True)
    is_finite = graph.each("LESS", graph.each("ABS", size), INFINITY)
    x = graph.sub(graph.mul(x, scale), layer.offset.numpy())
    is_quantized = layout.quantization != "none"
    # The cuts fall from the first, and the look needs its own whether or not they are zero.
    rank = max(np.count_nonzero(layer.cuts.numpy()), layer.look_columns)
    axes, cuts = layer.axes.numpy()[:rank], layer.cuts.numpy()[:rank]
    if is_quantized:
        codes = rounded(axes)[0]
        matrix, sizes = graph.dequantized(codes), np.linalg.norm(codes.astype("f4"), axis=1).clip(1)
    else:
        matrix, sizes = graph.value(axes), np.ones_like(cuts)
    along = graph.mul(graph.project(x, matrix), cuts / sizes)
    x = graph.sub(x, graph.matmul(graph.div(along, sizes), matrix))
    look = graph.gather(along, np.arange(layer.look_columns, dtype=np.int32), 1)
    look_length = graph.each("SQRT", graph.add(graph.dot(look, look), np.float32(TINY)))
    look = graph.div(graph.mul(look, np.float32(LOOK_LENGTH)), look_length)
    length = graph.each("SQRT", graph.add(graph.dot(x, x), np.float32(TINY)))
    usual = graph.each("MINIMUM", length, np.float32(layer.usual_length.numpy()))
    x = graph.div(x, graph.each("MAXIMUM", usual, graph.div(length, np.float32(LONGEST))))
    x = graph.concatenate([x, look], 1)
    has_direction = graph.each("GREATER", length, np.float32(BLANK * layer.usual_length.numpy()))
    x = graph.select(has_direction, x, np.float32(LONGEST / layer.width**0.5))
    x = _on_a_grid(graph, x) if is_quantized else x
    is_finite = graph.each("LOGICAL_AND", is_finite, graph.each("LESS", length, INFINITY))
    graph.close(graph.inputs, [graph.select(is_finite, x, np.float32(np.nan))])
    return unpack(bytes(model.pack({})))


def _on_a_grid(graph: Graph, x: Value) -> Value:
    """Rounded to eight bits, so that a stored example is small and still matches itself."""
    largest = graph.reduce("REDUCE_MAX", graph.each("ABS", x), 1, keep=True)
    step = graph.div(graph.each("MAXIMUM", largest, np.float32(TINY)), np.float32(127))
    return graph.mul(graph.each("ROUND", graph.div(x, step)), step)
