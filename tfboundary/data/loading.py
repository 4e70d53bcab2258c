"""Recognises a source and reads one of its splits."""

import contextlib
import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from tfboundary.data import limits
from tfboundary.data.examples import Examples
from tfboundary.data.reading import (
    SPLITS,
    Options,
    Source,
    is_photo_name,
    listing,
    split_in,
    split_named,
)
from tfboundary.data.spec import InputSpec
from tfboundary.errors import DataError
from tfboundary.paths import PathLike

_ARCHIVE_ENDINGS = (".zip", ".tar", ".tgz", ".tbz2", ".txz")
_IDX_NAME = re.compile(r"[-.]idx\d-ubyte(\.gz)?$")
_ADVICE = {
    **dict.fromkeys([".xlsx", ".xls", ".ods", ".numbers"], "Save the sheet as CSV."),
    **dict.fromkeys([".parquet", ".feather", ".json", ".jsonl"], "Convert it to CSV or .npz."),
    **dict.fromkeys([".pkl", ".pickle", ".h5", ".mat", ".pt"], "Save its arrays as .npz."),
    **dict.fromkeys([".keras", ".tflite"], "It is a model."),
}


def splits(source: PathLike) -> tuple[str, ...]:
    """Which of "train", "validation" and "test" a source has, without reading its examples.

    Empty for a source that is not divided into splits.
    """
    with _opened(source) as readers:
        return tuple(split for split in SPLITS if split in readers)


def load(
    source: PathLike,
    split: str | None = None,
    *,
    spec: InputSpec | None = None,
    label_column: str | None = None,
    image_size: int | tuple[int, int] | None = None,
    skip_unreadable: bool = False,
    require_labels: bool = True,
    progress: bool = False,
) -> Examples:
    """Reads labelled examples from a file, a folder or `tfds:NAME`.

    Args:
        source: Photos (a folder, an archive, or a CSV of path and label), a table (CSV, TSV or
            libsvm), arrays (.npz, .npy or a folder of IDX files) or `tfds:NAME`.
        split: "train", "validation" or "test". None means "train", or the only split. A source
            without splits gives all its rows, whatever this is.
        spec: A trained model's input, which the examples are brought to. None infers it.
        label_column: The table column with the labels, if it cannot be inferred.
        image_size: The side, or (height, width), that photos are resized to when there is no
            `spec`. By default it follows the photos, and is at most 224.
        skip_unreadable: Leave out photos that cannot be decoded and table rows without a label,
            with a warning, rather than raise.
        require_labels: If false, a source without labels loads too, with `labels` None.
        progress: Show a progress bar on stderr while photos are decoded.

    Raises:
        DataError: The source is missing, unreadable, ambiguous, or does not suit `spec`.
    """
    size = _height_and_width(image_size)
    options = Options(spec, label_column, size, skip_unreadable, require_labels, progress)
    with _opened(source) as readers:
        return readers[_chosen_split(readers, split, source)](options)


def _height_and_width(size: int | tuple[int, int] | None) -> tuple[int, int] | None:
    if size is None:
        return None
    sides = tuple(size) if isinstance(size, tuple | list) else (size, size)
    if len(sides) != 2 or not all(side in range(1, limits.MAX_IMAGE_SIDE + 1) for side in sides):
        raise DataError(
            f"image_size must be a side or (height, width) from 1 to {limits.MAX_IMAGE_SIDE}, "
            f"not {size!r}."
        )
    return int(sides[0]), int(sides[1])


def _chosen_split(readers: Source, split: str | None, source: PathLike) -> str | None:
    if None in readers or (split is None and len(readers) == 1):
        return next(iter(readers))
    chosen = split_named(split or "train")
    if chosen not in readers:
        present = listing(name for name in SPLITS if name in readers)
        raise DataError(f"{source} has no {split or 'train'!r} split. It has: {present}.")
    return chosen


@contextlib.contextmanager
def _opened(source: PathLike) -> Iterator[Source]:
    if not isinstance(source, str | os.PathLike) or source == "":
        found = "an empty name" if isinstance(source, str) else f"a {type(source).__name__}"
        raise DataError(f"A source is a file, a folder or tfds:NAME, but got {found}.")
    try:
        with contextlib.ExitStack() as stack:
            yield _open(os.fspath(source), stack)
    except OSError as error:
        name = error.filename or source
        raise DataError(f"Cannot read {name}: {error.strerror or error}.") from error
    except MemoryError as error:
        raise DataError(f"{source} does not fit in memory. Use a part of it.") from error


# Below, each reader is imported once it is chosen, which keeps a device's cold start short.


def _open(source: str, stack: contextlib.ExitStack) -> Source:
    if source.startswith("tfds:"):
        from tfboundary.data.arrays import tfds

        return tfds.open_tfds(source)
    path = Path(os.path.expanduser(source))
    if path.is_dir():
        return _open_folder(path)
    if not path.is_file():
        fault = "is not a regular file" if path.exists() else "does not exist"
        raise DataError(f"{source} {fault}. A source is a file, a folder or tfds:NAME.")
    with open(path, "rb") as file:
        start = file.read(512)
    ending = path.suffix.lower()
    if ending in _ADVICE:
        raise DataError(f"{path.name} cannot be read as data. {_ADVICE[ending]}")
    if is_photo_name(path.name) or start.startswith((b"\xff\xd8\xff", b"\x89PNG")):
        return {None: functools.partial(_read_one_photo, path)}
    if ending in (".npy", ".npz"):
        from tfboundary.data.arrays import npz

        return npz.open_npy(path) if ending == ".npy" else npz.open_npz(path)
    if _IDX_NAME.search(path.name):
        raise DataError(f"{path.name} is one IDX file. Pass the folder that holds it.")
    if ending in _ARCHIVE_ENDINGS or ".tar." in path.name.lower() or start.startswith(b"PK\x03"):
        from tfboundary.data import archives

        return archives.open_archive(path, stack)
    if ending in (".gz", ".bz2", ".xz", ".7z", ".rar"):
        raise DataError(f"{path.name} is compressed. Unpack it, and pass what it holds.")
    return {None: functools.partial(_read_text, path)}


def _open_folder(folder: Path) -> Source:
    from tfboundary.data.arrays import idx

    files = sorted(f for f in folder.iterdir() if not f.name.startswith(".") and f.is_file())
    if source := idx.open_idx(files):
        return source
    table_files: dict[str | None, Path] = {}
    for file in files:
        split = split_in(file.stem) if file.suffix.lower() in (".csv", ".tsv") else None
        if split and table_files.setdefault(split, file) != file:
            raise DataError(
                f"{folder} has two {split} tables, {table_files[split].name} and {file.name}. Pass "
                "the one that you mean."
            )
    if table_files:
        return {split: functools.partial(_read_text, file) for split, file in table_files.items()}
    from tfboundary.data import layouts

    return layouts.open_folder(folder)


def _read_one_photo(path: Path, options: Options) -> Examples:
    from tfboundary.data.photos import photo_files

    if options.require_labels:
        raise DataError(
            f"{path.name} is one photo, with no label. Pass a folder that holds a folder for each "
            "class, or a CSV file of path and label."
        )
    return photo_files.read_photos(photo_files.from_paths([path]), options)


def _read_text(path: Path, options: Options) -> Examples:
    from tfboundary.data.tables import libsvm, table_files, text

    with text.open_text(path) as file:
        read = libsvm.read_libsvm if libsvm.is_libsvm(file.read(2**16)) else table_files.read_csv
        file.seek(0)
        return read(file, path, options)
