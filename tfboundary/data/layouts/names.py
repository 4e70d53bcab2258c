"""The splits and labels that folders' and files' names give."""

import collections
import logging
import os
import re
from collections.abc import Collection, Iterable

from tfboundary.data.reading import Parts, listing, shared_start
from tfboundary.data.spec import InputSpec
from tfboundary.data.words import is_batch, is_generic, split_in
from tfboundary.errors import DataError

_LOG = logging.getLogger("tfboundary")
_OTHER_SPLIT = re.compile(r"(?i)(^|[\W_])(eval(uation)?|hold.?out|pred(ict)?|unlabell?ed)($|[\W_])")
_FOLD = re.compile(r"(?i)(cv[\W_]?)?(fold|split|cv)[\W_]*\d+")
_WORD = r"[^\W\d_]+"
_NAME_PATTERNS = (
    re.compile(r"^(.+)-!-\d+\."),  # Inside a Teachable Machine project.
    re.compile(r"^(?![\d\W_]+\.\w+$)([^.]+)\.(?!rf\.).+\."),  # cat.3kq0x7.jpg, but no date
    re.compile(rf"^(?=.*\d.*\.)({_WORD}(?:[ _-]{_WORD})*)\d*[\W_]"),  # great_dane_12.jpg
)


def find_root(folders: Collection[Parts], is_archive: bool) -> Parts:
    """The leading folders that only wrap the data."""
    shared = shared_start(folders)
    for depth in range(len(shared), -1, -1):
        if _split_tops([folder[depth:] for folder in folders]):
            return shared[:depth]
    # An archive usually holds the folder that was packed. Any other lone folder is a class.
    return shared[:1] if is_archive and any(len(folder) > 1 for folder in folders) else ()


def find_splits(folders: Collection[Parts], name: str) -> dict[Parts, tuple[str | None, Parts]]:
    """Each folder's split, and the rest of its path. A folder beside the splits is left out."""
    if tops := _split_tops(folders):
        if len(set(tops.values())) < len(tops):
            raise DataError(
                f"{name} has two folders for a split among {listing(tops)}. Merge them."
            )
        return {f: (tops[f[0]], f[1:]) for f in folders if f and f[0] in tops}
    # The splits may lie lower: below the classes, or in a folder that has strays beside it.
    found = {
        folder: (split_in(part), folder[:depth] + folder[depth + 1 :])
        for folder in folders
        for depth, part in reversed(list(enumerate(folder)))
        if split_in(part) and is_generic(part)
    }
    if len(folds := {part for folder in found for part in folder if _FOLD.fullmatch(part)}) > 1:
        raise DataError(f"{name} is split anew in each of {listing(sorted(folds), 3)}. Pass one.")
    is_divided = len(found) > 0.7 * len(folders) and len({s for s, _ in found.values()}) > 1
    return found if is_divided else {folder: (None, folder) for folder in folders}


def _split_tops(folders: Collection[Parts]) -> dict[str, str]:
    """The top folders that are splits. A class may be called "train" too."""
    tops = {folder[0]: split_in(folder[0]) for folder in sorted(folders) if folder}
    nested = {folder[0] for folder in folders if len(folder) > 1}
    counts = collections.Counter(tops.values())
    prefix = os.path.commonprefix(list(tops)) if len(tops) > 1 else ""  # noqa: RUF071
    found = {
        top: split
        for top, split in tops.items()
        if split
        and (top in nested or is_generic(top, beyond=prefix))
        # Of test and test2 the plain one counts, and dev1 beside dev2 is a class.
        and (counts[split] == 1 or not re.search(r"\d$", top))
    }
    if found and "train" not in found.values():
        found |= {top: "train" for top in tops if re.search(r"(?i)train[\W_]?val", top)}
    rest = [top for top in tops if top not in found and _OTHER_SPLIT.search(top)]
    if "train" in found.values() and "test" not in found.values():
        found |= {top: "test" for top in rest[:1] if re.search("(?i)eval|hold", top)}
    splits = {*found.values(), *rest}
    are_all = all(top in found or top in rest or is_generic(top) for top in tops)
    signs = len(splits) > 1, are_all, not nested.isdisjoint(found)
    return found if sum(signs) >= 2 or splits > {"train"} else {}


