"""Small changes to the converted encoder before the head is joined to it."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfboundary.errors import BoundaryError
from tfboundary.runtime._flatbuffer import operator_name, unpack

_WEIGHTED = (
    "FULLY_CONNECTED",
    "CONV_2D",
    "CONV_3D",
    "DEPTHWISE_CONV_2D",
    "TRANSPOSE_CONV",
    "BATCH_MATMUL",
)
_UNUSABLE = {
    "CUSTOM": "it is not a builtin operator",
    "VAR_HANDLE": "the encoder would change from one call to the next",
    "CALL_ONCE": "the encoder keeps state or a look-up table",
}


def prepare(content: bytes, static: bool) -> schema.ModelT:
    """Unpacks what the converter wrote, as an encoder that a head can be joined to."""
    model = unpack(content)
    for graph in model.subgraphs:
        for operator in graph.operators or ():
            if (name := operator_name(model, operator)) in _UNUSABLE:
                raise BoundaryError(
                    f"The encoder cannot be exported: it needs {name}, and {_UNUSABLE[name]}. "
                    "Replace the layer that needs it."
                )
    # The converter's notes, such as the oldest runtime that will do, do not cover the head.
    for entry in model.metadata or ():
        model.buffers[entry.buffer] = schema.BufferT()
    main = model.subgraphs[0]
    main.operators = main.operators or []
    main.tensors[main.inputs[0]].name = "inputs"
    _fix_reshapes(model)
    if static:
        _dequantize_pixels(model)
    return model


def preprocessing(model: schema.ModelT) -> list[str]:
    """The names of the tensors that are computed from the input before any weights meet it."""
    main = model.subgraphs[0]
    learned: set[int] = set()
    names = []
    for operator in main.operators:
        if operator_name(model, operator) in _WEIGHTED or learned.intersection(operator.inputs):
            learned.update(operator.outputs)
        else:
            names += [main.tensors[output].name.decode() for output in operator.outputs]
    return names


def _fix_reshapes(model: schema.ModelT) -> None:
    """Gives a constant shape to each reshape that has only one unknown axis, as Flatten's has.

    Working the shape out on every call takes three operators that XNNPACK does not run, and
    leaves the tensors after it without a size until then.
    """
    main = model.subgraphs[0]
    computed = {output for operator in main.operators for output in operator.outputs}
    for operator in main.operators:
        if operator_name(model, operator) != "RESHAPE" or operator.inputs[-1] not in computed:
            continue
        shape = main.tensors[operator.outputs[0]].shapeSignature
        if shape is not None and np.sum(shape == -1) == 1:
            model.buffers.append(schema.BufferT(shape.astype("<i4").view(np.uint8)))
            main.tensors.append(
                schema.TensorT(
                    [len(shape)], schema.TensorType.INT32, len(model.buffers) - 1, "shape"
                )
            )
            operator.inputs = [operator.inputs[0], len(main.tensors) - 1]
    needed, kept = set(main.outputs), []
    for operator in reversed(main.operators):
        if needed.intersection(operator.outputs):
            needed.update(operator.inputs)
            kept.append(operator)
    main.operators = kept[::-1]


def _dequantize_pixels(model: schema.ModelT) -> None:
    """Microcontrollers cannot cast uint8 to float, but dequantising by a scale of one does that."""
    main = model.subgraphs[0]
    pixels = main.tensors[main.inputs[0]]
    for operator in main.operators:
        if (
            operator_name(model, operator) == "CAST"
            and operator.inputs[0] == main.inputs[0]
            and pixels.type == schema.TensorType.UINT8
            and main.tensors[operator.outputs[0]].type == schema.TensorType.FLOAT32
        ):
            pixels.quantization = schema.QuantizationParametersT(scale=[1.0], zeroPoint=[0])
            code = schema.BuiltinOperator.DEQUANTIZE
            model.operatorCodes.append(
                schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code)
            )
            operator.opcodeIndex = len(model.operatorCodes) - 1
            operator.builtinOptions, operator.builtinOptionsType = None, schema.BuiltinOptions.NONE
