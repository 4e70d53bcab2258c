"""A table of text cells, read a column at a time."""

import dataclasses
import functools
import itertools
import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

from tfboundary.data import limits
from tfboundary.data.reading import listing
from tfboundary.data.tables import numerals
from tfboundary.data.tables.text import name_key, tidy
from tfboundary.errors import DataError

_CHUNK_CELLS = 2**18
_EVIDENCE_ROWS = 200
_PLAIN_CHARACTERS = re.compile(r"[-+.0-9eE]*")
_FLOAT32_MAX = float(np.finfo(np.float32).max)


@dataclasses.dataclass(frozen=True)
class Cells:
    """One column. Row i holds `values[codes[i]]`, so each distinct value is parsed once."""

    values: list[str]
    codes: np.ndarray

    @classmethod
    def of(cls, cells: Sequence[str]) -> "Cells":
        values: dict[str, int] = {}
        code = {raw: values.setdefault(tidy(raw), len(values)) for raw in dict.fromkeys(cells)}
        return cls(list(values), np.fromiter(map(code.__getitem__, cells), np.int32, len(cells)))

    @functools.cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.values))

    @functools.cached_property
    def plain(self) -> np.ndarray | None:
        """The values, if all are empty or as a program prints numbers: the usual, quick case."""
        if not _PLAIN_CHARACTERS.fullmatch("".join(self.values)):
            return None
        try:
            return np.array([float(value or "nan") for value in self.values])
        except ValueError:
            return None

    @functools.cached_property
    def is_number(self) -> np.ndarray:
        if self.plain is not None:
            return ~np.isnan(self.plain)
        return np.array([numerals.is_number(value) for value in self.values])

    @functools.cached_property
    def is_word(self) -> np.ndarray:
        """For each value, whether it is neither a number nor a mark for a missing one."""
        if self.plain is not None:
            return np.zeros(len(self.values), bool)
        pairs = zip(self.values, self.is_number, strict=True)
        return np.array([not n and numerals.parse(value, ".") is None for value, n in pairs])

    def first_row(self, code: int) -> int:
        return int(np.argmax(self.codes == code))


