"""Deeper and smoother than `mlp`, which suits a few columns that interact."""

import keras
from keras import layers

from tfboundary.encoders import parts
from tfboundary.encoders.architecture import Architecture, Schedule

# With fewer, this network overfits.
_ROWS_A_COLUMN = 100


class Encoder(Architecture):
    def build(self, width: int) -> keras.Model:
        hidden = [layers.Dense(256, activation="silu") for _ in range(3)]
        stack = [*parts.scaled_input(self.examples), layers.Flatten(), *hidden, layers.Dense(width)]
        return parts.assembled(self, stack)

    def suits(self) -> bool:
        shape = self.examples.spec.shape
        return len(shape) == 1 and len(self.examples) >= _ROWS_A_COLUMN * shape[0]

    def schedule(self) -> Schedule:
        return Schedule(8_000, 5e-3)
