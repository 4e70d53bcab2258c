"""What the `few_shot` preset adds, for an encoder that will meet classes it has never seen."""

import dataclasses
from typing import Any

import numpy as np

from tfboundary import data
from tfboundary.data import Examples, InputSpec
from tfboundary.data.examples import Rows
from tfboundary.training.augmentation import is_photo

_DRAWING_SIDE = 40


def is_drawing(spec: InputSpec) -> bool:
    return spec.kind == "image" and spec.shape[2:] != (3,) and not is_photo(spec)


def shrunk(examples: Examples) -> Examples:
    """Large drawings at a size that keeps their strokes and costs far less."""
    spec = examples.spec
    if not is_drawing(spec) or spec.dtype != "uint8" or len(spec.shape) != 3:
        return examples
    zoom = min(1.0, _DRAWING_SIDE / min(spec.shape[:2]))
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


class TurnedBatches:
    """`Rows` in which each batch is mirrored and turned as a whole.

    The loss compares rows only within a batch, so each turn acts as a fresh set of classes, whose
    look-alikes still meet each other.
    """

    def __init__(self, rows: Rows, batch_size: int, seed: int) -> None:
        self._rows, self._batch_size, self._random = rows, batch_size, np.random.default_rng(seed)
        self.shape, self.dtype = rows.shape, rows.dtype

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, rows: Any, /) -> np.ndarray:
        pictures = self._rows[rows]
        batches = np.split(pictures, range(self._batch_size, len(pictures), self._batch_size))
        turns = self._random.integers(turn_count(self.shape[1:]), size=len(batches))
        return np.concatenate([turned(*pair) for pair in zip(batches, turns, strict=True)])
