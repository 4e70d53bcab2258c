"""Finds the table in a CSV or TSV file: its delimiter, its header and its rows."""

import collections
import csv
import itertools
import logging
import re
from collections.abc import Collection, Iterator
from typing import TextIO

from tfboundary.data import limits
from tfboundary.data.reading import is_photo_name
from tfboundary.data.tables import numerals
from tfboundary.data.tables.cells import Table
from tfboundary.data.tables.label_column import LABEL_NAMES
from tfboundary.data.tables.text import name_key, tidy
from tfboundary.errors import DataError

_log = logging.getLogger("tfboundary")
# In the order that wins a tie: commas also appear inside numbers.
_DELIMITERS = "\t;|,"
_SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 2**20

_Row = tuple[int, list[str]]
"""A line number and the cells that start there."""


def read_table(file: TextIO, name: str, known_names: Collection[str] = ()) -> Table:
    """Reads a file whose header, if it has one, may be recognised by `known_names`."""
    delimiter = _delimiter(file.readlines(_SAMPLE_CHARACTERS)[:_SAMPLE_ROWS])
    file.seek(0)
    rows = _rows(file, delimiter, name)
    sample = list(itertools.islice(rows, _SAMPLE_ROWS))
    if not sample:
        raise DataError(f"{name} is empty.")
    cells = [[tidy(cell) for cell in row] for _, row in sample]
    start = _table_start(cells)
    line, first_row = sample[start]
    if start:
        _log.warning("%s: ignored what is above line %d, where the table starts.", name, line)
    below = [row for row in cells[start + 1 :] if row != cells[start]]
    if _is_header(cells[start], below, set(map(name_key, known_names))):
        table = Table(name, _header(cells[start], below), delimiter)
        table.extend(_data_rows(itertools.chain(sample[start + 1 :], rows), table, first_row))
    else:
        _log.info("%s has no header: line %d is read as data.", name, line)
        table = Table(name, [""] * len(first_row), delimiter)
        table.extend(_data_rows(itertools.chain(sample[start:], rows), table, None))
    if not len(table):
        raise DataError(f"{name} has a header but no rows of data.")
    return table


def _delimiter(lines: list[str]) -> str:
    if lines and (declared := re.match(r'"?sep=(.)', lines[0])) and declared[1] in _DELIMITERS:
        return declared[1]

    def consistent_rows(delimiter: str) -> int:
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        try:
            widths = collections.Counter(len(row) for row in rows if len(row) > 1)
        except csv.Error:
            return 0
        return max(widths.values(), default=0)

    best = max(_DELIMITERS, key=consistent_rows)
    return best if consistent_rows(best) else ","


def _rows(file: TextIO, delimiter: str, name: str) -> Iterator[_Row]:
    """Every row that is not blank."""
    reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            if len(row) > limits.MAX_COLUMNS:
                raise DataError(
                    f"{name} has more than the limit of {limits.MAX_COLUMNS:,} columns."
                )
            if any(map(tidy, row)) and not (line == 1 and row[0].startswith("sep=")):
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise DataError(
            f"{name}, line {line}, is not valid CSV ({error}). Look for an unclosed quote; a quote "
            'inside a quoted cell is written twice, as "".'
        ) from error


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _width(row: list[str]) -> int:
    """The number of cells up to the last one that is filled."""
    return next((len(row) - back for back, cell in enumerate(reversed(row)) if cell), 0)


def _table_start(rows: list[list[str]]) -> int:
    """The first row after any titles and notes."""
    widths = collections.Counter(map(_width, rows))
    width = max(widths, key=lambda w: (widths[w] * min(w, 2), w))
    for index, (row, following) in enumerate(itertools.pairwise(rows)):
        if _filled(row) < min(width, 2) or 2 * _filled(row) < width - 1:
            continue
        # A note or a row of group headings is followed by a fuller row of names.
        is_outdone = _filled(following) > _filled(row) - row[0].startswith("# ")
        if not (is_outdone and _looks_like_names(following, rows[index + 2 :])):
            return index
    return 0


def _looks_like_names(row: list[str], below: list[list[str]]) -> bool:
    if any(cell and (numerals.is_number(cell) or numerals.is_missing_text(cell)) for cell in row):
        return False
    return _names_a_label(row, below) or any(
        numerals.is_number(cell) for later in below[:20] for cell in later
    )


def _column(rows: list[list[str]], index: int) -> list[str]:
    return [row[index] for row in rows if index < len(row) and row[index]]


def _names_a_label(row: list[str], below: list[list[str]]) -> bool:
    return any(
        name_key(cell) in LABEL_NAMES and cell not in _column(below, index)
        for index, cell in enumerate(row)
    )


def _is_header(row: list[str], below: list[list[str]], known: set[str]) -> bool:
    if any(map(is_photo_name, row)):
        return False
    if _names_a_label(row, below) or (known and known <= set(map(name_key, row))):
        return True
    numbers = [cell for cell in row if numerals.is_number(cell)]
    if not numbers:
        return not all(cell in _column(below, index) for index, cell in enumerate(row))
    if len(set(numbers)) < len(numbers):
        return False
    # pandas numbers the columns that have no names.
    is_counting = numbers == [str(n) for n in range(len(numbers))]
    if is_counting and len(numbers) > (3 if row[0] else 1):
        return True
    # Names such as years: some other cell must then be out of place in its column.
    return any(_is_out_of_place(cell, _column(below, index)) for index, cell in enumerate(row))


def _is_out_of_place(cell: str, column: list[str]) -> bool:
    if not column or numerals.parse(cell, ".") is not None or numerals.is_number(cell):
        return False
    counts = collections.Counter(column)
    return all(map(numerals.is_number, counts)) or (cell not in counts and min(counts.values()) > 2)


def _header(row: list[str], below: list[list[str]]) -> list[str]:
    # R's write.table gives the column of row names no header cell at all.
    has_row_names = (
        bool(below)
        and all(len(later) == len(row) + 1 for later in below)
        and any(later[-1] for later in below)
        and len({later[0] for later in below}) == len(below)
    )
    names = [row[0].removeprefix("# "), *row[1:]]
    return ["", *names] if has_row_names else names


def _data_rows(rows: Iterator[_Row], table: Table, header: list[str] | None) -> Iterator[_Row]:
    width = len(table.headers)
    least = _width(table.headers) or width
    notes: list[_Row] = []
    for line, row in rows:
        if row == header:  # Files that were joined together repeat it.
            continue
        is_lone_text = least > 1 and not any(row[1:]) and not numerals.is_number(row[0])
        if is_lone_text and row[0].startswith("#") and len(row) == 1:
            continue
        if is_lone_text and (least > 2 or len(row) == 1):
            notes.append((line, row))  # A footer, unless more data follows.
            continue
        for held_line, held in (*notes, (line, row)):
            if len(held) < least or any(map(tidy, held[width:])):
                raise DataError(
                    f"{table.name}, line {held_line}, has {len(held)} cells, but the table has "
                    f"{least} columns. Give every row a cell for each, and put quotes around a "
                    f"cell that contains {table.delimiter!r}."
                )
            yield held_line, held if len(held) == width else (held + [""] * width)[:width]
        notes.clear()
    if notes:
        _log.warning("%s: ignored the notes from line %d on.", table.name, notes[0][0])
