"""Keeps Keras in full float32 while it is converted, and while a file is held against it."""

import contextlib
from collections.abc import Iterator

import keras
import tensorflow as tf


def mixed_layers(encoder: keras.Layer) -> list[keras.Layer]:
    # Keras has no public way to reach the layers inside a layer that is not a model.
    return [
        layer
        for layer in encoder._flatten_layers()
        if layer.dtype_policy.name in ("mixed_float16", "mixed_bfloat16")
    ]


@contextlib.contextmanager
def in_float32(encoder: keras.Layer) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for layer in mixed_layers(encoder):
            stack.callback(setattr, layer, "dtype_policy", layer.dtype_policy)
            layer.dtype_policy = "float32"
        yield


@contextlib.contextmanager
def without_tensor_float_32() -> Iterator[None]:
    """A recent GPU otherwise rounds the factors of some products, by their shapes, to ten bits."""
    was_on = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(was_on)
