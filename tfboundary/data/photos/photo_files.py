"""Turns a list of image files into examples, decoding each once."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from tfboundary.data import kinds
from tfboundary.data.disk import DiskRows
from tfboundary.data.each_file import attempt, read_each
from tfboundary.data.examples import Examples
from tfboundary.data.photos import pixels
from tfboundary.data.photos.kind import Pictures
from tfboundary.data.reading import DEFAULT_MAX_SIDE, File, ReadOptions, label_array
from tfboundary.data.spec import InputSpec
from tfboundary.errors import DataError

_IN_MEMORY_BYTES = 32 * 2**20


def require_photo_model(spec: InputSpec) -> None:
    kinds.require(Pictures, spec, "photos")
    Pictures(spec).require_bytes("photos")


def read_photos(photos: Sequence[File], options: ReadOptions) -> Examples:
    spec = options.spec or _infer_spec(photos, options.image_size)
    require_photo_model(spec)
    is_small = len(photos) * math.prod(spec.shape) <= _IN_MEMORY_BYTES
    rows: list[np.ndarray] | DiskRows = [] if is_small else DiskRows(spec.shape, spec.dtype)
    decode = functools.partial(pixels.decode, shape=spec.shape)
    names, labels, faded = [], [], []
    for photo, (row, is_faded) in read_each(photos, decode, options, "photos"):
        rows.append(row)
        names.append(photo.name)
        labels.append(photo.label)
        faded += [photo.name] * is_faded
    pixels.warn_of_fading(faded)
    inputs = np.stack(rows, dtype=spec.dtype) if isinstance(rows, list) else rows
    return Examples(inputs, None if None in labels else label_array(labels), spec, np.array(names))


def _infer_spec(photos: Sequence[File], size: tuple[int, int] | None) -> InputSpec:
    # Headers are parsed in Python, so threads would only queue for the interpreter.
    headers = (attempt(pixels.peek, photo) for photo in photos)
    shapes = np.array([h for h in headers if not isinstance(h, DataError)] or [(1, 1, 1)])
    sizes = shapes[:, :2]
    if size is None and (sizes == sizes[0]).all() and sizes.max() <= DEFAULT_MAX_SIDE:
        size = int(sizes[0, 0]), int(sizes[0, 1])
    elif size is None:
        side = min(DEFAULT_MAX_SIDE, round(math.sqrt(np.median(sizes.prod(axis=1)))))
        size = side, side
    return InputSpec("image", (*size, int(shapes[:, 2].max())), "uint8")
