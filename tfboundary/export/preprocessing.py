"""Keeps in float32 the part of an encoder that meets unscaled values and NaN."""

import copy
import re

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfboundary.litert.flatbuffer import operator_name

_WEIGHTED = (
    "FULLY_CONNECTED",
    "CONV_2D",
    "CONV_3D",
    "DEPTHWISE_CONV_2D",
    "TRANSPOSE_CONV",
    "BATCH_MATMUL",
)
# Columns whose scales differ by more than this would lose most of their eight bits.
_WIDEST_SPREAD = 32
# Nearer to zero, float16 runs out of exponent.
_SMALLEST_WEIGHT = 1e-3


def find(model: schema.ModelT, has_one_scale: bool) -> dict[bytes, schema.OperatorT]:
    """The operators of a float model that come before its weights, by their outputs' names.

    The converter folds a scaling of the columns into the dense layer after it. That layer then
    takes unscaled values itself, so it is included, unless they all have one scale. So is all
    that leads to a spectrogram's logarithm, as that takes values of very different sizes.
    """
    main = model.subgraphs[0]
    learned: set[int] = set()
    found = {}
    before_logarithm = _feeding_a_first_logarithm(model)
    for operator in main.operators or ():
        name = operator_name(model, operator)
        is_first = not learned.intersection(operator.inputs)
        is_look_up = name == "GATHER" and _constant(model, operator.inputs[0]) is not None
        is_learned = name in _WEIGHTED or is_look_up or not is_first
        if is_learned and before_logarithm.isdisjoint(operator.outputs):
            learned.update(operator.outputs)
            is_dense = name == "FULLY_CONNECTED" and not has_one_scale
            if not (is_first and is_dense and _takes_unscaled_columns(model, operator)):
                continue
        found.update({main.tensors[output].name: operator for output in operator.outputs})
    return found


def _feeding_a_first_logarithm(model: schema.ModelT) -> set[int]:
    """The tensors that a logarithm is made from, if they pass at most two banks of filters."""
    operators = model.subgraphs[0].operators or []
    names = [operator_name(model, operator) for operator in operators]
    if "LOG" not in names or sum(name in _WEIGHTED for name in names[: names.index("LOG")]) > 2:
        return set()
    return {output for each in operators[: names.index("LOG")] for output in each.outputs}


def head(model: schema.ModelT) -> list[bytes]:
    """The tensors of the linear head, of the joining of its features, and of `Outliers`.

    Those features differ widely in scale, and the ranges seen on usual inputs would clip the very
    values that mark an input as strange.
    """
    main, found = model.subgraphs[0], set[int]()
    for operator in main.operators or ():
        name = main.tensors[operator.outputs[0]].name
        is_named = re.search(rb"\b(linear_head|stages|passed_outliers)[_\d]*/", name)
        if is_named or found.intersection(operator.inputs):
            found.update(operator.outputs)
    return [main.tensors[index].name for index in found]


def restore(quantized: schema.ModelT, exact: schema.ModelT, has_one_scale: bool) -> None:
    """Gives the preprocessing of a model with rounded weights its float32 constants back."""
    main, originals = quantized.subgraphs[0], find(exact, has_one_scale)
    for operator in main.operators or ():
        if (original := originals.get(main.tensors[operator.outputs[0]].name)) is None:
            continue
        operator.inputs = list(operator.inputs)
        for position, index in enumerate(original.inputs):
            if _constant(exact, index) is not None:
                tensor = copy.copy(exact.subgraphs[0].tensors[index])
                quantized.buffers.append(exact.buffers[tensor.buffer])
                tensor.buffer = len(quantized.buffers) - 1
                main.tensors.append(tensor)
                operator.inputs[position] = len(main.tensors) - 1


def _takes_unscaled_columns(model: schema.ModelT, dense: schema.OperatorT) -> bool:
    if (weights := _constant(model, dense.inputs[1])) is None:
        return False
    sizes = np.abs(weights).max(axis=0)
    smallest = sizes[sizes > 0].min(initial=np.inf)
    return bool(smallest < _SMALLEST_WEIGHT or sizes.max() > _WIDEST_SPREAD * smallest)


def _constant(model: schema.ModelT, index: int) -> np.ndarray | None:
    """The value of a tensor, if it is a float32 constant."""
    tensor = model.subgraphs[0].tensors[index]
    data = model.buffers[tensor.buffer].data
    if index < 0 or data is None or tensor.type != schema.TensorType.FLOAT32:
        return None
    return np.frombuffer(data.tobytes(), "<f4").reshape(
        () if tensor.shape is None else tensor.shape
    )
