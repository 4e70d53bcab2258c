"""Turns a table's columns into the float32 rows that a model takes."""

import logging
import re
from collections.abc import Sequence

import numpy as np

from tfboundary.data import limits
from tfboundary.data.reading import listing
from tfboundary.data.spec import Column
from tfboundary.data.tables import numerals
from tfboundary.data.tables.cells import Cells, TextTable
from tfboundary.data.tables.number_formats import read_for_model, read_numbers
from tfboundary.data.tables.text import name_key
from tfboundary.errors import DataError

_log = logging.getLogger("tfboundary")
_ROW_NAME_HEADER = re.compile(r"(unnamed:0(\.\d+)?)?")
_ID_HEADER = re.compile(
    r"(?i:#|n[or]\.?|idx|index|row[\s_]?(names?|num(ber)?|no)?|(row|.*[\W_])?id)|.*[a-z]I[dD]"
)
_FEW_VALUES = 10
_SAMPLED_VALUES = 5000
_MAX_TYPO_SHARE = 0.2


def is_text(table: TextTable, column: int) -> bool:
    """Whether a column holds categories, rather than numbers with a stray word among them."""
    if column in table.categorical or column in table.plain:
        return column in table.categorical
    cells = table.some_cells(column)
    if (step := len(cells.values) // _SAMPLED_VALUES) > 1:
        cells = Cells.of([cells.values[code] for code in cells.codes[::step]])
    words, numbers = cells.counts[cells.is_word].sum(), cells.counts[cells.is_number].sum()
    if words <= 1:
        return bool(words) and words >= numbers
    is_coded = cells.is_number.sum() <= _FEW_VALUES and cells.counts[cells.is_word].max() > 1
    return bool(is_coded or words > _MAX_TYPO_SHARE * (words + numbers))


def whole_numbers(table: TextTable, column: int) -> np.ndarray | None:
    """The column's different values, if all are whole numbers from zero up."""
    values = table.plain.get(column)
    if values is None or not ((values >= 0) & (values == np.floor(values))).all():
        return None
    return np.unique(values) if values.max() < 2**53 else np.array(table.cells(column).values)


def why_useless(table: TextTable, column: int) -> str | None:
    """Why a column must not be a feature, if there is a reason."""
    header, plain, distinct = table.headers[column], table.plain.get(column), 0
    if plain is not None and np.isnan(plain).all():
        return "empty"
    # Each trip through pandas adds another such column on the left.
    is_unnamed = any(table.headers) and _ROW_NAME_HEADER.fullmatch(name_key(header))
    if is_unnamed and column == 0:
        return "row numbers"
    if is_text(table, column):
        cells = table.some_cells(column)
        present = np.array([not numerals.is_missing_text(value) for value in cells.values])
        distinct, rows = present.sum(), cells.counts[present].sum()
        if distinct > min(limits.MAX_VOCABULARY, max(_FEW_VALUES, rows / 2)):
            more = " or more" * (column in table.samples)
            return f"free text or identifiers: {distinct:,}{more} different values"
    elif is_unnamed or _ID_HEADER.fullmatch(header):
        distinct = 0 if (whole := whole_numbers(table, column)) is None else len(whole)
    elif not header and column == 0 and plain is not None and len(table) > _FEW_VALUES:
        return "row numbers" if plain[0] in (0, 1) and (np.diff(plain) == 1).all() else None
    is_id = (is_unnamed and plain is not None) or _ID_HEADER.fullmatch(header)
    return "identifiers" if is_id and distinct == len(table) else None


def infer_features(table: TextTable, label: int | None) -> tuple[np.ndarray, tuple[Column, ...]]:
    """Encodes every useful column but the label, and says which were left out."""
    reasons = {c: why_useless(table, c) for c in range(len(table.names)) if c != label}
    places = [column for column, reason in reasons.items() if not reason]
    dropped = listing(
        f"{table.names[column]!r} ({reason})"
        for column, reason in reasons.items()
        if reason and (table.headers[column] or reason != "empty")
    )
    if not places:
        raise DataError(
            f"{table.name} has no column to learn from. Cells must be separated by commas, "
            f"semicolons, tabs, bars or spaces.{f' Left out: {dropped}.' if dropped else ''}"
        )
    if dropped:
        _log.warning("%s: not used as features: %s.", table.name, dropped)
    rows, columns = np.empty((len(table), len(places)), np.float32), []
    for values, place in zip(rows.T, places, strict=True):
        name = table.names[place]
        table.find(name)  # Refuses a name that two columns share.
        if not is_text(table, place):
            values[:], number_format = read_numbers(table, place)
            columns.append(Column(name, None, number_format))
            continue
        cells = table.cells(place)
        words = (value for value in cells.values if not numerals.is_missing_text(value))
        columns.append(Column(name, tuple(sorted(words))))
        values[:] = look_up(cells, columns[-1])
        if cells.is_number.any() and place not in table.categorical:
            word = table.where(place, cells.values[cells.is_word.argmax()])
            _log.warning("%s, so its numbers are read as categories too.", word)
    return rows, tuple(columns)


def encode_features(table: TextTable, places: list[int], columns: Sequence[Column]) -> np.ndarray:
    """Encodes the table's columns at `places` as a trained model's `columns`."""
    rows = np.empty((len(table), len(columns)), np.float32)
    formats = {}
    for values, place, column in zip(rows.T, places, columns, strict=True):
        if column.vocabulary is None:
            formats[place] = column.number_format
        else:
            values[:] = look_up(table.cells(place), column)
    targets = dict(zip(places, rows.T, strict=True))
    for place, numbers in read_for_model(table, formats):
        targets[place][:] = numbers
    return rows


def look_up(cells: Cells, column: Column) -> np.ndarray:
    """Each cell's place in the column's vocabulary, or NaN."""
    exact = {word: place for place, word in enumerate(column.vocabulary or ())}
    folded = {word.casefold(): place for word, place in reversed(exact.items())}
    places = [exact.get(value, folded.get(value.casefold(), np.nan)) for value in cells.values]
    unseen = [
        repr(value)
        for value, place in zip(cells.values, places, strict=True)
        if np.isnan(place) and not numerals.is_missing_text(value)
    ]
    if unseen:
        _log.warning(
            "Column %r has values unseen in training, taken as missing: %s.",
            column.name,
            listing(unseen, most=5),
        )
    return np.array(places, np.float32)[cells.codes]
