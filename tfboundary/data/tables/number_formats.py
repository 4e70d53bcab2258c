"""Whether 1,234 is above a thousand: learned from training's file, then kept for every other."""

import math
import re

import numpy as np

from tfboundary.data.tables import numerals
from tfboundary.data.tables.cells import TextTable
from tfboundary.errors import DataError

_FLOAT32_MAX = float(np.finfo(np.float32).max)
_USUAL_MARK = {",": ".", ";": ","}


def read_numbers(table: TextTable, column: int, learned: str | None) -> tuple[np.ndarray, str]:
    """The column's values, with NaN for missing, and the `Column.number_format` that they show."""
    mark = _mark_to_use(table, learned) if learned else _mark_of_file(table)
    values, is_grouped = table.plain.get(column), False
    if values is None or (mark == "," and table.delimiter) or (abs(values) > _FLOAT32_MAX).any():
        cells = table.cells(column)
        mark = mark if learned else _mark_of_column(table, column)
        # Once the format is known, a cell that can be read in only one way is read so.
        marks = [(learned and numerals.only_mark(value)) or mark for value in cells.values]
        if set(marks) != {mark} and (value := next(filter(numerals.is_doubtful, cells.values), "")):
            raise _doubt(table, column, value)
        parsed = [_value(table, column, *pair) for pair in zip(cells.values, marks, strict=True)]
        values = np.array(parsed)[cells.codes]
        is_grouped = ("," if mark == "." else ".") in "".join(cells.values)
    is_firm = is_grouped or _USUAL_MARK.get(table.delimiter, mark) != mark
    group = ("," if mark == "." else ".") * is_firm
    return values, f"1{group}234{mark}5"


def _mark_to_use(table: TextTable, learned: str) -> str:
    # If training showed nothing but its delimiter's usual mark, another delimiter brings its own.
    return _USUAL_MARK.get(table.delimiter, learned[-2]) if "1234" in learned else learned[-2]


def _mark_of_file(table: TextTable) -> str:
    return min(table.marks) if len(table.marks) == 1 else _USUAL_MARK.get(table.delimiter, ".")


def _mark_of_column(table: TextTable, column: int) -> str:
    marked = [value for value in table.cells(column).values if "." in value or "," in value]
    proven = next(filter(None, map(numerals.only_mark, marked)), None)
    doubtful = next(filter(numerals.is_doubtful, marked), None)
    if proven or not doubtful:
        return proven or _mark_of_file(table)
    if re.search(r"[$£¥₹]|^€.*,", doubtful) and "," not in table.marks:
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
