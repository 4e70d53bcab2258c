"""A frozen convolutional network as a LiteRT graph, which a CPU runs much faster than TensorFlow.

TensorFlow's converter would take longer than hundreds of photos do, so the graph is written here,
for the few layers that such networks are made of.
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from keras import KerasTensor, layers

from tfboundary.litert.flatbuffer import ModelBuilder
from tfboundary.litert.graph import Graph, Value
from tfboundary.litert.layout import Layout

_ACTIVATIONS = {
    keras.activations.linear: None,
    keras.activations.relu: "RELU",
    keras.activations.relu6: "RELU6",
}
_RELUS = {None: keras.activations.relu, 6: keras.activations.relu6}
_POOLS = {layers.AveragePooling2D: "AVERAGE_POOL_2D", layers.MaxPooling2D: "MAX_POOL_2D"}


class _UnknownLayerError(Exception):
    """The network has a layer, or a setting of one, that is not translated."""


def translated(stack: Sequence[keras.Layer], shape: tuple[int, ...]) -> bytes | None:
    """The layers in inference mode, for one float32 picture. None if any is of another kind."""
    tensor = keras.Input(shape, batch_size=1)
    writer = _Writer(tensor)
    try:
        for layer in stack:
            tensor = writer.call(layer, tensor)
    except _UnknownLayerError:
        return None
    writer.graph.sign({"features": writer.value(tensor)})
    return bytes(writer.graph.model.pack({}))


@dataclasses.dataclass
class _Convolution:
    """Is written only once it is used, so that a normalisation can first be folded into it."""

    graph: Graph
    layer: keras.Layer
    source: Value
    shape: tuple[int, ...]
    scale: np.ndarray | float = 1.0
    shift: np.ndarray | float = 0.0

    def normalised(self, norm: layers.BatchNormalization) -> "_Convolution":
        gamma, beta = (
            norm.gamma.numpy() if norm.scale else 1,
            norm.beta.numpy() if norm.center else 0,
        )
        factor = gamma / np.sqrt(norm.moving_variance.numpy().astype(float) + norm.epsilon)
        shift = factor * (self.shift - norm.moving_mean.numpy()) + beta
        return dataclasses.replace(self, scale=factor * self.scale, shift=shift)

    @functools.cached_property
    def value(self) -> Value:
        layer, kernel = self.layer, self.layer.kernel.numpy()
        if isinstance(layer, layers.DepthwiseConv2D):
            name, options = "DEPTHWISE_CONV_2D", schema.DepthwiseConv2DOptionsT()
            options.depthMultiplier = layer.depth_multiplier
            kernel = kernel.reshape(1, *kernel.shape[:2], -1) * self.scale
        else:
            name, options = "CONV_2D", schema.Conv2DOptionsT()
            kernel = np.moveaxis(kernel * self.scale, -1, 0)
        bias = layer.bias.numpy() if layer.use_bias else np.zeros(self.shape[-1])
        weights = [each.astype(np.float32) for each in (kernel, bias * self.scale + self.shift)]
        options.dilationHFactor, options.dilationWFactor = layer.dilation_rate
        return self.graph.op(
            name, [self.source, *weights], self.shape, "float32", _sliding(options, layer)
        )


class _Writer:
    def __init__(self, start: KerasTensor) -> None:
        self.graph = Graph(ModelBuilder(schema.ModelT(buffers=[schema.BufferT()]), Layout()), "run")
        self._made: dict[str, Value | _Convolution] = {
            start.name: self.graph.input("inputs", start.shape, "float32")
        }

    def value(self, tensor: KerasTensor) -> Value:
        made = self._made[tensor.name]
        return made.value if isinstance(made, _Convolution) else made

    def call(self, layer: Any, *args: Any, **kwargs: object) -> KerasTensor:
        """Calls the layer symbolically, and writes what that does."""
        is_plain = (
            isinstance(layer, keras.Layer)
            and layer.dtype_policy.name == "float32"
            and getattr(layer, "data_format", "channels_last") == "channels_last"
            and len(args) == 1
        )
        if not is_plain:
            raise _UnknownLayerError
        if isinstance(layer, keras.Function) and len(layer.inputs) == len(layer.outputs) == 1:
            plain = keras.Model(layer.inputs[0], layer.outputs[0])
            # A subclass may do more than its graph says, and so does a model that adds an axis.
            if type(plain) is not type(layer) or args[0].ndim != layer.inputs[0].ndim:
                raise _UnknownLayerError
            hooks = {"clone_function": lambda each: each, "call_function": self.call}
            return keras.models.clone_model(plain, input_tensors=args[0], **hooks).output
        result = layer(*args, **kwargs)
        self._made[result.name] = self._written(layer, args[0], getattr(result, "shape", ()))
        return result

    def _written(self, layer: Any, given: Any, shape: tuple[int, ...]) -> Value | _Convolution:
        graph, kind = self.graph, type(layer)
        is_norm = kind is layers.BatchNormalization and layer.axis in (-1, 3)
        if is_norm and isinstance(made := self._made[given.name], _Convolution):
            return made.normalised(layer)
        x, *more = parts = [self.value(tensor) for tensor in keras.tree.flatten(given)]

        def op(name: str, *constants: object, options: object = None) -> Value:
            operands = (np.array(each, np.int32) for each in constants)
            return graph.op(name, [x, *operands], shape, "float32", options)

        if kind in (layers.Conv2D, layers.DepthwiseConv2D) and getattr(layer, "groups", 1) == 1:
            return self._activated(layer.activation, _Convolution(graph, layer, x, shape))
        if kind is layers.Activation:
            return self._activated(layer.activation, x)
        if kind is layers.ReLU and not (layer.negative_slope or layer.threshold):
            return self._activated(_RELUS.get(layer.max_value), x)
        if kind is layers.Add and all(each.shape == shape for each in parts):
            return functools.reduce(graph.add, more, x)
        if kind is layers.Concatenate:
            return graph.concatenate(parts, layer.axis % len(shape))
        if kind in (layers.Flatten, layers.Reshape):
            return op("RESHAPE", shape)
        if kind is layers.ZeroPadding2D:
            return op("PAD", [(0, 0), *layer.padding, (0, 0)])
        if kind is layers.GlobalAveragePooling2D:
            return op("MEAN", [1, 2], options=schema.ReducerOptionsT(layer.keepdims))
        if kind in _POOLS:
            options = _sliding(schema.Pool2DOptionsT(), layer)
            options.filterHeight, options.filterWidth = layer.pool_size
            return op(_POOLS[kind], options=options)
        if kind is layers.Resizing and _is_bilinear(layer):
            options = schema.ResizeBilinearOptionsT(halfPixelCenters=True)
            return op("RESIZE_BILINEAR", shape[1:3], options=options)
        raise _UnknownLayerError

    def _activated(self, activation: Any, x: Value | _Convolution) -> Value | _Convolution:
        if activation not in _ACTIVATIONS:
            raise _UnknownLayerError
        if (name := _ACTIVATIONS[activation]) is None:
            return x
        return self.graph.each(name, x.value if isinstance(x, _Convolution) else x)


def _sliding(options: Any, layer: keras.Layer) -> Any:
    options.padding = getattr(schema.Padding, layer.padding.upper())
    options.strideH, options.strideW = layer.strides
    return options


def _is_bilinear(layer: layers.Resizing) -> bool:
    extras = layer.antialias, layer.crop_to_aspect_ratio, layer.pad_to_aspect_ratio
    return layer.interpolation == "bilinear" and not any(extras)
