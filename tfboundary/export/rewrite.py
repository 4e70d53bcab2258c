"""Small changes to the converted encoder before the head is joined to it."""

from ai_edge_litert import schema_py_generated as schema

from tfboundary.export import shapes
from tfboundary.litert.flatbuffer import drop_idle_operators, new_operator, operator_name


def tidy(model: schema.ModelT, static: bool) -> None:
    """Makes what the converter wrote into an encoder that a head can be joined to."""
    main = model.subgraphs[0]
    main.operators = main.operators or []
    main.tensors[main.inputs[0]].name = "inputs"
    shapes.fix(model)
    if static:
        _dequantize_pixels(model)
        _cast_before_gathering(model)
    _dequantize_depthwise_kernels(model)
    _drop_unused(model)


def _drop_unused(model: schema.ModelT) -> None:
    """Drops idle operators, their constants, and the converter's notes, which ignore the head."""
    main = model.subgraphs[0]
    needed = drop_idle_operators(main)
    main.tensors = [t if at in needed else schema.TensorT() for at, t in enumerate(main.tensors)]
    read = {tensor.buffer for graph in model.subgraphs for tensor in graph.tensors}
    model.buffers = [b if at in read else schema.BufferT() for at, b in enumerate(model.buffers)]


def _dequantize_depthwise_kernels(model: schema.ModelT) -> None:
    """Under dynamic ranges, such a convolution would round all channels by one scale, slowly.

    Its kernel stays int8 in the file, and the interpreter unpacks it once.
    """
    main, types = model.subgraphs[0], schema.TensorType
    for operator in list(main.operators):
        if operator_name(model, operator) != "DEPTHWISE_CONV_2D":
            continue
        source, kernel, *bias = operator.inputs
        if (main.tensors[source].type, main.tensors[kernel].type) == (types.FLOAT32, types.INT8):
            exact, packed = len(main.tensors), main.tensors[kernel]
            main.tensors.append(schema.TensorT(shape=packed.shape, type=types.FLOAT32))
            unpacking = new_operator(model, "DEQUANTIZE", [kernel], [exact], version=5)
            main.operators.insert(main.operators.index(operator), unpacking)
            operator.inputs = [source, exact, *bias]


def _dequantize_pixels(model: schema.ModelT) -> None:
    """Microcontrollers cannot cast uint8 to float, but dequantising by a scale of one does that."""
    main = model.subgraphs[0]
    pixels = main.tensors[main.inputs[0]]
    for at, operator in enumerate(main.operators):
        if (
            operator_name(model, operator) == "CAST"
            and operator.inputs[0] == main.inputs[0]
            and pixels.type == schema.TensorType.UINT8
            and main.tensors[operator.outputs[0]].type == schema.TensorType.FLOAT32
        ):
            pixels.quantization = schema.QuantizationParametersT(scale=[1.0], zeroPoint=[0])
            main.operators[at] = new_operator(model, "DEQUANTIZE", main.inputs, operator.outputs)


def _cast_before_gathering(model: schema.ModelT) -> None:
    """Microcontrollers cannot gather booleans, which the converter prefers to floats."""
    main = model.subgraphs[0]
    for at, gather in enumerate(main.operators):
        if operator_name(model, gather) != "GATHER":
            continue
        (flags, places), (between,) = gather.inputs, gather.outputs
        users = [each for each in main.operators if between in each.inputs]
        is_cast = [operator_name(model, each) for each in users] == ["CAST"]
        if is_cast and main.tensors[flags].type == schema.TensorType.BOOL:
            cast, (result,) = users[0], users[0].outputs
            main.tensors[between].shape = main.tensors[flags].shape
            main.tensors[between].type = main.tensors[result].type
            cast.inputs, cast.outputs = [flags], [between]
            gather.inputs, gather.outputs = [between, places], [result]
            main.operators[main.operators.index(cast)], main.operators[at] = gather, cast
