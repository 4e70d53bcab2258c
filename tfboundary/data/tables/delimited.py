"""CSV and its like: finds what parts the cells, and has a parser do the rest."""

import collections
import csv
import dataclasses
import functools
import io
import itertools
import re
import statistics
from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from tfboundary.data import limits
from tfboundary.data.reading import File, ending
from tfboundary.data.tables import numerals
from tfboundary.data.tables.cells import Cells, Row, TextTable, check_size
from tfboundary.data.tables.grids import SAMPLE_ROWS, find_table, gather
from tfboundary.data.words import name_key, tidy
from tfboundary.errors import DataError

if TYPE_CHECKING:
    import pyarrow as pa

LINE = "line"
"""The header over the sentences of a file that has one on each line."""

# In the order that wins a tie: commas also appear inside numbers.
_DELIMITERS = "\t;|,"
_SAMPLE_CHARACTERS = 2**20
_QUOTED = re.compile(r'"((?:[^"]|"")*)"\s*')
_ALIGNED = re.compile(r"\d(\t\t+|  +)[-\d]")
_ENDING = re.compile(r"(?<!;);+[ \t]*(?=\r?$)")
_LARGE_BYTES = 2**21
_FEW_CODES = 20
_SAMPLED_CELLS = 4 * limits.MAX_VOCABULARY
_ODD_BYTES = (b"\0", b"\n", b"\r", b' "')


def read_delimited(text: io.TextIOWrapper, file: File, known: Collection[str]) -> TextTable:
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
    quickly = functools.partial(read_even_csv, file, text.encoding)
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


def read_even_csv(file: File, encoding: str, start: TextTable) -> TextTable | None:
    """The table that `start` begins, if Arrow is installed and finds just a row on each line.

    Any line that it might take otherwise than `grids` does is left to that, or else the file is.
    """
    try:
        import pyarrow as pa
        from pyarrow import csv as arrow_csv
    except ImportError:
        return None
    if encoding.lower().startswith(("utf-16", "utf-32")):
        return None
    names, top = list(map(str, range(len(start.names)))), int(start.lines[0])
    size, footer = _footer(file, start.delimiter)
    if size > limits.MAX_TABLE_CELLS:  # A cell takes a byte or more.
        with file.open() as stream:
            check_size(sum(map(bool, map(bytes.strip, stream))) - top, len(names), file.name)

    def parse(types: dict[int, "pa.DataType"]) -> "pa.Table":
        reading = arrow_csv.ReadOptions(skip_rows=top - 1, column_names=names)
        reading.encoding = "utf8" if encoding.lower() in ("utf-8", "utf-8-sig") else encoding
        reading.block_size = max(2**20, 4000 * len(names))
        parsing = arrow_csv.ParseOptions(delimiter=start.delimiter, ignore_empty_lines=False)
        named = {names[column]: kind for column, kind in types.items()}
        converting = arrow_csv.ConvertOptions(column_types=named, include_columns=list(named))
        converting.null_values = numerals.MISSING_SPELLINGS
        with file.open() as stream:
            body = pa.PythonFile(stream, "r").get_stream(0, size)
            return arrow_csv.read_csv(body, reading, parsing, converting)

    # A few codes may well be labels, which are wanted as typed.
    numeric = sorted(c for c, values in start.plain.items() if len(set(values)) > _FEW_CODES)
    worded, coded = sorted({*range(len(names))} - {*numeric}), pa.dictionary("int32", "string")
    varied = {c for c in worded if start.cells(c).is_word.sum() > 0.9 * len(start)}
    kinds = {column: pa.string() if column in varied else coded for column in worded}
    try:
        whole = parse(dict.fromkeys(numeric, pa.float64()) | kinds)
    except pa.ArrowException:
        return None
    words = whole.select([names[column] for column in worded])
    numbers = np.empty((len(whole), len(numeric)), order="F")
    batches, done = whole.select(range(len(numeric))).to_batches()[::-1], 0
    del whole
    # Arrow's to_numpy would import pandas, which takes as long as a million rows do.
    while numeric and batches:
        part = batches.pop().to_tensor(True, row_major=False)
        numbers[done : (done := done + part.shape[0])] = part
    plain, texts, samples = dict(zip(numeric, numbers.T, strict=True)), {}, {}
    is_bare = np.ones(len(numbers), bool)  # Whether a row has nothing after its first cell.
    for values in (values for column, values in plain.items() if column and is_bare.any()):
        is_bare &= np.isnan(values)
    for index, column in zip(worded, words.columns, strict=True):
        # Identifiers and free text are left out unread, which saves making a million strings.
        share = max(1, _SAMPLED_CELLS // column.num_chunks)
        parts = (chunk[:share].to_pylist() for chunk in column.chunks if index in varied)
        if len((cells := Cells.of(list(itertools.chain(*parts)))).values) > _SAMPLED_CELLS / 2:
            samples[index] = cells
        else:
            cells = texts[index] = _coded(column)
            if (parsed := numerals.plain_numbers(cells.values)) is not None:
                plain[index] = parsed[cells.codes]
            is_bare &= np.array([not (index and tidy(v)) for v in cells.values])[cells.codes]
        strings = (getattr(chunk, "dictionary", chunk).buffers()[2] for chunk in column.chunks)
        is_odd = any(odd in text for text in map(bytes, strings) for odd in _ODD_BYTES)
        if is_odd or (start.headers[index] and start.headers[index] in cells.values):
            return None

    def typed(column: int) -> Cells:
        return texts.get(column) or _coded(parse({column: coded})[0])

    def filled(lines: Iterable[bytes], first: int) -> list[tuple[int, list[str]]]:
        rows = csv.reader((line.decode(encoding) for line in lines), delimiter=start.delimiter)
        return [(line, row) for line, row in enumerate(rows, first) if any(map(tidy, row))]

    lines, notes = top + np.arange(len(numbers)), filled(footer, top + len(numbers))
    table = dataclasses.replace(
        start, lines=lines, plain=plain, typed=typed, notes=notes, samples=samples
    )
    if not is_bare.any():
        return table
    with file.open() as stream:
        bare = list(itertools.compress(itertools.islice(stream, top - 1, None), is_bare.tolist()))
    return None if len(bare) < is_bare.sum() or filled(bare, 0) else table.take(~is_bare)


def _coded(column: "pa.ChunkedArray") -> Cells:
    coded = (column.dictionary_encode() if column.type == "string" else column).combine_chunks()
    return Cells(coded.dictionary.to_pylist(), np.from_dlpack(coded.indices))


def _footer(file: File, delimiter: str) -> tuple[int, list[bytes]]:
    """The last lines that have nothing after their first cell, and the bytes before them."""
    bare = re.compile(rf'("[^"]*"|[^"{delimiter}]*)[{delimiter}\s]*'.encode())
    with file.open() as stream:
        size = stream.seek(0, io.SEEK_END)
        stream.seek(max(0, size - 2**14))
        footer = list(itertools.takewhile(bare.fullmatch, reversed(stream.readlines()[1:])))[::-1]
    return size - sum(map(len, footer)), footer
