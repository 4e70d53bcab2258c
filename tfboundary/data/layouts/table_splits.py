"""Which of the tables in a folder or an archive are its splits, and which may be lists."""

import itertools
import re
from pathlib import Path

from tfboundary.data.reading import File, Parts, Tree, ending, listing
from tfboundary.data.tables.cells import TextTable
from tfboundary.data.tables.formats import open_table
from tfboundary.data.words import says_nothing, split_in, split_named
from tfboundary.errors import DataError

# Of the same table in several formats, the earliest here is read.
_FORMATS = ".csv .tsv|.parquet|.arff|.xlsx|.data .dat .train .test .trn .tst .tra .tes|.jsonl|.txt"
_RANK = {end: rank for rank, ends in enumerate(_FORMATS.split("|")) for end in ends.split()}
_BY_PRODUCT = re.compile(r"(?i)readme|licen[cs]e|submi|predict|result|history|(\b|_)logs?(\b|_)")
_SHARD = re.compile(r"\d-of-\d.*\.parquet$")
_MOST_LISTS = 24


def split_of(path: Parts) -> str | None:
    return split_in(path[-1]) or split_in("".join(path[-2:-1]))


def _rank(path: Parts) -> tuple[bool, int, int]:
    end = ending(path[-1])
    return not (split_of(path) or end == ".data"), len(path), _RANK[end]


def table_paths(tree: Tree) -> list[Parts]:
    return sorted(path for path in tree if ending(path[-1]) in _RANK)


def table_splits(tree: Tree, name: str) -> dict[str | None, list[File]]:
    """The file, or the shards, of each split."""
    proper = [path for path in table_paths(tree) if not _BY_PRODUCT.search(path[-1])]
    paths = [path for path in table_paths(tree) if ending(path[-1]) != ".txt" or split_of(path)]
    if not paths or "train" in map(split_of, proper):
        paths = proper
    best = min(map(_rank, paths), default=None)
    paths = [path for path in paths if _rank(path) == best]
    found: dict[str | None, list[File]] = {}
    for path in paths:
        split = split_of(path) or ("train" if any(map(split_of, paths)) else None)  # adult.data
        found.setdefault(split, []).append(File("/".join(path), tree[path]))
    for split, files in found.items():
        files[:] = [file for file in files if split_named(Path(file.name).stem)] or files
        if len(files) > 1 and not all(_SHARD.search(file.name) for file in files):
            raise DataError(
                f"{name} has several {f'{split} ' if split else ''}tables: "
                f"{listing((file.name for file in files), 6)}. Pass the one that you mean."
            )
    return found


def possible_lists(tree: Tree, is_needed: bool) -> dict[Parts, TextTable]:
    """Where a level of the tree has very many tables, they are notes on single files instead."""
    paths = sorted((p for p in table_paths(tree) if not _BY_PRODUCT.search(p[-1])), key=len)
    levels = [list(level) for _, level in itertools.groupby(paths, len)]
    tables = {}
    for path in (path for level in levels if len(level) <= _MOST_LISTS for path in level):
        try:
            tables[path] = open_table([File("/".join(path), tree[path])])
        except DataError:
            is_meant = says_nothing(Path(path[-1]).stem, "metadata labels")
            if is_needed and is_meant and ending(path[-1]) != ".txt":
                raise
    return tables
