"""Atomic writes: a reader sees the old file or the new one, never part of either."""

import contextlib
import glob
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from tfboundary.errors import BoundaryError

PathLike = str | os.PathLike[str]


@contextlib.contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yields a scratch path that replaces `path` once the block ends without an error."""
    target = Path(os.path.realpath(path))
    # Writers such as Keras choose the format by the ending, so the name stays last.
    scratch = target.with_name(f".{os.urandom(4).hex()}.{target.name[-100:]}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with open(scratch, "rb+") as written:
            os.fsync(written.fileno())
        if target.is_file():
            shutil.copymode(target, scratch)
        os.replace(scratch, target)
    except OSError as error:
        raise BoundaryError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with contextlib.suppress(OSError):
            scratch.unlink()


def check_ending(path: PathLike, *endings: str) -> None:
    """Keeps a slip in a name from replacing a file of another kind."""
    # Keras refuses its own ending in capitals.
    name = os.fspath(path) if ".keras" in endings else os.fspath(path).lower()
    if not name.endswith(endings):
        raise BoundaryError(
            f"That will be a {endings[0]} file, so {path} must end in {endings[0]}."
        )


def existing_folder(path: PathLike) -> Path:
    """The nearest folder above `path` that is there already."""
    return next(parent for parent in Path(path).absolute().parents if os.path.lexists(parent))


def check_room(path: PathLike, size: int) -> None:
    if (free := shutil.disk_usage(existing_folder(path)).free) < size:
        raise BoundaryError(
            f"The disk of {path} has {free / 1e6:,.1f} MB free, and this needs "
            f"{size / 1e6:,.1f} MB. Make room, or write somewhere else."
        )


def remove_scratch(path: PathLike) -> None:
    """Deletes what writers of `path` left behind when they were killed."""
    target = Path(os.path.realpath(path))
    for scratch in target.parent.glob(f".{'[0-9a-f]' * 8}.{glob.escape(target.name[-100:])}"):
        scratch.unlink(missing_ok=True)


def write_atomically(path: PathLike, content: bytes) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)