class Table:
    """Rows of text under their headers.

    Attributes:
        headers: As typed, and empty for a column without one.
        names: The headers, with "column 3" and the like in place of empty ones.
        lines: Where in the file each row starts, from 1.
    """

    def __init__(self, name: str, headers: list[str], delimiter: str) -> None:
        self.name, self.headers, self.delimiter = name, headers, delimiter
        self.names = [header or f"column {n}" for n, header in enumerate(headers, 1)]
        self.lines: list[int] = []
        self.finder = NameFinder(self.names, name)
        # Cells joined by NUL take about the file's size; a Python string for each takes ten times.
        self._chunks: list[list[str]] = [[] for _ in headers]
        self._head: list[list[str]] = []

    def __len__(self) -> int:
        return len(self.lines)

    def extend(self, rows: Iterable[tuple[int, list[str]]]) -> None:
        rows = iter(rows)
        while chunk := list(itertools.islice(rows, max(16, _CHUNK_CELLS // len(self.names)))):
            lines, cells = zip(*chunk, strict=True)
            self.lines += lines
            self._head += cells[: _EVIDENCE_ROWS - len(self._head)]
            check_table_size(len(self), len(self.names), self.name)
            for chunks, column in zip(self._chunks, zip(*cells, strict=True), strict=True):
                chunks.append("\0".join(column))

    def cells(self, column: int) -> Cells:
        return Cells.of("\0".join(self._chunks[column]).split("\0"))

    def head(self, column: int) -> list[str]:
        """The column's first cells, for a cheap look."""
        return [tidy(row[column]) for row in self._head]

    def where(self, column: int, cells: Cells, code: int) -> str:
        line = self.lines[cells.first_row(code)]
        return (
            f"{self.name}, line {line}, column {self.names[column]!r}, has {cells.values[code]!r}"
        )

    def numbers(self, column: int, cells: Cells) -> np.ndarray:
        """The column as float32, with NaN for missing."""
        mark = self._decimal_mark(column, cells)
        if mark == "." and cells.plain is not None and not (abs(cells.plain) > _FLOAT32_MAX).any():
            return cells.plain.astype(np.float32)[cells.codes]
        parsed = [numerals.parse(value, mark) for value in cells.values]
        for code, value in enumerate(parsed):
            if value is None:
                is_mixed = numerals.is_number(cells.values[code])
                fault = f"numbers with the decimal mark {mark!r}" if is_mixed else "numbers"
                raise DataError(
                    f"{self.where(column, cells, code)}, but the column holds {fault}. Correct "
                    "the cell, or leave it empty for a missing value."
                )
            if math.fabs(value) > _FLOAT32_MAX:
                raise DataError(
                    f"{self.where(column, cells, code)}, which is infinite or too large for "
                    "float32. Correct the cell, or leave it empty for a missing value."
                )
        return np.array(parsed, np.float32)[cells.codes]

    def _decimal_mark(self, column: int, cells: Cells) -> str:
        """Decides whether 1,234 is above a thousand: by its column, else by its file."""
        marked = [value for value in cells.values if "." in value or "," in value]
        proven = next(filter(None, map(numerals.only_mark, marked)), None)
        doubtful = next(filter(numerals.is_number, marked), None)
        if proven or not doubtful:
            return proven or "."
        usual = "," if self.delimiter == ";" else "."
        is_usual = all(usual in value for value in marked)
        if is_usual and self._proven_marks != {"," if usual == "." else "."}:
            return usual
        # Among comma-separated cells, a stray "1,2" is too little to make 1.234 a thousand.
        if len(self._proven_marks) == 1 and not (is_usual and self.delimiter == ","):
            return next(iter(self._proven_marks))
        raise DataError(
            f"{self.where(column, cells, cells.values.index(doubtful))}, which may have a decimal "
            "mark or a thousands separator. Save the file with commas between cells, decimal "
            "points and no thousands separators."
        )

    @functools.cached_property
    def _proven_marks(self) -> set[str]:
        cells = {tidy(cell) for row in self._head for cell in row}
        # The mark itself must be there, or an address such as 192.168.100.200 would count.
        return {mark for cell in cells if (mark := numerals.only_mark(cell)) and mark in cell}


class NameFinder:
    """Looks a column up by its exact name, or else by one that is spelled much the same."""

    def __init__(self, names: Sequence[str], owner: str) -> None:
        self._names, self._owner = names, owner
        self._by_key: dict[str, list[int]] = {}
        for index, name in enumerate(names):
            self._by_key.setdefault(name_key(name), []).append(index)

    def find(self, name: str) -> int | None:
        alike = self._by_key.get(name_key(name), [])
        matches = [index for index in alike if self._names[index] == name] or alike
        if len(matches) > 1:
            places = listing(index + 1 for index in matches)
            raise DataError(
                f"{self._owner} has {name!r} over columns {places}. Rename all but one."
            )
        return matches[0] if matches else None

    def find_all(self, names: Sequence[str]) -> list[int]:
        found = [self.find(name) for name in names]
        absent = [repr(name) for name, index in zip(names, found, strict=True) if index is None]
        if absent:
            raise DataError(
                f"{self._owner} lacks columns that the model needs: {listing(absent)}. It has "
                f"{listing(map(repr, self._names))}."
            )
        if len(set(found)) < len(found):
            raise DataError(
                f"The model has columns whose names differ only in case or spacing, so "
                f"{self._owner} must spell them exactly: {listing(map(repr, names))}."
            )
        return [index for index in found if index is not None]


def check_table_size(rows: int, columns: int, name: str) -> None:
    if columns > limits.MAX_COLUMNS or rows * columns > limits.MAX_TABLE_CELLS:
        raise DataError(
            f"{name} has {columns:,} columns and at least {rows:,} rows. The limits are "
            f"{limits.MAX_COLUMNS:,} columns and {limits.MAX_TABLE_CELLS:,} cells."
        )
