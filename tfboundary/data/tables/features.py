"""Turns a table's columns into the float32 rows that a model takes."""

import collections
import dataclasses
import logging
import re
from collections.abc import Sequence

import numpy as np

from tfboundary.data import limits
from tfboundary.data.reading import listing
from tfboundary.data.spec import DATE_PARTS, Column
from tfboundary.data.tables import dates, numerals
from tfboundary.data.tables.cells import Cells, TextTable
from tfboundary.data.tables.number_formats import read_for_model, read_for_training
from tfboundary.data.words import name_key
from tfboundary.errors import DataError

_LOG = logging.getLogger("tfboundary")
LABEL_SOURCE = "label_source"
"""The column that says "guess" where nobody has confirmed a row's label."""
ID_HEADER = re.compile(
    r"(?i:#|(s[rl]?[.\s_]+)?n[or]\.?|idx|index|row[\s_]?names?|(.*[\W_])?(uu|gu)?id|id[\W_].*"
    r"|(row|user|customer|client|patient|subject|sample|record|order|invoice|account|serial|case)"
    r"[\W_]?(id|key|n[or]\.?|num(ber)?))|.*[a-z]I[dD]"
)
_ROW_NAME_HEADER = re.compile(r"(unnamed:0(\.\d+)?)?")
_FEW_VALUES, _SAMPLED_VALUES, _MAX_TYPO_SHARE, _MOST_UNITS = 10, 5000, 0.2, 3
_MULTIPLES = frozenset(["k", "m", "b", "bn", "mn"])
_HAS_FIGURE = re.compile(r"[1-9]|^0(?!0)").search  # Databases write 0000-00-00 for no date.
_TOO_VARIED = "free text or identifiers"


def is_text(table: TextTable, column: int) -> bool:
    """Whether a column holds words, rather than numbers with a stray word among them."""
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
    """The column's different values, if all that are there are whole numbers from zero up."""
    if (values := table.plain.get(column)) is None or (values % 1 > 0).any() or (values < 0).any():
        return None
    values = np.unique(values[~np.isnan(values)])
    return values if (values < 2**53).all() else np.array(table.cells(column).values)


def why_useless(table: TextTable, column: int) -> str | None:
    """Why a column must not be a feature as it stands, if there is a reason."""
    header, plain, rows = table.headers[column], table.plain.get(column), len(table)
    if plain is not None and np.isnan(plain[0]) and np.isnan(plain).all():
        return "empty"
    if header in table.index or header == LABEL_SOURCE:
        return "about the rows"
    # Each trip through pandas adds another such column on the left.
    is_unnamed = any(table.headers) and _ROW_NAME_HEADER.fullmatch(name_key(header))
    is_counting = not header and plain is not None and rows > _FEW_VALUES and plain[0] in (0, 1)
    if column == 0 and (is_unnamed or (is_counting and (np.diff(table.plain[0]) == 1).all())):
        return "row numbers"
    is_id, distinct = bool(ID_HEADER.fullmatch(header)), 0
    if is_worded := is_text(table, column):
        cells = table.some_cells(column)
        present = np.array([not numerals.is_missing_text(value) for value in cells.values])
        distinct, rows = present.sum(), cells.counts[present].sum()
    elif (is_id or is_unnamed) and (whole := whole_numbers(table, column)) is not None:
        distinct = len(whole)
        is_id = is_id or distinct == rows
    # A store_id with a few values that recur is a category, and an index or NO may be measured.
    most = min(rows / 2, max(_FEW_VALUES, rows / 10))
    if is_id and distinct > (0.9 * rows if header.lower() in ("index", "no", "") else most):
        return "identifiers"
    if is_worded and distinct > min(limits.MAX_VOCABULARY, max(_FEW_VALUES, rows / 2)):
        return f"{_TOO_VARIED}: {distinct:,}{' or more' * (column in table.samples)} values"
    return None


