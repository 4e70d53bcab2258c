"""Finds the splits and classes among the names in a photo folder or an archive of one."""

import functools
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO

from tfboundary.data.examples import Examples
from tfboundary.data.photos.photo_files import Photo, open_file, portable, read_photos, shared_start
from tfboundary.data.reading import (
    Options,
    Reader,
    Source,
    is_photo_name,
    listing,
    split_in,
    split_named,
)
from tfboundary.errors import DataError

_log = logging.getLogger("tfboundary")
_SYSTEM_NAMES = {
    "__macosx", "__pycache__", "thumbs.db", "ehthumbs.db", "desktop.ini", "@eadir", "icon\r",
    "$recycle.bin", "system volume information", "lost+found",
}  # fmt: skip

Parts = tuple[str, ...]
Files = Mapping[Parts, Callable[[], IO[bytes]]]
"""How to open each file, by the parts of its relative name."""


def is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _SYSTEM_NAMES


def open_folder(folder: Path) -> Source:
    files = {
        parts: functools.partial(open_file, os.path.join(folder, *parts))
        for parts in _walk(folder, (), frozenset())
    }
    return photo_source(files, str(folder), is_archive=False)


def _walk(folder: Path, above: Parts, ancestors: frozenset[Path]) -> Iterator[Parts]:
    real = folder.resolve()
    if real in ancestors:  # A link back up the tree.
        return
    with os.scandir(folder) as scan:
        entries = [entry for entry in scan if not is_hidden(entry.name)]
    for entry in entries:
        if entry.is_dir():
            yield from _walk(Path(entry.path), (*above, entry.name), ancestors | {real})
        elif entry.is_file() or not os.path.exists(entry.path):  # A broken link gets reported.
            yield (*above, entry.name)


def photo_source(files: Files, name: str, is_archive: bool) -> Source:
    photos = [parts for parts in files if is_photo_name(parts[-1])]
    if not photos:
        held = listing(sorted(portable("/".join(parts)) for parts in files), most=6) or "no files"
        raise DataError(
            f"{name} has no photos, IDX files or train.csv; it holds {held}. Put photos in a "
            "folder for each class, or name the data file itself."
        )
    root = _root(photos, is_archive)
    files = {p[len(root) :]: opener for p, opener in files.items() if p[: len(root)] == root}
    folders = _split_folders([parts[len(root) :] for parts in photos])
    if not folders:
        return {None: functools.partial(_read, files, (), [], name)}
    strays = sorted({parts[len(root)] for parts in photos} - set(folders))
    source: dict[str | None, Reader] = {}
    for folder, split in folders.items():
        if split in source:
            raise DataError(f"{name} has two {split} folders among {listing(folders)}. Merge them.")
        source[split] = functools.partial(_read, files, (folder,), strays, name)
    return source


def _root(photos: list[Parts], is_archive: bool) -> Parts:
    """The leading folders that only wrap the data."""
    shared = shared_start(parts[:-1] for parts in photos)
    for depth in range(len(shared), -1, -1):
        if _split_folders([parts[depth:] for parts in photos]):
            return shared[:depth]
    # An archive usually holds the folder that was packed. Any other lone folder is a class.
    return shared[:1] if is_archive and any(len(parts) > 2 for parts in photos) else ()


def _split_folders(photos: list[Parts]) -> dict[str, str]:
    """The top folders that are splits. A class may be called "train" too."""
    tops = sorted({parts[0] for parts in photos if len(parts) > 1})
    nested = {parts[0] for parts in photos if len(parts) > 2}
    found = {top: s for top in tops if (s := split_in(top) if top in nested else split_named(top))}
    are_several, are_all = len(set(found.values())) > 1, len(found) == len(tops)
    holds_classes = not nested.isdisjoint(found)
    return found if are_several + are_all + holds_classes >= 2 else {}


def _read(files: Files, top: Parts, strays: list[str], name: str, options: Options) -> Examples:
    if strays:
        _log.warning("Ignored in %s, as part of no split: %s", name, listing(map(portable, strays)))
    photos, others = [], []
    for parts in sorted(parts for parts in files if parts[: len(top)] == top):
        file_name, label = portable("/".join(parts)), portable("/".join(parts[len(top) : -1]))
        if is_photo_name(file_name):
            photos.append(Photo(file_name, label or None, files[parts]))
        elif label:
            others.append(file_name)
    if others:
        _log.warning("Ignored in %s, for not being named as photos: %s", name, listing(others))
    loose = [photo.name for photo in photos if photo.label is None]
    if loose and options.require_labels:
        if len(loose) == len(photos):
            raise DataError(
                f"The photos in {'/'.join((name, *top))} have no labels. Put them in a folder for "
                "each class, or pass a CSV file of path and label."
            )
        _log.warning("Ignored in %s, for being in no class folder: %s", name, listing(loose))
        photos = [photo for photo in photos if photo.label is not None]
    return read_photos(photos, options)
