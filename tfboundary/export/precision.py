"""An encoder trained in mixed precision is exported in float32, which its weights already are."""

import contextlib
from collections.abc import Iterator

import keras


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
