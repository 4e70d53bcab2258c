"""Examples from a table: its features and its labels."""

import dataclasses
import logging
import math
import re

import numpy as np

from tfboundary.data import checks
from tfboundary.data.examples import Examples
from tfboundary.data.reading import ReadOptions, listing, row_sources
from tfboundary.data.spec import Column, InputSpec
from tfboundary.data.tables import features
from tfboundary.data.tables.cells import Cells, TextTable
from tfboundary.data.tables.label_column import find_label, read_labels, respelled
from tfboundary.data.tables.text import tidy
from tfboundary.errors import DataError

_log = logging.getLogger("tfboundary")
# "Source: the shop" or "Exported by the till", but not "Cavalier King Charles Spaniel".
_PROSE = re.compile(r": |^[^a-z](?=.* [a-z])\S*( \S+){3}")


def table_examples(
    table: TextTable, options: ReadOptions, may_have_labels: bool = True
) -> Examples:
    spec = options.spec
    places = _places(table, spec) if spec and spec.columns else []
    label = find_label(table, options, set(places)) if may_have_labels else None
    table = _with_last_rows(table, is_labelled=label == 0) if table.notes else table
    labels, form = None, None
    if label is not None:
        cells = table.cells(label)
        if spec is None or spec.label_form:  # A model without one knows its labels as typed.
            cells = respelled(cells, spec.label_form if spec else None)
        labels = read_labels(table, cells, repr(table.names[label]), options)
        stops = {value.endswith(".") for value in cells.values if value}
        form = "x" + "." * stops.pop() if len(stops) == 1 else None
    if spec is None:
        inputs, columns = features.infer_features(table, label)
        label_name = None if label is None else table.names[label]
        spec = InputSpec("table", (len(columns),), "float32", columns, label_name, form)
    elif spec.columns:
        inputs = features.encode_features(table, places, spec.columns)
    else:
        inputs = _by_position(table, spec, label)
    sources, typed = row_sources(table.name, table.lines), None
    if options.keep_cells:
        headers = table.headers if any(table.headers) else table.names
        typed = [(h, np.array(table.typed(c).tolist(), object)) for c, h in enumerate(headers)]
    if labels is not None and not (kept := labels != "").all():
        inputs, labels, sources = inputs[kept], labels[kept], sources[kept]
        typed = typed and [(header, column[kept]) for header, column in typed]
    return Examples(inputs, labels, spec, sources, cells=typed)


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
        _log.warning("%s: ignored the notes on line %s.", table.name, ignored)
    if not rows:
        return table

    def typed(column: int) -> Cells:
        return Cells.of(table.typed(column).tolist() + ["" if column else v for v in rows.values()])

    plain = {c: np.append(values, [np.nan] * len(rows)) for c, values in table.plain.items() if c}
    lines = np.append(table.lines, list(rows))
    return dataclasses.replace(table, lines=lines, typed=typed, plain=plain)


def _places(table: TextTable, spec: InputSpec) -> list[int]:
    if not any(table.headers) and len(table.names) == len(spec.columns):
        _log.warning("%s has no header, so its columns are taken in the model's order.", table.name)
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
        return checks.conform(rows.reshape(-1, *spec.shape), spec)
    except DataError as error:
        raise DataError(f"{table.name}: {error}") from None
