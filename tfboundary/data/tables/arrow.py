"""Tables that Apache Arrow parses: Parquet, and large CSV files with nothing odd in them."""

import dataclasses
import functools
import io
import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from tfboundary.data import limits
from tfboundary.data.reading import File, library
from tfboundary.data.tables import numerals
from tfboundary.data.tables.cells import Cells, TextTable, check_size
from tfboundary.errors import DataError

if TYPE_CHECKING:
    import pyarrow as pa


def read_even_csv(file: File, encoding: str, start: TextTable) -> TextTable | None:
    """The table that `start` begins, if Arrow is installed and finds just a row on each line."""
    try:
        import pyarrow as pa
        from pyarrow import csv
    except ImportError:
        return None
    names, top = list(map(str, range(len(start.names)))), int(start.lines[0])
    words = pa.dictionary(pa.int32(), pa.string())

    def parse(types: dict[str, "pa.DataType"]) -> "pa.Table":
        utf8 = encoding.removesuffix("-sig").removesuffix("-SIG")
        reading = csv.ReadOptions(skip_rows=top - 1, column_names=names, encoding=utf8)
        reading.use_threads, reading.block_size = False, max(2**20, 2000 * len(names))
        converting = csv.ConvertOptions(column_types=types, include_columns=list(types))
        converting.null_values = numerals.MISSING_SPELLINGS
        with file.open() as stream:
            return csv.read_csv(stream, reading, csv.ParseOptions(start.delimiter), converting)

    lines = np.arange(top, _count_lines(file) + 1)
    check_size(len(lines), len(names), file.name)
    try:
        whole = parse({n: pa.float64() if int(n) in start.plain else words for n in names})
    except pa.ArrowException:
        return None
    if len(whole) != len(lines):
        return None
    plain, texts, is_bare = {}, {}, np.ones(len(lines), bool)
    columns, whole = whole.columns, None
    for index, header in enumerate(start.headers):
        if index in start.plain:
            plain[index] = _numbers(columns.pop(0))
            is_empty = np.isnan(plain[index])
        else:
            texts[index] = cells = _cells(columns.pop(0))
            if any(v == header != "" or "\0" in v or v.startswith(' "') for v in cells.values):
                return None
            is_empty = np.array([not value.strip() for value in cells.values])[cells.codes]
        is_bare &= is_empty | (index == 0)
        pa.default_memory_pool().release_unused()
    if is_bare.any():  # It may be a note, or a blank row.
        return None

    def typed(index: int) -> Cells:
        return texts.get(index) or _cells(parse({names[index]: words}).column(0))

    return dataclasses.replace(start, lines=lines, typed=typed, plain=plain)


def _count_lines(file: File) -> int:
    count, last = 1, b""
    with file.open() as stream:
        while block := stream.read(2**20):
            count, last = count + block.count(b"\n"), block
    return count - last[len(last.rstrip()) :].count(b"\n")


def _numbers(column: "pa.ChunkedArray") -> np.ndarray:
    return np.array(column.cast("float64", safe=False).to_numpy())


def _cells(column: "pa.ChunkedArray") -> Cells:
    coded = column.dictionary_encode(null_encoding="encode").combine_chunks()
    values = [*map(numerals.text_of, coded.dictionary.to_pylist()), ""]
    codes = coded.indices.fill_null(len(values) - 1).to_numpy()
    return Cells(values if coded.null_count else values[:-1], codes)


def read_parquet(shards: Sequence[File]) -> TextTable:
    pa, name = library("pyarrow", "pyarrow", "Parquet"), shards[0].name
    whole = pa.concat_tables(_parquet_parts(shards))
    # Hugging Face describes its columns here, and pandas names those that hold its index.
    notes = json.loads((whole.schema.metadata or {}).get(b"huggingface", "{}"))
    described = notes.get("info", {}).get("features", {})
    headers = ["" if n.startswith("__index_level_") else n for n in whole.column_names]
    plain, categorical, embedded = {}, set(), []
    for index, column in enumerate(whole.columns):
        if pa.types.is_struct(column.type) and column.type.get_field_index("bytes") >= 0:
            opener = functools.partial(_open_embedded, column)
            embedded = [
                File(f"{name}:{n}", functools.partial(opener, n)) for n in range(len(whole))
            ]
        elif pa.types.is_dictionary(column.type) or "names" in described.get(headers[index], ()):
            categorical.add(index)
        elif pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            plain[index] = _numbers(column)

    def typed(index: int) -> Cells:
        if pa.types.is_nested((column := whole.column(index)).type):
            return Cells([""], np.zeros(len(whole), int))
        classes = dict(enumerate(described.get(headers[index], {}).get("names", ())))
        words = {"-1": "", **{str(code): word for code, word in classes.items()}} if classes else {}
        return Cells.of(_cells(column).mapped(lambda code: words.get(code, code)).tolist())

    lines = np.arange(len(whole))
    return TextTable(name, headers, lines, typed, plain, "", (), categorical, None, embedded)


def _parquet_parts(shards: Sequence[File]) -> Iterator["pa.Table"]:
    rows = size = 0
    for shard in shards:
        with shard.open() as stream:
            part = library("pyarrow.parquet", "pyarrow", "Parquet").ParquetFile(stream)
            rows += part.metadata.num_rows
            size += sum(
                part.metadata.row_group(n).total_byte_size for n in range(part.num_row_groups)
            )
            check_size(rows, part.metadata.num_columns, shard.name)
            if size > limits.MAX_ARRAY_BYTES:
                raise DataError(
                    f"{shard.name} is over the limit of {limits.MAX_ARRAY_BYTES >> 30} GiB."
                )
            yield part.read()


def _open_embedded(column: "pa.ChunkedArray", row: int) -> io.BytesIO:
    return io.BytesIO((column[row].as_py() or {}).get("bytes") or b"")
