"""Tables whose cells have types: frames of any library, records, and what Parquet and JSON hold."""

import dataclasses
import functools
import io
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tfboundary.data.reading import Tree, ending, is_a, library
from tfboundary.data.spec import Column, InputSpec
from tfboundary.data.tables import features, numerals
from tfboundary.data.tables.cells import Cells, TextTable, check_size
from tfboundary.errors import DataError

if TYPE_CHECKING:
    import pyarrow as pa

Columns = list[tuple[str, np.ndarray]]
"""Each header with its numbers, or else with Python's objects and None for what is missing."""
_SOUND_START = re.compile(rb"RIFF....WAVE|fLaC|OggS|ID3|FORM|\xff[\xe0-\xfb]", re.DOTALL)


def is_frame(value: object) -> bool:
    """Whether it is a table of pandas, Polars, Arrow or a library like them."""
    is_arrow = hasattr(type(value), "__arrow_c_stream__") and hasattr(type(value), "columns")
    return is_arrow or is_a(value, "pandas", "DataFrame")


def has_names(value: Any, wanted: Sequence[str]) -> bool:
    """Whether a frame, a record or some records can be matched to the `wanted` names."""
    if is_a(value, "pandas", "Series"):  # A row, unless it is the one column of some named rows.
        return value.index.inferred_type == "string" and (len(wanted) > 1 or wanted[0] in value)
    if isinstance(value, list | tuple) and value and not hasattr(value, "_fields"):
        return not isinstance(value[0], list) and has_names(value[0], wanted)
    fields = getattr(value, "_fields", None) or getattr(getattr(value, "dtype", 0), "names", None)
    return bool(is_frame(value) or isinstance(value, Mapping) or fields)


def is_bare(frame: Any) -> bool:
    """Whether a frame is an array of numbers, with no names by which to match later frames."""
    if not is_a(frame, "pandas", "DataFrame"):
        return False
    names = {name.strip().lower() for name in frame.columns if isinstance(name, str)}
    table = len(names) < frame.shape[1] and table_of(frame, has_model=True)
    return bool(table and len(table.plain) == len(table.names) and frame.notna().all(axis=None))


def spec_of(frame: Any) -> InputSpec:
    """For a frame whose labels come separately. A frame of numbers keeps every column."""
    table = table_of(frame, has_model=True)
    if len(table.plain) == len(table.names):
        columns = tuple(map(Column, table.names))
    else:
        columns = features.infer_features(table_of(frame, has_model=False), None)[1]
    return InputSpec("table", (len(columns),), "float32", columns)


def table_of(value: Any, has_model: bool) -> TextTable:
    """Of anything that `has_names`. Booleans are words, unless a model may take numbers there."""
    categorical: Collection[str] = ()
    if is_a(value, "pandas", "DataFrame"):
        categorical = {str(name) for name, kind in value.dtypes.items() if kind == "category"}
        columns = [(str(name), _pandas_values(column)) for name, column in value.items()]
    elif is_frame(value):
        columns, categorical = arrow_columns(library("pyarrow", "pyarrow", "it").table(value))
    elif isinstance(value, np.ndarray | np.void):
        columns = [(n, _objects(np.atleast_1d(value)[n].tolist())) for n in value.dtype.names or ()]
    elif isinstance(value, Mapping) and all(map(np.ndim, value.values())):
        columns = [(str(name), _objects(column)) for name, column in value.items()]
    else:
        is_many = isinstance(value, list | tuple) and not hasattr(value, "_fields")
        columns = record_columns(list(map(_as_record, value if is_many else [value])))
    if len({len(values) for _, values in columns}) != 1 or not len(columns[0][1]):
        raise DataError("The DataFrame is empty or uneven. Give each column one or more rows.")
    return typed_table("DataFrame", columns, categorical=categorical, has_model=has_model)


