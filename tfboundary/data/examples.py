"""Labelled examples, as every source yields them."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from tfboundary.data.spec import InputSpec

_CHUNK_VALUES = 1 << 21
RowIndex = int | slice | list[int] | np.ndarray


class Rows(Protocol):
    """An array, or a stand-in that keeps its rows on disk.

    Indexing by a slice or an array of row numbers gives a NumPy array.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def __len__(self) -> int: ...

    def __getitem__(self, rows: RowIndex, /) -> Any: ...


class RowView:
    """Some rows of another `Rows`, without a copy."""

    def __init__(self, base: Rows, rows: np.ndarray) -> None:
        self._base, self._rows = base, rows
        self.shape = (len(rows), *base.shape[1:])
        self.dtype = base.dtype

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, rows: RowIndex, /) -> np.ndarray:
        return self._base[self._rows[rows]]


@dataclasses.dataclass(frozen=True)
class Examples:
    """Inputs with their labels and where each came from.

    Attributes:
        inputs: [n, *spec.shape], checked and of `spec.dtype`.
        labels: [n] integers or strings, or None where the source has none.
        spec: What one input looks like.
        sources: [n] strings such as "cat/01.jpg" or "sales.csv:17", or None for bare arrays.
        groups: [n] values that related rows share, such as the windows of one recording. No split
            parts such rows. None if each row stands alone.
        cells: A table's headers, each with its [n] cells as typed, if `load` was asked for them.

    >>> examples = tfb.data.Examples(x, y, tfb.data.InputSpec.of((8, 8), "uint8"))
    >>> examples.take([0, 1]).labels.tolist()
    [0, 2]
    """

    inputs: Rows
    labels: np.ndarray | None
    spec: InputSpec
    sources: np.ndarray | None = None
    groups: np.ndarray | None = None
    cells: list[tuple[str, np.ndarray]] | None = None

    def __len__(self) -> int:
        return len(self.inputs)

    def take(self, rows: np.ndarray | Sequence[int]) -> "Examples":
        """The examples at these row numbers, or where this mask is true."""
        rows = np.asarray(rows, None if len(rows) else np.intp)
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        # A pandas Series would go by its own index.
        labels, sources, groups = (
            None if column is None else np.asarray(column)[rows]
            for column in (self.labels, self.sources, self.groups)
        )
        cells = self.cells and [(header, column[rows]) for header, column in self.cells]
        return Examples(RowView(self.inputs, rows), labels, self.spec, sources, groups, cells)


def name_of(examples: Examples, row: int) -> str:
    """A row's source, or else its number."""
    source = None if examples.sources is None else examples.sources[row]
    return f"row {row}" if source is None else str(source)


def batches(examples: Examples) -> Iterator[Examples]:
    step = chunk_rows(examples.spec.shape)
    for start in range(0, len(examples), step):
        yield examples.take(range(len(examples))[start : start + step])


def bytes_of(inputs: np.ndarray | str) -> bytes:
    """What identifies an input or a batch. The `tobytes` of texts would be their addresses."""
    array = np.asarray(inputs)
    return ascii(array.tolist()).encode() if array.dtype.kind in "OU" else array.tobytes()


def chunk_rows(shape: tuple[int, ...]) -> int:
    """A batch size at which an encoder's activations stay in modest memory."""
    return int(np.clip(_CHUNK_VALUES // np.prod(shape), 1, 512))


def chunks(inputs: Rows) -> Iterator[np.ndarray]:
    step = chunk_rows(inputs.shape[1:])
    for start in range(0, len(inputs), step):
        yield inputs[start : start + step]
