"""Makes new classes out of drawings, for an encoder that will meet classes it has never seen."""

import dataclasses

import numpy as np
from keras import ops
from scipy import ndimage

from tfboundary import data
from tfboundary.data import Examples, InputSpec
from tfboundary.data.photos.kind import Pictures
from tfboundary.encoders.augmentation import SHAPES, is_photo, vary_pictures
from tfboundary.training.feeding.arrays import Variation

_DRAWING_SIDE = 40
# A bend moves the points of a coarse grid, by about these shares of a side.
_BEND_GRID, _CLASS_BEND, _OWN_BEND = 4, 0.075, 0.0175


def is_drawing(spec: InputSpec) -> bool:
    return Pictures.describes(spec) and spec.shape[2:] != (3,) and not is_photo(spec)


def shrunk(examples: Examples) -> Examples:
    """Large drawings at a size that keeps their strokes and costs far less."""
    spec = examples.spec
    if not is_drawing(spec) or spec.dtype != "uint8" or len(spec.shape) != 3:
        return examples
    if (zoom := _DRAWING_SIDE / min(spec.shape[:2])) >= 1:
        return examples
    shape = (round(spec.shape[0] * zoom), round(spec.shape[1] * zoom), spec.shape[2])
    small = data.prepare(examples, dataclasses.replace(spec, shape=shape))
    return dataclasses.replace(examples, inputs=small.inputs[:], spec=small.spec)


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


def invent_classes(spec: InputSpec) -> Variation:
    """Each batch shows classes that no other batch does.

    A batch is mirrored and turned as a whole, so that look-alikes still meet, and each of its
    classes is bent in a way of its own. That is sound as the loss compares only within a batch.
    """
    reshape = vary_pictures(spec, SHAPES)

    def vary(pictures: np.ndarray, labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
        turn = int(random.integers(turn_count(spec.shape)))
        groups = np.unique(labels, return_inverse=True)[1]
        return bent(turned(reshape(pictures, labels, random), turn), groups, random)

    return vary
