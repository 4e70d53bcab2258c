"""For [time, channels]: scales each channel, then convolves along time and averages."""

import functools

import keras
import numpy as np
from keras import layers
from scipy.spatial.transform import Rotation

from tfboundary.encoders import parts
from tfboundary.encoders.architecture import Architecture, Schedule
from tfboundary.errors import BoundaryError
from tfboundary.training.feeding.arrays import Variation

_SPEED, _SHIFT, _VIGOUR, _TURN_DEGREES = 0.25, 0.1, 0.2, 10.0
_USUAL_LENGTH = 128
# Three channels can be one sensor's axes if their spreads are this alike, and their means no
# farther from zero.
_AXES_RATIO = 5


class Encoder(Architecture):
    def build(self, width: int) -> keras.Model:
        spec = self.examples.spec
        if len(spec.shape) != 2:
            raise BoundaryError(f"The series encoder takes [time, channels], not {spec.shape}.")
        mean, spread = self._moments
        # A first filter as long as its stride keeps the cost of a long window down.
        stride = 2 * max(1, round(spec.shape[0] / _USUAL_LENGTH))
        stack = [keras.Input(spec.shape), layers.Normalization(mean=mean, variance=spread**2)]
        stack += parts.along_time((32, 2 * stride + 1, stride), (48, 5, 2), (64, 5, 2), (64, 3, 1))
        return keras.Sequential(
            [*stack, layers.GlobalAveragePooling1D(), layers.Dense(width)], name=self.name
        )

    def schedule(self) -> Schedule:
        return Schedule(1_600, 3e-3, most_epochs=300, largest_batch=64)

    def defaults(self) -> dict[str, object]:
        return {**parts.SIGNAL_DEFAULTS, "centres": True}

    def variation(self) -> Variation:
        mean, spread = self._moments
        triples = np.arange(0 if len(mean) % 3 else len(mean)).reshape(-1, 3)
        sizes = np.maximum(spread, np.abs(mean) / _AXES_RATIO)
        sensors = [at for at in triples if sizes[at].max() <= _AXES_RATIO * spread[at].min()]
        return functools.partial(_as_done_by_another, sensors=sensors)

    @functools.cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        rows = parts.sample_of(self.examples).inputs[:].astype(float)
        spread = rows.std(axis=(0, 1))
        return rows.mean(axis=(0, 1)), np.where(spread > 0, spread, 1)


def _as_done_by_another(
    windows: np.ndarray, labels: np.ndarray, random: np.random.Generator, sensors: list[np.ndarray]
) -> np.ndarray:
    """At another speed and vigour, with the three-axis `sensors` worn a little askew."""
    count, length, channels = windows.shape
    last = length - 1
    places = last - abs(last - abs(parts.warped_time(count, length, _SPEED, _SHIFT, random)))
    before, rows = places.astype(int).clip(0, last - 1), np.arange(count)[:, None]
    share = (places - before)[..., None]
    varied = windows[rows, before] * (1 - share) + windows[rows, before + 1] * share

    centre = varied.mean(axis=1, keepdims=True)
    gains = random.normal(0, _VIGOUR, (count, 1, 1)) + random.normal(
        0, _VIGOUR / 2, (count, 1, channels)
    )
    varied = centre + (varied - centre) * np.exp(gains)

    turns = Rotation.from_rotvec(random.normal(0, _TURN_DEGREES, (count, 3)), degrees=True)
    for axes in sensors:
        varied[..., axes] = varied[..., axes] @ turns.as_matrix()
    if windows.dtype.kind in "iu":
        varied = np.rint(varied).clip(np.iinfo(windows.dtype).min, np.iinfo(windows.dtype).max)
    return varied.astype(windows.dtype)
