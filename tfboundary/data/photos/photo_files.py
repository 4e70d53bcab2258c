"""Turns a list of image files into examples, decoding each once."""

import collections
import concurrent.futures
import dataclasses
import functools
import itertools
import logging
import math
import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, TypeVar

import numpy as np

from tfboundary.data.disk import DiskRows
from tfboundary.data.examples import Examples
from tfboundary.data.photos import pixels
from tfboundary.data.reading import DEFAULT_MAX_SIDE, Options, listing
from tfboundary.data.spec import InputSpec
from tfboundary.errors import DataError
from tfboundary.paths import PathLike

_log = logging.getLogger("tfboundary")
_IN_MEMORY_BYTES = 32 * 2**20
_MAX_THREADS = 8
_Result = TypeVar("_Result")


@dataclasses.dataclass(frozen=True)
class Photo:
    """An image file that has not been read yet."""

    name: str
    label: str | int | None
    open: Callable[[], IO[bytes]]


def portable(name: str) -> str:
    """A file name as every system spells it: macOS decomposes accents, and Linux allows bytes."""
    text = name.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")
    return unicodedata.normalize("NFC", text)


def open_file(path: PathLike) -> IO[bytes]:
    return open(path, "rb")


def shared_start(paths: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    """The leading parts that all these paths have in common."""
    levels = itertools.takewhile(lambda level: len(set(level)) == 1, zip(*paths, strict=False))
    return tuple(level[0] for level in levels)


def from_paths(paths: Sequence[PathLike]) -> list[Photo]:
    """Unlabelled photos. Absolute paths are named from the folder that they share."""
    files = [Path(path).expanduser() for path in paths]
    folders = {file.parent.parts for file in files if file.is_absolute()}
    shared = max(1, len(shared_start(folders)))
    names = [Path(*file.parts[shared:]) if file.is_absolute() else file for file in files]
    return [
        Photo(portable(name.as_posix()), None, functools.partial(open_file, file))
        for name, file in zip(names, files, strict=True)
    ]


def read_photos(photos: Sequence[Photo], options: Options) -> Examples:
    spec = options.spec or _infer_spec(photos, options.image_size)
    pixels.require_photo_model(spec)
    is_small = len(photos) * math.prod(spec.shape) <= _IN_MEMORY_BYTES
    rows: list[np.ndarray] | DiskRows = [] if is_small else DiskRows(spec.shape)
    results = _in_threads(functools.partial(pixels.decode, shape=spec.shape), photos)
    kept, faults = [], []
    for photo, result in zip(photos, _bar(results, len(photos), options), strict=True):
        if isinstance(result, DataError):
            faults.append(f"{photo.name} {result}")
        else:
            rows.append(result)
            kept.append(photo)
    if faults:
        _report(faults, len(photos), options)
    labels = [photo.label for photo in kept]
    return Examples(
        np.stack(rows) if isinstance(rows, list) else rows,
        None if None in labels else np.array(labels),
        spec,
        np.array([photo.name for photo in kept]),
    )


def _report(faults: list[str], total: int, options: Options) -> None:
    lines = listing(faults, most=50, separator="\n  ")
    if total == 1:
        raise DataError(f"{lines}.")
    if len(faults) == total:
        raise DataError(f"None of the {total:,} photos can be read:\n  {lines}")
    if not options.skip_unreadable:
        raise DataError(
            f"{len(faults):,} of {total:,} photos cannot be read:\n  {lines}\n"
            "Replace or remove them, or set skip_unreadable to go on without them."
        )
    _log.warning("Skipped %d of %d photos that cannot be read:\n  %s", len(faults), total, lines)


def _infer_spec(photos: Sequence[Photo], size: tuple[int, int] | None) -> InputSpec:
    # Headers are parsed in Python, so threads would only queue for the interpreter.
    headers = (_attempt(pixels.peek, photo) for photo in photos)
    shapes = np.array([h for h in headers if not isinstance(h, DataError)] or [(1, 1, 1)])
    sizes = shapes[:, :2]
    if size is None and (sizes == sizes[0]).all() and sizes.max() <= DEFAULT_MAX_SIDE:
        size = int(sizes[0, 0]), int(sizes[0, 1])
    elif size is None:
        side = min(DEFAULT_MAX_SIDE, round(math.sqrt(np.median(sizes.prod(axis=1)))))
        size = side, side
    return InputSpec("image", (*size, int(shapes[:, 2].max())), "uint8")


def _attempt(read: Callable[[IO[bytes]], _Result], photo: Photo) -> _Result | DataError:
    try:
        with photo.open() as stream:
            return read(stream)
    except OSError as error:
        return DataError(f"cannot be opened ({error.strerror or error})")
    except ValueError as error:
        return DataError(str(error))


def _in_threads(
    read: Callable[[IO[bytes]], _Result], photos: Sequence[Photo]
) -> Iterator[_Result | DataError]:
    """Results in order. Only a few are ever waiting, which bounds memory."""
    threads = min(_MAX_THREADS, os.cpu_count() or 1, len(photos))
    if threads == 1:
        yield from (_attempt(read, photo) for photo in photos)
        return
    with concurrent.futures.ThreadPoolExecutor(threads) as pool:
        pending: collections.deque[concurrent.futures.Future] = collections.deque()
        for photo in photos:
            pending.append(pool.submit(_attempt, read, photo))
            if len(pending) > 4 * threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _bar(results: Iterable[_Result], total: int, options: Options) -> Iterable[_Result]:
    if not options.progress:
        return results
    try:
        import tqdm
    except ImportError:  # A device does without.
        return results
    return tqdm.tqdm(results, "Reading photos", total, leave=False, unit=" photos", delay=1)
