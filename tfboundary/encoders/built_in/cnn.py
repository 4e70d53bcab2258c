"""Blocks of convolution, pooling and batch normalisation, down to a map a few cells wide."""

import keras
from keras import layers

from tfboundary.data.photos.kind import Pictures
from tfboundary.encoders import parts
from tfboundary.encoders.architecture import Architecture, Schedule
from tfboundary.encoders.augmentation import is_photo

_PHOTO_SIDE = 56


class Encoder(Architecture):
    def build(self, width: int) -> keras.Model:
        spec = parts.spec_of(self, Pictures)
        stack = parts.scaled_input(self.examples)
        if len(spec.shape) == 2:
            stack.append(layers.Reshape((*spec.shape, 1)))
        side, filters = min(spec.shape[:2]), parts.FIRST_FILTERS
        if is_photo(spec):
            # Fine detail would take a CPU hours, and a few thousand photos cannot teach it anyway.
            cell = round(side / _PHOTO_SIDE)
            stack += [layers.AveragePooling2D(cell), layers.Conv2D(filters, 2, strides=2)]
            stack += [layers.BatchNormalization(momentum=0.9), layers.ReLU()]
            side //= 2 * cell
        elif side >= 96:
            # Large pictures are cut into patches first, or a CPU would spend its time on detail.
            stack += [layers.Conv2D(filters, 4, strides=4), layers.BatchNormalization(momentum=0.9)]
            side //= 4
        stack += parts.pyramid(side, convolutions=1)
        # A photo's subject may be anywhere in it, whereas a stroke's place tells letters apart.
        stack.append(layers.GlobalAveragePooling2D() if is_photo(spec) else layers.Flatten())
        return keras.Sequential([*stack, layers.Dense(width)], name=self.name)

    def suits(self) -> bool:
        return min(self.examples.spec.shape[:2]) >= 16

    def schedule(self) -> Schedule:
        if is_photo(self.examples.spec):
            return Schedule(1_500, 3e-3, most_epochs=100, largest_batch=64)
        return Schedule(3_000, 1e-3)
