"""Decides what a folder, an archive or a table's file holds: examples' files, or tables."""

import contextlib
import functools
import os
from pathlib import Path

from tfboundary.data import archives
from tfboundary.data.arrays import idx
from tfboundary.data.examples import Examples
from tfboundary.data.layouts.collection import FileCollection
from tfboundary.data.layouts.lists import Finder, as_list
from tfboundary.data.layouts.recordings import is_recording, open_recordings, read_recording
from tfboundary.data.layouts.table_splits import possible_lists, split_of, table_paths, table_splits
from tfboundary.data.media import MEDIA, Medium, medium_of
from tfboundary.data.reading import (
    File,
    ReadOptions,
    Source,
    Tree,
    ending,
    from_paths,
    listing,
    on_disk,
)
from tfboundary.data.tables import libsvm
from tfboundary.data.tables.cells import TextTable
from tfboundary.data.tables.formats import open_table
from tfboundary.data.tables.table_examples import table_examples
from tfboundary.data.words import says_nothing, split_in, words_in
from tfboundary.errors import DataError


def open_tree(tree: Tree, name: str, folder: Path | None, stack: contextlib.ExitStack) -> Source:
    """The splits of a `folder`, or of an archive if that is None."""
    if source := idx.open_idx(tree, name):
        return source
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
        return {split: functools.partial(read_table, tables[split], folder) for split in tables}
    held = listing(sorted(map("/".join, tree)), most=6) or "no files"
    raise DataError(
        f"{name} has no {', '.join(medium.noun for medium in MEDIA)}, IDX files or train.csv; it "
        f"holds {held}. Put examples in a folder for each class, or name the data file itself."
    )


def _open_files(tree: Tree, medium: Medium, name: str, is_archive: bool) -> Source | None:
    """None if the files are only beside the data, as a table's plots are."""
    owned, tables = [path for path in tree if medium.owns(path[-1])], possible_lists(tree)
    finder = Finder(owned if tables else ())
    lists = {
        p: as_list(table, medium, finder, p[:-1], split_in(p[-1])) for p, table in tables.items()
    }
    rest = {path: opener for path, opener in tree.items() if not lists.get(path)}
    files = FileCollection(name, rest, medium, list(filter(None, lists.values())), is_archive)
    rivals = {split_of(p): table for p, table in tables.items() if p not in finder.paths}
    if any(lists.values()) or not any(rivals):
        return files.source()
    # A table for training is the data if it has more rows than there are files, and is no log.
    train = rivals.get("train")
    is_outnumbered = train and len(train) > len(owned) and train.find("epoch") is None
    return files.source() if files.has_classes() and not is_outnumbered else None


def read_table(shards: list[File], folder: Path | None, options: ReadOptions) -> Examples:
    """The examples in a table, or in the files that it names, which may lie in `folder`."""
    if ending(shards[0].name) not in (".parquet", ".xlsx") and libsvm.is_libsvm(shards[0]):
        return libsvm.read_libsvm(shards[0], options)
    known = [column.name for column in options.spec.columns] if options.spec else []
    table = open_table(shards, known)
    if options.spec and is_recording(table, options.spec):
        return read_recording(shards[0], options)
    words = (table.cells(c).values[:20] for c in range(len(table.names)) if c not in table.plain)
    medium = None if known else medium_of([value for values in words for value in values])
    if medium or (len(table.names) == 2 and not known):
        tree = table.embedded or (_files_near(table, folder, medium) if folder else {})
        medium = medium or medium_of([path[-1] for path in tree])
        finder = Finder(path for path in tree if medium and medium.owns(path[-1]))
        split = split_in(table.name) or "train"
        if medium and (listed := as_list(table, medium, finder, (), split)):
            tree = {path: tree[path] for path in listed.paths if path in tree}
            return FileCollection(table.name, tree, medium, [listed], False).source()[split](
                options
            )
    return table_examples(table, options)


def _files_near(table: TextTable, folder: Path, medium: Medium | None) -> Tree:
    """The files at the table's paths, or else in the folders named as a list's would be."""
    folder, stem = (folder / table.name).parent, Path(table.name).stem
    for column in range(len(table.names)):
        if (
            medium
            and column not in table.plain
            and any(map(medium.owns, table.cells(column).values[:20]))
        ):
            paths = [cell.replace("\\", "/") for cell in table.cells(column).values]
            if paths := [path for path in paths if os.path.isfile(folder / path)]:
                named = zip(from_paths(paths), paths, strict=True)
                return {tuple(file.name.split("/")): on_disk(folder / p) for file, p in named}
    with contextlib.suppress(OSError):
        return archives.folder_tree(
            folder, lambda name: name == stem or any(says_nothing(w, stem) for w in words_in(name))
        )
    return {}
