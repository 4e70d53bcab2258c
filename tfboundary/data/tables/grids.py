"""Finds the table among rows of text: its header and its rows, without titles and notes."""

import collections
import itertools
import logging
import re
from collections.abc import Callable, Collection, Iterable, Iterator

import numpy as np

from tfboundary.data.tables import numerals
from tfboundary.data.tables.cells import Cells, Row, TextTable, check_size
from tfboundary.data.tables.label_column import LABEL_NAMES
from tfboundary.data.words import name_key, tidy
from tfboundary.errors import DataError

_LOG = logging.getLogger("tfboundary")
SAMPLE_ROWS = 200
_SENTENCE_SPACES = 2
_CHUNK_CELLS = 2**13


def find_table(
    rows: Iterable[Row],
    name: str,
    known: Collection[str],
    delimiter: str,
    read_quickly: Callable[[TextTable], TextTable | None] = lambda start: None,
) -> TextTable:
    """Finds a table whose header, if it has one, may be recognised by the `known` names.

    `read_quickly` is offered a long table's first rows, and may read the whole in a faster way.
    """
    rows = ((line, row) for line, row in rows if any(map(tidy, row)))
    sample = list(itertools.islice(rows, SAMPLE_ROWS))
    if not sample:
        raise DataError(f"{name} is empty.")
    check_size(len(sample), max(len(row) for _, row in sample), name)
    cells = [[tidy(cell) for cell in row] for _, row in sample]
    start = _table_start(cells)
    line, first_row = sample[start]
    if start:
        _LOG.warning("%s: ignored what is above line %d, where the table starts.", name, line)
    below = [row for row in cells[start + 1 :] if row != cells[start]]
    if _is_header(cells[start], below, set(map(name_key, known))):
        headers, start = _header(cells[start], below, delimiter), start + 1
    else:
        _LOG.info("%s has no header: line %d is read as data.", name, line)
        headers, first_row = [""] * len(first_row), []
    # The mark itself must be there, or an address such as 192.168.100.200 would count.
    seen = set(itertools.chain(*cells[start:]))
    marks = {mark for cell in seen if (mark := numerals.only_mark(cell)) and mark in cell}

    def read(body: Iterable[Row]) -> TextTable:
        notes: list[Row] = []
        table = gather(_data_rows(body, name, headers, first_row, notes), name, headers)
        table.delimiter, table.marks, table.notes = delimiter, marks, notes
        return table

    full = [
        (line, row) for line, row in sample[start:] if len(row) == len(headers) and any(row[1:])
    ]
    quick = read_quickly(read(full)) if len(full) == SAMPLE_ROWS - start else None
    if quick and all(_may_be_note(row, _width(headers) or len(headers)) for _, row in quick.notes):
        return quick
    return read(itertools.chain(sample[start:], rows))


