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
    lines = np.arange(top, _count_lines(file) + 1)
    check_size(len(lines), len(names), file.name)

    def parse(numeric: list[int], worded: list[int]) -> tuple[np.ndarray, list[Cells]]:
        types = {names[column]: pa.float64() for column in numeric}
        types |= {names[column]: pa.dictionary(pa.int32(), pa.string()) for column in worded}
        reading = csv.ReadOptions(skip_rows=top - 1, column_names=names, use_threads=False)
        reading.encoding = "utf8" if encoding.lower() in ("ascii", "utf-8-sig") else encoding
        reading.block_size = max(2**19, 4000 * len(names))
        parsing = csv.ParseOptions(delimiter=start.delimiter)
        converting = csv.ConvertOptions(column_types=types, include_columns=list(types))
        converting.null_values = numerals.MISSING_SPELLINGS
        numbers, words, done = np.empty((len(lines), len(numeric)), order="F"), [], 0
        # Arrow's to_numpy would import pandas, which takes as long as a million rows do.
        with file.open() as stream:
            for batch in csv.open_csv(stream, reading, parsing, converting):
                if numeric:
                    part = batch.select(range(len(numeric))).to_tensor(True, row_major=False)
                    numbers[done : done + len(batch)] = part
                words.append(batch.select(range(len(numeric), len(types))))
                done += len(batch)
        if done != len(lines):
            raise ValueError("A line is blank, or a cell has several.")
        coded = [column.combine_chunks() for column in pa.Table.from_batches(words).columns]
        return numbers, [Cells(c.dictionary.to_pylist(), np.from_dlpack(c.indices)) for c in coded]

    # A few codes may well be labels, which are wanted as typed.
    numeric = sorted(c for c, values in start.plain.items() if len(set(values)) > _FEW_CODES)
    worded = sorted(set(range(len(names))) - set(numeric))
    try:
        numbers, columns = parse(numeric, worded)
    except (ValueError, pa.ArrowException):
        return None
    plain, texts = (
        dict(zip(numeric, numbers.T, strict=True)),
        dict(zip(worded, columns, strict=True)),
    )
    is_bare = np.isnan(numbers[:, int(0 in plain) :]).all(axis=1)
    for index, cells in texts.items():
        header = start.headers[index]
        if any(v == header != "" or "\0" in v or v.startswith(' "') for v in cells.values):
            return None
        if (values := numerals.plain_numbers(cells.values)) is not None:
            plain[index] = values[cells.codes]
        is_bare &= np.array([not (index and v.strip()) for v in cells.values])[cells.codes]
    if is_bare.any():  # It may be a note, or a blank row.
        return None
    return dataclasses.replace(
        start, lines=lines, plain=plain, typed=lambda c: texts.get(c) or parse([], [c])[1][0]
    )


def _count_lines(file: File) -> int:
    count, last = 1, b""
    with file.open() as stream:
        while block := stream.read(2**16):
            count += int(np.count_nonzero(np.frombuffer(last := block, "u1") == ord("\n")))
    return count - last[len(last.rstrip()) :].count(b"\n")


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
