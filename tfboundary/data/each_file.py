"""Reads many files on several threads, and reports the unreadable ones together."""

import collections
import concurrent.futures
import contextlib
import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, TypeVar

from tfboundary.data.reading import File, ReadOptions, listing
from tfboundary.errors import DataError

_LOG = logging.getLogger("tfboundary")
_THREADS = min(8, os.cpu_count() or 1)
_SAMPLE_FILES = 256
_Result = TypeVar("_Result")


def read_each(
    files: Sequence[File], read: Callable[[IO[bytes]], _Result], options: ReadOptions, noun: str
) -> Iterator[tuple[File, _Result]]:
    """Each readable file with its result. `read`'s errors begin with or follow its name."""
    results: Iterable[_Result | DataError] = _in_threads(read, files)
    if options.progress:
        with contextlib.suppress(ImportError):  # A device does without.
            from tqdm import tqdm

            results = tqdm(
                results, f"Reading {noun}", len(files), leave=False, delay=1, disable=None
            )
    faults, kind = [], DataError
    for file, result in zip(files, results, strict=True):
        if isinstance(result, DataError):
            faults.append(f"{file.name} {str(result).removeprefix(file.name).strip(':,. ')}")
            kind = type(result)
        else:
            yield file, result
    lines = listing(faults, most=50, separator="\n  ")
    counted = f"{len(faults):,} of {len(files):,} {noun}"
    if len(faults) == len(files):
        every = f"None of the {len(files):,} {noun} can be read:\n  {lines}"
        raise kind(f"{lines}." if len(files) == 1 else every)
    if faults and not options.skip_unreadable:
        raise DataError(
            f"{counted} cannot be read:\n  {lines}\n"
            "Replace or remove them, or set skip_unreadable to go on without them."
        )
    if faults:
        _LOG.warning("Skipped %s that cannot be read:\n  %s", counted, lines)


def sampled(
    files: Sequence[File], read: Callable[[IO[bytes]], _Result], noun: str
) -> list[_Result]:
    """The results of the readable ones among a few hundred files, to infer a spec from."""
    results = _in_threads(read, files[:: 1 + len(files) // _SAMPLE_FILES])
    readable = [result for result in results if not isinstance(result, DataError)]
    options = ReadOptions(skip_unreadable=True)
    return readable or [result for _, result in read_each(files, read, options, noun)]


def attempt(read: Callable[[IO[bytes]], _Result], file: File) -> _Result | DataError:
    try:
        with file.open() as stream:
            return read(stream)
    except OSError as error:
        return DataError(f"cannot be opened ({error.strerror or error})")
    except ValueError as error:
        return (type(error) if isinstance(error, DataError) else DataError)(str(error))


def _in_threads(
    read: Callable[[IO[bytes]], _Result], files: Sequence[File]
) -> Iterator[_Result | DataError]:
    """Results in order. Only a few are ever waiting, which bounds memory."""
    if not threading.main_thread().is_alive():  # Pools then refuse work.
        yield from (attempt(read, file) for file in files)
        return
    with concurrent.futures.ThreadPoolExecutor(_THREADS) as pool:
        pending: collections.deque[concurrent.futures.Future] = collections.deque()
        for file in files:
            pending.append(pool.submit(attempt, read, file))
            if len(pending) > 4 * _THREADS:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
