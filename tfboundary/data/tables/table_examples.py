"""Examples from a table: its features and its labels."""

import dataclasses
import logging
import math
import re

import numpy as np

from tfboundary.data.examples import Examples
from tfboundary.data.kinds import kind_of
from tfboundary.data.reading import ReadOptions, listing, row_sources
from tfboundary.data.spec import Column, InputSpec
from tfboundary.data.tables import features, numerals
from tfboundary.data.tables.cells import Cells, TextTable
from tfboundary.data.tables.label_column import find_label, form_of, labels_in
from tfboundary.data.text import reading as texts
from tfboundary.data.text.kind import text_spec
from tfboundary.data.words import tidy
from tfboundary.errors import DataError

_LOG = logging.getLogger("tfboundary")
# "Source: the shop" or "Exported by the till", but not "Cavalier King Charles Spaniel".
_PROSE = re.compile(r": |^[^a-z](?=.* [a-z])\S*( \S+){3}|(?i:^(grand )?totals?:?$)")
_TOTAL = re.compile(r"(?i)\b((sub.?)?totals?|sum|mean|average)\b")
_LAST_ROWS = 3


def table_examples(
    table: TextTable, options: ReadOptions, may_have_labels: bool = True
) -> Examples:
    spec = options.spec
    text = texts.find_text(table, options)
    places = _places(table, spec) if spec and spec.columns else [] if text is None else [text]
    if text is not None and options.skip_unreadable:
        table = texts.without_long_texts(table, text)
    label = find_label(table, options, set(places)) if may_have_labels else None
    table, labels = labelled_rows(table, label, options)
    label_name = None if label is None else table.names[label]
    form = None if label is None or spec else form_of(table, label)
    if text is not None:
        if spec is None and not options.text_column:
            texts.warn_of_unused(table, text, label)
        inputs = texts.texts_in(table, text)
        spec = spec or text_spec(table.headers[text] or None, label_name, form)
    elif spec is None:
        inputs, columns = features.infer_features(table, label)
        spec = InputSpec("table", (len(columns),), "float32", columns, label_name, form)
    elif spec.columns:
        inputs = features.encode_features(table, places, spec.columns)
    else:
        inputs = _by_position(table, spec, label)
    sources, typed = row_sources(table.name, table.lines), None
    if options.keep_cells:
        headers = table.headers if any(table.headers) else table.names
        typed = [(h, np.array(table.typed(c).tolist(), object)) for c, h in enumerate(headers)]
    return Examples(inputs, labels, spec, sources, cells=typed)


def labelled_rows(
    table: TextTable, label: int | None, options: ReadOptions
) -> tuple[TextTable, np.ndarray | None]:
    """The rows that are examples, without notes, totals and those to skip, and their labels."""
    table = _with_last_rows(table, is_labelled=label == 0) if table.notes else table
    if label is None:
        return table, None
    if totals := _totals(table, label):
        _LOG.warning("%s: ignored the totals on line %s.", table.name, listing(table.lines[totals]))
        table = table.take(np.delete(np.arange(len(table)), totals))
        # A column may have been words only for its last cell.
        for column in {*range(len(table.names))} - {*table.plain, *table.samples}:
            values = numerals.plain_numbers(table.cells(column).tolist())
            table.plain |= {column: values} if table.delimiter and values is not None else {}
    labels = labels_in(table, label, options)
    if labels is None or (is_kept := labels != "").all():
        return table, labels
    return table.take(is_kept), labels[is_kept]


