"""Tells CSV files that are a recording each from those that are tables of examples."""

import dataclasses
import functools
import math
import statistics
from pathlib import PurePosixPath

from tfboundary.data.examples import Examples
from tfboundary.data.layouts.collection import FileCollection
from tfboundary.data.layouts.table_splits import table_splits
from tfboundary.data.media import RECORDINGS, Medium, medium_for, read_alone
from tfboundary.data.reading import File, ReadOptions, Source, Tree
from tfboundary.data.spec import InputSpec
from tfboundary.data.tables.cells import TextTable
from tfboundary.data.words import split_in, split_named
from tfboundary.errors import DataError


def open_recordings(tree: Tree, name: str, rival: Medium | None, is_archive: bool) -> Source | None:
    """None unless CSV files outnumber the `rival`'s, and have classes or make no table."""
    paths = [path for path in tree if RECORDINGS.owns(path[-1])]
    if len(paths) <= sum(bool(rival and rival.owns(path[-1])) for path in tree):
        return None
    depths = list(map(len, paths))
    top = min(depths)
    highest = [path for path in paths if len(path) == top]
    if len({path[:-1] for path in highest}) == 1 and any(split_in(p[-1]) for p in highest):
        return None  # There is a train.csv or the like.
    usual = max(statistics.multimode(depths))  # What lies above most of them is notes.
    deep = {path: opener for path, opener in tree.items() if len(path) >= usual}
    files = FileCollection(name, deep, RECORDINGS, [], is_archive)
    if files.has_classes():
        return files.source()
    try:
        table_splits(tree, name)
    except DataError as error:
        return {s: functools.partial(_read_if_meant, files, s, error) for s in files.source()}
    return None


def _read_if_meant(
    files: FileCollection, split: str | None, fault: DataError, options: ReadOptions
) -> Examples:
    """Only a model or a pattern can say that files without classes are not several tables."""
    if options.label_pattern or (options.spec and medium_for(options.spec) is RECORDINGS):
        return files.source()[split](options)
    raise DataError(
        f"{fault} If each is a recording, put them in a folder for each class, or set "
        "--label_pattern."
    )


def is_recording(table: TextTable, spec: InputSpec) -> bool:
    """A table for a model of windows may instead hold a whole window in each row."""
    return medium_for(spec) is RECORDINGS and len(table.names) < math.prod(spec.shape)


def read_recording(file: File, options: ReadOptions) -> Examples:
    """The only file in a folder, or one that is named by itself."""
    parent = PurePosixPath(file.name).parent.name
    label = parent if parent and not split_named(parent) else None
    return read_alone(RECORDINGS, dataclasses.replace(file, label=label), options)
