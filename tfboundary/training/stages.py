"""An encoder seen as a frozen stem, whose output can be computed once, and a trained rest."""

import hashlib
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from tfboundary.errors import BoundaryError
from tfboundary.layers.dropout import HashedDropout

# The step gets {FEATURES: tensor} in place of the inputs when the stem has been applied already.
FEATURES = "stem_features"

_QUICK_UNDER_XLA = (
    keras.Model,
    keras.layers.InputLayer,
    keras.layers.Dense,
    keras.layers.Activation,
    keras.layers.ReLU,
    keras.layers.Flatten,
    keras.layers.Reshape,
    keras.layers.Rescaling,
    keras.layers.Normalization,
    keras.layers.LayerNormalization,
    keras.layers.BatchNormalization,
    HashedDropout,
)


def stem_length(encoder: keras.Layer) -> int:
    """How many leading layers of a Sequential encoder have `trainable=False`."""
    if not isinstance(encoder, keras.Sequential):
        return 0
    length = next((n for n, layer in enumerate(encoder.layers) if layer.trainable), 0)
    # Features computed beforehand would lose the mask that the later layers expect.
    masks = any(
        getattr(layer, "mask_zero", False) or isinstance(layer, keras.layers.Masking)
        for root in encoder.layers[:length]
        for layer in descendants(root)
    )
    return 0 if masks else length


def run_stem(encoder: keras.Layer, inputs: tf.Tensor) -> tf.Tensor:
    """The stem's output, always in inference mode. Without a stem, the inputs themselves."""
    features = ops.cast(inputs, input_dtype(encoder))
    for layer in encoder.layers[: stem_length(encoder)] if stem_length(encoder) else ():
        features = layer(features, training=False)
    return features


def encode(encoder: keras.Layer, x: Any, training: bool) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns float32 embeddings, and the features by which rows are judged to look alike."""
    features = x[FEATURES] if isinstance(x, dict) else run_stem(encoder, x)
    if stem := stem_length(encoder):
        embeddings = features
        for layer in encoder.layers[stem:]:
            embeddings = layer(embeddings, training=training)
    else:
        embeddings = encoder(features, training=training)
    shape = getattr(embeddings, "shape", None)
    if shape is None or len(shape) != 2:
        found = type(embeddings).__name__ if shape is None else f"shape {tuple(shape)}"
        raise BoundaryError(
            f"The encoder must give one vector an input, [batch, width], but gives {found}. End it "
            "with Flatten or a global pooling, and a Dense layer."
        )
    return ops.cast(embeddings, "float32"), features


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
    stem = stem_length(encoder)
    trained = encoder.layers[stem:] if stem else [encoder]
    return all(
        isinstance(layer, _QUICK_UNDER_XLA) for root in trained for layer in descendants(root)
    )


def fingerprint(encoder: keras.Layer) -> str:
    """Changes with any of the encoder's weights."""
    digest = hashlib.sha256()
    for weight in encoder.weights:
        # Inside a mixed-precision call, every public way to read a weight rounds it.
        value = getattr(weight, "_value", weight)
        digest.update(np.ascontiguousarray(value.numpy()).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()[:32]


def descendants(layer: keras.Layer) -> Iterator[keras.Layer]:
    yield layer
    for child in getattr(layer, "layers", ()):
        yield from descendants(child)
