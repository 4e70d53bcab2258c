"""What a stored example keeps of a large picture: a thumbnail, and JPEG in place of pixels."""

import dataclasses
import importlib.util
import io

import numpy as np

from tfboundary.data.kinds import kind_of
from tfboundary.data.spec import InputSpec
from tfboundary.store.store import StoredExample

# High enough that a network embeds the copy much as it did the original.
_QUALITY = 92
_LARGEST_EXACT_SIDE = 64


def without_input(example: StoredExample, spec: InputSpec) -> StoredExample:
    """With a thumbnail, if the input is large enough to have one, in place of the input."""
    thumbnail = None if example.input is None else kind_of(spec).thumbnail(example.input)
    return dataclasses.replace(example, input=None, thumbnail=thumbnail, jpeg=None)


def compacted(example: StoredExample, spec: InputSpec) -> StoredExample:
    """As a `.tflite` file holds it. Only an enrolled example keeps a large input.

    A device without Pillow keeps the pixels.
    """
    if not _has_pillow():
        return example
    if not example.enrolled and (small := without_input(example, spec)).thumbnail is not None:
        example = small
    picture = example.thumbnail if example.input is None else example.input
    is_large = kind_of(spec).is_picture and max(spec.shape[:2]) > _LARGEST_EXACT_SIDE
    if not is_large or picture is None or picture.dtype != np.uint8:
        return example
    from PIL import Image

    stream = io.BytesIO()
    image = Image.fromarray(picture[..., 0] if picture.shape[2:] == (1,) else picture)
    image.save(stream, "JPEG", quality=_QUALITY, subsampling=0, optimize=True)
    is_worth_the_loss = stream.tell() < picture.nbytes / 2
    return dataclasses.replace(example, jpeg=stream.getvalue()) if is_worth_the_loss else example


def decoded(example: StoredExample, spec: InputSpec) -> StoredExample:
    """With the pixels of its `jpeg`, as the input if they have its size and else the thumbnail."""
    if example.jpeg is None or not _has_pillow():
        return example
    from tfboundary.data.photos import pixels

    size = pixels.peek(io.BytesIO(example.jpeg))[:2]
    is_input = size == spec.shape[:2]
    if not kind_of(spec).is_picture or not (is_input or max(size) <= _LARGEST_EXACT_SIDE):
        raise ValueError("a picture has the wrong size")
    picture = pixels.decode(io.BytesIO(example.jpeg), (*size, *spec.shape[2:]))[0]
    if is_input:
        return dataclasses.replace(example, input=picture)
    return dataclasses.replace(example, thumbnail=picture)


def _has_pillow() -> bool:
    return importlib.util.find_spec("PIL") is not None
