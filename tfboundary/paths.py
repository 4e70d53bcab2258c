"""Users' paths, and writes that lose nothing: they are atomic, take turns and leave no copy."""

import contextlib
import glob
import hashlib
import logging
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from tfboundary.errors import BoundaryError

PathLike = str | os.PathLike[str]

_LOG = logging.getLogger("tfboundary")
# `Path` turns gs://bucket into gs:/bucket. A single letter is a drive.
_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+:[/\\]")
# Characters of a name kept in its companions' names, which must fit in 255 bytes.
_TAIL = 60


def is_remote(path: PathLike) -> bool:
    return bool(_SCHEME.match(os.fspath(path)))


def local(path: PathLike) -> Path:
    """A user's path with `~` expanded. Every path that we take goes through this."""
    if is_remote(path):
        raise BoundaryError(
            f"{path} is a remote address, which only .keras and .weights.h5 files can have. "
            "Use a local path, and copy the files yourself."
        )
    return Path(os.path.expanduser(path))


def real(path: PathLike) -> Path:
    """The one name of a local file, whatever links lead to it."""
    return Path(os.path.realpath(local(path)))


@contextlib.contextmanager
def os_errors(action: str, path: PathLike) -> Iterator[None]:
    """Turns the system's refusal to read or write into an error for the user."""
    try:
        yield
    except OSError as error:
        raise BoundaryError(f"Cannot {action} {path}: {error.strerror or error}.") from error


class Origin:
    """The files that an object was loaded from, as it last saw them.

    Where a path is remote, `copy` is a local file with its content.
    """

    def __init__(self) -> None:
        self._digests: dict[str, bytes | None] = {}

    def note(self, path: PathLike, copy: Path | None = None) -> Self:
        """Call this before reading, so that a change in between counts as one."""
        with os_errors("read", path):
            self._digests[_identity(path)] = _digest(copy or real(path))
        return self

    def knows(self, path: PathLike) -> bool:
        return _identity(path) in self._digests

    @contextlib.contextmanager
    def replacing(self, path: PathLike, copy: Path | None = None) -> Iterator[None]:
        """Refuses to write a loaded file that has changed since, and else notes what is written."""
        known = self.knows(path)
        if known and _digest(copy or real(path)) not in (self._digests[_identity(path)], None):
            raise BoundaryError(
                f"{path} has changed since it was loaded, and saving would undo that change. "
                "Load it again and repeat your edit, or save under another name."
            )
        yield
        if known:
            self.note(path, copy)


@contextlib.contextmanager
def locked(path: PathLike) -> Iterator[Path]:
    """Keeps other threads and processes from writing `path`, and yields its real name."""
    import filelock  # It takes as long to import as a small model takes to load.

    target = real(path)
    lock_path = target.with_name(f".{target.name[-_TAIL:]}.lock")
    lock = filelock.FileLock(lock_path, is_singleton=True)
    with os_errors("write", path):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=2)
        except filelock.Timeout:
            _LOG.info("Waiting for another program to finish with %s.", path)
            lock.acquire()
    try:
        yield target
    finally:
        # Whoever then locks the deleted file is sent back to the name by filelock.
        if lock.lock_counter == 1:
            _remove(lock_path)
        lock.release()


@contextlib.contextmanager
def atomic_path(path: PathLike, origin: Origin | None = None) -> Iterator[Path]:
    """Yields a scratch path that replaces `path` once the block ends without an error.

    It lies in a folder that only its owner can open, which the next write removes if need be.

    Raises:
        BoundaryError: `path` cannot be written, or is `origin` and has been changed by another.
    """
    with locked(path) as target, os_errors("write", path), (origin or Origin()).replacing(path):
        remove_scratch(target)
        folder = target.with_name(f".{os.urandom(4).hex()}.{target.name[-_TAIL:]}")
        folder.mkdir(mode=0o700)
        try:
            yield (scratch := folder / target.name)
            with open(scratch, "rb+") as written:
                if target.is_file():
                    shutil.copymode(target, scratch)
                os.fsync(written.fileno())
            os.replace(scratch, target)
        finally:
            _remove(folder)


def write_atomically(path: PathLike, content: bytes, origin: Origin | None = None) -> None:
    with atomic_path(path, origin) as scratch:
        scratch.write_bytes(content)


def remove_scratch(path: PathLike) -> None:
    """Deletes what writers of `path` left behind when they were killed."""
    with locked(path) as target:
        for each in target.parent.glob(f".{'[0-9a-f]' * 8}.{glob.escape(target.name[-_TAIL:])}"):
            _remove(each)


def check_ending(path: PathLike, *endings: str) -> None:
    """Keeps a slip in a name from replacing a file of another kind."""
    # Keras refuses its own ending in capitals.
    name = os.fspath(path) if ".keras" in endings else local(path).name.lower()
    if not name.endswith(endings):
        raise BoundaryError(
            f"That will be a {endings[0]} file, so {path} must end in {endings[0]}."
        )


def check_output(path: PathLike, ending: str) -> None:
    """Fails now, rather than after the work is done."""
    import tempfile

    check_ending(path, ending)
    if ending == ".keras" and "://" in os.fspath(path):
        return
    if os.path.isdir(local(path)):
        raise BoundaryError(f"Cannot write {path}: it is a folder.")
    folder = existing_folder(path)
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise BoundaryError(f"Cannot write {path}: {error.strerror} ({folder}).") from None


def existing_folder(path: PathLike) -> Path:
    """The nearest folder above `path` that is there already."""
    return next(parent for parent in local(path).absolute().parents if os.path.lexists(parent))


def check_room(path: PathLike, size: int) -> None:
    if (free := shutil.disk_usage(existing_folder(path)).free) < size:
        raise BoundaryError(
            f"The disk of {path} has {free / 1e6:,.1f} MB free, and this needs "
            f"{size / 1e6:,.1f} MB. Make room, or write somewhere else."
        )


def _identity(path: PathLike) -> str:
    return os.fspath(path if is_remote(path) else real(path))


def _digest(path: Path) -> bytes | None:
    if not path.is_file():
        return None
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
