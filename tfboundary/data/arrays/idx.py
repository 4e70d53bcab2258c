"""Folders of IDX files, the format that MNIST is published in."""

import functools
import gzip
import math
import re
import struct
from typing import IO

import numpy as np

from tfboundary.data import limits
from tfboundary.data.arrays.npz import array_examples, by_split
from tfboundary.data.examples import Examples
from tfboundary.data.reading import (
    File,
    ReadOptions,
    Source,
    Tree,
    UnlabelledError,
    faults_explained,
)
from tfboundary.data.words import split_in
from tfboundary.errors import DataError

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_NAME = re.compile(r"(?!\.)(.*?)(images|labels)[-._]idx\d?([-._]\w+)?(\.gz)?", re.IGNORECASE)
_MAX_AXES = 8


def read_idx(file: File) -> np.ndarray:
    """Reads one IDX file, gzipped or not."""
    with file.open() as stream, faults_explained(file.name, "a whole IDX file"):
        is_gzipped = stream.read(2) == b"\x1f\x8b"
        stream.seek(0)
        return _parse(gzip.GzipFile(fileobj=stream) if is_gzipped else stream, file.name)


def _parse(stream: IO[bytes] | gzip.GzipFile, name: str) -> np.ndarray:
    zero, type_code, axes = struct.unpack(">HBB", stream.read(4))
    if zero or type_code not in _TYPES or not 1 <= axes <= _MAX_AXES:
        raise DataError(f"{name} is not an IDX file: it does not start like one.")
    shape = struct.unpack(f">{axes}I", stream.read(4 * axes))
    dtype = np.dtype(_TYPES[type_code])
    size = math.prod(shape) * dtype.itemsize
    if not 0 < size <= limits.MAX_ARRAY_BYTES:
        raise DataError(
            f"{name} declares the shape {shape}, which is empty or over the limit of "
            f"{limits.MAX_ARRAY_BYTES >> 30} GiB an array."
        )
    # Memory grows with the bytes that are really there, not with what the header claims.
    content = bytearray()
    while len(content) < size and (block := stream.read(min(2**22, size - len(content)))):
        content += block
    if len(content) < size or stream.read(1):
        fault = "is truncated" if len(content) < size else "has bytes left over"
        raise DataError(f"{name} {fault}: its shape {shape} needs {size:,} bytes. Fetch it again.")
    return np.frombuffer(content, dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False)


def open_idx(tree: Tree, name: str) -> Source:
    """The IDX splits among a tree's files. Empty if there are none."""
    found: dict[tuple[str | None, str], File] = {}
    prefixes: dict[str | None, str] = {}
    for path in sorted(tree, key=lambda path: (len(path), path)):
        if match := _NAME.fullmatch(path[-1]):
            prefix = match[1].lower()
            split = split_in(prefix)
            if prefixes.setdefault(split, prefix) != prefix:
                raise DataError(
                    f"{name} holds two sets of IDX files, {prefixes[split]}* and "
                    f"{prefix}*. Put each in a folder of its own."
                )
            found.setdefault((split, match[2].lower()), File(path[-1], tree[path]))
    if None in prefixes and len(prefixes) > 1:
        found = by_split(found)
    return {
        split: functools.partial(_read_pair, file, found.get((split, "labels")))
        for (split, part), file in found.items()
        if part == "images"
    }


def _read_pair(images: File, labels: File | None, options: ReadOptions) -> Examples:
    if labels is None and options.require_labels:
        raise UnlabelledError(f"{images.name} has no labels file, *-labels-idx1-*, beside it.")
    y = None if labels is None else read_idx(labels)
    return array_examples(read_idx(images), y, images.name.removesuffix(".gz"), options)
