"""Replaces shapes that an encoder computes from its batch size by constant ones.

A computed shape leaves every later tensor without a size until the graph runs. That slows XNNPACK,
and CompiledModel has by then made output buffers for one row, which it overruns.
"""

import copy

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfboundary.litert.flatbuffer import new_operator, operator_name

_TYPES = schema.TensorType
_TAKEN_BY_ARG_MAX = (_TYPES.FLOAT32, _TYPES.UINT8, _TYPES.INT8, _TYPES.INT32)


def fix(model: schema.ModelT) -> None:
    main = model.subgraphs[0]
    makers = {output: operator for operator in main.operators for output in operator.outputs}
    operators = []
    for operator in main.operators:
        operators.append(operator)
        name, result = operator_name(model, operator), main.tensors[operator.outputs[0]]
        if name == "RESHAPE" and operator.inputs[-1] in makers and len(_free_axes(result)) == 1:
            operator.inputs = [operator.inputs[0], _constant(model, result.shapeSignature)]
        elif name in ("FILL", "TILE", "BROADCAST_TO") and _free_axes(result) == [0]:
            operators += _gather_for_each_row(model, operator, makers)
    main.operators = operators


def _gather_for_each_row(
    model: schema.ModelT, operator: schema.OperatorT, makers: dict[int, schema.OperatorT]
) -> list[schema.OperatorT]:
    """Makes a class token or a first state once, and returns the operators that repeat it."""
    tensors, name = model.subgraphs[0].tensors, operator_name(model, operator)
    inputs, (result,), where = list(operator.inputs), operator.outputs, int(name != "FILL")
    counted, repeated = inputs[where], tensors[inputs[1 - where]]
    for step in "PACK", "STRIDED_SLICE", "SHAPE":
        if counted not in makers or operator_name(model, makers[counted]) != step:
            return []
        counted = makers[counted].inputs[0]
    rows = tensors[counted]
    if _free_axes(repeated) or _free_axes(rows) != [0] or rows.type not in _TAKEN_BY_ARG_MAX:
        return []

    def like(tensor: schema.TensorT, *shape: int) -> int:
        tensors.append(new := copy.copy(tensor))
        new.shape, new.shapeSignature, new.buffer = np.abs(shape), np.array(shape), 0
        return len(tensors) - 1

    shape, width = tensors[result].shape, int(np.prod(rows.shape[1:]))
    inputs[where] = _constant(model, shape // (repeated.shape if name == "TILE" else 1))
    operator.inputs, operator.outputs = inputs, [once := like(tensors[result], *shape)]
    flat, column = like(rows, -1, width), like(rows, -1, 1)
    zeros = like(schema.TensorT(type=_TYPES.INT32), -1)
    first, axis = _constant(model, [0]), _constant(model, [1])
    return [
        new_operator(model, "RESHAPE", [counted, _constant(model, [-1, width])], [flat]),
        new_operator(model, "GATHER", [flat, first], [column], schema.GatherOptionsT(axis=1)),
        new_operator(
            model, "ARG_MAX", [column, axis], [zeros], schema.ArgMaxOptionsT(_TYPES.INT32)
        ),
        new_operator(model, "GATHER", [once, zeros], [result], schema.GatherOptionsT()),
    ]


def _free_axes(tensor: schema.TensorT) -> list[int]:
    signature = () if tensor.shapeSignature is None else tensor.shapeSignature
    return [axis for axis, size in enumerate(signature) if size == -1]


def _constant(model: schema.ModelT, values: np.ndarray | list[int]) -> int:
    tensors = model.subgraphs[0].tensors
    model.buffers.append(schema.BufferT(np.array(values, "<i4").view(np.uint8)))
    tensors.append(schema.TensorT([len(values)], _TYPES.INT32, len(model.buffers) - 1, "shape"))
    return len(tensors) - 1
