"""Tables that name files, and may give their labels or splits."""

import collections
import dataclasses
import functools
import itertools
import logging
import os
import re
import urllib.parse
from collections.abc import Iterable, Mapping

import numpy as np

from tfboundary.data.kinds import Medium
from tfboundary.data.reading import Parts, ReadOptions, shared_start
from tfboundary.data.tables.cells import Cells, TextTable
from tfboundary.data.tables.features import LABEL_SOURCE
from tfboundary.data.tables.label_column import find_label, labels_in, named_as_labels, read_labels
from tfboundary.data.tables.numerals import spelling
from tfboundary.data.words import is_generic, split_in, split_named

_LOG = logging.getLogger("tfboundary")
_SAMPLE_ROWS = 200
_MOST_NAMESAKES = 8
_ID_HEADER = re.compile(r"(?i)(^|[\W_])id|id$|name|path|^$")
_PHOTO_ENDING = re.compile(r"(?i)\.(jpe?g|png|tiff?|bmp|dcm)$")
_LABEL_HEADER = re.compile(r"(?i)label|class|categor|species|breed|diagnos|choice")
# What a server puts before the name of an upload, to keep it apart from others.
_HASH = re.compile(r"(?i)(?<![^/])[\da-f]{8,}((-[\da-f]{4}){3}-[\da-f]{12})?[-_](?=[^/]+$)")


def path_in(cell: str) -> str:
    """A file's path, without what an address adds."""
    if "://" in cell or "?d=" in cell:  # Label Studio serves a local file as ...?d=PATH.
        cell = urllib.parse.unquote(cell.partition("?d=")[2] or cell.partition("?")[0])
    return cell.replace("\\", "/")


def _as_uploaded(tail: str) -> str:
    return _HASH.sub("", urllib.parse.unquote(tail)).replace(" ", "_")


class Finder:
    """Finds the file that a cell means, even with other folders or without its ending."""

    def __init__(self, paths: Iterable[Parts]) -> None:
        self.paths = set(paths)
        self._by_tail: dict[str, list[Parts]] = collections.defaultdict(list)
        for path in self.paths:
            for tail in ("/".join(path[start:]) for start in range(len(path))):
                self._by_tail[tail].append(path)
                self._by_tail[os.path.splitext(tail)[0]].append(path)
        self._folders = {part for path in self.paths for part in path[:-1]}
        self._is_nested = len({path[:-1] for path in self.paths}) > 1

    @functools.cached_property
    def _by_upload(self) -> dict[str, list[Parts]]:
        found = collections.defaultdict(list)
        for path in self.paths:
            found[_as_uploaded(path[-1])].append(path)
        return found

    def find(self, cell: str, near: Parts, split: str | None) -> Parts:
        """The path for a list in the folder `near`: as written, unless just one file suits best."""
        steps = tuple(part for part in path_in(cell).split("/") if part not in ("", "."))
        parts = steps or ("An empty cell",)
        # Photos are often converted after their list was written.
        tail = "/".join(parts)
        found = self._by_tail.get(tail) or self._by_tail.get(_PHOTO_ENDING.sub("", tail), [])
        # A path from another machine ends with one of ours.
        for path in (near + parts[start:] for start in range(1 if found else len(parts))):
            if path in self.paths:
                return path
        # Folders that are not here say nothing, but cat/1.jpg is not dog/1.jpg.
        if not found:
            here = tuple(itertools.takewhile(self._folders.__contains__, parts[-2::-1]))[::-1]
            alike = self._by_tail.get(parts[-1]) or self._by_upload.get(_as_uploaded(parts[-1]), [])
            found = [p for p in alike if p[-1 - len(here) : -1] == here or not self._is_nested]

        def nearness(path: Parts) -> tuple[int, bool]:
            return len(shared_start([near, path])), (split or "train") in map(split_in, path[:-1])

        if 1 < len(found) <= _MOST_NAMESAKES:
            found = [path for path in found if nearness(path) == max(map(nearness, found))]
        return found[0] if len(found) == 1 else near + parts


