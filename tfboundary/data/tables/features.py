"""Turns a table's columns into the float32 rows that a model takes."""

import logging
import re
from collections.abc import Sequence

import numpy as np

from tfboundary.data import limits
from tfboundary.data.reading import listing
from tfboundary.data.spec import Column
from tfboundary.data.tables import numerals
from tfboundary.data.tables.cells import Cells, Table
from tfboundary.data.tables.text import name_key
from tfboundary.errors import DataError

_log = logging.getLogger("tfboundary")
_ROW_NAME_HEADER = re.compile(r"(unnamed:0(\.\d+)?)?")
_ID_HEADER = re.compile(
    r"(?i:#|n[or]\.?|idx|index|row[\s_]?(names?|num(ber)?|no)?|(row|.*[\W_])?id)|.*[a-z]I[dD]"
)
_FEW_VALUES = 10
_MAX_TYPO_SHARE = 0.2


def is_text(cells: Cells) -> bool:
    """Whether a column holds categories, rather than numbers with a stray word among them."""
    words, numbers = cells.counts[cells.is_word].sum(), cells.counts[cells.is_number].sum()
    if words <= 1:
        return bool(words) and words >= numbers
    is_coded = cells.is_number.sum() <= _FEW_VALUES and cells.counts[cells.is_word].max() > 1
    return bool(is_coded or words > _MAX_TYPO_SHARE * (words + numbers))


def why_useless(table: Table, column: int, cells: Cells) -> str | None:
    """Why a column must not be a feature, if there is a reason."""
    if not cells.is_word.any() and not cells.is_number.any():
        return "empty"
    header, is_unique = table.headers[column], len(cells.values) == len(table)
    is_whole = all(value.isdigit() for value in cells.values)
    # Each trip through pandas adds another such column on the left.
    is_unnamed = any(table.headers) and _ROW_NAME_HEADER.fullmatch(name_key(header))
    if is_unnamed and (column == 0 or (is_unique and is_whole)):
        return "row numbers"
    if is_unique and _ID_HEADER.fullmatch(header) and (is_whole or is_text(cells)):
        return "identifiers"
    if not header and column == 0 and is_whole and len(table) > _FEW_VALUES:
        counting = [[str(n + first) for n in range(len(table))] for first in (0, 1)]
        if cells.values in counting:
            return "row numbers"
    if is_text(cells):
        present = np.array([not numerals.is_missing_text(value) for value in cells.values])
        distinct, rows = present.sum(), cells.counts[present].sum()
        if distinct > min(limits.MAX_VOCABULARY, max(_FEW_VALUES, rows / 2)):
            return f"free text or identifiers: {distinct:,} different values"
    return None


def infer_features(table: Table, label: int | None) -> tuple[np.ndarray, tuple[Column, ...]]:
    """Encodes every useful column but the label, and says which were left out."""
    rows = np.empty((len(table), len(table.names)), np.float32)
    columns: list[Column] = []
    dropped = []
    for index, name in enumerate(table.names):
        if index == label:
            continue
        cells = table.cells(index)
        if reason := why_useless(table, index, cells):
            if table.headers[index] or reason != "empty":
                dropped.append(f"{name!r} ({reason})")
            continue
        table.finder.find(name)  # Refuses a name that two columns share.
        words = (value for value in cells.values if not numerals.is_missing_text(value))
        column = Column(name, tuple(sorted(words)) if is_text(cells) else None)
        if column.vocabulary and cells.is_number.any():
            word = table.where(index, cells, int(cells.is_word.argmax()))
            _log.warning("%s, so its numbers are read as categories too.", word)
        rows[:, len(columns)] = _encode(table, index, cells, column)
        columns.append(column)
    if not columns:
        detail = f" Left out: {listing(dropped)}." if dropped else ""
        raise DataError(
            f"{table.name} has no column to learn from. Cells must be separated by commas, "
            f"semicolons, tabs or bars.{detail}"
        )
    if dropped:
        _log.warning("%s: not used as features: %s.", table.name, listing(dropped, most=50))
    return np.ascontiguousarray(rows[:, : len(columns)]), tuple(columns)


def encode_features(table: Table, places: Sequence[int], columns: Sequence[Column]) -> np.ndarray:
    """Encodes the table's columns at `places` as a trained model's `columns`."""
    rows = np.empty((len(table), len(columns)), np.float32)
    for target, (index, column) in enumerate(zip(places, columns, strict=True)):
        rows[:, target] = _encode(table, index, table.cells(index), column)
    return rows


def _encode(table: Table, index: int, cells: Cells, column: Column) -> np.ndarray:
    return table.numbers(index, cells) if column.vocabulary is None else look_up(cells, column)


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
