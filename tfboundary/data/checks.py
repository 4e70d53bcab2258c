"""Brings a numeric array to a model's shape and type, or says why it cannot be."""

import math

import numpy as np

from tfboundary.data.examples import Examples
from tfboundary.data.kinds import kind_of
from tfboundary.data.spec import InputSpec
from tfboundary.errors import DataError

_CHUNK_VALUES = 2**22


def rows_per_chunk(shape: tuple[int, ...]) -> int:
    """How many rows of this shape to handle at once, so that temporaries stay small."""
    return max(1, _CHUNK_VALUES // max(1, math.prod(shape)))


def is_batch(shape: tuple[int, ...], spec: InputSpec) -> bool:
    """Whether an array of this shape is rows that a plain reshape brings to the spec."""
    return len(shape) > 0 and kind_of(spec).is_input(shape[1:])


def examples_in(array: np.ndarray, spec: InputSpec, name: str = "") -> Examples:
    """What `conform` gives, or the windows of an array that is one long recording."""
    if not (windows := kind_of(spec).windows(array) if array.dtype.kind in "iuf" else []):
        return Examples(conform(array, spec), None, spec)
    inputs = conform(np.array([window.values for window in windows]), spec)
    return Examples(inputs, None, spec, np.array([name + window.place for window in windows]))


def conform(array: np.ndarray, spec: InputSpec, first_row: int = 0) -> np.ndarray:
    """Returns `array` as a checked batch for `spec`, without a copy if it already is one.

    Args:
        array: A batch, or one input.
        spec: What the model takes.
        first_row: The number that messages give to the array's first row.
    """
    if array.size == 0:
        raise DataError(f"The input is empty (shape {array.shape}). Pass at least one row.")
    if array.dtype.kind not in "biuf":
        raise DataError(f"The model takes numbers, but the input's type is {array.dtype}.")
    return _convert(kind_of(spec).batch(array), spec, first_row)


def _convert(batch: np.ndarray, spec: InputSpec, first_row: int) -> np.ndarray:
    target = np.dtype(spec.dtype)
    if batch.dtype.kind != "f" and np.can_cast(batch.dtype, target):
        return batch.astype(target, copy=False)
    with np.errstate(over="ignore", invalid="ignore"):
        converted = batch.astype(target, copy=False)
    step = rows_per_chunk(spec.shape)
    for start in range(0, len(batch), step):
        before, after = batch[start : start + step], converted[start : start + step]
        if target.kind != "f":
            good = before == after
        else:
            good = ~np.isinf(after) if kind_of(spec).has_gaps else np.isfinite(after)
        if not good.all():
            place = np.unravel_index(np.argmin(good), good.shape)
            where = f"Row {first_row + start + place[0]}"
            if spec.columns:
                where += f", column {spec.columns[place[1]].name!r},"
            raise DataError(f"{where} {_fault(before[place].item(), target)}")
    return converted


def _fault(value: float, target: np.dtype) -> str:
    if not np.isfinite(value):
        found = "NaN" if np.isnan(value) else "infinity"
        return f"holds {found}, but the model takes finite numbers. Replace it or drop the row."
    if target.kind == "f":
        return f"holds {value:g}, which is too large for {target}. Scale the values down."
    bounds = np.iinfo(target)
    hint = " If these are scaled pixels, pass them unscaled." if target == np.uint8 else ""
    return (
        f"holds {value:g}, but the model takes {target}: whole numbers from {bounds.min} to "
        f"{bounds.max}.{hint}"
    )
