"""Opening text files whatever their encoding, and comparing names as people type them."""

import contextlib
import io
import logging
import re
import unicodedata
from collections.abc import Iterator
from typing import IO

from tfboundary.data.reading import library
from tfboundary.errors import DataError

_log = logging.getLogger("tfboundary")
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_INVISIBLE = str.maketrans("\xa0\u202f", "  ", "\ufeff\u200b\u200e\u200f\x1a")


def tidy(cell: str) -> str:
    """A cell without the differences that nobody can see."""
    if cell.isascii():
        return cell.strip().strip("\x1a")
    return unicodedata.normalize("NFC", cell).translate(_INVISIBLE).strip()


def name_key(name: str) -> str:
    """Equal for headers that differ only in letter case, spaces, underscores and hyphens."""
    return re.sub(r"[\s_]+|(?<=\w)-(?=[^\W\d])", "", tidy(name).casefold())


@contextlib.contextmanager
def open_text(stream: IO[bytes], name: str) -> Iterator[io.TextIOWrapper]:
    # The start, and the first block beyond ASCII: more would tell nothing and take long.
    blocks = iter(lambda: stream.read(2**16) + stream.readline(), b"")
    sample = next(blocks, b"") + next((block for block in blocks if not block.isascii()), b"")
    encoding = library("chardet", "chardet", "text files").detect(
        sample.rstrip(b"\x1a"), include_encodings=_ENCODINGS, max_bytes=len(sample) + 1
    )["encoding"]
    if encoding == "Windows-1252":
        _log.warning("%s is not UTF-8, so it is read as Windows-1252.", name)
    stream.seek(0)
    try:
        if encoding is None:
            raise UnicodeError
        yield io.TextIOWrapper(stream, encoding, newline="")
    except UnicodeError as error:
        raise DataError(
            f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Unpack it, or save a table as "
            "CSV in UTF-8 and arrays as .npz."
        ) from error
