"""Decides what a folder, an archive or a table's file holds: examples' files, or tables."""

import contextlib
import dataclasses
import functools
import logging
import os
import re
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfboundary.data import archives
from tfboundary.data.arrays import idx
from tfboundary.data.examples import Examples
from tfboundary.data.kinds import (
    MEDIA,
    RECORDINGS,
    TEXTS,
    Medium,
    medium_for,
    medium_of,
    read_alone,
)
from tfboundary.data.layouts.collection import FileCollection
from tfboundary.data.layouts.lists import Finder, as_list, lists_among, path_in
from tfboundary.data.layouts.recordings import is_recording, open_recordings, read_recording
from tfboundary.data.layouts.table_splits import (
    open_split,
    possible_lists,
    split_of,
    table_paths,
    table_splits,
)
from tfboundary.data.reading import (
    File,
    Opener,
    ReadOptions,
    Source,
    Tree,
    from_paths,
    listing,
    on_disk,
)
from tfboundary.data.signals.series_files import Take
from tfboundary.data.spec import InputSpec
from tfboundary.data.tables import frames, libsvm
from tfboundary.data.tables.cells import TextTable
from tfboundary.data.tables.delimited import LINE
from tfboundary.data.tables.features import encode_features, why_useless
from tfboundary.data.tables.formats import open_table
from tfboundary.data.tables.label_column import named_as_labels
from tfboundary.data.tables.table_examples import table_examples
from tfboundary.data.words import is_generic, split_in, split_named, words_in
from tfboundary.errors import DataError

_LOG = logging.getLogger("tfboundary")
_FOLDER_OF_LISTS = re.compile(r"(?i)meta(data)?|annotations?|labels?|lists?|splits?|csv|docs?")
_SAMPLED_FILES, _SAMPLED_BYTES = 8, 2000


def open_tree(tree: Tree, name: str, folder: Path | None, stack: contextlib.ExitStack) -> Source:
    """The splits of a `folder`, or of an archive if that is None."""
    if arrays := idx.open_idx(tree, name):
        return arrays
    medium = medium_of([path[-1] for path in tree])
    packed = [path for path in tree if archives.is_archive(path[-1])]
    if len(packed) > sum(bool(medium and medium.owns(path[-1])) for path in tree):
        try:
            tree = archives.unpacked(tree, packed, stack)
        except DataError:
            if not any(map(split_of, table_paths(tree))):  # Beside a table it may be anything.
                raise
        medium = medium_of([path[-1] for path in tree])
    if source := _open_documents(tree, name, is_archive=folder is None):
        return source
    if source := open_recordings(tree, name, medium, is_archive=folder is None):
        return source
    if medium and (source := _open_files(tree, medium, name, is_archive=folder is None)):
        return source
    if tables := table_splits(tree, name):
        read = functools.partial(read_table, test=tables.get("test", ()))
        return {split: functools.partial(read, tables[split], folder) for split in tables}
    held = listing(sorted(map("/".join, tree)), most=6) or "no files"
    raise DataError(
        f"{name} has no {', '.join(medium.noun for medium in MEDIA)}, IDX files or train.csv; it "
        f"holds {held}. Put examples in a folder for each class, or name the data file itself."
    )


def _open_files(tree: Tree, medium: Medium, name: str, is_archive: bool) -> Source | None:
    """None if the files are only beside the data, as a table's plots are."""
    bare = FileCollection(name, tree, medium, [], is_archive)
    owned = [path for path in tree if medium.owns(path[-1])]
    tables = possible_lists(tree, is_needed=not bare.has_classes())
    if found := lists_among(tables, medium, owned):
        return FileCollection(name, tree, medium, found, is_archive).source()
    if not (any(map(split_of, tables)) or "train" in map(split_of, table_paths(tree))):
        return bare.source()
    # A table for training is the data if it has more rows than there are files, and is no log.
    rivals = [t for p, t in tables.items() if split_of(p) == "train" and t.find("epoch") is None]
    is_outnumbered = any(len(table) > len(owned) for table in rivals)
    return bare.source() if bare.has_classes() and not is_outnumbered else None


def read_table(
    shards: list[File], folder: Path | None, options: ReadOptions, test: Sequence[File] = ()
) -> Examples:
    """The examples in a table, or in the files that it names, which may lie in `folder`."""
    spec = options.spec
    wants_table = (
        options.require_labels or options.text_column or (spec and spec.text_column == LINE)
    )
    takes_text = spec and medium_for(spec) is TEXTS
    if takes_text and TEXTS.owns(shards[0].name) and not wants_table:
        return read_alone(TEXTS, shards[0], options)
    if libsvm.is_libsvm(shards[0]):
        return libsvm.read_libsvm(shards[0], options)
    known = [column.name for column in spec.columns] if spec else []
    if takes_text or options.text_column:
        known = [options.text_column or (spec and spec.text_column) or "text"]
    table = open_split(shards, known)
    if is_recording(table, options):
        return read_recording(table, options)
    if not known and (listed := _listed_examples(table, folder, options)):
        return listed
    every = list(range(len(table.names)))
    if test and not (options.spec or options.label_column or named_as_labels(table, every)):
        with contextlib.suppress(DataError):  # A competition withholds just the labels.
            given = open_table(test[:1])
            withheld = [column for column in every if given.find(table.names[column]) is None]
            if len(withheld) == 1 and any(table.headers):
                table.declared_label = withheld[0]
    return table_examples(table, options)


