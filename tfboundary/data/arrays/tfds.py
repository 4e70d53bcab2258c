"""Data sets from TensorFlow Datasets, named as `tfds:NAME`."""

import contextlib
import dataclasses
import functools
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from tfboundary.data import disk
from tfboundary.data.arrays.npz import array_examples
from tfboundary.data.examples import Examples
from tfboundary.data.kinds import PHOTOS
from tfboundary.data.reading import (
    DEFAULT_MAX_SIDE,
    File,
    ReadOptions,
    Source,
    UnlabelledError,
    library,
    listing,
)
from tfboundary.data.words import split_named
from tfboundary.errors import DataError

if TYPE_CHECKING:
    from tensorflow_datasets.core import DatasetBuilder, DatasetInfo

_BATCH = 1024


def open_tfds(source: str) -> Source:
    tfds = library("tensorflow_datasets", "tensorflow-datasets importlib_resources", source)
    with _failures_explained(source):
        builder = tfds.builder(source.removeprefix("tfds:"))
        if not builder.info.splits:
            builder.download_and_prepare()
    names = [str(name) for name in builder.info.splits]
    known: dict[str | None, str] = {s: name for name in names if (s := split_named(name))}
    if not known and len(names) != 1:
        raise DataError(f"{source} has the splits {listing(names)}, but no train or test split.")
    return {
        split: functools.partial(_read, builder, name, source)
        for split, name in (known or {None: names[0]}).items()
    }


@contextlib.contextmanager
def _failures_explained(source: str) -> Iterator[None]:
    try:
        with contextlib.redirect_stdout(sys.stderr):  # It prints its progress.
            yield
    except (DataError, MemoryError):
        raise
    except Exception as error:  # The library's errors, and the network's, share no base.
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0][:300]
        raise DataError(
            f"Cannot load {source}: {reason}\nCheck the name and the connection, or set "
            "TFDS_DATA_DIR to a folder that already holds it."
        ) from error


def _keys(info: "DatasetInfo", source: str, label_column: str | None) -> tuple[str, str]:
    """The names of the input and the label among the data set's features."""
    import tensorflow_datasets as tfds

    tensors = {k: f for k, f in info.features.items() if isinstance(f, tfds.features.Tensor)}
    images = [k for k, f in info.features.items() if isinstance(f, tfds.features.Image)]
    labels = [k for k, f in tensors.items() if isinstance(f, tfds.features.ClassLabel)]
    supervised = info.supervised_keys or (None, None)
    label = label_column or supervised[1] or (labels[0] if len(labels) == 1 else "label")
    others = images or [key for key in tensors if key != label]
    inputs = supervised[0] or (others[0] if len(others) == 1 else None)
    if label not in list(tensors) or inputs not in [*images, *tensors]:
        raise DataError(
            f"{source} has the features {listing(sorted(info.features.keys()))}. It needs one "
            "image or tensor and one label, which label_column can name."
        )
    return str(inputs), label


def _read(builder: "DatasetBuilder", split: str, source: str, options: ReadOptions) -> Examples:
    import tensorflow_datasets as tfds

    with _failures_explained(source):
        builder.download_and_prepare()
        x_key, y_key = _keys(builder.info, source, options.label_column)
        feature = builder.info.features[x_key]
        is_photo = isinstance(feature, tfds.features.Image) and (
            None in feature.shape
            or max(feature.shape) > DEFAULT_MAX_SIDE
            or options.image_size is not None
        )
        decoders = {x_key: tfds.decode.SkipDecoding()} if is_photo else None
        rows = builder.as_dataset(split=split, shuffle_files=False, decoders=decoders)
        pairs = rows.map(lambda row: (row[x_key], row[y_key]))
        if is_photo:
            examples = _read_photos(pairs.as_numpy_iterator(), source, options)
        else:
            batches = zip(*pairs.batch(_BATCH).as_numpy_iterator(), strict=True)
            x, y = map(np.concatenate, batches)
            examples = array_examples(x, y, source, options)
    if options.spec is None and (names := getattr(builder.info.features[y_key], "names", None)):
        spec = dataclasses.replace(examples.spec, class_names=tuple(names))
        examples = dataclasses.replace(examples, spec=spec)
    # A competition's test split has -1 for every label.
    if np.array_equal(np.unique(np.asarray(examples.labels)), [-1]):
        if options.require_labels:
            raise UnlabelledError(
                f"The {split} split of {source} has no labels. Use another split."
            )
        return dataclasses.replace(examples, labels=None)
    return examples


def _read_photos(
    pairs: Iterator[tuple[bytes, bytes | int]], source: str, options: ReadOptions
) -> Examples:
    spool, photos = disk.Spool(), []
    for row, (encoded, label) in enumerate(pairs):
        opener = functools.partial(disk.open_part, spool.file, spool.size, len(encoded))
        spool.append(encoded)
        plain = label.decode() if isinstance(label, bytes) else int(label)
        photos.append(File(f"{source}:{row}", opener, plain))
    return PHOTOS.read(photos, options)
