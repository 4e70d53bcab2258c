"""Brings a numeric array to a model's shape and type, or says why it cannot be."""

import math
from typing import NoReturn

import numpy as np

from tfboundary.data.spec import InputSpec
from tfboundary.errors import DataError

_CHUNK_VALUES = 2**22


def rows_per_chunk(shape: tuple[int, ...]) -> int:
    """How many rows of this shape to handle at once, so that temporaries stay small."""
    return max(1, _CHUNK_VALUES // max(1, math.prod(shape)))


def is_batch(shape: tuple[int, ...], spec: InputSpec) -> bool:
    """Whether an array of this shape is rows that a plain reshape brings to the spec."""
    return len(shape) > 0 and _is_one_input(shape[1:], spec)


def _is_one_input(shape: tuple[int, ...], spec: InputSpec) -> bool:
    wanted = spec.shape
    if shape == wanted or shape == (*wanted, 1) or (*shape, 1) == wanted:
        return True
    return spec.kind == "image" and shape == (math.prod(wanted),)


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
    needs_scale = spec.kind == "image" and array.dtype == np.uint8 and spec.dtype != "uint8"
    # Zeros and ones are a mask rather than pixels that still need scaling.
    if needs_scale and array.max() > 1:
        refuse_unknown_scale("a uint8 array", spec)
    if is_batch(array.shape, spec) or _is_one_input(array.shape, spec):
        return _convert(array.reshape(-1, *spec.shape), spec, first_row)
    return _resize(array, spec)


def refuse_unknown_scale(found: str, spec: InputSpec) -> NoReturn:
    raise DataError(
        f"The model was trained on {spec.dtype} arrays, so it does not know how to scale {found}. "
        f"Pass {spec.dtype} arrays of shape {spec.shape}, scaled as in training, or train on "
        "uint8 pixels with the scaling inside the encoder."
    )


def _resize(array: np.ndarray, spec: InputSpec) -> np.ndarray:
    """Resizes an array that can only be photos. Any other has the wrong shape."""
    wanted = ", ".join(["n", *map(str, spec.shape)])
    problem = f"The model takes inputs of shape ({wanted}), but got {array.shape}."
    if spec.kind != "image" or spec.dtype != "uint8":
        raise DataError(problem)
    has_channels = array.ndim in (3, 4) and array.shape[-1] in (1, 3, 4)
    is_grey_batch = array.ndim == 3 and spec.shape[2:] == (1,)
    if array.dtype != np.uint8 or not (has_channels or is_grey_batch):
        raise DataError(
            f"{problem} To have photos of another size resized, pass them as uint8 with a last "
            "axis of 1, 3 or 4 channels, as PIL images or as file names."
        )
    from tfboundary.data.photos import pixels

    photos = array[None] if has_channels and array.ndim == 3 else array
    return np.stack([pixels.fit_array(photo, spec.shape) for photo in photos])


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
            good = ~np.isinf(after) if spec.kind == "table" else np.isfinite(after)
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