def _totals(table: TextTable, label: int) -> list[int]:
    """The rows without a class of their own whose numbers sum up, or average, those above."""
    cells = table.cells(label)
    is_named = np.array([bool(_TOTAL.search(value)) for value in cells.values])
    is_lone = (cells.counts == 1) | [v.lower() in ("", "subtotal") for v in cells.values]
    rows = np.flatnonzero(is_lone[cells.codes])
    rows = rows[(is_named[cells.codes[rows]] | (rows >= len(table) - _LAST_ROWS)) & (rows > 1)]
    if not len(rows) or not any(cells.values):
        return []
    columns, is_called = [], is_named[cells.codes[rows]]
    for column in {*range(len(table.names))} - {label, *table.samples}:
        if (values := table.plain.get(column)) is None:
            cells = table.cells(column)
            is_called |= [bool(_TOTAL.search(cells.values[code])) for code in cells.codes[rows]]
            values = np.array(list(map(numerals.any_number, cells.values)))[cells.codes]
        columns.append(values)
    totals: list[int] = []
    for row, is_total in zip(rows.tolist(), is_called, strict=True):
        is_sum, is_mean = list[bool](), list[bool]()
        for values in (values for values in columns if abs(values[row]) > 0):
            above, part = np.delete(values[:row], totals), values[max([-1, *totals]) + 1 : row]
            sums = [np.nansum(above), np.nansum(part), np.nansum(above) / len(above)]
            is_close = np.isclose(sums, values[row], rtol=5e-3 if is_total else 1e-5)
            is_sum, is_mean = [*is_sum, any(is_close[:2])], [*is_mean, is_close[2]]
        is_evident = len(is_sum) > 1 and all(is_sum) and row > _LAST_ROWS
        if is_evident or (is_total and is_sum and (any(is_sum) or all(is_mean))):
            totals.append(row)
    return totals


def _with_last_rows(table: TextTable, is_labelled: bool) -> TextTable:
    """The table with those of its `notes` that are a label, or a value that is also above them."""
    above = set(table.some_cells(0).values if is_labelled or 0 not in table.plain else ())
    has_prose = any(map(_PROSE.search, above))
    has_gaps = table.lines[-1] - table.lines[0] >= len(table)
    rows = {}
    for turn, (line, (first, *rest)) in enumerate(table.notes, 1):
        is_apart = not rest or (line > table.lines[-1] + turn and not has_gaps)
        is_note = is_apart or (_PROSE.search(first) and not has_prose)
        if tidy(first) in above or (is_labelled and not is_note):
            rows[line] = first
    if ignored := listing(line for line, _ in table.notes if line not in rows):
        _LOG.warning("%s: ignored the notes on line %s.", table.name, ignored)
    if not rows:
        return table

    def typed(column: int) -> Cells:
        return Cells.of(table.typed(column).tolist() + ["" if column else v for v in rows.values()])

    plain = {c: np.append(values, [np.nan] * len(rows)) for c, values in table.plain.items() if c}
    lines = np.append(table.lines, list(rows))
    return dataclasses.replace(table, lines=lines, typed=typed, plain=plain)


def _places(table: TextTable, spec: InputSpec) -> list[int]:
    if not any(table.headers) and len(table.names) == len(spec.columns):
        _LOG.warning("%s has no header, so its columns are taken in the model's order.", table.name)
        return list(range(len(spec.columns)))
    return table.find_all([column.name for column in spec.columns])


def _by_position(table: TextTable, spec: InputSpec, label: int | None) -> np.ndarray:
    """Feeds a model that was trained on bare arrays, whose columns have no names."""
    places = [column for column in range(len(table.names)) if column != label]
    wanted = math.prod(spec.shape)
    if len(places) > wanted:
        places = [column for column in places if not features.why_useless(table, column)]
    if len(places) != wanted:
        raise DataError(
            f"The model takes {wanted:,} numbers a row, shaped {spec.shape}, but {table.name} has "
            f"{len(places):,} columns of features. If one holds labels, set label_column."
        )
    rows = features.encode_features(table, places, [Column(table.names[c]) for c in places])
    try:
        return kind_of(spec).conform(rows.reshape(-1, *spec.shape))
    except DataError as error:
        raise DataError(f"{table.name}: {error}") from None
