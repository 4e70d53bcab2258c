"""Turns a list of image files into examples, decoding each once."""

import functools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from tfboundary.data import disk
from tfboundary.data.each_file import attempt, read_each
from tfboundary.data.examples import Examples
from tfboundary.data.photos import pixels
from tfboundary.data.photos.kind import Pictures
from tfboundary.data.reading import DEFAULT_MAX_SIDE, File, ReadOptions, label_array
from tfboundary.data.spec import InputSpec
from tfboundary.errors import DataError


def read(photos: Sequence[File], options: ReadOptions) -> Examples:
    spec = options.spec or _infer_spec(photos, options.image_size)
    Pictures(spec).require_bytes("photos")
    decode = functools.partial(pixels.decode, shape=spec.shape)
    names, labels, faded = [], [], []

    def rows() -> Iterator[np.ndarray]:
        for photo, (row, is_faded) in read_each(photos, decode, options, "photos"):
            names.append(photo.name)
            labels.append(photo.label)
            faded.extend([photo.name] * is_faded)
            yield row[None]

    inputs = disk.collected(rows(), spec, disk.IN_MEMORY_BYTES)
    pixels.warn_of_fading(faded)
    return Examples(inputs, label_array(labels), spec, np.array(names))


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
