"""Examples from a CSV or TSV file: rows of features, or a list of photos."""

import dataclasses
import functools
import logging
import math
import os
from pathlib import Path
from typing import TextIO

import numpy as np

from tfboundary.data import checks
from tfboundary.data.examples import Examples
from tfboundary.data.reading import Options, is_photo_name, row_sources
from tfboundary.data.spec import Column, InputSpec
from tfboundary.data.tables import features
from tfboundary.data.tables.cells import Table
from tfboundary.data.tables.delimited import read_table
from tfboundary.data.tables.label_column import find_label, read_labels
from tfboundary.errors import DataError

_log = logging.getLogger("tfboundary")


def read_csv(file: TextIO, path: Path, options: Options) -> Examples:
    spec = options.spec
    known = [column.name for column in spec.columns] if spec else []
    table = read_table(file, path.name, known)
    if not known and (found := _photo_column(table, path)):
        return _read_photo_list(table, *found, options)
    if spec is None:
        label = find_label(table, options)
        inputs, columns = features.infer_features(table, label)
        label_name = None if label is None else table.names[label]
        spec = InputSpec("table", (len(columns),), "float32", columns, label_name)
    elif spec.columns:
        places = _places(table, spec)
        label = find_label(table, options, set(places))
        inputs = features.encode_features(table, places, spec.columns)
    else:
        inputs, label = _read_by_position(table, spec, options)
    labels = read_labels(table, label, options)
    sources = row_sources(table.name, table.lines)
    if labels is not None and not (kept := labels != "").all():
        inputs, labels, sources = inputs[kept], labels[kept], sources[kept]
    return Examples(inputs, labels, spec, sources)


def _places(table: Table, spec: InputSpec) -> list[int]:
    if not any(table.headers) and len(table.names) == len(spec.columns):
        _log.warning("%s has no header, so its columns are taken in the model's order.", table.name)
        return list(range(len(spec.columns)))
    return table.finder.find_all([column.name for column in spec.columns])


def _read_by_position(
    table: Table, spec: InputSpec, options: Options
) -> tuple[np.ndarray, int | None]:
    """Feeds a model that was trained on bare arrays, whose columns have no names."""
    label = find_label(table, options)
    places = [column for column in range(len(table.names)) if column != label]
    wanted = math.prod(spec.shape)
    if len(places) > wanted:
        places = [c for c in places if not features.why_useless(table, c, table.cells(c))]
    if len(places) != wanted:
        raise DataError(
            f"The model takes {wanted:,} numbers a row, shaped {spec.shape}, but {table.name} has "
            f"{len(places):,} columns of features. If one holds labels, set label_column."
        )
    rows = features.encode_features(table, places, [Column(table.names[c]) for c in places])
    try:
        return checks.conform(rows.reshape(-1, *spec.shape), spec), label
    except DataError as error:
        raise DataError(f"{table.name}: {error}") from None


def _photo_column(table: Table, path: Path) -> tuple[int, Path] | None:
    """The column of image paths, if the table is a list of photos, and the folder they are in."""
    for column in range(len(table.names)):
        head = table.head(column)
        if not any(map(is_photo_name, head[:5])) or 2 * sum(map(is_photo_name, head)) < len(head):
            continue
        for folder in (path.parent, path.parent / path.stem, path.parent / "images"):
            if any(os.path.isfile(folder / name.replace("\\", "/")) for name in head):
                return column, folder
        # With features beside them, the names of absent files merely identify the rows.
        if len(table.names) <= 2:
            return column, path.parent
    return None


def _read_photo_list(table: Table, column: int, folder: Path, options: Options) -> Examples:
    from tfboundary.data.photos.photo_files import Photo, from_paths, open_file, read_photos

    labels = read_labels(table, find_label(table, options, {column}), options)
    cells = table.cells(column)
    names = [cells.values[code].replace("\\", "/") for code in cells.codes]
    photos: list[Photo] = []
    for row, photo in enumerate(from_paths(names)):
        label = None if labels is None else str(labels[row])
        if label != "":
            opener = functools.partial(open_file, folder / names[row])
            name = photo.name if names[row] else f"The path on line {table.lines[row]}"
            photos.append(dataclasses.replace(photo, name=name, label=label, open=opener))
    return read_photos(photos, options)
