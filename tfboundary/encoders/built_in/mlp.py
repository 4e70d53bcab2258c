"""The paper's encoder: two ReLU layers of 400, then a linear one."""

import keras
import numpy as np
from keras import layers

from tfboundary.data.photos.kind import Pictures
from tfboundary.encoders import parts
from tfboundary.encoders.architecture import Architecture, Schedule
from tfboundary.layers.dropout import HashedDropout


class Encoder(Architecture):
    takes = ("center", "dropout")

    def build(self, width: int, center: bool = False, dropout: float = 0.0) -> keras.Model:
        start, scaling = parts.scaled_input(self.examples)
        stack = [start, scaling, layers.Flatten()]
        # Centring only moves the first layer's bias, but Adam then converges sooner.
        if center and isinstance(scaling, layers.Rescaling):
            mean = parts.sample_of(self.examples).inputs[:].mean(axis=0, dtype=float).ravel()
            mean = (mean * scaling.scale).round(4)
            stack.append(layers.Normalization(mean=mean, variance=np.ones_like(mean)))
        if dropout:
            stack.append(HashedDropout(dropout))
        hidden = [layers.Dense(400, activation="relu") for _ in range(2)]
        return parts.assembled(self, [*stack, *hidden, layers.Dense(width)])

    def schedule(self) -> Schedule:
        is_picture = Pictures.describes(self.examples.spec)
        return Schedule(29_000, 2e-3) if is_picture else Schedule(12_000, 1e-3)

    def defaults(self) -> dict[str, object]:
        # A picture survives the loss of some pixels, whereas a table may hang on one column.
        if Pictures.describes(self.examples.spec):
            return {"center": True, "dropout": 0.3, "weight_decay": 0.1, **parts.DENSER_LOSS}
        return {"center": True, "dropout": 0.0}
