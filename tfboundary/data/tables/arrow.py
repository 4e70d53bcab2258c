"""Tables that Apache Arrow parses: Parquet, and large CSV files with nothing odd in them."""

import csv
import dataclasses
import functools
import io
import itertools
import json
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tfboundary.data import limits
from tfboundary.data.reading import File, Tree, ending, library
from tfboundary.data.tables import numerals
from tfboundary.data.tables.cells import Cells, Row, TextTable, check_size
from tfboundary.data.tables.text import tidy
from tfboundary.errors import DataError

if TYPE_CHECKING:
    import pyarrow as pa

_FEW_CODES = 20
_SAMPLED_CELLS = 4 * limits.MAX_VOCABULARY


def read_even_csv(file: File, encoding: str, start: TextTable) -> TextTable | None:
    """The table that `start` begins, if Arrow is installed and finds just a row on each line.

    Empty lines and a footer do not count.
    """
    try:
        import pyarrow as pa
        from pyarrow import csv as arrow_csv
    except ImportError:
        return None
    if encoding.lower().startswith(("utf-16", "utf-32")):
        return None
    names, top = list(map(str, range(len(start.names)))), int(start.lines[0])
    lines, size, notes = _outline(file, encoding, start.delimiter)
    lines = lines[lines >= top]
    check_size(len(lines), len(names), file.name)

    def parse(
        numeric: list[int], worded: list[int], varied: Collection[int] = ()
    ) -> tuple[np.ndarray, "pa.Table"]:
        coded = pa.dictionary(pa.int32(), pa.string())
        types = {names[column]: pa.float64() for column in numeric}
        types |= {names[column]: pa.string() if column in varied else coded for column in worded}
        reading = arrow_csv.ReadOptions(skip_rows=top - 1, column_names=names, use_threads=False)
        reading.encoding = "utf8" if encoding.lower() in ("ascii", "utf-8-sig") else encoding
        reading.block_size = max(2**19, 4000 * len(names))
        parsing = arrow_csv.ParseOptions(delimiter=start.delimiter)
        converting = arrow_csv.ConvertOptions(column_types=types, include_columns=list(types))
        converting.null_values = numerals.MISSING_SPELLINGS
        numbers, words, done = np.empty((len(lines), len(numeric)), order="F"), [], 0
        # Arrow's to_numpy would import pandas, which takes as long as a million rows do.
        with file.open() as stream:
            body = pa.PythonFile(stream, "r").get_stream(0, size)
            for batch in arrow_csv.open_csv(body, reading, parsing, converting):
                if numeric:
                    part = batch.select(range(len(numeric))).to_tensor(True, row_major=False)
                    numbers[done : done + len(batch)] = part
                words.append(batch.select(range(len(numeric), len(types))))
                done += len(batch)
        if done != len(lines):
            raise ValueError("A cell has several lines.")
        return numbers, pa.Table.from_batches(words)

    # A few codes may well be labels, which are wanted as typed.
    numeric = sorted(c for c, values in start.plain.items() if len(set(values)) > _FEW_CODES)
    worded = sorted(set(range(len(names))) - set(numeric))
    varied = {c for c in worded if start.cells(c).is_word.sum() > 0.9 * len(start)}
    try:
        numbers, words = parse(numeric, worded, varied)
    except (ValueError, pa.ArrowException):
        return None
    plain, texts, samples = dict(zip(numeric, numbers.T, strict=True)), {}, {}
    is_bare = np.isnan(numbers[:, int(0 in plain) :]).all(axis=1)
    for index, column in zip(worded, words.columns, strict=True):
        # Identifiers and free text are left out unread, which saves making a million strings.
        share = max(1, _SAMPLED_CELLS // column.num_chunks)
        parts = (chunk[:share].to_pylist() for chunk in column.chunks if index in varied)
        if len((cells := Cells.of(list(itertools.chain(*parts)))).values) > _SAMPLED_CELLS / 2:
            samples[index] = cells
        else:
            cells = texts[index] = _coded(column)
            if (values := numerals.plain_numbers(cells.values)) is not None:
                plain[index] = values[cells.codes]
            is_bare &= np.array([not (index and v.strip()) for v in cells.values])[cells.codes]
        header = start.headers[index]
        if any(v == header != "" or "\0" in v or v.startswith(' "') for v in cells.values):
            return None
    if is_bare.any():  # It may be a note, or a blank row.
        return None

    def typed(column: int) -> Cells:
        return texts.get(column) or _coded(parse([], [column])[1][0])

    return dataclasses.replace(
        start, lines=lines, plain=plain, typed=typed, notes=notes, samples=samples
    )


def _coded(column: "pa.ChunkedArray") -> Cells:
    coded = (column.dictionary_encode() if column.type == "string" else column).combine_chunks()
    return Cells(coded.dictionary.to_pylist(), np.from_dlpack(coded.indices))


def _outline(file: File, encoding: str, delimiter: str) -> tuple[np.ndarray, int, list[Row]]:
    """The numbers of the filled lines above a footer, the bytes up to it, and its rows."""
    bare = re.compile(rf'("[^"]*"|[^"{delimiter}]*)[{delimiter}\s]*'.encode())
    with file.open() as stream:
        size = stream.seek(0, io.SEEK_END)
        stream.seek(max(0, size - 2**14))
        footer = list(itertools.takewhile(bare.fullmatch, reversed(stream.readlines()[1:])))[::-1]
        stream.seek(0)
        filled = []
        while block := stream.read(2**18) + stream.readline():
            codes = np.frombuffer(block if block.endswith(b"\n") else block + b"\n", "u1")
            ends = np.flatnonzero(codes == ord("\n"))
            filled.append(np.diff(ends, prepend=-1) > 1 + (codes[ends - 1] == ord("\r")))
    is_filled = np.concatenate(filled)
    end = len(is_filled) - len(footer)
    texts = (line.decode(encoding).rstrip("\r\n") for line in footer)
    rows = enumerate(csv.reader(texts, delimiter=delimiter), end + 1)
    notes = [(line, row) for line, row in rows if any(map(tidy, row))]
    return np.flatnonzero(is_filled[:end]) + 1, size - sum(map(len, footer)), notes


def read_parquet(shards: Sequence[File]) -> TextTable:
    pa, name = library("pyarrow", "pyarrow", "Parquet"), shards[0].name
    whole = pa.concat_tables(map(_read_shard, shards))
    check_size(len(whole), whole.num_columns, name)
    # Hugging Face names its classes here, and pandas marks the columns that hold its index.
    notes = json.loads((whole.schema.metadata or {}).get(b"huggingface", "{}"))
    described = notes.get("info", {}).get("features", {})
    headers = ["" if n.startswith("__index_level_") else n for n in whole.column_names]
    plain, texts, categorical, embedded = {}, {}, set(), Tree()
    for index, column in enumerate(whole.columns):
        if pa.types.is_struct(column.type) and column.type.get_field_index("bytes") >= 0:
            for row, file in enumerate(column.to_pylist()):
                path = f"{Path(name).name}:{row}{ending(file.get('path') or '') or '.png'}"
                embedded[(path,)] = functools.partial(io.BytesIO, file["bytes"] or b"")
            texts[index] = Cells.of([path for (path,) in embedded])
        elif pa.types.is_nested(column.type):
            texts[index], plain[index] = Cells.of([""] * len(whole)), np.full(len(whole), np.nan)
        elif "names" in described.get(headers[index], ()):
            codes = column.fill_null(-1).to_numpy()
            texts[index] = Cells.of(
                np.array([*described[headers[index]]["names"], ""])[codes].tolist()
            )
        elif pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            plain[index] = column.to_numpy().astype(float)
        elif pa.types.is_dictionary(column.type):
            categorical.add(index)

    def typed(index: int) -> Cells:
        return texts.get(index) or Cells.of(list(map(numerals.text_of, whole[index].to_pylist())))

    lines = np.arange(len(whole))
    return TextTable(name, headers, lines, typed, plain, categorical=categorical, embedded=embedded)


def _read_shard(shard: File) -> "pa.Table":
    with shard.open() as stream:
        part = library("pyarrow.parquet", "pyarrow", "Parquet").ParquetFile(stream)
        check_size(part.metadata.num_rows, part.metadata.num_columns, shard.name)
        size = sum(part.metadata.row_group(n).total_byte_size for n in range(part.num_row_groups))
        if size > limits.MAX_ARRAY_BYTES:
            raise DataError(
                f"{shard.name} is over the limit of {limits.MAX_ARRAY_BYTES >> 30} GiB."
            )
        return part.read()