def folder_labels(
    places: Collection[tuple[str | None, Parts]], spec: InputSpec | None
) -> dict[tuple[str | None, Parts], str]:
    """The label of each (split, folder): its path without the levels that say nothing.

    Leading levels that all labels share are dropped, as far as they were for the model of `spec`.
    """
    branches = {(split, path[: n + 1]) for split, path in places for n in range(len(path))}
    children = collections.Counter((split, path[:-1]) for split, path in branches)

    def is_telling(split: str | None, path: Parts) -> bool:
        above, part = ("", *path)[-2:]
        is_filler = part == above or is_generic(part, above) or split == (split_in(part) or "")
        return children[split, path[:-1]] > 1 or not is_filler

    # "raw" says something at a level where any name does, and then in the other splits too.
    loud = {(split, len(path)) for split, path in branches if is_telling(split, path)}
    telling = {(len(path), path[-1]) for split, path in branches if (split, len(path)) in loud}
    telling = {(depth, part) for depth, part in telling if not _FOLD.fullmatch(part)}
    kept = {
        (split, path): tuple(part for depth, part in enumerate(path, 1) if (depth, part) in telling)
        for split, path in places
    }
    paths = set(filter(None, kept.values()))
    dropped = len(shared_start(path[:-1] for path in paths)) if spec or len(paths) > 1 else 0
    if spec:  # A model that knows no form has whole paths for labels.
        deepest = max(map(len, paths), default=0)
        levels = spec.label_form.count("/") + 1 if spec.label_form else deepest
        dropped = min(dropped, max(0, deepest - levels))
    return {place: "/".join(path[dropped:]) for place, path in kept.items()}


def check_subfolders(labels: Collection[str], name: str) -> None:
    """Subfolders are classes, unless they are evidently batches, masks or a copy of the rest."""
    tops = collections.Counter(label.partition("/")[0] for label in labels)
    deep = sorted(label for label in labels if "/" in label and tops[label.partition("/")[0]] > 1)
    flat = {label for label in labels if "/" not in label}
    below = {label.partition("/")[2] for label in deep}
    are_batches = any(map(is_batch, below))
    message = (
        f"{name} has subfolders ({listing(deep, 3)}) that may not be classes. Set "
        "--label_pattern='^(.+?)/' if each top folder is a class, or '(.+)/' if each subfolder is."
    )
    if below >= {"images", "masks"}:
        raise DataError(f"{message} To leave out the masks, set it to '(.+)/images/'.")
    if (flat and are_batches) or (len(flat) > 1 and below == flat):
        raise DataError(message)
    if deep and (flat or are_batches):
        _LOG.warning("%s For now, each subfolder is one.", message)


def matched_label(pattern: re.Pattern[str], path: Parts) -> str:
    """What the pattern takes from a file's name or, if it has a slash, from its path."""
    match = pattern.search(path[-1]) or ("/" in pattern.pattern and pattern.search("/".join(path)))
    return (match and match[1]) or ""


def name_pattern(
    files: Collection[Parts], training: Iterable[Parts] = ()
) -> re.Pattern[str] | None:
    """The usual way of putting a label in a name that these files follow, if there is one."""
    for pattern in _NAME_PATTERNS:
        counts = collections.Counter(matched_label(pattern, file) for file in files)
        if 10 * counts.pop("", 0) > len(files):
            continue
        known = {word for file in training for word in (matched_label(pattern, file), *file[:-1])}
        # Cameras write IMG_1.jpg, but only a person writes frame.1.jpg.
        fillers = (is_generic(word) for word in counts if word not in ("unknown", "train"))
        is_filler = any(fillers) if pattern is _NAME_PATTERNS[-1] else all(fillers)
        if not is_filler and (known & set(counts) if known else 2 <= len(counts) <= len(files) / 2):
            return pattern
    return None
