"""Hands Keras local files to read and write, whether the user's are local or remote."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import tensorflow as tf

from tfboundary import paths
from tfboundary.errors import BoundaryError
from tfboundary.paths import Origin, PathLike


@contextlib.contextmanager
def reading(path: PathLike, origin: Origin) -> Iterator[PathLike]:
    """Yields what to give Keras in place of `path`, and notes in `origin` what was there."""
    if not _is_address(path):
        origin.note(path)
        yield paths.local(path)
    elif str(path).endswith((".keras", ".h5")):
        with _local_copy(path, "read") as copy:
            tf.io.gfile.copy(path, copy)
            origin.note(path, copy)
            yield copy
    else:
        yield path  # Shards, a folder or a hub's repository.


def write(
    save: Callable[..., None],
    path: PathLike,
    overwrite: bool,
    options: Mapping[str, object],
    origin: Origin,
) -> None:
    """Calls Keras's `save` or `save_weights` so that nothing is lost."""
    is_one_file = not options.get("max_shard_size") and options.get("zipped") is not False
    if not (is_one_file and overwrite):
        # Shards and folders cannot be swapped into place, and Keras asks before it overwrites.
        save(path if _is_address(path) else paths.local(path), overwrite, **options)
    elif not _is_address(path):
        with paths.atomic_path(path, origin) as scratch:
            save(scratch, **options)
    else:
        with _local_copy(path, "write") as copy:
            if origin.knows(path) and tf.io.gfile.exists(path):
                tf.io.gfile.copy(path, copy)
            with origin.replacing(path, copy):
                save(copy, **options)
                tf.io.gfile.copy(copy, path, overwrite=True)


def _is_address(path: PathLike) -> bool:
    return "://" in str(path) and paths.is_remote(path)


@contextlib.contextmanager
def _local_copy(path: PathLike, action: str) -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder, os.path.basename(path))
    except tf.errors.OpError as error:
        raise BoundaryError(f"Cannot {action} {path}: {error.message}") from error
