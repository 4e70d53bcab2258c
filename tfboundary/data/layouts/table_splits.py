"""Which of the tables in a folder or an archive are its splits, and which may be lists."""

import dataclasses
import itertools
import re
from collections.abc import Collection
from pathlib import Path

import numpy as np

from tfboundary.data.reading import File, Parts, Tree, ending, listing
from tfboundary.data.tables.cells import TextTable
from tfboundary.data.tables.formats import open_table
from tfboundary.data.tables.label_column import named_as_labels
from tfboundary.data.words import (
    INPUT_WORDS,
    LABEL_WORDS,
    is_generic,
    split_in,
    split_named,
    words_in,
)
from tfboundary.errors import DataError

# Of the same table in several formats, the earliest here is read.
_FORMATS = ".csv .tsv|.parquet|.arff|.xlsx|.data .dat .train .test .trn .tst .tra .tes|.jsonl|.txt"
_RANK = {end: rank for rank, ends in enumerate(_FORMATS.split("|")) for end in ends.split()}
_BY_PRODUCT = re.compile(r"(?i)readme|licen[cs]e|submi|predict|result|history|(\b|_)logs?(\b|_)")
_SHARD = re.compile(r"(?i)(\d-of-\d|(^|/)(part|data|chunk|shard)?[-._]?\d|=.*/).*\.parquet$")
_MOST_LISTS = 24


def split_of(path: Parts) -> str | None:
    folders = [part for part in path[:-1] if "=" not in part or part.startswith("split=")]
    return split_in(path[-1]) or split_in("".join(folders[-1:]))


def _rank(path: Parts) -> tuple[bool, int, int]:
    end = ending(path[-1])
    return not (split_of(path) or end == ".data"), len(path), _RANK.get(end, len(_RANK))


def table_paths(tree: Tree, others: tuple[str, ...] = ()) -> list[Parts]:
    return sorted(path for path in tree if ending(path[-1]) in (*_RANK, *others))


def table_splits(tree: Tree, name: str) -> dict[str | None, list[File]]:
    """The file of each split, or its shards, or a file of inputs and one of their labels."""
    proper = [path for path in table_paths(tree) if not _BY_PRODUCT.search(path[-1])]
    paths = [path for path in table_paths(tree) if ending(path[-1]) != ".txt" or split_of(path)]
    if not paths or "train" in map(split_of, proper):
        paths = proper
    paths = paths or table_paths(tree, (".json",))
    best = min(map(_rank, paths), default=None)
    paths = [path for path in paths if _rank(path) == best]
    found: dict[str | None, list[File]] = {}
    for path in paths:
        split = split_of(path) or ("train" if any(map(split_of, paths)) else None)  # adult.data
        found.setdefault(split, []).append(File("/".join(path), tree[path]))
    for split, files in found.items():
        words = [{*words_in(Path(file.name).stem)} for file in files]
        labels = [file for file, own in zip(files, words, strict=True) if own & LABEL_WORDS]
        rest = [file for file in files if file not in labels]
        named = [file for file in rest if split_named(Path(file.name).stem)]
        inputs = named or [f for f in rest if INPUT_WORDS & {*words_in(Path(f.name).stem)}] or rest
        if len(inputs) == len(labels) == 1:
            files[:] = *inputs, *labels
        elif len(named) == 1:
            files[:] = named
        elif len(files) > 1 and not all(_SHARD.search(file.name) for file in files):
            raise DataError(
                f"{name} has several {f'{split} ' if split else ''}tables: "
                f"{listing((file.name for file in files), 6)}. Pass the one that you mean."
            )
    return found


def open_split(files: list[File], known: Collection[str]) -> TextTable:
    """What `table_splits` found for a split, as one table."""
    if len(files) == 1 or all(_SHARD.search(file.name) for file in files):
        return open_table(files, known)
    table, beside = open_table(files[:1], known), open_table(files[1:])
    if named_as_labels(table, [*range(len(table.names))]):
        return table
    # Rows are matched by a column that both files have, and otherwise by their order.
    keys = [c for c, header in enumerate(beside.headers[:-1]) if header and header in table.headers]
    # pandas writes a 0 over labels that have no name.
    has_header = beside.cells(0).values[0] == "0" and len(beside) > len(table)
    rows = np.arange(int(has_header), len(beside))
    if keys:
        place = {key: row for row, key in enumerate(beside.cells(keys[0]).tolist())}
        own = table.cells(table.headers.index(beside.headers[keys[0]])).tolist()
        rows = np.array([place[key] for key in own if key in place], int)
    if len(rows) != len(table) or len(beside.names) > 2:
        raise DataError(
            f"{beside.name} must have one label for each of the {len(table):,} rows of "
            f"{table.name}, but has {len(rows):,} rows and {len(beside.names)} columns."
        )
    last, labels = len(table.names), beside.cells(len(beside.names) - 1).take(rows)
    return dataclasses.replace(
        table,
        headers=[*table.headers, (beside.headers[-1] or "label") * any(table.headers)],
        typed=lambda column: labels if column == last else table.typed(column),
        declared_label=last,
    )


def possible_lists(tree: Tree, is_needed: bool) -> dict[Parts, TextTable]:
    """Where a level of the tree has very many tables, they are notes on single files instead."""
    paths = sorted(
        (p for p in table_paths(tree, (".json", ".labels")) if not _BY_PRODUCT.search(p[-1])),
        key=len,
    )
    levels = [list(level) for _, level in itertools.groupby(paths, len)]
    tables = {}
    for path in (path for level in levels if len(level) <= _MOST_LISTS for path in level):
        try:
            tables[path] = open_table([File("/".join(path), tree[path])])
        except DataError:
            is_meant = is_generic(Path(path[-1]).stem, "metadata labels")
            if is_needed and is_meant and ending(path[-1]) not in (".txt", ".json"):
                raise
    return tables
