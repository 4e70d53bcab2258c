"""Opens a table in whichever format it is, each through the library that parses that."""

import dataclasses
import io
import json
import logging
import re
import urllib.parse
import warnings
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from tfboundary.data import limits
from tfboundary.data.reading import File, ending, faults_explained, library, open_text
from tfboundary.data.tables import frames
from tfboundary.data.tables.cells import Row, TextTable, check_size
from tfboundary.data.tables.delimited import read_delimited
from tfboundary.data.tables.grids import find_table, gather
from tfboundary.data.tables.numerals import text_of
from tfboundary.errors import DataError

_LOG = logging.getLogger("tfboundary")
if TYPE_CHECKING:
    import pyarrow as pa

_DOCUMENT_ENDINGS = (".json", ".labels", ".cbor")
_ARFF_KIND = re.compile(r"""(?im)^(@attribute\s+(?:'.*?'|".*?"|\S+))\s+(?:(integer)|date)\b.*""")


def open_table(shards: Sequence[File], known: Collection[str] = ()) -> TextTable:
    """Reads one file, or the several of a Parquet table. `known` names help to find a header."""
    name, end = shards[0].name, ending(shards[0].name)
    with (
        shards[0].open() as stream,
        faults_explained(name, f"valid {end}. Save it again, or as CSV"),
    ):
        if end == ".parquet":
            return _read_parquet(shards)
        if end in (".xlsx", ".xlsm"):
            return _read_workbook(stream, name, known)
        if end in _DOCUMENT_ENDINGS:
            _check_bytes(stream.seek(0, io.SEEK_END), limits.MAX_DOCUMENT_BYTES, name)
            stream.seek(0)
        if end == ".cbor":
            return _records_table(library("cbor2", "cbor2", "CBOR").load(stream), name, known)
        with open_text(stream, name) as text:
            if end in _DOCUMENT_ENDINGS:
                return _records_table(json.load(text), name, known)
            if end == ".arff":
                return _read_arff(text, name)
            if end == ".jsonl":
                return _read_json_lines(text, name, known)
            return read_delimited(text, shards[0], known)


def _check_bytes(size: int, most: int, name: str) -> None:
    if size > most:
        raise DataError(f"{name} holds over the limit of {most >> 20:,} MiB. Use a part of it.")


def _read_workbook(stream: IO[bytes], name: str, known: Collection[str]) -> TextTable:
    def filled(rows: Iterable[Sequence[object]]) -> Iterator[Row]:
        """A cell that is only formatted counts for nothing, however far off it is."""
        count = width = 0
        for line, row in enumerate(rows, 1):
            cells = list(map(text_of, row))
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                check_size(count := count + 1, width := max(width, len(cells)), name, is_typed=True)
                yield line, cells

    size = sum(info.file_size for info in zipfile.ZipFile(stream).infolist())
    _check_bytes(size, limits.MAX_MEMBER_BYTES, name)
    with warnings.catch_warnings(action="ignore"):  # Of styles that it does not support.
        openpyxl = library("openpyxl", "openpyxl", "Excel files")
        sheets = openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets
        for sheet in sheets:
            sheet.reset_dimensions()  # Some programs state them wrongly, or not at all.
        visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
        title, rows = max(
            ((s.title, [*filled(s.values)]) for s in visible), key=lambda s: len(s[1])
        )
    if len(sheets) > 1:
        _LOG.warning("%s: reading only the longest sheet, %r.", name, title)
    width = max((len(row) for _, row in rows), default=0)
    return find_table(((n, row + [""] * (width - len(row))) for n, row in rows), name, known, "\t")


def _read_arff(text: io.TextIOWrapper, name: str) -> TextTable:
    arff = library("arff", "liac-arff", "ARFF")
    # The library refuses dates and a name with spaces, and cuts fractions off an "integer".
    lines = (
        re.sub(r"(?i)^\s*@relation.*", "@relation data", _ARFF_KIND.sub(_arff_kind, line))
        for line in text
    )
    count = sum(line.lstrip()[:1] not in "%@" for line in text)
    text.seek(0)
    content = arff.load(lines, return_type=arff.DENSE_GEN)
    headers, kinds = zip(*content["attributes"], strict=True)
    check_size(count, len(headers), name, is_typed=True)
    rows = enumerate(list(map(text_of, row)) for row in content["data"])
    table = gather(rows, name, list(headers))
    table.categorical = {index for index, kind in enumerate(kinds) if isinstance(kind, list)}
    table.declared_label = len(kinds) - 1 if len(kinds) - 1 in table.categorical else None
    return table


def _arff_kind(match: re.Match[str]) -> str:
    return match[1] + (" real" if match[2] else " string")


def _read_json_lines(text: io.TextIOWrapper, name: str, known: Collection[str]) -> TextTable:
    first = json.loads(next(filter(str.strip, text), "{}"))
    width = sum(len(value) if isinstance(value, list) else 1 for value in first.values())
    check_size(1 + sum(map(bool, map(str.strip, text))), width, name, is_typed=True)
    text.seek(0)
    records = json.loads("[" + "\n,".join(filter(None, map(str.strip, text))) + "]")
    return _records_table(records, name, known)


