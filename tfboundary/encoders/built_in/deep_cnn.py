"""Two convolutions at each size. It starts at full size, so it is for small pictures."""

import keras
from keras import layers

from tfboundary.data.photos.kind import Pictures
from tfboundary.encoders import parts
from tfboundary.encoders.architecture import Architecture, Schedule


class Encoder(Architecture):
    def build(self, width: int) -> keras.Model:
        spec = parts.spec_of(self, Pictures)
        stack = [*parts.scaled_input(self.examples), layers.Reshape((*spec.shape[:2], -1))]
        stack += parts.pyramid(min(spec.shape[:2]), convolutions=2)
        return keras.Sequential([*stack, layers.Flatten(), layers.Dense(width)], name=self.name)

    def schedule(self) -> Schedule:
        return Schedule(12_000, 3e-3, largest_batch=128)

    def defaults(self) -> dict[str, object]:
        return {"weight_decay": 0.1, **parts.DENSER_LOSS}
