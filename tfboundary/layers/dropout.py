"""Dropout that stays cheap under XLA on a CPU."""

import math
from typing import Any

import keras
from keras import ops

from tfboundary.layers.distances import Tensor

_MIXERS, _LEVELS = (0x2C1B3C6D, 0x297A2D39), 1 << 16


@keras.saving.register_keras_serializable(package="tfboundary")
class HashedDropout(keras.layers.Layer):
    """Makes its mask by hashing the row, the column, the seed and the number of the call.

    Under XLA, the random numbers of Keras's `Dropout` triple the time of a dense network's step.
    """

    def __init__(self, rate: float, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate, self.seed = rate, seed
        self._seeds = keras.random.SeedGenerator(seed)

    def call(self, rows: Tensor, training: bool = False) -> Tensor:
        if not training:
            return rows
        width = math.prod(rows.shape[1:])
        # A row is known by its values, not its place, so replicas drop what one device would.
        whole = ops.cast(ops.reshape(ops.stop_gradient(rows), (-1, width)) * 1024, "int32")
        seed = ops.cast(self._seeds.next(), "int32")
        keys = (ops.sum(whole, axis=1) + seed[0]) * _MIXERS[0] + seed[1] * _MIXERS[1]
        hashes = keys[:, None] + ops.arange(width, dtype="int32")
        for mixer in _MIXERS:
            hashes *= mixer
            hashes = ops.bitwise_xor(hashes, ops.right_shift(hashes, 15))
        kept = ops.bitwise_and(hashes, _LEVELS - 1) >= round(self.rate * _LEVELS)
        kept = ops.reshape(kept, (-1, *rows.shape[1:]))
        return ops.where(kept, rows / (1 - self.rate), ops.zeros_like(rows))

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "rate": self.rate, "seed": self.seed}
