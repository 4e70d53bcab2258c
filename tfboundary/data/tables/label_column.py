"""Finds a table's label column, or says why it must be named."""

import logging
import re
from collections.abc import Collection

import numpy as np

from tfboundary.data.reading import ReadOptions, UnlabelledError, label_array, listing
from tfboundary.data.tables import features, numerals
from tfboundary.data.tables.cells import Cells, TextTable
from tfboundary.data.words import name_key
from tfboundary.errors import DataError

_LOG = logging.getLogger("tfboundary")
LABEL_NAMES = frozenset(["label", "labels", "class", "target", "classlabel", "classname"])
_FEW_CLASSES = 20


def find_label(table: TextTable, options: ReadOptions, taken: Collection[int]) -> int | None:
    """The label column, which is none of the columns already `taken` as inputs."""
    trained_on = options.spec and options.spec.label_column
    if options.label_column is not None:
        column = table.find(options.label_column)
        if column is None and options.require_labels:
            raise UnlabelledError(choices(table, f"has no column {options.label_column!r}"))
        if column in taken:
            raise DataError(choices(table, f"has {options.label_column!r} as the model's input"))
        return column
    if trained_on and (column := table.find(trained_on)) is not None and column not in taken:
        return column
    free = [column for column in range(len(table.names)) if column not in taken]
    free = [column for column in free if table.names[column] != features.LABEL_SOURCE]
    named = named_as_labels(table, free)
    if len(named) == 1:
        _LOG.info("%s: the labels are in %r.", table.name, table.names[named[0]])
        return named[0]
    if not options.require_labels:
        return None
    if named:
        both = listing(repr(table.names[column]) for column in named)
        raise DataError(choices(table, f"has several columns that may hold the labels ({both})"))
    if trained_on or not free:
        problem = f"has no column {trained_on!r}, which held the labels in training"
        raise UnlabelledError(choices(table, problem if trained_on else "has no labels"))
    column = _evident_label(table, free, is_rest_taken=bool(taken))
    message = "%s: taking the labels from %r. Set label_column to choose another."
    _LOG.warning(message, table.name, table.names[column])
    return column


def choices(table: TextTable, problem: str, option: str = "label_column") -> str:
    names = list(map(repr, table.names))
    shown = names if len(names) <= 40 else [*names[:30], "...", *names[-5:]]
    return f"{table.name} {problem}. Set {option} to one of: {listing(shown, 40)}."


def named_as_labels(table: TextTable, free: list[int]) -> list[int]:
    keys = {column: name_key(table.headers[column]) for column in free}
    named = [column for column, key in keys.items() if key in LABEL_NAMES]
    named = named or [column for column in free if column == table.declared_label]
    # Beside an x, y is a coordinate, unless they are all that there is.
    if named or ("x" in keys.values() and len(free) > 2):
        return named
    return [c for c, key in keys.items() if key == "y" and not _is_measurement(table.cells(c))]


def _evident_label(table: TextTable, free: list[int], is_rest_taken: bool) -> int:
    """The only text column, provided that no column of codes has a better claim."""
    # Many classes with a row or two each look like free text.
    if is_rest_taken and len(free) == 1 and features.why_useless(table, free[0]) != "empty":
        return free[0]
    useful = [column for column in free if not features.why_useless(table, column)]
    if not any(features.is_text(table, column) for column in useful) and 0 in set(free) - {*useful}:
        # What looks like row names, for want of a header, is labels if its words recur.
        recurs = features.is_text(table, 0) and table.cells(0).counts.mean() >= 2
        useful = [0] * bool(recurs) + useful
    text = [column for column in useful if features.is_text(table, column)]
    text = [column for column in text if not features.measures(table, column)] or text
    if is_rest_taken and len(useful) == 1:
        return useful[0]
    if len(text) == 1:
        ends = useful[0], useful[-1]
        codes = (features.whole_numbers(table, column) for column in ends)
        if text[0] in ends or all(c is None or len(c) > _FEW_CLASSES for c in codes):
            return text[0]
    raise DataError(choices(table, "does not show which column holds the labels"))


def _is_measurement(cells: Cells) -> bool:
    if len(cells.values) <= len(cells.codes) / 2 or cells.is_word.any():
        return False
    return any(numerals.any_number(value) % 1 > 0 for value in cells.values)


def labels_in(table: TextTable, column: int, options: ReadOptions) -> np.ndarray | None:
    """A label for each row, spelled as in training. One is empty if its row is to be skipped."""
    cells, spec = table.cells(column), options.spec
    if spec is None or spec.label_form:  # A model without one knows its labels as typed.
        cells = _respelled(cells if spec else cells.unified(), spec.label_form if spec else None)
    return read_labels(table, cells, repr(table.names[column]), options)


def form_of(table: TextTable, column: int) -> str | None:
    """The `InputSpec.label_form` of a training table."""
    stops = {value.endswith(".") for value in _respelled(table.cells(column), None).values if value}
    return "x" + "." * stops.pop() if len(stops) == 1 else None


def _respelled(cells: Cells, form: str | None) -> Cells:
    """Labels that are all like 9.0, or all differ from training's by a full stop, without that."""
    labels = list(filter(None, cells.values))
    if form and all(label.endswith(".") != (form == "x.") for label in labels):
        return cells.mapped(lambda label: label and label.removesuffix(".") + "." * (form == "x."))
    if not all(re.fullmatch(r"-?\d+([.,]\d+)?([eE][-+]\d+)?", label) for label in labels):
        return cells
    are_whole = all(numerals.spelling(label).lstrip("-").isdigit() for label in labels)
    return cells.mapped(lambda y: numerals.spelling(y) if are_whole or "e" in y.lower() else y)


def read_labels(
    table: TextTable, cells: Cells, heading: str, options: ReadOptions
) -> np.ndarray | None:
    is_inferred = options.spec is None and options.label_column is None and options.require_labels
    if is_inferred and len(cells.values) > _FEW_CLASSES and _is_measurement(cells):
        raise DataError(choices(table, f"has measurements rather than classes in {heading}"))
    is_guess = np.zeros(len(table), bool)
    if (marked := table.find(features.LABEL_SOURCE)) is not None:
        is_guess = np.array(table.cells(marked).mapped(str.lower).tolist()) == "guess"
    blank = table.lines[np.array([not value for value in cells.values])[cells.codes] & ~is_guess]
    if (len(blank) or is_guess.any()) and not options.require_labels:
        return None
    if is_guess.any():
        _LOG.warning("%s: left out %d rows whose labels are guesses.", table.name, is_guess.sum())
        cells = Cells([*cells.values, ""], np.where(is_guess, len(cells.values), cells.codes))
    if len(blank) + is_guess.sum() == len(table):
        raise UnlabelledError(choices(table, f"has nothing in the column {heading}"))
    if len(blank) and not options.skip_unreadable:
        raise DataError(
            f"{table.name} has no label in {heading} on line {listing(blank)}. Give each row "
            "one, or set skip_unreadable to go on without such rows."
        )
    if len(blank):
        _LOG.warning("%s: skipped the rows with no label, on line %s.", table.name, listing(blank))
    return np.asarray(label_array(cells.values))[cells.codes]
