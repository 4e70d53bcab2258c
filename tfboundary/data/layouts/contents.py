"""Decides what a folder, an archive or a table's file holds: examples' files, or tables."""

import contextlib
import dataclasses
import functools
import itertools
import os
import re
from pathlib import Path

from tfboundary.data import archives
from tfboundary.data.arrays import idx
from tfboundary.data.examples import Examples
from tfboundary.data.layouts.collection import FileCollection
from tfboundary.data.layouts.lists import FileList, Finder
from tfboundary.data.media import MEDIA, PHOTOS, medium_of
from tfboundary.data.reading import File, Parts, ReadOptions, Source, Tree, ending, listing, on_disk
from tfboundary.data.tables import libsvm
from tfboundary.data.tables.cells import TextTable
from tfboundary.data.tables.formats import open_table
from tfboundary.data.tables.table_examples import table_examples
from tfboundary.data.words import says_nothing, split_in, words_in
from tfboundary.errors import DataError

# Of the same table in several formats, the earliest here is read.
_FORMATS = (
    ".csv .tsv",
    ".parquet",
    ".arff",
    ".xlsx",
    ".data .train .test .trn .tst",
    ".jsonl",
    ".txt",
)
_RANK = {end: rank for rank, ends in enumerate(_FORMATS) for end in ends.split()}
_BY_PRODUCT = re.compile(r"(?i)readme|licen[cs]e|submi|predict|result|history|(\b|_)logs?(\b|_)")
_MOST_LISTS = 24


def open_tree(tree: Tree, name: str, folder: Path | None, stack: contextlib.ExitStack) -> Source:
    """The splits of a `folder`, or of an archive if that is None."""
    if source := idx.open_idx(tree, name):
        return source
    medium = medium_of([path[-1] for path in tree])
    packed = [path for path in tree if archives.is_archive(path[-1])]
    if len(packed) > sum(bool(medium and medium.owns(path[-1])) for path in tree):
        # Beside a table, an archive may be anything.
        with contextlib.suppress(*[DataError] * bool(_tables(tree))):
            tree = archives.unpacked(tree, packed, stack)
        medium = medium_of([path[-1] for path in tree])
    tables = _tables(tree)
    if medium:
        owned = [path for path in tree if medium.owns(path[-1])]
        finder = functools.cache(lambda: Finder(owned, folder))
        read = {} if not tables else _readable_tables(tree)
        lists = {p: FileList.of(t, finder(), p, split_in(p[-1])) for p, t in read.items()}
        rest = {path: opener for path, opener in tree.items() if not lists.get(path)}
        found = list(filter(None, lists.values()))
        files = FileCollection(name, rest, medium, found, finder() if found else None, not folder)
        rows = max((len(table) for p, table in read.items() if _split(p) == "train"), default=0)
        if found or not (rows > len(owned) or (any(map(_split, read)) and not files.has_classes())):
            return files.source()
    by_split: dict[str | None, list[Parts]] = {}
    best = [path for path in tables if _rank(path) == _rank(tables[0])]
    for path in best:
        by_split.setdefault(_split(path, len(best) > 1), []).append(path)
    if len(by_split) > 1:
        by_split.pop(None, None)
    if not by_split or (None in by_split and ending(best[0][-1]) == ".txt"):
        held = listing(sorted(map("/".join, tree)), most=6) or "no files"
        nouns = ", ".join(medium.noun for medium in MEDIA)
        raise DataError(
            f"{name} has no {nouns}, IDX files or train.csv; it holds {held}. Put examples in a "
            "folder for each class, or name the data file itself."
        )
    for split, paths in by_split.items():
        if len(paths) > 1 and not all(re.search(r"\d-of-\d.*\.parquet$", p[-1]) for p in paths):
            raise DataError(
                f"{name} has several {f'{split} ' if split else ''}tables: "
                f"{listing(map('/'.join, paths), 6)}. Pass the one that you mean."
            )
    return {
        split: functools.partial(read_table, [File("/".join(p), tree[p]) for p in paths], folder)
        for split, paths in by_split.items()
    }


def _tables(tree: Tree) -> list[Parts]:
    return sorted((path for path in sorted(tree) if ending(path[-1]) in _RANK), key=_rank)


def _rank(path: Parts) -> tuple[bool, bool, int, int]:
    is_by_product = bool(_BY_PRODUCT.search(path[-1]))
    return is_by_product, not _split(path), len(path), _RANK[ending(path[-1])]


def _split(path: Parts, is_paired: bool = True) -> str | None:
    named = split_in(path[-1]) or split_in("".join(path[-2:-1]))
    return named or ("train" if is_paired and ending(path[-1]) == ".data" else None)


def _readable_tables(tree: Tree) -> dict[Parts, TextTable]:
    """The tables that may be lists. Where there are very many, they are notes on single files."""
    tables: dict[Parts, TextTable] = {}
    paths = sorted((p for p in _tables(tree) if not _BY_PRODUCT.search(p[-1])), key=len)
    for _, level in itertools.groupby(paths, len):
        for path in alike if len(alike := list(level)) <= _MOST_LISTS else ():
            try:
                tables[path] = open_table([File("/".join(path), tree[path])])
            except DataError:
                if says_nothing(Path(path[-1]).stem, "metadata labels") and _rank(path)[3] == 0:
                    raise
    return tables


def read_table(shards: list[File], folder: Path | None, options: ReadOptions) -> Examples:
    """The examples in a table, or in the files that it names, which may lie in `folder`."""
    if ending(shards[0].name) not in (".parquet", ".xlsx") and libsvm.is_libsvm(shards[0]):
        return libsvm.read_libsvm(shards[0], options)
    known = [column.name for column in options.spec.columns] if options.spec else []
    table = open_table(shards, known)
    if table.embedded and not known:
        rest = [c for c in range(len(table.names)) if table.cells(c).values != [""]]
        labels = FileList(table, [], [], rest, True).labels(options)
        named = zip(
            table.embedded, [None] * len(table) if labels is None else labels.tolist(), strict=True
        )
        files = [dataclasses.replace(file, label=label) for file, label in named if label != ""]
        return PHOTOS.read(files, options)
    texts = (table.cells(c).values[:20] for c in range(len(table.names)) if c not in table.plain)
    medium = medium_of([value for values in texts for value in values]) if not known else None
    if folder and not known and (medium or len(table.names) == 2):
        at = tuple(table.name.split("/"))
        finder = Finder([], folder)
        if not ((listed := FileList.of(table, finder, at, "train")) and _exists(listed, folder)):
            beside = _files_beside(folder, Path(table.name).stem)
            medium = medium or medium_of([path[-1] for path in beside])
            finder = Finder(filter(lambda p: medium and medium.owns(p[-1]), beside), folder)
            listed = FileList.of(table, finder, at, split_in(table.name) or "train")
        if listed and medium:
            listed.splits = ["train"] * len(table)
            tree = {path: on_disk(folder.joinpath(*path)) for path in listed.paths}
            return FileCollection(table.name, tree, medium, [listed], finder).source()["train"](
                options
            )
    return table_examples(table, options)


def _exists(listed: FileList, folder: Path) -> bool:
    return any(os.path.isfile(folder.joinpath(*path)) for path in listed.paths[:200])


def _files_beside(folder: Path, stem: str) -> Tree:
    """The files in `folder`, and in those of its folders that are named as a list's would be."""

    def is_related(name: str) -> bool:
        return name == stem or any(says_nothing(word, stem) for word in words_in(name))

    with contextlib.suppress(OSError):
        return archives.folder_tree(folder, is_related)
    return {}
