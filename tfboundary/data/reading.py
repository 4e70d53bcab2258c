"""What every kind of source has in common."""

import contextlib
import functools
import importlib
import io
import itertools
import logging
import os
import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import IO, Any, NamedTuple

import numpy as np

from tfboundary.data.examples import Examples
from tfboundary.data.spec import InputSpec
from tfboundary.errors import DataError
from tfboundary.paths import PathLike, local, open_source

_LOG = logging.getLogger("tfboundary")

BYTES = bytes | bytearray | memoryview
DEFAULT_MAX_SIDE = 224
_LONGEST_PADDED_LABEL = 64
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_JUDGED_BYTES = 32 << 20


class ReadOptions(NamedTuple):
    """The keyword arguments of `load`."""

    spec: InputSpec | None = None
    label_column: str | None = None
    image_size: tuple[int, int] | None = None
    skip_unreadable: bool = False
    require_labels: bool = True
    progress: bool = False
    label_pattern: re.Pattern[str] | None = None
    keep_cells: bool = False
    window: float | None = None
    text_column: str | None = None


class UnlabelledError(DataError):
    """A split has no labels at all, as a competition's test split has none."""


Source = Mapping[str | None, Callable[[ReadOptions], Examples]]
"""A reader for each split. A source without splits has the one key None."""
Opener = Callable[[], IO[bytes]]
Parts = tuple[str, ...]
Tree = dict[Parts, Opener]
"""The files in a folder or an archive, by the parts of their relative names."""


class File(NamedTuple):
    """A file that has not been read yet."""

    name: str
    open: Opener
    label: str | int | None = None


def on_disk(path: PathLike) -> Opener:
    return lambda: open_source(path)


def from_paths(paths: Sequence[Any]) -> list[File]:
    """Unlabelled files, by path or as bytes. Absolute paths are named from their shared folder."""
    if any(isinstance(each, BYTES) for each in paths):
        return [
            File(f"input {n}", functools.partial(io.BytesIO, each))
            if isinstance(each, BYTES)
            else from_paths([each])[0]
            for n, each in enumerate(paths)
        ]
    files = list(map(local, paths))
    shared = max(1, len(shared_start(file.parent.parts for file in files if file.is_absolute())))
    names = [Path(*file.parts[shared:]) if file.is_absolute() else file for file in files]
    return [File(portable(n.as_posix()), on_disk(f)) for n, f in zip(names, files, strict=True)]


def shared_start(paths: Iterable[Parts]) -> Parts:
    levels = itertools.takewhile(lambda level: len(set(level)) == 1, zip(*paths, strict=False))
    return tuple(level[0] for level in levels)


def portable(name: str) -> str:
    """A file name as every system spells it: macOS decomposes accents, and Linux allows bytes."""
    text = name.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")
    return unicodedata.normalize("NFC", text)


def ending(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def library(module: str, package: str, purpose: str) -> ModuleType:
    """Imports a library that a device may lack."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise DataError(f"Reading {purpose} needs a library: pip install {package}") from error


def is_a(value: object, module: str, name: str) -> bool:
    """`isinstance` without an import: a library that is not loaded cannot have made the value."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


@contextlib.contextmanager
def open_text(stream: IO[bytes], name: str) -> Iterator[io.TextIOWrapper]:
    """The text in a file, in the encoding that chardet finds. Every reader of text uses this."""
    start = stream.read(_JUDGED_BYTES + 1).rstrip(b"\x1a")  # DOS ends a file with that.
    detect = library("chardet", "chardet", "text files").detect
    encoding = detect(start, include_encodings=_ENCODINGS, max_bytes=_JUDGED_BYTES)["encoding"]
    if encoding == "Windows-1252":
        _LOG.warning("%s is not UTF-8, so it is read as Windows-1252.", name)
    del start
    stream.seek(0)
    try:
        if encoding is None:
            raise UnicodeError
        yield io.TextIOWrapper(stream, encoding.replace("ascii", "utf-8"), newline="")
    except UnicodeError as error:
        raise DataError(
            f"{name} is not text in UTF-8, UTF-16 or Windows-1252, or has many control characters. "
            "Unpack it, or save text and tables in UTF-8, and arrays as .npz."
        ) from error


@contextlib.contextmanager
def faults_explained(name: str, kind: str) -> Iterator[None]:
    try:
        yield
    except (DataError, MemoryError):
        raise
    except Exception as error:  # Parsers raise many types for a damaged file.
        raise DataError(f"{name} is damaged or is not {kind} ({error!s:.300}).") from error


def label_array(labels: Sequence[object]) -> np.ndarray | None:
    """None unless each row has a label."""
    # NumPy would pad every string to the length of the longest.
    is_long = any(len(str(label)) > _LONGEST_PADDED_LABEL for label in labels)
    return None if None in labels else np.array(labels, object if is_long else None)


def row_sources(name: str, rows: np.ndarray) -> np.ndarray:
    """For rising row numbers. Joining ready-made halves is far faster than writing each."""
    units = range(min(1000, rows[-1] + 1))
    starts = [[f"{name}:{thousands or ''}"] for thousands in range(rows[-1] // 1000 + 1)]
    every = np.add(starts, [f"{n:03}" for n in units]).ravel()
    every[:100] = [f"{name}:{n}" for n in units[:100]]
    return every[rows[0] : rows[-1] + 1] if rows[-1] - rows[0] < len(rows) else every[rows]


def listing(items: Iterable[object], most: int = 12, separator: str = ", ") -> str:
    """The first few items, for a message."""
    texts = [str(item)[:200] for item in items]
    rest = [f"and {len(texts) - most:,} more"] if len(texts) > most else []
    return separator.join(texts[:most] + rest)
