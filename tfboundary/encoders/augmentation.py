"""Random variations of training pictures. They are made outside the model, so never exported."""

from typing import NamedTuple

import numpy as np
from keras import ops

from tfboundary.data import InputSpec
from tfboundary.data.photos.kind import Pictures
from tfboundary.training.feeding.arrays import Variation


class _Strength(NamedTuple):
    """The range of the share of a side that is kept, and the most of each other change.

    An `untouched` share of the pictures is left as it is.
    """

    kept: tuple[float, float]
    shift: float
    degrees: float
    light: float
    stretch: float = 0.07
    untouched: float = 0.0


_PHOTOS = _Strength(kept=(0.6, 1.0), shift=0.0, degrees=0.0, light=0.2)
# A digit or a letter fills its frame, so a crop would cut strokes off. Resampling blurs a small
# picture, and a network that had seen only blurred ones would not know their texture.
_DRAWINGS = _Strength(kept=(0.9, 1.1), shift=0.05, degrees=10.0, light=0.0, untouched=0.5)
# For an encoder that centres and scales its drawings itself.
SHAPES = _Strength(kept=(1.0, 1.1), shift=0.0, degrees=15.0, light=0.0, stretch=0.15)
_TINT_PER_LIGHT = 0.25


def is_photo(spec: InputSpec) -> bool:
    """Whether pictures are large enough to be photos, rather than digits, letters or icons."""
    if not Pictures.describes(spec) or spec.dtype != "uint8":
        return False
    return min(spec.shape[:2]) >= (64 if spec.shape[2:] == (3,) else 128)


def vary_pictures(spec: InputSpec, strength: _Strength | None = None) -> Variation:
    """Nothing is mirrored, since that changes what a letter, a digit or an arrow means."""
    strength = strength or (_PHOTOS if is_photo(spec) else _DRAWINGS)

    def vary(given: np.ndarray, labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
        pictures = given.reshape(*given.shape[:3], -1).astype(np.float32)
        warps = _warps(pictures.shape, strength, random)
        pictures = np.array(ops.image.affine_transform(pictures, warps, fill_mode="nearest"))
        if light := strength.light:
            tint = _around_one(light * _TINT_PER_LIGHT, random, len(given), 1, 1, pictures.shape[3])
            pictures *= tint * _around_one(light, random, len(given), 1, 1, 1)
        if given.dtype == np.uint8:
            np.clip(pictures + 0.5, 0, 255, out=pictures)
        return pictures.astype(given.dtype).reshape(given.shape)

    return vary


def _warps(shape: tuple[int, ...], strength: _Strength, random: np.random.Generator) -> np.ndarray:
    """[count, 8] maps from an output's (x, y) to the input's, in Keras's layout."""
    count, uniform = shape[0], random.uniform
    sides = np.array(shape[2:0:-1]) - 1
    kept = uniform(*strength.kept, (count, 1)) * _around_one(strength.stretch, random, count, 2)
    angles = np.radians(uniform(-strength.degrees, strength.degrees, count))
    cos, sin = np.cos(angles), np.sin(angles)
    matrices = np.stack([cos, -sin, sin, cos], axis=1).reshape(count, 2, 2) * kept[:, None]
    room = np.maximum((1 - kept) / 2, strength.shift)
    offsets = sides * (0.5 + uniform(-room, room)) - matrices @ (sides / 2)
    if strength.untouched:
        untouched = uniform(size=count) < strength.untouched
        matrices[untouched], offsets[untouched] = np.eye(2), 0
    warps = np.concatenate([matrices, offsets[:, :, None]], axis=2).reshape(count, 6)
    return np.pad(warps, ((0, 0), (0, 2))).astype(np.float32)


def _around_one(spread: float, random: np.random.Generator, *shape: int) -> np.ndarray:
    return random.uniform(1 - spread, 1 + spread, shape).astype(np.float32)
