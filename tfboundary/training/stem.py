"""Runs an encoder's frozen first layers on arrays, by the quickest means at hand."""

import functools
import itertools
import os
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import tensorflow as tf

from tfboundary.litert.session import open_interpreter
from tfboundary.training import lite_network, stages
from tfboundary.training.stages import Features, Inputs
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

    def features(self, batches: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        for batch in self.shortcuts(batches):
            yield np.asarray(batch[0] if isinstance(batch, Features) else self._traced(batch))

    def shortcuts(self, batches: Iterable[Inputs]) -> Iterator[Inputs]:
        """For each batch, its features if LiteRT can give them, or else the batch itself."""
        batches = iter(batches)
        if (first := next(batches, None)) is None:
            return
        if not self._is_translated_for(first):
            yield from itertools.chain([first], batches)
            return
        threads = tf.config.threading.get_intra_op_parallelism_threads() or os.cpu_count() or 1
        # One picture at a time stays in a core's cache. One batch ahead, no core has to wait.
        with ThreadPoolExecutor(min(threads, _MOST_THREADS)) as pool:
            # A server's thread may outlive the main one, after which pools refuse work.
            each: Callable = pool.map if threading.main_thread().is_alive() else map
            rows = each(self._features_of, first)
            for batch in itertools.chain(batches, [()]):
                due, rows = rows, each(self._features_of, batch)
                yield Features(np.concatenate(list(due)))

    def _is_translated_for(self, batch: Inputs) -> bool:
        if not (isinstance(batch, np.ndarray) and batch.dtype == np.uint8 and batch.ndim > 2):
            return False
        if (assumed := (self._assumes(), batch.shape[1:])) != self._assumed:
            stack, has_gpu = stages.stem(self._encoder), tf.config.get_visible_devices("GPU")
            suits = any(layer.weights for layer in stack) and not has_gpu
            suits = suits and stages.input_dtype(self._encoder) == "float32"
            self._file = lite_network.translated(stack, batch.shape[1:]) if suits else None
            self._idle, self._assumed = [], assumed
        return self._file is not None and len(batch) > 0

    def _features_of(self, picture: np.ndarray) -> np.ndarray:
        assert self._file is not None
        try:
            run = self._idle.pop()
        except IndexError:
            run = open_interpreter(self._file, 1).get_signature_runner()
        features = run(inputs=picture[None].astype(np.float32))["features"]
        self._idle.append(run)
        return features