@dataclasses.dataclass
class FileList:
    """A table with a file's path, and maybe a split, for each row. `free` columns are the rest."""

    table: TextTable
    paths: list[Parts]
    splits: list[str | None]
    free: list[int]

    @functools.cached_property
    def is_official(self) -> bool:
        """Whether its name says that it is the data set's own. It then outranks folders."""
        name = self.table.name.rpartition("/")[2]
        if name.endswith(".txt"):  # These number the classes that the folders name.
            return False
        is_export = self.table.declared_label is not None or LABEL_SOURCE in self.table.headers
        return bool(split_in(name) or is_export or (name == "metadata.jsonl" and self.named))

    @functools.cached_property
    def named(self) -> list[int]:
        """The columns whose headers suggest labels."""
        alike = [column for column in self.free if _LABEL_HEADER.search(self.table.headers[column])]
        return named_as_labels(self.table, self.free) or alike

    def labels(self, options: ReadOptions) -> np.ndarray | None:
        table = self.table
        is_roboflow = table.name.endswith("_classes.csv")  # It omits classes that a split lacks.
        if options.label_column is None and not named_as_labels(table, self.free):
            if cells := self._one_hot(fewest=1 if is_roboflow else 2):
                return read_labels(table, cells, "just one of its class columns", options)
            if len(self.named) == 1:
                options = options._replace(label_column=table.names[self.named[0]])
        column = find_label(table, options, set(range(len(table.names))) - set(self.free))
        if column is None:
            return None
        codes = table.cells(column).codes
        for other in self.free if column in table.plain and not options.spec else ():
            pairs = np.unique([codes, table.cells(other).codes], axis=1)
            if other not in table.plain and pairs.shape[1] == len({*pairs[0]}) == len({*pairs[1]}):
                message = "%s: %r has names for the labels' numbers. Set label_column to use them."
                _LOG.warning(message, table.name, table.names[other])
        return labels_in(table, column, options)

    def _one_hot(self, fewest: int) -> Cells | None:
        spelled = {c: self.table.cells(c).mapped(str.lower).mapped(spelling) for c in self.free}
        columns = [c for c in self.free if {*spelled[c].values} <= {"0", "1", "false", "true"}]
        if len(columns) < fewest:
            return None
        flags = np.stack([np.isin(spelled[c].tolist(), ("1", "true")) for c in columns], axis=1)
        is_one = flags.sum(axis=1) == 1
        names = [self.table.names[column] for column in columns]
        codes = np.where(is_one, flags.argmax(axis=1), len(names))
        return Cells([*names, ""], codes) if is_one.mean() > 0.75 else None


def lists_among(
    tables: Mapping[Parts, TextTable], medium: Medium, paths: Iterable[Parts]
) -> list[FileList]:
    """The tables that name any of these files."""
    finder = Finder(paths if tables else ())
    lists = (as_list(table, medium, finder, p[:-1], split_in(p[-1])) for p, table in tables.items())
    return [each for each in lists if each and finder.paths & {*each.paths}]


def as_list(
    table: TextTable, medium: Medium, finder: Finder, near: Parts, split: str | None
) -> FileList | None:
    """The table as a list in the folder `near`, if a column of it names the finder's files."""

    def score(column: int) -> float:
        header = table.headers[column]
        # A column of numbers, such as epochs, may match the names of numbered files by chance.
        if column in table.plain and not (_ID_HEADER.search(header) or is_generic(header)):
            return 0
        values = table.cells(column).values
        sample = values[:: max(1, len(values) // _SAMPLE_ROWS)]
        share = sum(finder.find(cell, near, split) in finder.paths for cell in sample) / len(sample)
        if 2 * sum(medium.owns(path_in(cell)) for cell in sample) >= len(sample):
            # With features beside them, the names of absent files merely identify the rows.
            return 1 + share if share or len(table.names) <= 2 else 0
        return share if share > 0.5 and 2 * len(values) > len(table) else 0

    free = list(range(len(table.names)))
    if not score(column := max(free, key=score)):
        return None
    free.remove(column)
    cells = table.cells(column)
    found = {cell: finder.find(cell, near, split) for cell in cells.values}
    # Of two files that are listed, one being absent, the other does not stand in for it.
    claims = collections.Counter(found.values())
    for cell, path in found.items():
        written = tuple(path_in(cell).split("/"))
        is_exact = all(a in (b, ".") for a, b in zip(written[::-1], path[::-1], strict=False))
        if claims[path] > 1 and not is_exact:
            found[cell] = written
    paths = list(map(found.__getitem__, cells.tolist()))
    splits = [split] * len(table)
    for other in [] if split else sorted(set(free) - {*table.plain, *named_as_labels(table, free)}):
        if len(values := table.cells(other).values) > 1 and all(map(split_named, values)):
            splits = list(map(split_named, table.cells(other).tolist()))
            free.remove(other)
    return FileList(table, paths, splits, free)
