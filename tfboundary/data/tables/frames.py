"""A pandas DataFrame as a model's rows."""

from typing import Any

import numpy as np

from tfboundary.data import checks
from tfboundary.data.spec import InputSpec
from tfboundary.data.tables import features
from tfboundary.data.tables.cells import Cells, NameFinder, Table
from tfboundary.errors import DataError

_NAME = "The DataFrame"


def encode_frame(frame: Any, spec: InputSpec) -> np.ndarray:
    """Matches columns by name, and reads text as a file's cells are read."""
    if not len(frame):
        raise DataError(f"{_NAME} is empty. Pass at least one row.")
    finder = NameFinder([str(name) for name in frame.columns], _NAME)
    places = finder.find_all([column.name for column in spec.columns])
    rows = np.empty((len(frame), len(places)), np.float64)
    for target, (place, column) in enumerate(zip(places, spec.columns, strict=True)):
        series = frame.iloc[:, place]
        if column.vocabulary is not None:
            rows[:, target] = features.look_up(Cells.of(_texts(series)), column)
        elif series.dtype.kind in "biuf":
            rows[:, target] = series.to_numpy(np.float64, na_value=np.nan)
        else:
            table = Table(_NAME, [column.name], ",")
            table.extend((line, [text]) for line, text in enumerate(_texts(series), 1))
            rows[:, target] = table.numbers(0, table.cells(0))
    return checks.conform(rows, spec)


def _texts(series: Any) -> list[str]:
    pairs = zip(series.tolist(), series.isna().tolist(), strict=True)
    return ["" if is_missing else _text(value) for value, is_missing in pairs]


def _text(value: Any) -> str:
    # pandas turns a column of codes into floats as soon as one is missing.
    is_whole = isinstance(value, float) and value.is_integer()
    return str(int(value) if is_whole else value).replace("\0", "")
