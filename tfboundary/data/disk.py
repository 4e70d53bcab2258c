"""Temporary files that stand in for memory."""

import io
import itertools
import math
import os
import tempfile
import threading
import weakref
from collections.abc import Iterable
from typing import IO

import numpy as np

from tfboundary.data.examples import RowIndex, Rows
from tfboundary.data.spec import InputSpec
from tfboundary.errors import DataError

IN_MEMORY_BYTES = 32 << 20
_SEEK_LOCK = threading.Lock()


def read_at(file: IO[bytes], offset: int, size: int) -> bytes:
    """Reads part of a file, from any thread.

    A memory map would count every page that was ever touched as resident.
    """
    if hasattr(os, "pread") and not isinstance(file, io.BytesIO):
        return os.pread(file.fileno(), size, offset)
    with _SEEK_LOCK:
        file.seek(offset)
        return file.read(size)


def open_part(file: IO[bytes], offset: int, size: int) -> IO[bytes]:
    return io.BytesIO(read_at(file, offset, size))


class Spool:
    """A nameless temporary file, which goes when this object or its process does."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self.size = 0
        weakref.finalize(self, self.file.close)

    def close(self) -> None:
        self.file.close()

    def append(self, content: bytes) -> None:
        rest = memoryview(content)
        try:
            while rest:
                rest = rest[self.file.write(rest) :]
        except OSError as error:
            raise DataError(
                f"Cannot write a temporary file in {tempfile.gettempdir()}: {error.strerror}. "
                "Free some space there, or set TMPDIR to another folder."
            ) from error
        self.size += len(content)


class DiskRows:
    """`Rows` in a temporary file. Append them all before reading any."""

    def __init__(self, row_shape: tuple[int, ...], dtype: str = "uint8") -> None:
        self._spool, self.dtype = Spool(), np.dtype(dtype)
        self._row_shape, self._row_bytes = row_shape, math.prod(row_shape) * self.dtype.itemsize

    def append(self, rows: np.ndarray) -> None:
        """Takes one row, or a batch."""
        self._spool.append(rows.astype(self.dtype, copy=False).tobytes())

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self), *self._row_shape)

    def __len__(self) -> int:
        return self._spool.size // self._row_bytes

    def __getitem__(self, rows: RowIndex, /) -> np.ndarray:
        every_row = range(len(self))
        if isinstance(rows, slice):
            numbers = np.array(every_row[rows], np.intp)
        else:
            numbers = np.asarray(rows)
            numbers = np.flatnonzero(numbers) if numbers.dtype == bool else numbers
        batch = np.empty((numbers.size, self._row_bytes), np.uint8)
        for row, number in zip(batch, numbers.flat, strict=True):
            offset = every_row[number] * self._row_bytes
            row[:] = np.frombuffer(read_at(self._spool.file, offset, self._row_bytes), np.uint8)
        return batch.view(self.dtype).reshape(*numbers.shape, *self._row_shape)


def collected(
    batches: Iterable[np.ndarray], spec: InputSpec, most_bytes: int = IN_MEMORY_BYTES
) -> Rows:
    """Batches as one array or, if they hold more numbers than `most_bytes` do, as `DiskRows`."""
    batches, held, size = iter(batches), [np.empty((0, *spec.shape), spec.dtype)], 0
    for batch in batches:
        held.append(batch := batch.astype(spec.dtype, copy=False))
        if (size := size + batch.nbytes) > most_bytes and batch.dtype != object:
            rows = DiskRows(spec.shape, spec.dtype)
            for each in itertools.chain((held.pop(0) for _ in range(len(held))), batches):
                rows.append(each)
            return rows
    return np.concatenate(held)
