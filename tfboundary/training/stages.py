"""An encoder seen as a frozen stem, whose output can be computed once, and a trained rest."""

import hashlib
import itertools
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from tfboundary.errors import BoundaryError
from tfboundary.layers.dropout import HashedDropout
from tfboundary.layers.whitening import Whitening

_QUICK_UNDER_XLA = (
    keras.Model,
    keras.layers.InputLayer,
    keras.layers.Dense,
    keras.layers.Activation,
    keras.layers.ReLU,
    keras.layers.Concatenate,
    keras.layers.Flatten,
    keras.layers.Reshape,
    keras.layers.Rescaling,
    keras.layers.Normalization,
    keras.layers.LayerNormalization,
    keras.layers.BatchNormalization,
    HashedDropout,
)


class Features(NamedTuple):
    """Stands in for a batch of inputs to which the stem has been applied already."""

    values: tf.Tensor | np.ndarray


Inputs: TypeAlias = tf.Tensor | np.ndarray | Features


def stem(encoder: keras.Layer) -> list[keras.Layer]:
    """The leading layers of a Sequential encoder that have `trainable=False`."""
    layers = encoder.layers if isinstance(encoder, keras.Sequential) else []
    frozen = list(itertools.takewhile(lambda layer: not layer.trainable, layers))
    # Features computed beforehand would lose the mask that the later layers expect.
    masks = any(
        getattr(layer, "mask_zero", False) or isinstance(layer, keras.layers.Masking)
        for layer in descendants(*frozen)
    )
    return [] if masks or len(frozen) == len(layers) else frozen


def rest(encoder: keras.Layer) -> list[keras.Layer]:
    return encoder.layers[len(frozen) :] if (frozen := stem(encoder)) else [encoder]


def run(layers: Sequence[keras.Layer], x: tf.Tensor, training: bool = False) -> tf.Tensor:
    for layer in layers:
        x = layer(x, training=training)
    return x


def features(encoder: keras.Layer, x: Inputs) -> tf.Tensor:
    """The stem's output, always in inference mode. Without a stem, the inputs themselves."""
    if isinstance(x, Features):
        return x.values
    dtype = input_dtype(encoder)  # An encoder of text takes token ids as well.
    return run(stem(encoder), x if dtype == "string" else ops.cast(x, dtype))


def encode(encoder: keras.Layer, x: Inputs, training: bool = False) -> tf.Tensor:
    """[n, width] float32 embeddings."""
    embeddings = run(rest(encoder), features(encoder, x), training)
    shape = getattr(embeddings, "shape", None)
    if shape is None or len(shape) != 2:
        found = type(embeddings).__name__ if shape is None else f"shape {tuple(shape)}"
        raise BoundaryError(
            f"The encoder must give one vector an input, [batch, width], but gives {found}. End it "
            "with Flatten or a global pooling, and a Dense layer."
        )
    return ops.cast(embeddings, "float32")


def whitening(encoder: keras.Layer) -> Whitening | None:
    """The encoder's last layer, if that is a whitening. A set then has the centre rule."""
    last = encoder.layers[-1] if isinstance(encoder, keras.Sequential) and encoder.layers else None
    return last if isinstance(last, Whitening) else None


def unwhitened(encoder: keras.Sequential, x: Inputs) -> tf.Tensor:
    """What the last layer is given."""
    return ops.cast(run(encoder.layers[len(stem(encoder)) : -1], features(encoder, x)), "float32")


def input_tensor(encoder: keras.Layer) -> keras.KerasTensor | None:
    """The input that the encoder declares, if it does."""
    inputs = getattr(encoder, "inputs", None)
    if inputs and len(inputs) > 1:
        raise BoundaryError(f"The encoder must take one tensor, but takes {len(inputs)}.")
    return inputs[0] if inputs else None


def input_dtype(encoder: keras.Layer) -> str:
    declared = input_tensor(encoder)
    return "float32" if declared is None else declared.dtype


def trains_only_dense_layers(encoder: keras.Layer) -> bool:
    """On a CPU, XLA speeds these up, but makes convolutions and Keras's dropout far slower."""
    return all(isinstance(layer, _QUICK_UNDER_XLA) for layer in descendants(*rest(encoder)))


def fingerprints(encoder: keras.Layer) -> tuple[str, str]:
    """One that changes with any weight of the stem, and one that changes with any at all."""
    digest, of_stem = hashlib.sha256(), ""
    frozen = {id(weight) for layer in stem(encoder) for weight in layer.weights}
    for weight in encoder.weights:  # The stem's come first.
        # Inside a mixed-precision call, every public way to read a weight rounds it.
        value = tf.convert_to_tensor(getattr(weight, "_value", weight))
        digest.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        of_stem = digest.hexdigest() if id(weight) in frozen else of_stem
    return of_stem, digest.hexdigest()[:32]


def form(encoder: keras.Layer) -> Hashable:
    """What a trace of the encoder has baked in, which quantising it or adding LoRA changes."""
    policies = [layer.dtype_policy.name for layer in descendants(encoder)]
    return len(stem(encoder)), *policies, *map(id, encoder.weights)


def descendants(*roots: keras.Layer) -> Iterator[keras.Layer]:
    for layer in roots:
        yield layer
        yield from descendants(*getattr(layer, "layers", ()))
