"""Files of one medium: which split each is in, and which rule gives its label."""

import collections
import dataclasses
import functools
import logging
import os
import re
from collections.abc import Collection
from typing import IO, NoReturn

import numpy as np

from tfboundary.data.each_file import attempt
from tfboundary.data.examples import Examples
from tfboundary.data.kinds import PHOTOS, Medium
from tfboundary.data.layouts import names
from tfboundary.data.layouts.lists import FileList
from tfboundary.data.reading import (
    File,
    Parts,
    ReadOptions,
    Source,
    Tree,
    UnlabelledError,
    ending,
    listing,
)
from tfboundary.data.tables.label_column import named_as_labels
from tfboundary.data.windows import undersampled
from tfboundary.data.words import is_batch

_LOG = logging.getLogger("tfboundary")
_FROM_NAMES = "name"
_Labels = dict[Parts, list[str]]
"""A list may name a file twice, or leave its label out."""

_MASK = r"(masks?|gt|ground.?truth|seg(mentation)?s?|annotations?|labels?|trimaps?)"
_MASK_NAME = re.compile(rf"(?i)[-_. ]{_MASK}(_\d+)?$|^{_MASK}[-_. ]")
_MASK_FOLDER = re.compile(rf"(?i)(^|[\W_]){_MASK}($|[\W_])")
_SAMPLED_MASKS, _SHADES, _FLAT_SHARE = 5, 2, 0.9


class FileCollection:
    """The files of a `tree` that are of one `medium`, and the `lists` that name them."""

    def __init__(
        self, name: str, tree: Tree, medium: Medium, lists: list[FileList], is_archive: bool
    ) -> None:
        self._name, self._tree, self._medium, self._lists = name, tree, medium, lists
        self._paths = sorted(path for path in tree if medium.owns(path[-1]))
        self._masks = _masks_among(tree, self._paths) if medium is PHOTOS else set()
        self._paths = [path for path in self._paths if path not in self._masks]
        self._root = names.find_root({path[:-1] for path in self._paths}, is_archive)
        folders = {path: path[len(self._root) : -1] for path in self._paths}
        places = names.find_splits(set(folders.values()), name)
        self._places = {path: places[f] for path, f in folders.items() if f in places}
        # A list that states a split says all that is in it. Folders place the other files.
        self._members: dict[str | None, dict[Parts, None]] = collections.defaultdict(dict)
        is_divided = any(split for split, _ in places.values())
        for each in (each for each in lists if each.is_official or not is_divided):
            for path, split in zip(each.paths, each.splits, strict=True):
                if split:
                    self._members[split][path] = None
        stated, taken = set(self._members), set().union(*self._members.values())
        for path, (split, _) in self._places.items():
            if taken and not split:
                if 2 * len(taken) > len(self._paths):
                    continue
                split = "train"  # Beside a list of a few for testing.
            if split not in stated and path not in taken:
                self._members[split][path] = None

    def source(self) -> Source:
        return {split: functools.partial(self._read, split) for split in self._members}

    def unlabelled(self, split: str | None) -> list[File]:
        return [File(self._shown(path), self._tree[path]) for path in self._members[split]]

    def has_classes(self) -> bool:
        folders = {folder for _, folder in self._places.values() if folder}
        return len(folders) > 1 or any(map(names.name_pattern, self._members.values()))

    def _read(self, split: str | None, options: ReadOptions) -> Examples:
        labels, form = self._labels(split, options)
        loose = [path for path in self._members[split] if path not in labels]
        if not options.require_labels:
            labels = {path: [""] for path in self._members[split]} | labels
        elif not any(labels.values()):
            raise UnlabelledError(
                f"The {f'{split} ' if split else ''}{self._medium.noun} in {self._name} have no "
                f"labels: {listing(map(self._shown, loose), 3)}. Put them in a folder for each "
                "class, list them in a CSV file of path and label, or set --label_pattern to a "
                "regular expression whose first group takes the label from such a name."
            )
        used = {path[:-1] for path in labels if len(path) > len(self._root) + 1 and not self._lists}
        others = [p for p in self._tree if p[:-1] in used and not self._medium.owns(p[-1])]
        for reason, paths in {
            "as masks": () if options.spec else self._masks,
            "as part of no split": set(self._paths).difference(*self._members.values()),
            f"for not being named as {self._medium.noun}": others,
            "for having no label": set(loose) - set(labels),
        }.items():
            if shown := listing(sorted(map(self._shown, paths)), 6):
                _LOG.warning("Ignored in %s, %s: %s", self._name, reason, shown)
        files = [
            File(self._shown(path), self._tree.get(path, _open_absent), label or None)
            for path in labels
            for label in labels[path]
        ]
        examples = self._medium.read(files, options)
        if options.spec:
            return examples
        spec = dataclasses.replace(examples.spec, label_form=form)
        return dataclasses.replace(
            undersampled(examples) if options.require_labels else examples, spec=spec
        )

    def _labels(self, split: str | None, options: ReadOptions) -> tuple[_Labels, str]:
        """Labels and their `InputSpec.label_form`, from the pattern, lists, folders or names."""
        paths, spec = self._members[split], options.spec
        if options.label_pattern:
            return self._matched(split, options.label_pattern), _FROM_NAMES
        label_of = names.folder_labels(set(self._places.values()), spec)
        places = {path: self._places[path] for path in paths if path in self._places}
        by_folder = {path: [label_of[place]] for path, place in places.items() if label_of[place]}
        classes = {label for (label,) in by_folder.values()}
        are_classes = len(classes) > 1 and not all(map(is_batch, classes))
        if listed := self._listed(split, by_folder if are_classes else {}, options):
            return listed, "x"
        # One folder is a class if a split holds it or it is to be enrolled. Else names come first.
        if len(classes) < (1 if split or (spec and spec.label_form != _FROM_NAMES) else 2):
            training = self._members.get("train", {}) if split != "train" else {}
            if pattern := names.name_pattern(paths, training):
                if options.require_labels:
                    _LOG.warning("%s: taking the labels from the files' names.", self._name)
                return self._matched(split, pattern), _FROM_NAMES
        if len(classes) < 2 and self._lists:
            return {}, "x"
        if not (classes or split) and (spec or (None, ("train",)) in label_of):
            return {path: ["/".join(folder)] for path, (_, folder) in places.items() if folder}, "x"
        if not spec:
            names.check_subfolders(classes if options.require_labels else (), self._name)
        return by_folder, "x" + "/x" * max((label.count("/") for label in classes), default=0)

    def _matched(self, split: str | None, pattern: re.Pattern[str]) -> _Labels:
        below = {path: (*folder, path[-1]) for path, (_, folder) in self._places.items()}
        found = {p: names.matched_label(pattern, below.get(p, p)) for p in self._members[split]}
        return {path: [label] for path, label in found.items() if label}

    def _listed(self, split: str | None, by_folder: _Labels, options: ReadOptions) -> _Labels:
        """The labels in the split's lists, other than in those that its folders outrank."""
        members, labels = self._members[split], _Labels()
        lists = [e for e in self._lists if {split, None} & {*e.splits} and members.keys() & e.paths]
        for each in sorted(lists, key=lambda each: (not each.is_official, not each.named)):
            is_asked_for = each.table.find(options.label_column or "") is not None
            # A test list is the training list less its labels, and any list may be mere notes.
            is_lesser = any(o.is_official and len(o.free) > len(each.free) for o in self._lists)
            has_rival = not each.is_official and (by_folder or names.name_pattern(members))
            named = (
                named_as_labels(each.table, each.free) if has_rival and by_folder else each.named
            )
            if not each.free or ((is_lesser or has_rival) and not (is_asked_for or named)):
                continue
            if (column := each.labels(options)) is None:
                continue
            found: _Labels = collections.defaultdict(list)
            for path, stated, label in zip(each.paths, each.splits, column.tolist(), strict=True):
                if stated in (None, split) and (path in members or path not in self._tree):
                    found[path] += [label] if label else []
            if has_rival and not is_asked_for:
                if _agree(found, by_folder):
                    continue
                _LOG.warning("%s: taking the labels from %s.", self._name, each.table.name)
            labels = found | labels
        return labels

    def _shown(self, path: Parts) -> str:
        return "/".join(path[len(self._root) :] if path[: len(self._root)] == self._root else path)


