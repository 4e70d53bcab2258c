"""Readings over time, such as motion: [time, channels]."""

from typing import TYPE_CHECKING

import numpy as np

from tfboundary.data import windows
from tfboundary.data.kind import Kind, levels
from tfboundary.data.spec import InputSpec
from tfboundary.data.windows import Window

if TYPE_CHECKING:
    from PIL.Image import Image


class Series(Kind):
    noun = "series"

    @classmethod
    def describes(cls, spec: InputSpec) -> bool:
        """Bare arrays have no rate or names of channels, so their spec says only "array"."""
        is_long = len(spec.shape) == 2 and spec.shape[0] > spec.shape[1]
        return spec.kind == "series" or (spec.kind == "array" and is_long)

    def windows(self, array: np.ndarray) -> list[Window]:
        length, channels = self.spec.shape
        if array.shape[1:] != (channels,) or len(array) <= length:
            return []
        rate = self.spec.rate
        return [
            Window(array[at : at + length], windows.place(at, at + length, rate))
            for at in windows.starts(0, len(array), length)
        ]

    def decoys(
        self, sample: np.ndarray, count: int, random: "np.random.Generator"
    ) -> np.ndarray | None:
        """Sensors at rest, at zero or at a real window's level, with no noise or with much."""
        if sample.dtype.kind != "f":
            return None  # Whole numbers may be codes.
        rests = sample.mean(axis=1, keepdims=True)[random.integers(len(sample), size=count)]
        # A zero far outside a channel's range would swamp the batch's statistics.
        rests[::4] = np.clip(0, sample.min(axis=(0, 1)), sample.max(axis=(0, 1)))
        noises = random.uniform(-0.5, 1.5, (count, 1, 1)).clip(0) ** 2 * sample.std(axis=(0, 1))
        return (rests + noises * random.standard_normal((count, *self.spec.shape))).astype(
            sample.dtype
        )

    def bounds(self, values: np.ndarray) -> np.ndarray:
        return np.array([values.min(axis=0), values.max(axis=0)], float)

    def draw(self, values: np.ndarray, bounds: np.ndarray, side: int) -> "Image":
        from tfboundary.data import drawing

        return drawing.curves(levels(values, bounds), side)
