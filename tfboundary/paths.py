"""Users' paths, and writes that lose nothing: they are atomic, take turns and leave no copy."""

import collections
import contextlib
import glob
import logging
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Self

from tfboundary.errors import BoundaryError

PathLike = str | os.PathLike[str]

_LOG = logging.getLogger("tfboundary")
# `Path` turns gs://bucket into gs:/bucket. A single letter is a drive.
_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+:[/\\]")
# Characters of a name kept in its companions' names, which must fit in 255 bytes.
_TAIL = 60
# The files last read as data, which a list or a link may have led to, and no write may replace.
_SOURCES = collections.deque[int](maxlen=200_000)


def is_remote(path: PathLike) -> bool:
    return bool(_SCHEME.match(os.fspath(path)))


def is_local(name: str) -> bool:
    """Whether a name, which may also be a built-in's or a hub's, is that of a file here."""
    return os.path.exists(os.path.expanduser(name.removeprefix("file://")))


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


def open_source(path: PathLike) -> IO[bytes]:
    """Opens a file of the user's data, which this process will then not write over."""
    file = open(path, "rb")  # noqa: SIM115
    _SOURCES.append(_version(os.fstat(file.fileno())))
    return file


class Origin:
    """The files that an object was loaded from or saved to, as it last saw them.

    Where a path is remote or names several files, `copy` is a local file that changes with it.
    """

    def __init__(self) -> None:
        self._digests: dict[str, bytes | None] = {}

    def note(self, path: PathLike, copy: Path | None = None) -> Self:
        """Call this before reading, so that a change in between counts as one."""
        with os_errors("read", path):
            self._digests[_identity(path)] = _digest(copy or real(path))
        return self

    def read(self, path: PathLike) -> bytes:
        """For a file that stays in memory. Its content then stands in for its digest."""
        with os_errors("read", path):
            content = self._digests[_identity(path)] = local(path).read_bytes()
        return content

    def knows(self, path: PathLike) -> bool:
        return _identity(path) in self._digests

    @contextlib.contextmanager
    def replacing(self, path: PathLike, copy: Path | None = None) -> Iterator[None]:
        """Refuses to write a known file that has changed since, and else notes what is written."""
        if self.knows(path):
            with os_errors("read", path):
                file, seen = copy or real(path), self._digests[_identity(path)]
                if _digest(file) not in (seen, None) and file.read_bytes() != seen:
                    raise changed_since_loading(path)
        yield
        self.note(path, copy)


def changed_since_loading(path: PathLike) -> BoundaryError:
    return BoundaryError(
        f"{path} has changed since it was loaded or last saved, and saving would undo that change. "
        "Load it again and repeat your edit, or save under another name."
    )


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

    It may be made a folder, or be given companions such as shards: nothing is moved into place
    until all is written. It lies in a folder of its own, which the next write removes if need be.

    Raises:
        BoundaryError: `path` cannot be written, was read as data, or is `origin` and has been
            changed by another.
    """
    guard = origin.replacing(path) if origin else contextlib.nullcontext()
    with locked(path) as target, os_errors("write", path), guard:
        _spare_sources(path, ())
        remove_scratch(target)
        folder = target.with_name(f".{os.urandom(4).hex()}.{target.name[-_TAIL:]}")
        # On Windows, mkdir(mode=0o700) would give its owner-only ACL to the file for good.
        folder.mkdir()
        try:
            with contextlib.suppress(OSError):  # Some file systems have no modes.
                folder.chmod(folder.stat().st_mode & ~0o077)
            yield (scratch := folder / target.name)
            written = sorted(filter(Path.is_file, folder.rglob("*")), key=scratch.__eq__)
            moves = {file: target.parent / file.relative_to(folder) for file in written}
            for file, place in moves.items():
                with open(file, "rb+") as opened:
                    if place.is_file():
                        shutil.copymode(place, file)
                    os.fsync(opened.fileno())
                place.parent.mkdir(parents=True, exist_ok=True)
            for file, place in moves.items():
                os.replace(file, place)
        finally:
            _remove(folder)


def write_atomically(path: PathLike, content: bytes) -> None:
    with atomic_path(path) as scratch:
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


def check_output(path: PathLike, ending: str, sources: Iterable[object] = ()) -> None:
    """Fails now, rather than after the work is done.

    Args:
        path: The file to be written.
        ending: What its name must end in.
        sources: What the same job reads, or lists of that. None may be, or hold, `path`.
    """
    import tempfile

    check_ending(path, ending)
    if ending == ".keras" and "://" in os.fspath(path):
        return
    if os.path.isdir(local(path)):
        raise BoundaryError(f"Cannot write {path}: it is a folder.")
    _spare_sources(path, sources)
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


def _spare_sources(path: PathLike, sources: Iterable[object]) -> None:
    if not (target := local(path)).is_file():
        return
    listed = (each for s in sources for each in (s if isinstance(s, list | tuple) else [s]))
    names = (os.path.expanduser(each) for each in listed if isinstance(each, str | os.PathLike))
    read = list(filter(os.path.exists, names))
    if _version(target.stat()) in _SOURCES or any(map(target.samefile, read)):
        raise BoundaryError(f"{path} is one of the inputs. Write to another file.")
    # A link in a source is part of it, and so is a file there that a link elsewhere leads to.
    folders = {*real(target).parents, target.parent, *real(target.parent).parents}
    for source in filter(os.path.isdir, read):
        if any(folder.samefile(source) for folder in folders):
            raise BoundaryError(
                f"{path} exists, and lies in {source}, which is one of the inputs. Write "
                "somewhere else, or delete it first."
            )


def _version(status: os.stat_result) -> int:
    return hash((status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns))


def _identity(path: PathLike) -> str:
    return os.fspath(path if is_remote(path) else real(path))


def _digest(path: Path) -> bytes | None:
    import hashlib  # It loads OpenSSL, which a device that only classifies can do without.

    if not path.is_file():
        return None
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