def gather(rows: Iterator[Row], name: str, headers: list[str]) -> TextTable:
    """A table of rows that have a cell under each header."""
    lines: list[int] = []
    # Cells joined by NUL take about the file's size; a Python string for each takes ten times.
    texts: list[list[str]] = [[] for _ in headers]
    while chunk := list(itertools.islice(rows, max(16, _CHUNK_CELLS // len(headers)))):
        numbers, cells = zip(*chunk, strict=True)
        lines += numbers
        check_size(len(lines), len(headers), name)
        for parts, column in zip(texts, zip(*cells, strict=True), strict=True):
            parts.append("\0".join(column))
            if parts[-1].count("\0") >= len(column):
                raise DataError(f"{name} has NUL bytes. Save it again as CSV in UTF-8.")

    def typed(column: int) -> list[str]:
        return "\0".join(texts[column]).split("\0")

    parsed = {column: numerals.plain_numbers(typed(column)) for column in range(len(headers))}
    plain = {column: values for column, values in parsed.items() if values is not None}
    return TextTable(name, headers, np.array(lines), lambda c: Cells.of(typed(c)), plain)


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
        if len(row) >= width > 1 == _width(row) and any(
            later[0] == row[0] and any(map(numerals.is_number, later))
            for later in rows[index + 1 :]
        ):
            return index  # A label, whose other cells are empty.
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
    if known and known <= set(map(name_key, row)):
        return True
    if any(_is_file_name(cell, _column(below, index)) for index, cell in enumerate(row)):
        return False
    if _names_a_label(row, below):
        return True
    if _width(row) == 1 and row[0] in _column(below, 0):
        return False
    numbers = [cell for cell in row if numerals.is_number(cell)]
    if not numbers:
        # A sentence need not recur to be data.
        new = [at for at, cell in enumerate(row) if cell not in _column(below, at)]
        return len(new) > 1 or not all(_is_sentence(row[at], _column(below, at)) for at in new)
    if len(set(numbers)) < len(numbers):
        return False
    # pandas numbers the columns that have no names.
    is_counting = numbers == [str(n) for n in range(len(numbers))]
    if is_counting and len(numbers) > (3 if row[0] else 1):
        return True
    # Wavelengths or times in order, with no name over the labels.
    steps = np.diff(list(map(numerals.any_number, numbers)))
    if len(steps) > 1 and abs(np.sign(steps).sum()) == len(steps) == len(row) - 2 and "" in row:
        return len(_column(below, row.index(""))) == len(below) > 1
    # Names such as years: some other cell must then be out of place in its column.
    return any(_is_out_of_place(cell, _column(below, index)) for index, cell in enumerate(row))


def _is_sentence(cell: str, column: list[str]) -> bool:
    spaced = [each.count(" ") >= _SENTENCE_SPACES for each in (cell, *column)]
    return spaced[0] and 2 * sum(spaced) > len(spaced)


def _is_file_name(cell: str, column: list[str]) -> bool:
    sign = re.search(r"\.[A-Za-z]\w{2,3}$|/(?=\w*\d\w*$)", cell)
    is_like_the_rest = sign and column and all(sign[0] in other for other in column)
    return bool(is_like_the_rest) or cell.lower().endswith((".jpg", ".jpeg", ".png"))


def _is_out_of_place(cell: str, column: list[str]) -> bool:
    if not column or numerals.parse(cell, ".") is not None or numerals.is_number(cell):
        return False
    counts = collections.Counter(column)
    if all(_is_file_name(other, column) for other in column[:5]):
        return True
    return all(map(numerals.is_number, counts)) or (cell not in counts and min(counts.values()) > 2)


def _header(row: list[str], below: list[list[str]], delimiter: str) -> list[str]:
    """The names, and an empty one for a column of row names or labels that the header omits."""
    names = [row[0].removeprefix("# "), *row[1:]]
    if {len(later) for later in below} != {len(row) + 1} or not _column(below, len(row)):
        return names
    first, last = _column(below, 0), _column(below, len(row))
    is_unique = len(set(first)) == len(below)
    are_numbers, has_label = all(map(numerals.is_number, first)), _names_a_label(row, below)
    # A comma within a number would shift each cell after it, so only a count names rows there.
    counts = [[str(n + start) for n in range(max(2, len(below)))] for start in (0, 1)]
    are_names = is_unique and (first in counts if delimiter == "," else "".join(first).isdigit())
    if are_names or (not are_numbers and (is_unique or not has_label)):
        return ["", *names]
    return names if has_label or any(map(numerals.is_number, last)) else [*names, ""]


def _may_be_note(row: list[str], width: int) -> bool:
    return width > min(len(row), 2) and not any(row[1:]) and not numerals.is_number(row[0])


def _data_rows(
    rows: Iterable[Row], name: str, headers: list[str], top: list[str], notes: list[Row]
) -> Iterator[Row]:
    """The rows at full width. The last lines go to `notes` if they may be a footer."""
    width, least = len(headers), _width(headers) or len(headers)
    for line, row in rows:
        if row == top:  # Files that were joined together repeat the header.
            continue
        if _may_be_note(row, least):
            if len(row) > 1 or not row[0].startswith("#"):
                notes.append((line, row))
            continue
        if len(row) == width and not notes:
            yield line, row
            continue
        for held_line, held in (*notes, (line, row)):
            if len(held) < least or any(map(tidy, held[width:])):
                raise DataError(
                    f"{name}, line {held_line}, has {len(held)} cells, but the table has {least} "
                    "columns. Give every row a cell for each, and put quotes around a cell that "
                    "contains the delimiter."
                )
            yield held_line, held if len(held) == width else (held + [""] * width)[:width]
        notes.clear()
