"""Tables that Apache Arrow parses: Parquet, and large CSV files with nothing odd in them."""

import dataclasses
import functools
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tfboundary.data import limits
from tfboundary.data.reading import File, Tree, ending, library
from tfboundary.data.tables import numerals
from tfboundary.data.tables.cells import Cells, TextTable, check_size
from tfboundary.errors import DataError

if TYPE_CHECKING:
    import pyarrow as pa

_FEW_CODES = 20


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
        reading = csv.ReadOptions(skip_rows=top - 1, column_names=names)
        reading.encoding = "utf8" if encoding.lower() in ("ascii", "utf-8-sig") else encoding
        reading.block_size = max(2**20, 2000 * len(names))
        converting = csv.ConvertOptions(column_types=types, include_columns=list(types))
        converting.null_values = numerals.MISSING_SPELLINGS
        with file.open() as stream:
            return csv.read_csv(
                stream, reading, csv.ParseOptions(delimiter=start.delimiter), converting
            )

    lines = np.arange(top, _count_lines(file) + 1)
    check_size(len(lines), len(names), file.name)
    # A few codes may well be labels, which are wanted as typed.
    numeric = {c for c, values in start.plain.items() if len(set(values)) > _FEW_CODES}
    try:
        columns = parse({n: pa.float64() if int(n) in numeric else words for n in names}).columns
    except pa.ArrowException:
        return None
    if len(columns[0]) != len(lines):
        return None
    plain, texts, is_bare = {}, {}, np.ones(len(lines), bool)
    for index, header in enumerate(start.headers):
        if index in numeric:
            plain[index] = _numbers(columns.pop(0))
            is_empty = np.isnan(plain[index])
        else:
            texts[index] = cells = _cells(columns.pop(0))
            if any(v == header != "" or "\0" in v or v.startswith(' "') for v in cells.values):
                return None
            if (values := numerals.plain_numbers(cells.values)) is not None:
                plain[index] = values[cells.codes]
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
        while block := stream.read(2**18):
            count, last = (
                count + int(np.count_nonzero(np.frombuffer(block, "u1") == ord("\n"))),
                block,
            )
    return count - last[len(last.rstrip()) :].count(b"\n")


# Arrow's to_numpy would import pandas, which takes as long as a million rows do.


def _numbers(column: "pa.ChunkedArray") -> np.ndarray:
    import pyarrow as pa

    batches = pa.Table.from_arrays([column], ["x"]).to_batches()
    return np.concatenate([batch.to_tensor(null_to_nan=True) for batch in batches], dtype=float)[
        :, 0
    ]


def _cells(column: "pa.ChunkedArray") -> Cells:
    coded = column.combine_chunks()
    return Cells(coded.dictionary.to_pylist(), np.from_dlpack(coded.indices))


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
