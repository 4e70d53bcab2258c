"""The files in a folder, or in a .zip or .tar. No member is written to disk under its own name."""

import bz2
import contextlib
import functools
import gzip
import io
import logging
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from tfboundary.data import disk, limits
from tfboundary.data.reading import Opener, Parts, Tree, on_disk, portable
from tfboundary.errors import DataError

_LOG = logging.getLogger("tfboundary")
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], io.BufferedIOBase]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_DAMAGE = (
    tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError,
    RuntimeError, ValueError, OverflowError,
)  # fmt: skip
_ZIP_UTF8_FLAG = 0x800
_ENDING = re.compile(r"(?i)([-_ ]samples)?\.(zip|tar|tgz|tbz2|txz|(tar\.)?(gz|bz2|xz))$")
_SYSTEM_NAMES = {
    "__macosx", "__pycache__", "thumbs.db", "ehthumbs.db", "desktop.ini", "@eadir", "icon\r",
    "$recycle.bin", "system volume information", "lost+found", "folder.ico",
}  # fmt: skip

_Member = tuple[str, int, Opener]


def is_archive(name: str) -> bool:
    return bool(_ENDING.search(name))


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _SYSTEM_NAMES


def folder_tree(folder: Path, is_wanted: Callable[[str], bool] = bool) -> Tree:
    """The files at the top of a folder, and under each of its folders that `is_wanted`."""

    def walk(
        place: Path, above: Parts, ancestors: frozenset[Path]
    ) -> Iterator[tuple[Parts, Opener]]:
        if (real := place.resolve()) in ancestors:  # A link back up the tree.
            return
        for entry in [entry for entry in os.scandir(place) if not _is_hidden(entry.name)]:
            parts = (*above, portable(entry.name))
            if entry.is_dir() and (above or is_wanted(entry.name)):
                yield from walk(Path(entry.path), parts, ancestors | {real})
            elif entry.is_file() or not os.path.exists(entry.path):  # A broken link gets reported.
                yield parts, on_disk(entry.path)

    return dict(walk(folder, (), frozenset()))


def unpacked(tree: Tree, archives: list[Parts], stack: contextlib.ExitStack) -> Tree:
    """The tree with a folder in place of each of these archives."""
    files, free = {p: o for p, o in tree.items() if not is_archive(p[-1])}, 1 / len(archives)
    for path in archives:
        folder = (*path[:-1], _ENDING.sub("", path[-1]))
        members = archive_tree(tree[path], path[-1], stack, free)
        files |= {(*folder, *parts): opener for parts, opener in members.items()}
    return files


def archive_tree(archive: Opener, name: str, stack: contextlib.ExitStack, free: float = 1) -> Tree:
    """The members, which can be read until `stack` closes. `free` is its share of the free size."""
    files: Tree = {}
    total = 0
    try:
        file = stack.enter_context(archive())
        size, _ = file.seek(0, io.SEEK_END), file.seek(0)
        allowance = int(free * limits.FREE_ARCHIVE_BYTES) + limits.MAX_ARCHIVE_EXPANSION * size
        if file.read(2) == b"PK" and not name.lower().endswith(".tar"):
            members = _zip_members(file, stack)
        elif re.search(r"(?i)(?<!\.tar)\.(gz|bz2|xz)$", name):
            file = _decompressed(file, allowance, stack)
            size = file.seek(0, io.SEEK_END)
            members = iter(
                [(Path(name).stem, size, functools.partial(disk.open_part, file, 0, size))]
            )
        else:
            members = _tar_members(file, allowance, stack)
        for count, (member, size, opener) in enumerate(members, 1):
            total += size
            _check_expansion(total, allowance)
            if count > limits.MAX_ARCHIVE_FILES:
                raise DataError(f"it has over {limits.MAX_ARCHIVE_FILES:,} files. Unpack it first.")
            if (parts := _parts(portable(member))) and not any(map(_is_hidden, parts)):
                files[parts] = functools.partial(_open_member, opener, size)
    except DataError as error:
        raise DataError(f"Cannot read {name}: {error}") from None
    except _DAMAGE as error:
        raise DataError(
            f"{name} is truncated, damaged or not a .zip or .tar archive ({error}). Fetch it "
            "again, or unpack it first."
        ) from error
    return files


def _check_expansion(size: int, allowance: int) -> None:
    if size > allowance:
        raise DataError(
            f"it unpacks to over {limits.MAX_ARCHIVE_EXPANSION} times its size, which is the "
            "limit. If you trust it, unpack it and pass the folder."
        )


def _parts(name: str) -> Parts:
    parts = tuple(part for part in re.split(r"[/\\]", name) if part not in ("", "."))
    if ".." in parts or re.match(r"[/\\]|[A-Za-z]:[/\\]", name):
        raise DataError(f"{name!r} points outside the archive. Pack it again with relative names.")
    return parts


def _open_member(opener: Opener, size: int) -> IO[bytes]:
    if size > limits.MAX_MEMBER_BYTES:
        raise DataError(f"is over the limit of {limits.MAX_MEMBER_BYTES >> 20} MiB in an archive")
    try:
        return opener()
    except _DAMAGE as error:
        raise DataError(f"cannot be unpacked ({error})") from error


def _zip_members(file: IO[bytes], stack: contextlib.ExitStack) -> Iterator[_Member]:
    archive = stack.enter_context(zipfile.ZipFile(file))

    def unpack(info: zipfile.ZipInfo) -> IO[bytes]:
        # For other methods zipfile inflates without bound before it trims to the stated size.
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("only stored and deflated members are read; unpack the archive first")
        with archive.open(info) as member:
            return io.BytesIO(member.read(info.file_size + 1))

    for info in archive.infolist():
        name = info.filename
        if not info.flag_bits & _ZIP_UTF8_FLAG:
            # macOS writes UTF-8 names without saying so.
            with contextlib.suppress(UnicodeError):
                name = name.encode("cp437").decode("utf-8")
        if not name.endswith(("/", "\\")):
            yield name, info.file_size, functools.partial(unpack, info)


def _tar_members(file: IO[bytes], allowance: int, stack: contextlib.ExitStack) -> Iterator[_Member]:
    file = _decompressed(file, allowance, stack)
    places: dict[str, tuple[int, int]] = {}
    ignored = 0
    with tarfile.open(fileobj=file, mode="r:") as archive:
        for info in archive:
            if info.isreg() and not info.issparse():
                places[info.name] = info.offset_data, info.size
            elif info.islnk() and info.linkname in places:
                places[info.name] = places[info.linkname]
            else:
                ignored += not info.isdir()
                continue
            offset, size = places[info.name]
            yield info.name, size, functools.partial(disk.open_part, file, offset, size)
        # tarfile takes a cut between members, or a bad header, for the archive's end.
        if disk.read_at(file, archive.offset, tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("its end marker is missing")
    if ignored:
        _LOG.warning("Ignored %d symbolic links or special files in the archive.", ignored)


def _decompressed(file: IO[bytes], allowance: int, stack: contextlib.ExitStack) -> IO[bytes]:
    """A plain tar file, since a compressed stream cannot be read out of order."""
    start = disk.read_at(file, 0, 8)
    file.seek(0)
    for magic, decompress in _DECOMPRESSORS.items():
        if start.startswith(magic):
            spool = disk.Spool()
            stack.callback(spool.close)
            with decompress(file) as stream:
                while block := stream.read(2**20):
                    _check_expansion(spool.size + len(block), allowance)
                    spool.append(block)
            spool.file.seek(0)
            return spool.file
    return file
