"""Reads `.txt` files that hold one text each."""

import functools
import io
from collections.abc import Sequence
from typing import IO

import numpy as np

from tfboundary.data.each_file import read_each
from tfboundary.data.examples import Examples
from tfboundary.data.limits import MAX_TEXT_CHARACTERS
from tfboundary.data.reading import File, ReadOptions, label_array, open_text
from tfboundary.data.text.kind import text_spec, tidied


def read(files: Sequence[File], options: ReadOptions) -> Examples:
    decoded = [file._replace(open=functools.partial(_decoded, file)) for file in files]
    found = read_each(decoded, lambda text: tidied(text.read()), options, "texts")
    names, labels, texts = zip(
        *((file.name, file.label, text) for file, text in found), strict=True
    )
    spec = options.spec or text_spec()
    return Examples(np.array(texts, object), label_array(labels), spec, np.array(names))


def _decoded(file: File) -> IO:
    with file.open() as stream, open_text(stream, file.name) as text:
        return io.StringIO(text.read(MAX_TEXT_CHARACTERS + 1))
