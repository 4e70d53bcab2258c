"""For strokes on a plain background: centres and scales them, then four convolutions."""

import keras
import numpy as np
from keras import layers

from tfboundary.data.photos.kind import Pictures
from tfboundary.encoders import parts
from tfboundary.encoders.architecture import Architecture, Schedule
from tfboundary.layers.centred import CentredInk


class Encoder(Architecture):
    def build(self, width: int) -> keras.Model:
        spec = parts.spec_of(self, Pictures)
        start, scaling = parts.scaled_input(self.examples)
        paper = float(np.median(self.examples.inputs[:64])) * scaling.scale
        stack = [start, scaling, layers.Reshape((*spec.shape[:2], -1)), CentredInk(32, paper)]
        stack += [
            *parts.block(32),
            *parts.block(64),
            *parts.block(64),
            *parts.block(64, pool=False),
        ]
        return keras.Sequential([*stack, layers.Flatten(), layers.Dense(width)], name=self.name)

    def schedule(self) -> Schedule:
        return Schedule(2_500, 2e-3, largest_batch=128)