def measures(table: TextTable, column: int) -> list[Column] | str:
    """The features in a column of dates or of numbers with units, or what spoils such a column."""
    some = table.some_cells(column)
    figures = [value for value in some.values[:100] if _HAS_FIGURE(value)]
    words = [not (_HAS_FIGURE(v) or numerals.is_missing_text(v)) for v in some.values]
    if column in table.categorical or 2 * some.counts[words].sum() >= len(some.codes):
        return ""
    if 2 * sum(any(dates.parse(v, o) for o in ("dmy", "mdy")) for v in figures) > len(figures):
        return _date_columns(table, column)
    if 2 * sum(bool(numerals.split_unit(value)[1]) for value in figures) > len(figures):
        return _unit_columns(table, column)
    return ""


def _date_columns(table: TextTable, column: int) -> list[Column] | str:
    values = list(filter(_HAS_FIGURE, table.cells(column).values))
    parts = dates.features(values, order := dates.order_of(values))
    if (is_unclear := np.isnan(parts[:, 0])).any():
        return f"dates, but {values[is_unclear.argmax()]!r} is no clear one: write 2024-12-31"
    is_kept = np.ptp(parts, axis=0) > 0
    is_kept[0] = (parts[:, 0] >= 1).any() or (parts[:, 0] < 0).any() or not is_kept.any()
    kept = (part for part, is_used in zip(DATE_PARTS, is_kept, strict=True) if is_used)
    return [Column(table.names[column], date_part=part, date_order=order) for part in kept]


def _unit_columns(table: TextTable, column: int) -> list[Column] | str:
    """One for each unit. Nothing is converted, so no list of units is needed."""
    cells, units = table.cells(column), collections.Counter[str]()
    for value, count in zip(cells.values, cells.counts, strict=True):
        number, unit = numerals.split_unit(value)
        if numerals.is_number(number):
            units[unit] += count
        elif _HAS_FIGURE(value):
            is_dropped = len(cells.values) > 2 * _FEW_VALUES
            return f"numbers with units, but {value!r:.40} is none" * is_dropped
    kept = {numerals.unit_key(unit): unit for unit, _ in reversed(units.most_common())}
    if len(kept) == 2 and _MULTIPLES.isdisjoint(kept):
        kept.pop("", None)
    # 1st, 2nd and 3rd are categories, as are codes such as 12A and 7F.
    if len(kept) > (_MOST_UNITS if len(cells.values) > _FEW_VALUES else 1):
        return ""
    return [Column(table.names[column], unit=unit) for unit in sorted(kept.values())]


def infer_features(table: TextTable, label: int | None) -> tuple[np.ndarray, tuple[Column, ...]]:
    """Encodes every useful column but the label, and says which were left out."""
    places, columns, left_out = list[int](), list[Column](), []
    for place, name in enumerate(table.names):
        if place != label and isinstance(found := _columns_in(table, place), list):
            table.find(name)  # Refuses a name that two columns share.
            places += [place] * len(found)
            columns += found
        elif place != label and (table.headers[place] or found != "empty"):
            left_out.append(f"{name!r} ({found})")
    if not places:
        raise DataError(
            f"{table.name} has no column to learn from. Cells must be separated by commas, "
            f"semicolons, tabs, bars or spaces. Left out: {listing(left_out) or 'nothing'}."
        )
    if left_out:
        _LOG.warning("%s: not used as features: %s.", table.name, listing(left_out))
    return _encoded(table, places, columns, is_training=True)


def _columns_in(table: TextTable, place: int) -> list[Column] | str:
    """The features that a column gives, or why it gives none."""
    reason, name = why_useless(table, place), table.names[place]
    if not is_text(table, place) or (reason and not reason.startswith(_TOO_VARIED)):
        return reason or [Column(name)]
    if isinstance(found := measures(table, place), list) or reason:
        return found or reason or ""
    cells = table.cells(place).unified()
    if found:
        _LOG.warning("%s: %r is read as categories (%s).", table.name, name, found)
    elif cells.is_number.any() and place not in table.categorical:
        word = table.where(place, cells.values[cells.is_word.argmax()])
        _LOG.warning("%s, so its numbers are read as categories too.", word)
    return [Column(name, tuple(sorted(v for v in cells.values if not numerals.is_missing_text(v))))]


def encode_features(table: TextTable, places: list[int], columns: Sequence[Column]) -> np.ndarray:
    """Encodes the table's columns at `places` as a trained model's `columns`."""
    return _encoded(table, places, columns, is_training=False)[0]


