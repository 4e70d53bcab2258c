"""A .zip or .tar of a photo folder. No member is ever written to disk under its own name."""

import bz2
import contextlib
import functools
import gzip
import io
import logging
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from tfboundary.data import disk, layouts, limits
from tfboundary.data.reading import Source
from tfboundary.errors import DataError

_log = logging.getLogger("tfboundary")
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_DAMAGE = (
    tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError,
    RuntimeError, ValueError, OverflowError,
)  # fmt: skip
_ZIP_UTF8_FLAG = 0x800

_Member = tuple[str, int, Callable[[], IO[bytes]]]


def open_archive(path: Path, stack: contextlib.ExitStack) -> Source:
    """The archive's splits, which can be read until `stack` closes."""
    file = stack.enter_context(open(path, "rb"))  # noqa: SIM115
    allowance = limits.FREE_ARCHIVE_BYTES + limits.MAX_ARCHIVE_EXPANSION * path.stat().st_size
    is_zip = disk.read_at(file, 0, 2) == b"PK" and path.suffix.lower() != ".tar"
    files, total = {}, 0
    try:
        members = _zip_members(file, stack) if is_zip else _tar_members(file, allowance, stack)
        for count, (name, size, opener) in enumerate(members, 1):
            total += size
            _check_expansion(total, allowance)
            if count > limits.MAX_ARCHIVE_FILES:
                raise DataError(f"it has over {limits.MAX_ARCHIVE_FILES:,} files. Unpack it first.")
            parts = _parts(name)
            if parts and not any(map(layouts.is_hidden, parts)):
                files[parts] = functools.partial(_open_member, opener, size)
    except DataError as error:
        raise DataError(f"Cannot read {path.name}: {error}") from None
    except _DAMAGE as error:
        raise DataError(
            f"{path.name} is truncated, damaged or not a .zip or .tar archive ({error}). Fetch it "
            "again, or unpack it first."
        ) from error
    return layouts.photo_source(files, str(path), is_archive=True)


def _check_expansion(size: int, allowance: int) -> None:
    if size > allowance:
        raise DataError(
            f"it unpacks to over {limits.MAX_ARCHIVE_EXPANSION} times its size, which is the "
            "limit. If you trust it, unpack it and pass the folder."
        )


def _parts(name: str) -> layouts.Parts:
    parts = tuple(part for part in re.split(r"[/\\]", name) if part not in ("", "."))
    if ".." in parts or re.match(r"[/\\]|[A-Za-z]:[/\\]", name):
        raise DataError(f"{name!r} points outside the archive. Pack it again with relative names.")
    return parts


def _open_member(opener: Callable[[], IO[bytes]], size: int) -> IO[bytes]:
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
        _log.warning("Ignored %d symbolic links or special files in the archive.", ignored)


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
