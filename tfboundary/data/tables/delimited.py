"""CSV and its like: finds what parts the cells, and has a parser do the rest."""

import collections
import csv
import functools
import io
import itertools
import re
import statistics
from collections.abc import Collection, Iterable, Iterator

from tfboundary.data.reading import File, ending
from tfboundary.data.tables import numerals
from tfboundary.data.tables.cells import Row, TextTable
from tfboundary.data.tables.grids import SAMPLE_ROWS, find_table, gather
from tfboundary.data.words import name_key, tidy
from tfboundary.errors import DataError

LINE = "line"
"""The header over the sentences of a file that has one on each line."""

# In the order that wins a tie: commas also appear inside numbers.
_DELIMITERS = "\t;|,"
_SAMPLE_CHARACTERS = 2**20
_QUOTED = re.compile(r'"((?:[^"]|"")*)"\s*')
_ALIGNED = re.compile(r"\d(\t\t+|  +)[-\d]")
_ENDING = re.compile(r"(?<!;);+[ \t]*(?=\r?$)")
_LARGE_BYTES = 2**21


def read_delimited(text: io.TextIOWrapper, file: File, known: Collection[str] = ()) -> TextTable:
    """Reads a file whose header, if it has one, may be recognised by the `known` names."""
    is_large = text.seek(0, io.SEEK_END) > _LARGE_BYTES
    text.seek(0)
    sample = text.readlines(_SAMPLE_CHARACTERS)
    lines: Iterable[str] = itertools.chain(sample, text)
    sample = [line for line in sample[:SAMPLE_ROWS] if line.strip()]
    if sample and ending(file.name) == ".txt" and _are_sentences(sample, known):
        filled = ((number, [line.strip()]) for number, line in enumerate(lines, 1) if tidy(line))
        return gather(filled, file.name, [LINE])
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


def _are_sentences(lines: list[str], known: Collection[str]) -> bool:
    """Whether no delimiter is on nearly all lines, and they are words in no fixed number."""
    if max(_parted_shares(lines)) > 0.9:
        return False
    lengths = collections.Counter(len(line.split()) for line in lines)
    is_worded = [word[0].isalpha() for line in lines for word in line.split()]
    is_prose = max(lengths.values()) < 0.8 * len(lines) and 2 * sum(is_worded) > len(is_worded)
    return is_prose or list(known) == [LINE]


def _is_one_column(lines: list[str], known: Collection[str]) -> bool:
    """By its header or, for a model of one column, as no mark parts most rows alike."""
    if name_key(lines[0].strip('"\r\n')) in map(name_key, known):
        return True
    return len(known) == 1 and max(_parted_shares(lines)) < 0.5


def _parted_shares(lines: list[str]) -> Iterator[float]:
    """For each delimiter, the share of the rows in which it would part cells."""
    for mark in _DELIMITERS:
        yield statistics.fmean([len(row) != 1 for _, row in _rows(lines, mark, None)] or [0])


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
