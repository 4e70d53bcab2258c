"""CSV and its like: finds what parts the cells, and has a parser do the rest."""

import collections
import contextlib
import csv
import functools
import io
import itertools
import logging
import re
from collections.abc import Collection, Iterable, Iterator
from typing import IO

from tfboundary.data.reading import File, library
from tfboundary.data.tables import numerals
from tfboundary.data.tables.cells import Row, TextTable
from tfboundary.data.tables.grids import SAMPLE_ROWS, find_table
from tfboundary.data.words import name_key
from tfboundary.errors import DataError

_LOG = logging.getLogger("tfboundary")
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
# In the order that wins a tie: commas also appear inside numbers.
_DELIMITERS = "\t;|,"
_SAMPLE_CHARACTERS = 2**20
_QUOTED = re.compile(r'"((?:[^"]|"")*)"\s*')
_ALIGNED = re.compile(r"\d(\t\t+|  +)[-\d]")
_ENDING = re.compile(r"(?<!;);+[ \t]*(?=\r?$)")
_LARGE_BYTES = 2**21


def _encoding_of(sample: bytes) -> str | None:
    detect = library("chardet", "chardet", "text files").detect
    return detect(sample, include_encodings=_ENCODINGS, max_bytes=len(sample) + 1)["encoding"]


@contextlib.contextmanager
def open_text(stream: IO[bytes], name: str) -> Iterator[io.TextIOWrapper]:
    # Only the first block that is more than plain ASCII tells anything.
    blocks = iter(lambda: stream.read(2**16) + stream.readline(), b"")
    sample = next((block for block in blocks if not block.isascii() or b"\0" in block), b"")
    encoding = _encoding_of(sample.rstrip(b"\x1a")) if sample else "ascii"
    if encoding == "Windows-1252":
        _LOG.warning("%s is not UTF-8, so it is read as Windows-1252.", name)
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


def read_delimited(text: io.TextIOWrapper, file: File, known: Collection[str] = ()) -> TextTable:
    """Reads a file whose header, if it has one, may be recognised by the `known` names."""
    is_large = text.seek(0, io.SEEK_END) > _LARGE_BYTES
    text.seek(0)
    sample = text.readlines(_SAMPLE_CHARACTERS)
    lines: Iterable[str] = itertools.chain(sample, text)
    sample = [line for line in sample[:SAMPLE_ROWS] if line.strip()]
    if sample and _is_one_column(sample, known):
        return find_table(_rows(lines, "\t", file.name), file.name, known, "\t")
    # A spreadsheet that took each line for one cell saves it so, in quotes.
    wrapped = [bool(_QUOTED.fullmatch(line)) for line in sample if "," in line or '"' in line]
    if all(wrapped) and 2 * len(wrapped) > len(sample):
        lines, sample, is_large = map(_unwrapped, lines), list(map(_unwrapped, sample)), False
    # Semicolons that only end the rows part no cells.
    ended = [_ENDING.sub("", line) for line in sample if _ENDING.search(line)]
    if 2 * len(ended) > len(sample) and not any(";" in line for line in ended):
        lines, is_large = (_ENDING.sub("", line) for line in lines), False
        sample = [_ENDING.sub("", line) for line in sample]
    delimiter = _delimiter(sample)
    rows = _rows(lines, delimiter, file.name)
    if not is_large:
        return find_table(rows, file.name, known, delimiter)
    from tfboundary.data.tables import large_csv

    quickly = functools.partial(large_csv.read_even_csv, file, text.encoding)
    return find_table(rows, file.name, known, delimiter, quickly)


def _is_one_column(lines: list[str], known: Collection[str]) -> bool:
    """By its header or, for a model of one column, as no mark parts most rows alike."""
    if name_key(lines[0].strip('"\r\n')) in map(name_key, known):
        return True
    widths = ([len(row) for _, row in _rows(lines, mark, None)] for mark in _DELIMITERS)
    return len(known) == 1 and all(2 * each.count(1) > len(each) for each in widths)


def _unwrapped(line: str) -> str:
    return match[1].replace('""', '"') if (match := _QUOTED.fullmatch(line)) else line


def _delimiter(lines: list[str]) -> str:
    if lines and (declared := re.match(r'"?sep=(.)', lines[0])) and declared[1] in _DELIMITERS:
        return declared[1]

    def even_rows(delimiter: str) -> int:
        widths = collections.Counter(len(row) for _, row in _rows(lines, delimiter, None))
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max(_DELIMITERS, key=even_rows)
    rows, spaced = even_rows(best), even_rows(" ")
    # Spaces are common inside cells, so they part them only if nothing else does, or in runs.
    if spaced > 2 * rows and (
        spaced == len(lines) or any(map(numerals.is_number, lines[-1].split()))
    ):
        return " "
    is_aligned = best == "\t" and spaced == len(lines) and any(map(_ALIGNED.search, lines))
    return " " if is_aligned else best if rows else ","


def _rows(lines: Iterable[str], delimiter: str, name: str | None) -> Iterator[Row]:
    """Without a `name` to report, this is a trial, which forgives stray quotes."""
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=bool(name))
    line = 1
    try:
        for row in reader:
            if not (line == 1 and row and row[0].startswith("sep=")):
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        if name:
            raise DataError(
                f"{name}, line {line}, is not valid CSV ({error}). Look for an unclosed quote; a "
                'quote inside a quoted cell is written twice, as "".'
            ) from error