def _encoded(
    table: TextTable, places: list[int], columns: Sequence[Column], is_training: bool
) -> tuple[np.ndarray, tuple[Column, ...]]:
    """The rows, and the columns with the number formats that the table shows."""
    values, plain, texts, dated = {}, {}, {}, {}
    for at, (place, column) in enumerate(zip(places, columns, strict=True)):
        if column.vocabulary is not None:
            values[at] = _looked_up(table.cells(place), column)
        elif column.date_part:
            if place not in dated:
                dated[place] = _dates(table, place, column.date_order)
            values[at] = dated[place][:, DATE_PARTS.index(column.date_part)]
        elif column.unit is not None:
            units = [each.unit or "" for each in columns if each.name == column.name]
            texts[at] = _in_unit(table, place, column.unit, units)
        elif place in table.plain:
            plain[at] = table.plain[place]
    numbers = dataclasses.replace(
        table,
        headers=[table.names[place] for place in places],
        typed=lambda at: texts.get(at) or table.typed(places[at]),
        plain=plain,
    )
    formats = {at: column.number_format for at, column in enumerate(columns) if at not in values}
    shown = list(columns)
    for at, read, form in (read_for_training if is_training else read_for_model)(numbers, formats):
        values[at], shown[at] = read, dataclasses.replace(columns[at], number_format=form)
    rows = np.empty((len(table), len(columns)), np.float32)
    step = max(2**10, 2**16 // len(columns))  # Rows that stay in the cache while they are filled.
    for start in range(0, len(table), step):
        for at, column_values in values.items():
            rows[start : start + step, at] = column_values[start : start + step]
    return rows, tuple(shown)


def _looked_up(cells: Cells, column: Column) -> np.ndarray:
    """Each cell's place in the column's vocabulary, or NaN."""
    words = column.vocabulary or ()
    folded = {word.casefold(): place for place, word in reversed(list(enumerate(words)))}
    found = numerals.places_among(cells.values, words, are_apart=False)
    pairs = zip(cells.values, found, strict=True)
    places = np.array([p if p >= 0 else folded.get(v.casefold(), np.nan) for v, p in pairs])
    _warn_of_missing(column.name, cells, np.isnan(places))
    return places[cells.codes]


def _dates(table: TextTable, place: int, order: str | None) -> np.ndarray:
    cells = table.cells(place)
    parts = dates.features(cells.values, order)
    form = {"dmy": "31/12/2024 or ", "mdy": "12/31/2024 or ", None: ""}[order]
    _check_unread(table, place, np.isnan(parts[:, 0]), f"dates such as {form}2024-12-31")
    return parts[cells.codes]


def _in_unit(table: TextTable, place: int, unit: str, units: list[str]) -> Cells:
    """The numbers in one of a column's units. If it has just one, a bare number is in that."""
    cells, key, keys = table.cells(place), numerals.unit_key(unit), {*map(numerals.unit_key, units)}
    bare = key if len(keys) == 1 and key not in _MULTIPLES else ""
    pairs = [(n, numerals.unit_key(u) or bare) for n, u in map(numerals.split_unit, cells.values)]
    if unit == units[0]:
        is_unread = np.array([u not in keys or not numerals.is_number(n) for n, u in pairs])
        _check_unread(table, place, is_unread, f"numbers in {' or '.join(filter(None, units))}")
    return Cells([n if u == key and numerals.is_number(n) else "" for n, u in pairs], cells.codes)


def _check_unread(table: TextTable, place: int, is_unread: np.ndarray, wanted: str) -> None:
    """A word such as "never" is a missing value, but other figures cannot be passed over."""
    cells = table.cells(place)
    for value in (cells.values[code] for code in np.flatnonzero(is_unread)):
        if _HAS_FIGURE(value):
            raise DataError(f"{table.where(place, value)}, but the model takes {wanted} there.")
    _warn_of_missing(table.names[place], cells, is_unread)


def _warn_of_missing(name: str, cells: Cells, is_unread: np.ndarray) -> None:
    unread = (cells.values[code] for code in np.flatnonzero(is_unread))
    if shown := listing((repr(v) for v in unread if not numerals.is_missing_text(v)), most=5):
        _LOG.warning(
            "Column %r has values unknown to the model, taken as missing: %s.", name, shown
        )
