"""A pandas DataFrame, read as a file's table is."""

import dataclasses
import sys
from typing import TYPE_CHECKING

import numpy as np

from tfboundary.data.examples import Examples
from tfboundary.data.reading import ReadOptions
from tfboundary.data.spec import Column, InputSpec
from tfboundary.data.tables import features, numerals
from tfboundary.data.tables.cells import Cells, TextTable
from tfboundary.data.tables.table_examples import table_examples
from tfboundary.errors import DataError

if TYPE_CHECKING:
    import pandas as pd


def read_frame(frame: "pd.DataFrame", options: ReadOptions) -> Examples:
    """Integer labels stay integers, so that answers can be compared with the frame's."""
    table = _table(frame, options.spec)
    # Where nothing speaks of labels, the caller holds them, and even "class" is a feature.
    may_have_labels = bool(options.require_labels or options.label_column or options.spec)
    examples = table_examples(table, options, may_have_labels)
    label = table.find(options.label_column or examples.spec.label_column or "")
    if examples.labels is None or label is None or frame.dtypes.iloc[label].kind not in "iu":
        return examples
    return dataclasses.replace(examples, labels=examples.labels.astype(np.int64))


def is_frame(value: object) -> bool:
    # A library that was never imported cannot have made the value.
    return isinstance(value, getattr(sys.modules.get("pandas"), "DataFrame", ()))


def is_numeric(frame: "pd.DataFrame") -> bool:
    """Whether every column holds numbers, even as a Categorical."""
    types = (getattr(dtype, "categories", dtype) for dtype in frame.dtypes)
    return all(getattr(each, "dtype", each).kind in "biuf" for each in types)


def spec_of(frame: "pd.DataFrame") -> InputSpec:
    """For a frame whose labels come separately. A frame of numbers keeps every column."""
    table = _table(frame, None)
    if is_numeric(frame):
        columns = tuple(map(Column, table.names))
    else:
        columns = features.infer_features(table, None)[1]
    return InputSpec("table", (len(columns),), "float32", columns)


def encode_frame(frame: "pd.DataFrame", spec: InputSpec) -> np.ndarray:
    table = _table(frame, spec)
    places = table.find_all([column.name for column in spec.columns])
    return features.encode_features(table, places, spec.columns)


def _table(frame: "pd.DataFrame", spec: InputSpec | None) -> TextTable:
    if frame.empty:
        raise DataError("The DataFrame is empty. Pass at least one row and one column.")
    columns = [frame.iloc[:, place] for place in range(frame.shape[1])]

    def typed(place: int) -> Cells:
        values = columns[place].to_numpy(object, copy=True, na_value=None)
        return Cells.of(list(map(numerals.text_of, values)))

    # Booleans are words, as in a file, unless a model takes numbers there.
    plain = {
        place: column.to_numpy(np.float64, na_value=np.nan)
        for place, column in enumerate(columns)
        if column.dtype.kind in ("biuf" if spec else "iuf")
    }
    plain |= {p: np.full(len(frame), np.nan) for p, c in enumerate(columns) if c.isna().all()}
    categorical = {p for p, column in enumerate(columns) if column.dtype.name == "category"}
    headers = list(map(str, frame.columns))
    return TextTable("DataFrame", headers, np.arange(len(frame)), typed, plain, "", (), categorical)
