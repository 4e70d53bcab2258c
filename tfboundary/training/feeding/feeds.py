"""Describes and checks the arrays that a caller passes for training."""

from typing import Any

import keras
import numpy as np

from tfboundary.data import Column, Examples, InputSpec
from tfboundary.errors import DataError
from tfboundary.training import stages


def spec_for(inputs: Any, encoder: keras.Layer) -> InputSpec:
    """Describes the inputs of a first `fit`, trusting the encoder where it declares a shape."""
    if isinstance(inputs, Examples):
        spec = inputs.spec
    elif names := _column_names(inputs):
        spec = InputSpec("table", (len(names),), "float32", tuple(map(Column, names)))
    else:
        if not isinstance(getattr(inputs, "dtype", None), np.dtype):
            inputs = _as_array(inputs)
        if inputs.dtype.kind not in "biuf" or len(inputs.shape) < 2 or not inputs.shape[0]:
            raise DataError(
                "Expected inputs to be a batch of numbers, [rows, ...] with at least one row, "
                f"found {inputs.dtype} of shape {inputs.shape}. Read files with "
                "tfboundary.data.load."
            )
        wants_integers = "int" in stages.input_dtype(encoder)
        dtype = "uint8" if inputs.dtype == np.uint8 else "float32"
        spec = InputSpec.of(
            inputs.shape[1:], stages.input_dtype(encoder) if wants_integers else dtype
        )
    declared = stages.input_tensor(encoder)
    if declared is None or None in declared.shape[1:] or declared.shape[1:] == spec.shape:
        return spec
    return InputSpec.of(declared.shape[1:], spec.dtype)


def as_weights(weights: Any, count: int) -> np.ndarray | None:
    if weights is None:
        return None
    weights = np.asarray(weights, np.float32).reshape(-1)
    if len(weights) != count:
        raise DataError(f"There are {count} inputs but {len(weights)} sample weights.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise DataError("Sample and class weights must be finite and not negative.")
    return weights


def _column_names(inputs: Any) -> list[str]:
    """Those of a complete numeric data frame, so that later frames are matched by name."""
    names = list(getattr(inputs, "columns", ()))
    if not names or not all(isinstance(name, str) for name in names):
        return []
    values = _as_array(inputs)
    usable = values.dtype.kind in "biuf" and np.isfinite(values).all()
    return names if usable and len({name.strip().lower() for name in names}) == len(names) else []


def _as_array(inputs: Any) -> np.ndarray:
    try:
        return np.asarray(inputs)
    except ValueError:
        raise DataError("The inputs differ in shape. Bring them all to one shape first.") from None