def read_frame(frame: Any, options: ReadOptions) -> Examples:
    """Integer labels stay integers, so that answers can be compared with the frame's."""
    table = frames.table_of(frame, has_model=bool(options.spec))
    # Where nothing speaks of labels, the caller holds them, and even "class" is a feature.
    may_have_labels = bool(options.require_labels or options.label_column or options.spec)
    if is_recording(table, options):
        examples = read_recording(table, options)
    else:
        examples = table_examples(table, options, may_have_labels)
    label = table.find(options.label_column or examples.spec.label_column or "")
    if examples.labels is None or label not in table.integers:
        return examples
    return dataclasses.replace(examples, labels=examples.labels.astype(np.int64))


def named_rows(inputs: Any, names: Sequence[str], spec: InputSpec) -> Examples | None:
    """None unless the inputs have names to match to a model's columns or channels."""
    if not frames.has_names(inputs, names):
        return None
    if spec.columns:
        table = frames.table_of(inputs, has_model=True)
        return Examples(encode_features(table, table.find_all(names), spec.columns), None, spec)
    each = inputs if isinstance(inputs, list | tuple) and frames.is_frame(inputs[0]) else [inputs]
    if frames.is_bare(each[0]):
        return None
    takes = [File("DataFrame", Take({"": frames.table_of(frame, True)})) for frame in each]
    options = ReadOptions(dataclasses.replace(spec, label_column=None), require_labels=False)
    return dataclasses.replace(RECORDINGS.read(takes, options), spec=spec)


def _listed_examples(
    table: TextTable, folder: Path | None, options: ReadOptions
) -> Examples | None:
    """None unless the table has files' names, or only a label and identifiers that may be such."""
    worded = (column for column in range(len(table.names)) if column not in table.plain)
    firsts = ((c, list(map(path_in, table.some_cells(c).values[:20]))) for c in worded)
    naming = (c for c, some in firsts if medium_of(some) or all(map(RECORDINGS.owns, some)))
    column = next(naming, None)
    cells = [] if column is None else list(map(path_in, table.cells(column).values))
    may_name = (name == "path" or why_useless(table, c) for c, name in enumerate(table.names))
    if not (cells or (len(table.names) == 2 and any(may_name))):
        return None
    tree = table.embedded or (_files_near(folder / table.name, cells) if folder else {})
    medium = medium_of(cells[:20] or [path[-1] for path in tree])
    if not (medium := medium or (RECORDINGS if cells else None)):
        return None
    split, finder = split_in(table.name) or "train", Finder(p for p in tree if medium.owns(p[-1]))
    if not (listed := as_list(table, medium, finder, (), split)):
        if column is not None and folder:
            message = "%s: the files in %r are not near it. To read them, pass the folder of both."
            _LOG.warning(message, table.name, table.names[column])
        return None
    tree = {path: tree[path] for path in listed.paths if path in tree}
    return FileCollection(table.name, tree, medium, [listed], False).source()[split](options)


def _files_near(table: Path, cells: list[str]) -> Tree:
    """The files at these paths from a table, or else in the folders named as a list's would be."""
    folder, stem = table.parent, table.stem
    is_apart = _FOLDER_OF_LISTS.fullmatch(folder.resolve().name)
    if is_apart and not any(os.path.exists(folder / path) for path in cells[:20]):
        folder = folder.resolve().parent
    if present := [path for path in cells if os.path.isfile(folder / path)]:
        named = zip(from_paths(present), present, strict=True)
        return {tuple(file.name.split("/")): on_disk(folder / path) for file, path in named}
    with contextlib.suppress(OSError):
        return archives.folder_tree(
            folder, lambda name: name == stem or any(is_generic(w, stem) for w in words_in(name))
        )
    return {}


def _open_documents(tree: Tree, name: str, is_archive: bool) -> Source | None:
    """A text in each file, if most are `.txt`, hold words, and are not named as splits."""
    paths = sorted(path for path in tree if TEXTS.owns(path[-1]))
    if len(paths) < 2 or 2 * len(paths) <= len(tree):
        return None
    usual = max(statistics.multimode(map(len, paths)))  # What lies above most of them is notes.
    paths = [path for path in paths if len(path) >= usual]
    if any(split_named(path[-1][: -len(".txt")]) == "train" for path in paths):
        return None
    sample = b"".join(_start(tree[path]) for path in paths[:: len(paths) // _SAMPLED_FILES + 1])
    if 2 * sum(map(sample.count, b"0123456789.,-")) >= len(b"".join(sample.split())):
        return None
    deep = {path: opener for path, opener in tree.items() if len(path) >= usual}
    return FileCollection(name, deep, TEXTS, [], is_archive).source()


def _start(opener: Opener) -> bytes:
    with opener() as stream:
        return stream.read(_SAMPLED_BYTES)
