"""Finds a table's label column, or says why it must be named."""

import logging
from collections.abc import Collection

import numpy as np

from tfboundary.data.reading import Options, listing
from tfboundary.data.tables import features, numerals
from tfboundary.data.tables.cells import Cells, Table
from tfboundary.data.tables.text import name_key
from tfboundary.errors import DataError

_log = logging.getLogger("tfboundary")
LABEL_NAMES = frozenset(["label", "labels", "class", "target", "classlabel", "classname"])
_FEW_CLASSES = 20


def find_label(table: Table, options: Options, taken: Collection[int] = ()) -> int | None:
    """The label column, which is none of the columns already `taken` as inputs."""
    trained_on = options.spec and options.spec.label_column
    if options.label_column is not None:
        column = table.finder.find(options.label_column)
        if column is None and options.require_labels:
            raise _choose(table, f"has no column {options.label_column!r}")
        if column in taken:
            raise _choose(table, f"has {options.label_column!r} as one of the model's inputs")
        return column
    if trained_on and (column := table.finder.find(trained_on)) is not None and column not in taken:
        return column
    free = [column for column in range(len(table.names)) if column not in taken]
    named = _named_as_labels(table, free)
    if len(named) == 1:
        _log.info("%s: the labels are in %r.", table.name, table.names[named[0]])
        return named[0]
    if not options.require_labels:
        return None
    if named:
        both = listing(repr(table.names[column]) for column in named)
        raise _choose(table, f"has several columns that may hold the labels ({both})")
    if trained_on:
        raise _choose(table, f"has no column {trained_on!r}, which held the labels in training")
    column = _evident_label(table, free, is_rest_taken=bool(taken))
    _log.warning(
        "%s: taking the labels from %r. Set label_column to choose another.",
        table.name,
        table.names[column],
    )
    return column


def _choose(table: Table, problem: str) -> DataError:
    names = list(map(repr, table.names))
    shown = names if len(names) <= 40 else [*names[:30], "...", *names[-5:]]
    return DataError(f"{table.name} {problem}. Set label_column to one of: {listing(shown, 40)}.")


def _named_as_labels(table: Table, free: list[int]) -> list[int]:
    keys = {column: name_key(table.headers[column]) for column in free}
    named = [column for column, key in keys.items() if key in LABEL_NAMES]
    # Beside an x, y is a coordinate, unless they are all that there is.
    if named or ("x" in keys.values() and len(free) > 2):
        return named
    return [c for c, key in keys.items() if key == "y" and not _is_measurement(table.cells(c))]


def _evident_label(table: Table, free: list[int], is_rest_taken: bool) -> int:
    """The only text column, provided that no column of codes has a better claim."""
    useful, text, coded = [], [], []
    for column in free:
        cells = table.cells(column)
        reason = features.why_useless(table, column, cells)
        # Many classes with a row or two each look like free text.
        if reason and not (is_rest_taken and len(free) == 1 and reason != "empty"):
            continue
        useful.append(column)
        if features.is_text(cells):
            text.append(column)
        elif len(cells.values) <= _FEW_CLASSES and all(map(str.isdigit, cells.values)):
            coded.append(column)
    if is_rest_taken and len(useful) == 1:
        return useful[0]
    if len(text) == 1:
        ends = {useful[0], useful[-1]}
        if text[0] in ends or ends.isdisjoint(coded):
            return text[0]
    raise _choose(table, "does not show which column holds the labels")


def _is_measurement(cells: Cells) -> bool:
    if cells.is_word.any() or len(cells.values) <= len(cells.codes) / 2:
        return False
    values = (numerals.parse(v, numerals.only_mark(v) or ".") for v in cells.values)
    return any(value is not None and value % 1 > 0 for value in values)


def read_labels(table: Table, column: int | None, options: Options) -> np.ndarray | None:
    """Labels as typed. One is empty only if its row is to be skipped."""
    if column is None:
        return None
    cells = table.cells(column)
    is_inferred = options.spec is None and options.label_column is None and options.require_labels
    if is_inferred and len(cells.values) > _FEW_CLASSES and _is_measurement(cells):
        raise _choose(table, f"has measurements rather than classes in {table.names[column]!r}")
    labels = np.array(cells.values)[cells.codes]
    blank = [table.lines[row] for row in np.flatnonzero(labels == "")]
    if blank and not options.require_labels:
        return None
    if len(blank) == len(table):
        raise _choose(table, f"has nothing in the column {table.names[column]!r}")
    if blank and not options.skip_unreadable:
        raise DataError(
            f"{table.name} has no label in {table.names[column]!r} on line {listing(blank)}. Fill "
            "it in or remove the row, or set skip_unreadable to go on without such rows."
        )
    if blank:
        _log.warning(
            "%s: skipped the rows without a label, on line %s.", table.name, listing(blank)
        )
    return labels
