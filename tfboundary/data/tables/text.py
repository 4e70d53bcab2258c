"""Opening text files whatever their encoding, and comparing names as people type them."""

import codecs
import logging
import re
import unicodedata
from pathlib import Path
from typing import TextIO

from tfboundary.errors import DataError

_log = logging.getLogger("tfboundary")
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_INVISIBLE = str.maketrans("\xa0\u202f", "  ", "\ufeff\u200b\u200e\u200f\x1a")


def tidy(cell: str) -> str:
    """A cell without the differences that nobody can see."""
    if cell.isascii():
        return cell.strip().strip("\x1a")
    return unicodedata.normalize("NFC", cell).translate(_INVISIBLE).strip()


def name_key(name: str) -> str:
    """Equal for headers that differ only in letter case, spaces, underscores and hyphens."""
    return re.sub(r"[\s_]+|(?<=\w)-(?=[^\W\d])", "", tidy(name).casefold())


def open_text(path: Path) -> TextIO:
    return open(path, encoding=_encoding(path), newline="")


def _encoding(path: Path) -> str:
    with open(path, "rb") as file:
        start = file.read(4096)
    marked = [name for mark, name in _BYTE_ORDER_MARKS.items() if start.startswith(mark)]
    if marked:
        candidates = marked[:1]
    elif b"\0" not in start:
        candidates = ["utf-8-sig", "cp1252"]
    else:
        even, odd = start[::2].count(0), start[1::2].count(0)
        is_utf16 = abs(even - odd) > len(start) / 4
        candidates = ["utf-16-be" if even > odd else "utf-16-le"] if is_utf16 else []
    for encoding in candidates:
        if _decodes(path, encoding):
            if encoding == "cp1252":
                _log.warning("%s is not UTF-8, so it is read as Windows-1252.", path.name)
            return encoding
    raise DataError(
        f"{path.name} has NUL bytes, or is not text in UTF-8, UTF-16 or Windows-1252. "
        "Save a table as CSV in UTF-8, and arrays as .npz."
    )


def _decodes(path: Path, encoding: str) -> bool:
    with open(path, encoding=encoding) as file:
        try:
            while block := file.read(2**20):
                if "\0" in block:
                    return False
        except UnicodeError:
            return False
    return True
