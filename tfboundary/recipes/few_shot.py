"""What the `few_shot` preset adds, for an encoder that will meet classes it has never seen."""

import dataclasses
from typing import Any, Self

import numpy as np
from keras import ops
from scipy import ndimage

from tfboundary import data
from tfboundary.data import Examples, InputSpec
from tfboundary.data.examples import Rows
from tfboundary.training.feeding.augmentation import Varied, is_photo

_DRAWING_SIDE = 40
# A bend moves the points of a coarse grid, by about these shares of a side.
_BEND_GRID, _CLASS_BEND, _OWN_BEND = 4, 0.075, 0.0175


def is_drawing(spec: InputSpec) -> bool:
    return spec.kind == "image" and spec.shape[2:] != (3,) and not is_photo(spec)


def shrunk(examples: Examples) -> Examples:
    """Large drawings at a size that keeps their strokes and costs far less."""
    spec = examples.spec
    if not is_drawing(spec) or spec.dtype != "uint8" or len(spec.shape) != 3:
        return examples
    if (zoom := _DRAWING_SIDE / min(spec.shape[:2])) >= 1:
        return examples
    shape = (round(spec.shape[0] * zoom), round(spec.shape[1] * zoom), spec.shape[2])
    small = data.prepare(examples, dataclasses.replace(spec, shape=shape))
    return dataclasses.replace(small, inputs=small.inputs[:], labels=examples.labels)


def turn_count(shape: tuple[int, ...]) -> int:
    """How many mirrorings and quarter turns keep a picture's shape."""
    return 8 if shape[0] == shape[1] else 4


def turned(pictures: np.ndarray, turn: int) -> np.ndarray:
    pictures = pictures[:, ::-1] if turn & 1 else pictures
    pictures = pictures[:, :, ::-1] if turn & 2 else pictures
    return pictures.swapaxes(1, 2) if turn & 4 else pictures


def bent(pictures: np.ndarray, groups: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Distorts smoothly: much and alike within each of `groups`, and a little for each picture."""
    count, height, width = pictures.shape[:3]
    grid = (_BEND_GRID, _BEND_GRID, 2)
    shifts = random.normal(0, _CLASS_BEND, (groups.max() + 1, *grid))[groups]
    shifts += random.normal(0, _OWN_BEND, (count, *grid))
    shifts = np.asarray(ops.image.resize(shifts.astype(np.float32), (height, width)))
    places = np.indices((height, width))[:, None] + np.moveaxis(shifts * (height, width), 3, 0)
    planes = pictures.reshape(count, height, width)
    result = [
        ndimage.map_coordinates(plane, places[:, row], order=1, mode="nearest")
        for row, plane in enumerate(planes)
    ]
    return np.reshape(result, pictures.shape)


class InventedClasses(Varied):
    """`Rows` of drawings in which each batch shows classes that no other batch does.

    A batch is mirrored and turned as a whole, so that look-alikes still meet, and each of its
    classes is bent in a way of its own. That is sound as the loss compares only within a batch.
    """

    def __init__(self, rows: Rows, labels: np.ndarray, batch_size: int, seed: int) -> None:
        super().__init__(rows, seed)
        self._rows, self._classes = rows, np.unique(labels, return_inverse=True)[1]
        self._batch_size = batch_size

    def for_epoch(self, epoch: int) -> Self:
        fresh = super().for_epoch(epoch)
        if isinstance(self._rows, Varied):
            fresh._rows = self._rows.for_epoch(epoch)
        return fresh

    def __getitem__(self, rows: Any, /) -> np.ndarray:
        pictures, classes, batches = self._rows[rows], self._classes[rows], []
        for start in range(0, len(pictures), self._batch_size):
            batch = slice(start, start + self._batch_size)
            turn = int(self._random.integers(turn_count(self.shape[1:])))
            groups = np.unique(classes[batch], return_inverse=True)[1]
            batches.append(bent(turned(pictures[batch], turn), groups, self._random))
        return np.concatenate(batches)
