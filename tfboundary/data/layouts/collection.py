"""Files of one medium: which split each is in, and which rule gives its label."""

import collections
import dataclasses
import functools
import logging
import os
from collections.abc import Sequence

from tfboundary.data.examples import Examples
from tfboundary.data.layouts import names
from tfboundary.data.layouts.lists import FileList, Finder
from tfboundary.data.media import Medium
from tfboundary.data.reading import (
    File,
    Parts,
    ReadOptions,
    Source,
    Tree,
    UnlabelledError,
    listing,
    shared_start,
)

_log = logging.getLogger("tfboundary")
_FROM_NAMES = "name"
_Labels = dict[Parts, list[str]]
"""A list may name a file twice, or leave its label out."""


@dataclasses.dataclass
class FileCollection:
    """The files of a `tree` that are of one `medium`, and the `lists` that name them."""

    name: str
    tree: Tree
    medium: Medium
    lists: Sequence[FileList]
    finder: Finder | None
    is_archive: bool = False

    def __post_init__(self) -> None:
        self.paths = sorted(path for path in self.tree if self.medium.owns(path[-1]))
        self.root = names.find_root({path[:-1] for path in self.paths}, self.is_archive)
        top = len(self.root)
        places = names.find_splits({path[top:-1] for path in self.paths}, self.name)
        self.places = {path: places[path[top:-1]] for path in self.paths if path[top:-1] in places}
        listed: dict[str | None, dict[Parts, None]] = collections.defaultdict(dict)
        for each in self.lists:
            for path, split in zip(each.paths, each.splits, strict=True):
                if split:
                    listed[split][path] = None
        taken = {path for paths in listed.values() for path in paths}
        self.members = {split: list(paths) for split, paths in listed.items()}
        for path, (split, _) in self.places.items():
            split = split or ("train" if taken else None)
            is_leftover = taken and not self.places[path][0] and 2 * len(taken) > len(self.paths)
            if not (split in listed or path in taken or is_leftover):
                self.members.setdefault(split, []).append(path)

    def source(self) -> Source:
        return {split: functools.partial(self._read, split) for split in self.members}

    def has_classes(self) -> bool:
        folders = {folder for _, folder in self.places.values() if folder}
        return len(folders) > 1 or any(map(names.name_pattern, self.members.values()))

    def _read(self, split: str | None, options: ReadOptions) -> Examples:
        paths, noun = self.members[split], self.medium.noun
        labels, form = self._labels(split, options)
        loose = [path for path in paths if path not in labels]
        if options.require_labels and len(loose) == len(paths):
            raise UnlabelledError(
                f"The {f'{split} ' if split else ''}{noun} in {self.name} have no labels: "
                f"{listing(map(self._shown, loose), 3)}. Put them in a folder for each class, list "
                "them in a CSV file of path and label, or set --label_pattern to a regular "
                "expression whose first group takes the label from such a name."
            )
        placed = {path for paths in self.members.values() for path in paths}
        folders = {path[:-1] for path in paths if path in labels and self.places.get(path, "  ")[1]}
        others = [p for p in self.tree if p[:-1] in folders and not self.medium.owns(p[-1])]
        self._ignore("as part of no split", [path for path in self.paths if path not in placed])
        self._ignore(f"for not being named as {noun}", [] if self.lists else sorted(others))
        self._ignore("for having no label", loose if options.require_labels else [])
        if not options.require_labels:
            labels = {path: [""] for path in paths} | labels
        far = len(shared_start(path[:-1] for path in labels if os.path.isabs(path[0])))
        files = [
            File(
                "/".join(path[far:]) if os.path.isabs(path[0]) else self._shown(path),
                self.tree[path]
                if path in self.tree or not self.finder
                else self.finder.opener(path),
                label or None,
            )
            for path in labels
            for label in labels[path]
        ]
        examples = self.medium.read(files, options)
        spec = options.spec or dataclasses.replace(examples.spec, label_form=form)
        return dataclasses.replace(examples, spec=spec)

    def _labels(self, split: str | None, options: ReadOptions) -> tuple[_Labels, str]:
        """By the first rule that gives any: the pattern, lists, folders or the files' names."""
        paths, spec, pattern = self.members[split], options.spec, options.label_pattern
        # A model that knows no form has the whole path in its labels.
        levels = spec and (spec.label_form.count("/") + 1 if spec.label_form else 10**6)
        label_of = names.folder_labels(set(self.places.values()), levels)
        by_folder = {p: [label] for p in paths if (label := label_of.get(self.places.get(p)))}
        classes = {label for (label,) in by_folder.values()}
        if not pattern and (listed := self._listed(split, by_folder, len(classes) > 1, options)):
            return listed, "x"
        may_be_class = self.places.get(paths[0], " ")[0] or (
            spec and spec.label_form != _FROM_NAMES
        )
        if not pattern and not (len(classes) > 1 or (classes and may_be_class)):
            training = self.members.get("train", []) if split != "train" else []
            if pattern := names.name_pattern(paths, training):
                message = "%s: taking the labels from the files' names. --label_pattern overrides."
                _log.log(
                    logging.WARNING if options.require_labels else logging.INFO, message, self.name
                )
        if pattern:
            below = {p: (*self.places.get(p, (None, p[:-1]))[1], p[-1]) for p in paths}
            found = {p: [label] for p in paths if (label := names.matched_label(pattern, below[p]))}
            return found, _FROM_NAMES
        if not classes and not split and (spec or paths[0][:-1] == ("train",)):
            # The one class that is to be enrolled may have any name.
            return {p: [label] for p in paths if (label := "/".join(self.places[p][1]))}, "x"
        if spec is None and options.require_labels:
            names.refuse_uneven(classes, self.name)
        levels = max((label.count("/") for label in classes), default=0)
        return by_folder if len(classes) > 1 or not self.lists else {}, "x" + "/x" * levels

    def _listed(
        self, split: str | None, by_folder: _Labels, has_classes: bool, options: ReadOptions
    ) -> _Labels:
        members, labels = set(self.members[split]), {}
        widest = max((len(each.free) for each in self.lists), default=0)
        for each in sorted(self.lists, key=lambda each: (not each.is_official, not each.named)):
            is_asked_for = each.table.find(options.label_column or "") is not None
            is_lesser = len(each.free) < widest or (has_classes and not each.is_official)
            is_elsewhere = members.isdisjoint(each.paths) or set(each.splits).isdisjoint(
                [split, None]
            )
            if is_elsewhere or not each.free or (is_lesser and not (is_asked_for or each.named)):
                continue
            try:
                column = each.labels(options)
            except UnlabelledError:
                if options.label_column and split in (None, "train") and not has_classes:
                    raise
                continue
            found: _Labels = collections.defaultdict(list)
            for path, row_split, label in zip(
                each.paths, each.splits, () if column is None else column.tolist(), strict=False
            ):
                if path in members or (path not in self.tree and row_split in (None, split)):
                    found[path] += [label] if label else []
            if each.is_official or is_asked_for or not (has_classes and _agree(found, by_folder)):
                labels = {**found, **labels}
        return labels

    def _shown(self, path: Parts) -> str:
        return "/".join(path[len(self.root) :] if path[: len(self.root)] == self.root else path)

    def _ignore(self, reason: str, paths: list[Parts]) -> None:
        if paths:
            _log.warning(
                "Ignored in %s, %s: %s", self.name, reason, listing(map(self._shown, paths), 6)
            )


def _agree(listed: _Labels, by_folder: _Labels) -> bool:
    """Whether the folders are the list's classes, by any names, rather than mere batches."""
    tallies: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for path in listed.keys() & by_folder.keys():
        tallies[by_folder[path][0]].update(listed[path])
    agreeing = sum(max(tally.values(), default=0) for tally in tallies.values())
    return agreeing >= 0.75 * sum(tally.total() for tally in tallies.values())
