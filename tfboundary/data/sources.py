"""Recognises a source and reads one of its splits."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from tfboundary._files import PathLike
from tfboundary.data import limits
from tfboundary.data.examples import Examples
from tfboundary.data.source import SPLITS, Options, Source, listing, split_named
from tfboundary.data.spec import InputSpec
from tfboundary.errors import DataError


def splits(source: PathLike) -> tuple[str, ...]:
    """Which of "train", "validation" and "test" a source has, without reading its examples.

    Empty for a source that is not divided into splits.
    """
    with _os_errors_explained(source):
        readers = _open(source)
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
            `spec`. By default their median size, at most 224.
        skip_unreadable: Leave out photos that cannot be decoded and table rows without a label,
            with a warning, rather than raise.
        require_labels: If false, a source without labels loads too, with `labels` None.
        progress: Show a progress bar on stderr while photos are decoded.

    Raises:
        DataError: The source is missing, unreadable, ambiguous, or does not suit `spec`.
    """
    size = _height_and_width(image_size)
    options = Options(spec, label_column, size, skip_unreadable, require_labels, progress)
    with _os_errors_explained(source):
        readers = _open(source)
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
def _os_errors_explained(source: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        name = error.filename or source
        raise DataError(f"Cannot read {name}: {error.strerror or error}.") from error


def _open(source: PathLike) -> Source:
    # Readers are imported once chosen, which keeps a device's cold start short.
    path = Path(os.fspath(source)).expanduser()
    if path.is_dir():
        from tfboundary.data import idx

        return idx.open_idx(list(path.iterdir()))
    from tfboundary.data import arrays

    return arrays.open_npy(path) if path.suffix == ".npy" else arrays.open_npz(path)
