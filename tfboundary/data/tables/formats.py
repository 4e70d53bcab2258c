"""Opens a table in whichever format it is, each through the library that parses that."""

import io
import json
import logging
import re
import warnings
import zipfile
from collections.abc import Collection, Iterable, Sequence
from typing import IO

from tfboundary.data import limits
from tfboundary.data.reading import File, ending, faults_explained, library
from tfboundary.data.tables.cells import TextTable, check_size
from tfboundary.data.tables.delimited import read_delimited
from tfboundary.data.tables.grids import find_table, gather
from tfboundary.data.tables.numerals import text_of
from tfboundary.data.tables.text import open_text
from tfboundary.errors import DataError

_log = logging.getLogger("tfboundary")
_ARFF_KIND = re.compile(r"""(?im)^(@attribute\s+(?:'.*?'|".*?"|\S+))\s+(?:(integer)|date)\b.*""")


def open_table(shards: Sequence[File], known: Collection[str] = ()) -> TextTable:
    """Reads one file, or the several of a Parquet table. `known` names help to find a header."""
    name, end = shards[0].name, ending(shards[0].name)
    with (
        shards[0].open() as stream,
        faults_explained(name, f"valid {end}. Save it again, or as CSV"),
    ):
        if end == ".parquet":
            from tfboundary.data.tables import arrow

            return arrow.read_parquet(shards)
        if end in (".xlsx", ".xlsm"):
            return _read_workbook(stream, name, known)
        with open_text(stream, name) as text:
            if end == ".arff":
                return _read_arff(text, name)
            if end == ".jsonl":
                return _read_json_lines(text, name)
            return read_delimited(text, shards[0], known)


def _texts(rows: Iterable[Sequence[object]], name: str, first: int) -> list[tuple[int, list[str]]]:
    """Typed rows as numbered rows of text, all of one width."""
    kept, width = [], 0
    for number, row in enumerate(rows, first):
        width = max(width, len(row))
        check_size(number, width, name, limits.MAX_SHEET_CELLS)
        kept.append((number, list(map(text_of, row))))
    return [(number, row + [""] * (width - len(row))) for number, row in kept]


def _read_workbook(stream: IO[bytes], name: str, known: Collection[str]) -> TextTable:
    size = sum(info.file_size for info in zipfile.ZipFile(stream).infolist())
    if size > limits.MAX_MEMBER_BYTES:
        raise DataError(f"{name} unpacks to over the limit of {limits.MAX_MEMBER_BYTES >> 20} MiB.")
    with warnings.catch_warnings(action="ignore"):  # Of styles that it does not support.
        openpyxl = library("openpyxl", "openpyxl", "Excel files")
        sheets = openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets
        sheet = max(sheets, key=lambda s: (s.sheet_state == "visible", s.max_row or 0))
        if len(sheets) > 1:
            _log.warning("%s: reading only the longest sheet, %r.", name, sheet.title)
        sheet.reset_dimensions()  # Some programs state them wrongly.
        return find_table(_texts(sheet.values, name, 1), name, known, "\t")


def _read_arff(text: io.TextIOWrapper, name: str) -> TextTable:
    arff = library("arff", "liac-arff", "ARFF")
    # The library refuses dates and a name with spaces, and cuts fractions off an "integer".
    content = _ARFF_KIND.sub(lambda m: m[1] + (" real" if m[2] else " string"), text.read())
    content = re.sub(r"(?im)^\s*@relation.*", "@relation data", content, count=1)
    content = arff.loads(content, return_type=arff.DENSE_GEN)
    headers, kinds = zip(*content["attributes"], strict=True)
    table = gather(iter(_texts(content["data"], name, 0)), name, list(headers))
    table.categorical = {index for index, kind in enumerate(kinds) if isinstance(kind, list)}
    table.declared_label = len(kinds) - 1 if len(kinds) - 1 in table.categorical else None
    return table


def _read_json_lines(text: io.TextIOWrapper, name: str) -> TextTable:
    records = json.loads("[" + "\n,".join(filter(None, map(str.strip, text))) + "]")
    headers = list(dict.fromkeys(key for record in records for key in record)) or [""]
    rows = ([record.get(key) for key in headers] for record in records)
    return gather(iter(_texts(rows, name, 1)), name, headers)
