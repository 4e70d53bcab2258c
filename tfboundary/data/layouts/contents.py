"""Decides what a folder, an archive or a table's file holds: examples' files, or tables."""

import contextlib
import functools
import os
from collections.abc import Sequence
from pathlib import Path

from tfboundary.data import archives
from tfboundary.data.arrays import idx
from tfboundary.data.examples import Examples
from tfboundary.data.layouts.collection import FileCollection
from tfboundary.data.layouts.lists import Finder, as_list
from tfboundary.data.layouts.recordings import is_recording, open_recordings, read_recording
from tfboundary.data.layouts.table_splits import possible_lists, split_of, table_paths, table_splits
from tfboundary.data.media import MEDIA, Medium, medium_of
from tfboundary.data.reading import File, ReadOptions, Source, Tree, from_paths, listing, on_disk
from tfboundary.data.tables import libsvm
from tfboundary.data.tables.cells import TextTable
from tfboundary.data.tables.features import why_useless
from tfboundary.data.tables.formats import open_table
from tfboundary.data.tables.label_column import named_as_labels
from tfboundary.data.tables.table_examples import table_examples
from tfboundary.data.words import says_nothing, split_in, words_in
from tfboundary.errors import DataError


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
    finder = Finder(owned if tables else ())
    lists = [as_list(table, medium, finder, p[:-1], split_in(p[-1])) for p, table in tables.items()]
    if found := [each for each in lists if each and finder.paths & {*each.paths}]:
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
    if libsvm.is_libsvm(shards[0]):
        return libsvm.read_libsvm(shards[0], options)
    known = [column.name for column in options.spec.columns] if options.spec else []
    table = open_table(shards, known)
    if options.spec and is_recording(table, options.spec):
        return read_recording(shards[0], options)
    if not known and (listed := _listed_examples(table, folder, options)):
        return listed
    every = list(range(len(table.names)))
    if test and not (options.spec or options.label_column or named_as_labels(table, every)):
        with contextlib.suppress(DataError):  # A competition withholds just the labels.
            given = open_table(test)
            withheld = [column for column in every if given.find(table.names[column]) is None]
            if len(withheld) == 1 and any(table.headers):
                table.declared_label = withheld[0]
    return table_examples(table, options)


def _listed_examples(
    table: TextTable, folder: Path | None, options: ReadOptions
) -> Examples | None:
    """None unless the table has files' names, or only a label and identifiers that may be such."""
    worded = (column for column in range(len(table.names)) if column not in table.plain)
    cells = next(
        (table.cells(c).values for c in worded if medium_of(table.some_cells(c).values[:20])), []
    )
    if not (cells or (len(table.names) == 2 and any(why_useless(table, c) for c in (0, 1)))):
        return None
    tree = table.embedded or (_files_near(folder / table.name, cells) if folder else {})
    if not (medium := medium_of(cells[:20] or [path[-1] for path in tree])):
        return None
    split, finder = split_in(table.name) or "train", Finder(p for p in tree if medium.owns(p[-1]))
    if not (listed := as_list(table, medium, finder, (), split)):
        return None
    tree = {path: tree[path] for path in listed.paths if path in tree}
    return FileCollection(table.name, tree, medium, [listed], False).source()[split](options)


def _files_near(table: Path, cells: list[str]) -> Tree:
    """The files at these paths from a table, or else in the folders named as a list's would be."""
    folder, stem, paths = table.parent, table.stem, (cell.replace("\\", "/") for cell in cells)
    if present := [path for path in paths if os.path.isfile(folder / path)]:
        named = zip(from_paths(present), present, strict=True)
        return {tuple(file.name.split("/")): on_disk(folder / path) for file, path in named}
    with contextlib.suppress(OSError):
        return archives.folder_tree(
            folder, lambda name: name == stem or any(says_nothing(w, stem) for w in words_in(name))
        )
    return {}
