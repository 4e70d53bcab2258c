"""Runs an encoder's frozen first layers on arrays, by the quickest means at hand."""

import functools
import os
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import tensorflow as tf

from tfboundary.litert.session import open_interpreter
from tfboundary.training import lite_network, stages
from tfboundary.training.traced import Traced

# Each has an interpreter, with its own copy of the weights.
_MOST_THREADS = 8


class Stem:
    """In LiteRT where a CPU is to run convolutions on pictures, and otherwise in TensorFlow.

    Args:
        encoder: Whose stem it is.
        assumes: Gives a value that changes with the stem's layers or weights, if they may change.
    """

    def __init__(self, encoder: keras.Layer, assumes: Callable[[], Hashable] = lambda: None):
        self._encoder, self._assumes = encoder, assumes
        self._traced = Traced(functools.partial(stages.features, encoder), assumes=assumes)
        self._assumed: Hashable = None
        self._file: bytes | None = None
        self._idle: list[Callable[..., dict[str, np.ndarray]]] = []

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        found = self.shortcut(inputs)
        return np.asarray(self._traced(found) if found is inputs else found[0])

    def shortcut(self, inputs: stages.Inputs) -> stages.Inputs:
        """The inputs' features if LiteRT can give them, or else the inputs themselves."""
        if not (isinstance(inputs, np.ndarray) and inputs.dtype == np.uint8 and inputs.ndim > 2):
            return inputs
        if (assumed := (self._assumes(), inputs.shape[1:])) != self._assumed:
            self._file, self._idle, self._assumed = self._translated(inputs.shape[1:]), [], assumed
        if self._file is None or not len(inputs):
            return inputs
        threads = tf.config.threading.get_intra_op_parallelism_threads() or os.cpu_count() or 1
        # One picture at a time stays in a core's cache, and no core waits for another.
        with ThreadPoolExecutor(min(threads, _MOST_THREADS)) as pool:
            return stages.Features(np.concatenate(list(pool.map(self._features_of, inputs))))

    def _translated(self, shape: tuple[int, ...]) -> bytes | None:
        stack = stages.stem(self._encoder)
        is_worth = any(layer.weights for layer in stack) and not tf.config.get_visible_devices(
            "GPU"
        )
        if not is_worth or stages.input_dtype(self._encoder) != "float32":
            return None
        return lite_network.translated(stack, shape)

    def _features_of(self, picture: np.ndarray) -> np.ndarray:
        assert self._file is not None
        try:
            run = self._idle.pop()
        except IndexError:
            run = open_interpreter(self._file, 1).get_signature_runner()
        features = run(inputs=picture[None].astype(np.float32))["features"]
        self._idle.append(run)
        return features