def record_columns(records: Sequence[Mapping], name: str = "DataFrame") -> Columns:
    keys = dict.fromkeys(key for record in records for key in record)
    check_size(len(records), len(keys), name, is_typed=True)
    return [(str(key), _objects(record.get(key) for record in records)) for key in keys]


def arrow_columns(table: "pa.Table") -> tuple[Columns, set[str]]:
    """With the names of those that are categories."""
    import pyarrow as pa

    def values(column: "pa.ChunkedArray") -> np.ndarray:
        is_number = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
        is_quick = is_number or "list<" in str(column.type)[:20]
        return column.to_numpy() if is_quick else _objects(column.to_pylist())

    categorical = {field.name for field in table.schema if pa.types.is_dictionary(field.type)}
    return list(zip(table.column_names, map(values, table.columns), strict=True)), categorical


def typed_table(
    name: str,
    columns: Columns,
    known: Collection[str] = (),
    categorical: Collection[str] = (),
    has_model: bool = False,
) -> TextTable:
    """A column of embeddings gives one for each of their places, and files' bytes give names."""
    flat, plain, embedded = Columns(), {}, Tree()
    for header, values in columns:
        first = next((v for v in values if v is not None), None) if values.dtype == object else 0
        if isinstance(first, dict) and "bytes" in first:
            flat.append((header, _file_names(values, name, embedded)))
        elif isinstance(first, list | np.ndarray) and header not in known:
            flat += _places(header, values, len(first))
        else:
            flat.append((header, values))
    check_size(len(flat[0][1]), len(flat), name)
    numbers = (int, float, np.number, type(None), np.bool_ if has_model else int)
    for place, (_, values) in enumerate(flat):
        kinds = set(map(type, values)) if values.dtype == object else {values.dtype.type}
        if all(issubclass(kind, numbers) for kind in kinds) and (has_model or bool not in kinds):
            plain[place] = values.astype(np.float64, copy=False)

    def typed(place: int) -> Cells:
        return Cells.of(list(map(numerals.text_of, flat[place][1].tolist())))

    headers = [header for header, _ in flat]
    table = TextTable(name, headers, np.arange(len(flat[0][1])), typed, plain, embedded=embedded)
    coded = {place for place, header in enumerate(headers) if header in categorical}
    whole = {p for p in plain if p not in coded and type(flat[p][1][:1].tolist()[0]) is int}
    return dataclasses.replace(table, categorical=coded, integers=whole)


def _places(header: str, lists: np.ndarray, length: int) -> Columns:
    """Lists that are not all numbers and of one length make an empty column."""
    rows = [[np.nan] * length if each is None else each for each in lists]
    try:
        if length and (matrix := np.array(rows)).ndim == 2 and matrix.dtype.kind in "iuf":
            return [(f"{header}[{place}]", matrix[:, place]) for place in range(length)]
    except ValueError:
        pass
    return [(header, np.full(len(lists), np.nan))]


def _file_names(files: np.ndarray, name: str, embedded: Tree) -> np.ndarray:
    """Of Hugging Face's pictures and sounds. Only a table's first such column is its examples."""
    names, is_first = [], not embedded
    for row, file in enumerate(files):
        path, content = (file or {}).get("path") or "", (file or {}).get("bytes") or b""
        if content and is_first:
            end = ".wav" if _SOUND_START.match(content) else ending(path) or ".png"
            path = f"{Path(name).name}:{row}{end}"
            embedded[(path,)] = functools.partial(io.BytesIO, content)
        names.append(path if is_first else "")
    return _objects(names)


def _pandas_values(column: Any) -> np.ndarray:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column.to_numpy()
    return column.astype(object).to_numpy(copy=True, na_value=None)


def _as_record(row: Any) -> Mapping:
    if is_a(row, "pandas", "Series"):
        return dict(zip(row.index, _pandas_values(row), strict=True))
    return row._asdict() if hasattr(row, "_fields") else dict(row)


def _objects(values: Iterable[object]) -> np.ndarray:
    return np.fromiter(values, object)