def _open_absent() -> NoReturn:
    raise OSError("no file, or more than one, has this name")


def _agree(listed: _Labels, by_folder: _Labels) -> bool:
    """Whether the folders are the list's classes, by any names, rather than mere batches."""
    tallies: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for path in listed.keys() & by_folder.keys():
        tallies[by_folder[path][0]].update(listed[path])
    agreeing = sum(max(tally.values(), default=0) for tally in tallies.values())
    return agreeing > 0.75 * sum(tally.total() for tally in tallies.values())


def _masks_among(tree: Tree, paths: list[Parts]) -> set[Parts]:
    """Pictures of hardly more than two shades that are named after a photo, or as its mask."""
    stems = {(path[:-1], os.path.splitext(path[-1])[0]) for path in paths}
    if len(stems) == len(paths) and not any(map(_is_marked, paths)):
        return set()
    namesakes: dict[str, list[Parts]] = collections.defaultdict(list)
    for path in paths:
        namesakes[_MASK_NAME.sub("", os.path.splitext(path[-1])[0])].append(path)
    # Whole families are judged by a few members, so that few files are decoded for this.
    families: dict[tuple, dict[Parts, Parts]] = collections.defaultdict(dict)
    for group in (group for group in namesakes.values() if len(group) > 1):
        photos = [path for path in group if not _is_marked(path)]
        folders = collections.defaultdict(list)
        for path in group:
            folders[path[:-1]].append(path)
        for path in group:
            beside = [other for other in folders[path[:-1]] if other != path]
            if twins := photos if _is_marked(path) and photos else beside:
                families[path[:-1], ending(path[-1]), _is_marked(path)][path] = twins[0]

    def are_flat(files: Collection[Parts]) -> list[bool]:
        some = list(files)[:: 1 + len(files) // _SAMPLED_MASKS]
        return [attempt(_is_flat, File("", tree[path])) is True for path in some]

    found = (f for f in families.values() if all(are_flat(f)) and not all(are_flat(f.values())))
    return set().union(*found)


def _is_marked(path: Parts) -> bool:
    return bool(
        _MASK_NAME.search(os.path.splitext(path[-1])[0]) or any(map(_MASK_FOLDER.search, path[:-1]))
    )


def _is_flat(stream: IO[bytes]) -> bool:
    from tfboundary.data.photos import pixels

    size, _ = pixels.peek(stream)[:2], stream.seek(0)
    counts = np.bincount(pixels.decode(stream, size)[0].ravel() // 8)
    return bool(np.sort(counts)[-_SHADES:].sum() >= _FLAT_SHARE * counts.sum())
