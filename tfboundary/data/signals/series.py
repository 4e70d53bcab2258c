"""Readings over time, such as motion: [time, channels]."""

from typing import TYPE_CHECKING

import numpy as np

from tfboundary.data import windows
from tfboundary.data.examples import Rows, chunks
from tfboundary.data.kind import Kind, levels
from tfboundary.data.spec import InputSpec
from tfboundary.data.windows import Window

if TYPE_CHECKING:
    from PIL.Image import Image

_BANDS, _PAIRED_CHANNELS = 4, 12


class Series(Kind):
    name = noun = "series"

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

    def fixed_features(self, inputs: Rows) -> np.ndarray:
        """Those that do not depend on where in a motion the window starts."""
        return np.concatenate([_statistics(chunk.astype(np.float32)) for chunk in chunks(inputs)])

    def bounds(self, values: np.ndarray) -> np.ndarray:
        return np.array([values.min(axis=0), values.max(axis=0)], float)

    def draw(self, values: np.ndarray, bounds: np.ndarray, side: int) -> "Image":
        from tfboundary.data import drawing

        return drawing.curves(levels(values, bounds), side)


def _statistics(batch: np.ndarray) -> np.ndarray:
    """Each channel's quantiles and power in a few bands, and how the channels move together."""
    swings = batch - batch.mean(axis=1, keepdims=True)
    swings /= np.linalg.norm(swings, axis=1, keepdims=True) + 1e-12
    power = np.abs(np.fft.rfft(swings, axis=1)) ** 2
    edges = np.unique(np.geomspace(1, power.shape[1], _BANDS, endpoint=False).astype(int))
    bands = np.log(np.add.reduceat(power, edges, axis=1) + 1e-3)
    first, second = np.triu_indices(min(batch.shape[2], _PAIRED_CHANNELS), 1)
    together = (swings[..., first] * swings[..., second]).sum(axis=1)
    quantiles = np.quantile(batch, [0.05, 0.5, 0.95], axis=1).swapaxes(0, 1)
    parts = (quantiles, bands, together)
    return np.concatenate([part.reshape(len(batch), -1) for part in parts], 1, dtype=np.float32)
