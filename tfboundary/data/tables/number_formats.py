"""Whether 1,234 is above a thousand: learned from training's file, then kept for every other."""

import dataclasses
import functools
import math
import re
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from tfboundary.data.tables import numerals
from tfboundary.data.tables.cells import TextTable
from tfboundary.errors import DataError

_FLOAT32_MAX = float(np.finfo(np.float32).max)
_USUAL_MARK = {",": ".", ";": ","}
_OTHER_MARK = {",": ".", ".": ","}
_MONEY = re.compile(r"[$£¥₹]|^€.*,")  # As it is written where the decimal mark is a point.


_Read = Iterator[tuple[int, np.ndarray, str]]
"""Each column with its values, NaN for missing, and the `Column.number_format` that they show."""


def read_for_training(table: TextTable, columns: Iterable[int]) -> _Read:
    """A file has one decimal mark, which any of these columns may show for the others."""
    marks = {*table.marks}.union(*(_proven(table, c) for c in columns if c not in table.plain))
    table = dataclasses.replace(table, marks=marks)
    return ((column, *_read(table, column, None)) for column in columns)


def _read(table: TextTable, column: int, learned: str | None) -> tuple[np.ndarray, str]:
    mark = learned[-2] if learned else _mark_of_file(table)
    values, is_grouped = table.plain.get(column), False
    if values is None or (mark == "," and table.delimiter) or _is_too_large(values):
        cells = table.cells(column)
        mark = mark if learned else _mark_of_column(table, column)
        # Once the format is known, a cell that can be read in only one way is read so.
        marks = [(learned and numerals.only_mark(value)) or mark for value in cells.values]
        parsed = [_value(table, column, *pair) for pair in zip(cells.values, marks, strict=True)]
        values = np.array(parsed)[cells.codes]
        is_grouped = _OTHER_MARK[mark] in "".join(cells.values)
    is_firm = is_grouped or _USUAL_MARK.get(table.delimiter, mark) != mark
    return values, f"1{_OTHER_MARK[mark] * is_firm}234{mark}5"


def read_for_model(table: TextTable, formats: Mapping[int, str | None]) -> _Read:
    """The values of each column, given training's format. Other rows never change a row's.

    Where no format applies, a cell such as 1.234 has the mark that its own row proves, or else the
    delimiter's usual one. If the rest of the file says otherwise, or leaves doubt, it is refused.
    """
    usual = _USUAL_MARK.get(table.delimiter, ".")

    @functools.cache
    def marks_of_rows() -> np.ndarray:
        if (is_unusual := _prove(table, formats, _OTHER_MARK[usual])).any():
            is_unusual &= ~_prove(table, formats, usual)
        return np.where(is_unusual, _OTHER_MARK[usual], usual)

    # If training showed nothing but its delimiter's usual mark, another may bring its own.
    lapsed = f"1234{_OTHER_MARK[usual]}5" if table.delimiter in _USUAL_MARK else None
    kept = {column: form for column, form in formats.items() if form and form != lapsed}
    worded = {c for c in kept if c not in table.plain or (table.delimiter and "," in kept[c][-2])}
    contradicted = {kept[c][-2] for c in worded if _proven(table, c) - {kept[c][-2]}}
    # Among cells that commas part, or that have types, a stray 1,2 makes no thousand of 1.234.
    open_to_doubt = worded if table.delimiter in "," else kept
    for column in formats:
        values, shown = _read(table, column, kept.get(column))
        if column in kept:
            is_at_odds = np.full(len(table), shown[-2] in contradicted and column in open_to_doubt)
        else:
            is_at_odds = marks_of_rows() != shown[-2]
        if is_at_odds.any():
            at_odds = table.cells(column).take(is_at_odds).values
            if value := next(filter(numerals.is_doubtful, at_odds), ""):
                raise _doubt(table, column, value)
        yield column, values, shown


def _is_too_large(values: np.ndarray) -> bool:
    return np.fmax.reduce(values) > _FLOAT32_MAX or np.fmin.reduce(values) < -_FLOAT32_MAX


def _proven(table: TextTable, column: int) -> set[str]:
    return set(filter(None, map(numerals.only_mark, table.cells(column).values)))


def _prove(table: TextTable, columns: Iterable[int], mark: str) -> np.ndarray:
    """For each row, whether a cell in these columns shows that this is the decimal mark."""
    rows = np.zeros(len(table), bool)
    for column in (c for c in columns if mark == "." or c not in table.plain):
        cells = table.cells(column)
        marks = (
            numerals.only_mark(v) or ("." if _MONEY.search(v) and numerals.is_doubtful(v) else "")
            for v in cells.values
        )
        rows |= np.array([each == mark for each in marks])[cells.codes]
    return rows


def _mark_of_file(table: TextTable) -> str:
    return min(table.marks) if len(table.marks) == 1 else _USUAL_MARK.get(table.delimiter, ".")


def _mark_of_column(table: TextTable, column: int) -> str:
    marked = [value for value in table.cells(column).values if "." in value or "," in value]
    proven = next(filter(None, map(numerals.only_mark, marked)), None)
    doubtful = next(filter(numerals.is_doubtful, marked), None)
    if proven or not doubtful:
        return proven or _mark_of_file(table)
    if _MONEY.search(doubtful) and "," not in table.marks:
        return "."
    usual = _USUAL_MARK.get(table.delimiter, ".")
    is_usual = all(usual in value for value in marked)
    if is_usual and _mark_of_file(table) == usual:
        return usual
    # Among comma-separated cells, a stray "1,2" is too little to make 1.234 a thousand.
    if len(table.marks) == 1 and not (is_usual and table.delimiter == ","):
        return _mark_of_file(table)
    raise _doubt(table, column, doubtful)


def _doubt(table: TextTable, column: int, value: str) -> DataError:
    return DataError(
        f"{table.where(column, value)}, which may have a decimal mark or a thousands separator. "
        "Save the file with commas between cells, decimal points and no thousands separators."
    )


def _value(table: TextTable, column: int, cell: str, mark: str) -> float:
    value = numerals.parse(cell, mark)
    if value is not None and not math.fabs(value) > _FLOAT32_MAX:
        return value
    fault = "which is infinite or too large for float32"
    if value is None:
        fault = "but the column holds numbers"
        fault += f" with the decimal mark {mark!r}" * numerals.is_number(cell)
    raise DataError(
        f"{table.where(column, cell)}, {fault}. Correct the cell, or leave it empty for a missing "
        "value."
    )
