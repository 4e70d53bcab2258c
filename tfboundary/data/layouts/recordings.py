"""Tells files that are recordings from those that are tables of examples, and finds the takes."""

import collections
import functools
import math
import re
from pathlib import PurePosixPath

from tfboundary.data.examples import Examples
from tfboundary.data.kinds import RECORDINGS, Medium, medium_for
from tfboundary.data.layouts.collection import FileCollection
from tfboundary.data.layouts.lists import lists_among
from tfboundary.data.layouts.names import matched_label
from tfboundary.data.layouts.table_splits import possible_lists, table_splits
from tfboundary.data.reading import File, Parts, ReadOptions, Source, Tree, UnlabelledError, ending
from tfboundary.data.signals.series_files import Take
from tfboundary.data.tables.cells import TextTable
from tfboundary.data.words import is_batch, is_generic, split_in, split_named
from tfboundary.errors import DataError

_SENSOR = re.compile(
    r"(?i)(?<![a-z])((linear|total|user)[ _]?)?(acc(el(erometer|eration)?)?|gyr(o|oscope)?"
    r"|mag(n|netometer)?|gravity|orientation|barometer|compass)([ _]?uncalibrated)?(?![a-z])"
)
_NOTE = r"(meta|metadata|annotations?|notes?|labels|info|device|summary|settings|config)"
_NOTES = re.compile(rf"(?i)(^|/)(meta(data)?/[^/]*|{_NOTE}([ _-]?{_NOTE})?\.\w+)$")
_DATE = re.compile(r"(19|20)\d\d\D?[01]\d\D?[0-3]\d")


def open_recordings(tree: Tree, name: str, rival: Medium | None, is_archive: bool) -> Source | None:
    """None unless such files outnumber the `rival`'s, and have labels or make no table."""
    paths = [p for p in tree if RECORDINGS.owns(p[-1]) and not _NOTES.search("/".join(p[-2:]))]
    if len(paths) <= sum(bool(rival and rival.owns(path[-1])) for path in tree):
        return None
    if not (takes := _takes({p: tree[p] for p in paths if _may_be_readings(p, tree)}, is_archive)):
        return None
    depths = collections.Counter(map(len, takes))
    usual = max(depths, key=lambda d: (depths[d], d))  # What lies above most of them is notes.
    deep = {path: opener for path, opener in takes.items() if len(path) >= usual}
    rest = {p: tree[p] for p in tree.keys() - (p for p in paths if len(p) >= usual)}
    if len(deep) > 2 and (lists := lists_among(possible_lists(rest, False), RECORDINGS, deep)):
        return FileCollection(name, deep, RECORDINGS, lists, is_archive).source()
    highest = [path for path in takes if len(path) == min(depths)]
    if len({path[:-1] for path in highest}) == 1 and any(split_in(p[-1]) for p in highest):
        return None  # There is a train.csv or the like.
    files = FileCollection(name, deep, RECORDINGS, [], is_archive)
    if files.has_classes() or any(isinstance(opener, Take) for opener in deep.values()):
        return files.source()
    try:
        table_splits(tree, name)
    except DataError as error:
        return {s: functools.partial(_read_if_meant, files, s, error) for s in files.source()}
    return None


def _may_be_readings(path: Parts, tree: Tree) -> bool:
    if ending(path[-1]) != ".json":
        return True
    with tree[path]() as stream:
        return b'"interval_ms"' in stream.read(2**12)


def _takes(tree: Tree, is_archive: bool) -> Tree:
    """The tree with one entry for the files of each take, in place of any folder of its own."""
    with_sensors = {path[:-1] for path in tree if _SENSOR.fullmatch(PurePosixPath(path[-1]).stem)}
    groups: dict[Parts, dict[str, Parts]] = collections.defaultdict(dict)
    for path in sorted(tree):
        stem = PurePosixPath(path[-1]).stem
        is_whole = path[:-1] in with_sensors and not re.search(r"\d", stem)
        sensor = stem if is_whole else found[0] if (found := _SENSOR.search(stem)) else ""
        groups[*path[:-1], path[-1].replace(sensor, "*", bool(sensor))][sensor] = path
    counts, takes = collections.Counter(key[:-1] for key in groups), Tree()
    for key, paths in groups.items():
        opener = Take({sensor: File(path[-1], tree[path]) for sensor, path in paths.items()})
        *folders, name = key if len(paths) > 1 else min(paths.values())
        own = folders[-1] if folders and counts[key[:-1]] == 1 else ""
        is_below_class = not all(map(is_generic, folders[is_archive:-1]))
        is_take = own and is_below_class and (len(paths) > 1 or re.search(r"\d", own))
        if is_take or _DATE.search(own) or (is_batch(own) and len(paths) > 1):
            name = f"{folders.pop()}/{name}"
        takes[*folders, name] = opener if len(paths) > 1 else tree[min(paths.values())]
    return takes


def _read_if_meant(
    files: FileCollection, split: str | None, fault: DataError, options: ReadOptions
) -> Examples:
    """Only a model or an option can say that files without classes are not several tables."""
    if not (options.label_pattern or _wants_windows(options)):
        raise DataError(
            f"{fault} If each is a recording, put them in a folder for each class, or set "
            "--label_pattern. If their rows have labels, set --window."
        )
    try:
        return files.source()[split](options)
    except UnlabelledError:  # Their rows may have labels.
        return RECORDINGS.read(files.unlabelled(split), options)


def _wants_windows(options: ReadOptions) -> bool:
    return medium_for(options.spec) is RECORDINGS if options.spec else options.window is not None


def is_recording(table: TextTable, options: ReadOptions) -> bool:
    """A table for a model of windows may instead hold a whole window in each row."""
    is_narrow = not options.spec or len(table.names) < math.prod(options.spec.shape)
    return _wants_windows(options) and is_narrow


def read_recording(table: TextTable, options: ReadOptions) -> Examples:
    """The only file in a folder, one that is named by itself, or a frame."""
    path = PurePosixPath(table.name)
    label = None if split_named(path.parent.name) else path.parent.name
    if options.label_pattern:
        label = matched_label(options.label_pattern, path.parts) or label
    return RECORDINGS.read([File(table.name, Take({"": table}), label or None)], options)