def _records_table(document: object, name: str, known: Collection[str]) -> TextTable:
    records, label = _records_in(document, name)
    if not any(records):
        raise DataError(f"{name} has no rows of data.")
    table = frames.typed_table(name, frames.record_columns(records, name), known)
    return dataclasses.replace(table, lines=table.lines + 1, declared_label=table.find(label))


def _read_parquet(shards: Sequence[File]) -> TextTable:
    pa, name = library("pyarrow", "pyarrow", "Parquet"), shards[0].name
    whole = pa.concat_tables(map(_read_shard, shards), promote_options="default")
    check_size(len(whole), whole.num_columns, name)
    columns, categorical = frames.arrow_columns(whole)
    # Hugging Face names its classes here, and pandas the columns that hold its index.
    notes = whole.schema.metadata or {}
    described = json.loads(notes.get(b"huggingface", "{}")).get("info", {}).get("features", {})
    for place, (header, codes) in enumerate(columns):
        if "names" in described.get(header, ()):
            names = np.array([*described[header]["names"], ""], object)
            columns[place] = header, names[np.nan_to_num(codes, nan=-1).astype(int)]
    table = frames.typed_table(name, columns, categorical=categorical)
    table.index = json.loads(notes.get(b"pandas", "{}")).get("index_columns", ())
    return table


def _read_shard(shard: File) -> "pa.Table":
    with shard.open() as stream:
        part = library("pyarrow.parquet", "pyarrow", "Parquet").ParquetFile(stream)
        check_size(part.metadata.num_rows, part.metadata.num_columns, shard.name)
        size = sum(part.metadata.row_group(n).total_byte_size for n in range(part.num_row_groups))
        _check_bytes(size, limits.MAX_ARRAY_BYTES, shard.name)
        table = part.read()
    # A column that the parts were divided by is in their folders' names, as in label=cat/.
    for header, value in re.findall(r"([^/=]+)=([^/]*)/", shard.name):
        if header not in table.column_names:
            table = table.append_column(header, [[urllib.parse.unquote(value)] * len(table)])
    return table


def _records_in(document: Any, name: str) -> tuple[list[dict], str]:
    """One flat record a row, and the key of an export's labels. Its unlabelled rows are gone."""
    key = "label"
    match document:
        case {"payload": {"interval_ms": step, "sensors": sensors, "values": values}}:
            # A recording from Edge Impulse, whose readings are bare numbers if it has one sensor.
            names = ["time_ms", *(sensor["name"] for sensor in sensors)]
            rows = ([n * step, *(v if isinstance(v, list) else [v])] for n, v in enumerate(values))
            return [dict(zip(names, row, strict=True)) for row in rows], ""
        case {"files": [{"path": _}, *_] as files}:
            records = list(map(_edge_impulse, files))
        case {"labels": dict(labels)}:  # FiftyOne's labels.json
            classes = document.get("classes")
            records = [{"path": p, "label": _target(t, classes)} for p, t in labels.items()]
        case {"samples": [{"filepath": _}, *_] as samples}:
            records = list(map(_fifty_one, samples))
        case [{"data": dict(), "annotations": list()}, *_]:
            answers = list(map(_label_studio, document))
            questions = set().union(*answers)
            key = questions.pop() if len(questions) == 1 else ""
            given = ({k: v for k, v in task["data"].items() if k != "label"} for task in document)
            records = list(map(dict.__or__, given, answers))
        case [*rows] if all(isinstance(row, dict) for row in rows):
            return rows, ""
        case _:
            raise DataError(
                f"{name} is no list of records, nor an export of Label Studio, Edge Impulse or "
                "FiftyOne. Convert it to CSV."
            )
    labelled = [r for r in records if r.get(key) is not None] or records
    if len(labelled) < len(records):
        _LOG.warning("%s: left out %d with no one label.", name, len(records) - len(labelled))
    return labelled, key


def _edge_impulse(file: dict) -> dict:
    split = {"training": "train", "testing": "test"}.get(file.get("category", ""))
    return {"path": file["path"], "split": split, "label": (file.get("label") or {}).get("label")}


def _target(target: Any, classes: list[str] | None) -> object:
    if isinstance(target, list):
        target = target[0] if len(target) == 1 else None
    target = target.get("label") if isinstance(target, dict) else target
    return classes[target] if classes and isinstance(target, int) else target


def _fifty_one(sample: dict) -> dict:
    fields = {k: v for k, v in sample.items() if isinstance(v, dict) and "predict" not in k}
    labels = {k: v.get("label") for k, v in fields.items() if v.get("_cls") == "Classification"}
    label = labels.popitem()[1] if len(labels) == 1 else labels.get("ground_truth")
    split = next((t for t in sample.get("tags", ()) if t in ("train", "validation", "test")), None)
    return {"path": sample["filepath"], "split": split, "label": label}


def _label_studio(task: dict) -> dict:
    """A column for each question that annotators agree on. A model's predictions do not count."""
    answers: dict[str, set[str]] = {}
    for annotation in task.get("annotations", ()):
        for result in () if annotation.get("was_cancelled") else annotation["result"]:
            if result.get("type") == "choices":
                answers.setdefault(result["from_name"], set()).update(result["value"]["choices"])
    return {key: min(chosen) if len(chosen) == 1 else None for key, chosen in answers.items()}
