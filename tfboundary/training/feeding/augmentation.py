"""Random variations of training pictures. They are made outside the model, so never exported."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from keras import ops

from tfboundary.data import Examples, InputSpec
from tfboundary.data.examples import Rows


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
    if spec.kind != "image" or spec.dtype != "uint8":
        return False
    return min(spec.shape[:2]) >= (64 if spec.shape[2:] == (3,) else 128)


class Varied:
    """`Rows` that are drawn at random each time that they are read."""

    def __init__(self, like: Rows, seed: int) -> None:
        self.shape, self.dtype = like.shape, like.dtype
        self._seed, self._random = seed, np.random.default_rng(seed)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any, /) -> np.ndarray:
        raise NotImplementedError

    def for_epoch(self, epoch: int) -> Self:
        """A copy whose draws depend on the epoch alone, so that a resumed run repeats them."""
        fresh = copy.copy(self)
        fresh._random = np.random.default_rng([self._seed, epoch, *type(self).__name__.encode()])
        return fresh


class Augmented(Varied):
    """`Rows` of pictures that are varied anew each time that they are read.

    Nothing is mirrored, since that changes what a letter, a digit or an arrow means.
    """

    def __init__(self, examples: Examples, seed: int, strength: _Strength | None = None) -> None:
        super().__init__(examples.inputs, seed)
        self._inputs = examples.inputs
        self._strength = strength or (_PHOTOS if is_photo(examples.spec) else _DRAWINGS)

    def __getitem__(self, rows: Any, /) -> np.ndarray:
        given = self._inputs[rows]
        pictures = given.reshape(*given.shape[:3], -1).astype(np.float32)
        warps = self._warps(len(given))
        pictures = np.array(ops.image.affine_transform(pictures, warps, fill_mode="nearest"))
        if light := self._strength.light:
            tint = self._around_one(light * _TINT_PER_LIGHT, len(given), 1, 1, pictures.shape[3])
            pictures *= tint * self._around_one(light, len(given), 1, 1, 1)
        if self.dtype == np.uint8:
            np.clip(pictures + 0.5, 0, 255, out=pictures)
        return pictures.astype(self.dtype).reshape(given.shape)

    def _warps(self, count: int) -> np.ndarray:
        """[count, 8] maps from an output's (x, y) to the input's, in Keras's layout."""
        strength, uniform = self._strength, self._random.uniform
        sides = np.array(self.shape[2:0:-1]) - 1
        kept = uniform(*strength.kept, (count, 1)) * self._around_one(strength.stretch, count, 2)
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

    def _around_one(self, spread: float, *shape: int) -> np.ndarray:
        return self._random.uniform(1 - spread, 1 + spread, shape).astype(np.float32)


class AnyCopy(Varied):
    """`Rows` that take each row from one of several copies, at random."""

    def __init__(self, copies: Sequence[Rows], seed: int) -> None:
        super().__init__(copies[0], seed)
        self._copies = copies

    def __getitem__(self, rows: Any, /) -> np.ndarray:
        rows = np.arange(len(self))[rows]
        picks = self._random.integers(len(self._copies), size=len(rows))
        batch = np.empty((len(rows), *self.shape[1:]), self.dtype)
        for pick in np.unique(picks):
            batch[picks == pick] = self._copies[pick][rows[picks == pick]]
        return batch
