"""Recognises a source and reads one of its splits."""

import contextlib
import dataclasses
import functools
import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Union

from tfboundary.data import class_names, limits
from tfboundary.data.examples import Examples
from tfboundary.data.kinds import PHOTOS, medium_of, read_alone
from tfboundary.data.reading import File, ReadOptions, Source, listing, on_disk, portable
from tfboundary.data.spec import InputSpec
from tfboundary.data.words import SPLITS, split_named
from tfboundary.errors import DataError
from tfboundary.paths import PathLike, local

if TYPE_CHECKING:
    import pandas as pd

Loadable = Union[PathLike, "pd.DataFrame"]
_IDX_NAME = re.compile(r"[-.]idx\d-ubyte(\.gz)?$")
_ADVICE = {
    **dict.fromkeys([".xls", ".ods", ".numbers"], "Save the sheet as .xlsx or CSV."),
    ".feather": "Convert it to CSV, Parquet or .npz.",
    **dict.fromkeys([".7z", ".rar"], "Unpack it, and pass what it holds."),
    **dict.fromkeys([".pkl", ".pickle", ".h5", ".mat", ".pt"], "Save its arrays as .npz."),
    **dict.fromkeys([".keras", ".tflite"], "It is a model."),
}


def splits(source: Loadable) -> tuple[str, ...]:
    """Which of "train", "validation" and "test" a source has, without reading its examples.

    Empty for a source that is not divided into splits.

    >>> np.savez("digits.npz", x_train=x[9:], y_train=y[9:], x_test=x[:9], y_test=y[:9])
    >>> list(tfb.data.splits("digits.npz"))
    ['train', 'test']
    """
    with _opened(source) as readers:
        return tuple(split for split in SPLITS if split in readers)


def load(
    source: Loadable,
    split: str | None = None,
    *,
    spec: InputSpec | None = None,
    label_column: str | None = None,
    image_size: int | tuple[int, int] | None = None,
    skip_unreadable: bool = False,
    require_labels: bool = True,
    progress: bool = False,
    label_pattern: str | None = None,
    keep_cells: bool = False,
    window: float | None = None,
    text_column: str | None = None,
) -> Examples:
    """Reads labelled examples from a file, a folder, `tfds:NAME` or a pandas DataFrame.

    Args:
        source: Photos, sounds or texts (a folder, an archive, or a list of path and label),
            recordings (CSV files in class folders), a table (CSV, .xlsx, Parquet, ARFF, libsvm or a
            DataFrame), arrays (.npz, .npy or IDX files) or `tfds:NAME`.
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
        label_pattern: A regular expression whose first group takes the label from a file's name
            or, if it has a slash, from its path below the split. It overrides folders and lists.
        keep_cells: Give a table's cells, as typed, in `Examples.cells`.
        window: How long one input is, of sounds or recordings, when there is no `spec`: in
            seconds, or in rows for recordings without times. By default it follows the files.
        text_column: The table column with the text to classify, if it cannot be inferred. "" has a
            table classified by its other columns.

    Raises:
        DataError: The source is missing, unreadable, ambiguous, or does not suit `spec`.

    >>> np.savez("digits.npz", x_train=x[9:], y_train=y[9:], x_test=x[:9], y_test=y[:9])
    >>> tfb.data.load("digits.npz", "test").inputs.shape
    (9, 8, 8)
    """
    if window is not None and not 0 < window <= limits.MAX_WINDOW:
        raise DataError(f"window must be a length in seconds or rows, above zero, not {window}.")
    size, pattern = _height_and_width(image_size), _compiled(label_pattern)
    options = ReadOptions(
        spec,
        label_column,
        size,
        skip_unreadable,
        require_labels,
        progress,
        pattern,
        keep_cells,
        window,
        text_column,
    )
    with _opened(source) as readers:
        examples = readers[_chosen_split(readers, split, source)](options)
    if spec is None or examples.labels is None:
        return examples
    labels = class_names.numbered(examples.labels, spec, are_names=True)
    return dataclasses.replace(examples, labels=labels)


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


def _compiled(pattern: str | None) -> re.Pattern[str] | None:
    with contextlib.suppress(re.error):
        if pattern is None or re.compile(pattern).groups:
            return re.compile(pattern) if pattern else None
    raise DataError(
        f"--label_pattern must be a regular expression with a group, such as '^([a-z]+)_', not "
        f"{pattern!r}."
    )


def _chosen_split(readers: Source, split: str | None, source: Loadable) -> str | None:
    if None in readers or (split is None and len(readers) == 1):
        return next(iter(readers))
    chosen = split_named(split or "train")
    if chosen not in readers:
        present = listing(name for name in SPLITS if name in readers)
        raise DataError(f"{source} has no {split or 'train'!r} split. It has: {present}.")
    return chosen


@contextlib.contextmanager
def _opened(source: Loadable) -> Iterator[Source]:
    if not isinstance(source, str | os.PathLike):
        from tfboundary.data.layouts import contents

        if contents.frames.is_frame(source):
            yield {None: functools.partial(contents.read_frame, source)}
            return
    if not isinstance(source, str | os.PathLike) or source == "":
        found = "an empty name" if isinstance(source, str) else f"a {type(source).__name__}"
        raise DataError(f"A source is a file, a folder, tfds:NAME or a DataFrame, but got {found}.")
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
    path = local(source)
    name, end, start = portable(path.name), path.suffix.lower(), b""
    if path.is_file():
        with open(path, "rb") as file:
            start = file.read(4)
        if end in _ADVICE:
            raise DataError(f"{name} cannot be read as data. {_ADVICE[end]}")
        if _IDX_NAME.search(name):
            raise DataError(f"{name} is one IDX file. Pass the folder that holds it.")
        if end in (".npy", ".npz"):
            from tfboundary.data.arrays import npz

            return npz.open_npy(path) if end == ".npy" else npz.open_npz(path)
        medium = PHOTOS if start.startswith((b"\xff\xd8\xff", b"\x89PNG")) else medium_of([name])
        if medium:
            return {None: functools.partial(read_alone, medium, File(name, on_disk(path)))}
    elif not path.is_dir():
        fault = "is not a regular file" if path.exists() else "does not exist"
        raise DataError(f"{source} {fault}. A source is a file, a folder or tfds:NAME.")
    from tfboundary.data import archives
    from tfboundary.data.layouts import contents

    if path.is_dir():
        return contents.open_tree(archives.folder_tree(path), source, path, stack)
    if archives.is_archive(name) or (start.startswith(b"PK\x03") and not end.startswith(".xls")):
        tree = archives.archive_tree(on_disk(path), name, stack)
        return contents.open_tree(tree, source, None, stack)
    return {None: functools.partial(contents.read_table, [File(name, on_disk(path))], path.parent)}
