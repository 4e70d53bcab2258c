"""Apache Arrow's parser, for the even rows of a large CSV file. It decides nothing.

Any line that it might take otherwise than `grids` does is left to that, or else the whole file is.
"""

import csv
import dataclasses
import io
import itertools
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from tfboundary.data import limits
from tfboundary.data.reading import File
from tfboundary.data.tables import numerals
from tfboundary.data.tables.cells import Cells, TextTable, check_size
from tfboundary.data.words import tidy

if TYPE_CHECKING:
    import pyarrow as pa

_FEW_CODES = 20
_SAMPLED_CELLS = 4 * limits.MAX_VOCABULARY
_ODD_BYTES = (b"\0", b"\n", b"\r", b' "')


def read_even_csv(file: File, encoding: str, start: TextTable) -> TextTable | None:
    """The table that `start` begins, if Arrow is installed and finds just a row on each line."""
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
