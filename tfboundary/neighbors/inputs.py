"""Checks the caller's rows, labels and parameters, so that compiled code may trust them."""

import contextlib
import numbers
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeGuard

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from tfboundary.errors import BoundaryError, DataError

# Beyond this, a squared distance could overflow float32.
LARGEST_VALUE = 1e15
MAX_FEATURES = 1 << 24
# These shape the index, so they hold from the first fit until the next `fit`.
STRUCTURAL = ("metric", "max_children", "n_estimators", "shuffle")


def read_rows(estimator: BaseEstimator, given: object, first: bool) -> np.ndarray:
    """Returns X as C-contiguous float32. The `first` rows set the estimator's features."""
    # scikit-learn's validation takes longer than a small index needs for thousands of queries.
    if (
        not first
        and type(given) is np.ndarray
        and given.dtype.kind in "fiu"
        and given.shape[1:] == (estimator.n_features_in_,)
        and len(given) > 0
        and not hasattr(estimator, "feature_names_in_")
    ):
        X = given
    else:
        with _as_data_error():
            X = validate_data(estimator, given, reset=first, ensure_all_finite=False)
        if X.shape[1] > MAX_FEATURES:
            raise DataError(f"X has over {MAX_FEATURES:,} features. Reduce its dimension first.")
    if X.dtype != np.float32:
        with np.errstate(over="ignore"), _as_data_error():
            X = X.astype(np.float32, order="C")
    rows = np.ascontiguousarray(X)
    if not (rows.min() >= -LARGEST_VALUE and rows.max() <= LARGEST_VALUE):
        row = np.argmin((np.abs(rows) <= LARGEST_VALUE).all(axis=1))
        raise DataError(
            f"Row {row} of X holds NaN, infinity or a value beyond ±{LARGEST_VALUE:g}. "
            "Impute missing values and scale large ones."
        )
    return rows


def to_unit_length(rows: np.ndarray) -> np.ndarray:
    """Returns unit vectors with one more coordinate, which only a row of zeros uses.

    That puts such a row at cosine distance 1 from all others, as scikit-learn does.
    """
    points = np.zeros((len(rows), rows.shape[1] + 1), np.float32)
    lengths = np.sqrt(np.einsum("nd,nd->n", rows, rows, dtype=np.float64))
    np.divide(rows, lengths[:, None], out=points[:, :-1], where=lengths[:, None] > 0)
    points[:, -1] = lengths == 0
    return points


def widened(points: np.ndarray, width: int) -> np.ndarray:
    """Pads rows with zeros to at least `width`."""
    if points.shape[1] >= width:
        return points
    padded = np.zeros((len(points), width), np.float32)
    padded[:, : points.shape[1]] = points
    return padded


def read_labels(y: object, name: str = "y") -> np.ndarray:
    _require(y)
    with _as_data_error():
        labels = y if type(y) is np.ndarray and y.ndim == 1 else column_or_1d(y, warn=True)
        if labels.dtype.kind in "biuU":
            return labels
        if labels.dtype.kind == "O" and all(isinstance(label, str) for label in labels):
            return labels
        if labels.dtype.kind == "f":
            kind = type_of_target(check_array(labels, ensure_2d=False, input_name=name))
            if kind != "continuous":
                return labels
    found = "continuous" if labels.dtype.kind == "f" else f"mixed or {labels.dtype}"
    raise DataError(
        f"Unknown label type: {name} holds {found} values. Give all integers or all strings, "
        "or use BoundaryForestRegressor for a quantity."
    )


def merge_classes(known: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Returns the sorted union, without letting NumPy turn numbers into text."""
    if (known.dtype.kind in "OU") != (labels.dtype.kind in "OU"):
        raise DataError(
            f"Labels such as {labels[:1].tolist()} do not go with classes such as "
            f"{known[:1].tolist()}. Give all integers or all strings."
        )
    return known if np.isin(labels, known).all() else np.union1d(known, labels)


def read_quantities(y: object) -> np.ndarray:
    _require(y)
    with _as_data_error():
        return check_array(np.asarray(y), ensure_2d=False, dtype=np.float64, input_name="y")


def check_lengths(rows: np.ndarray, y: np.ndarray) -> None:
    if len(rows) != len(y):
        raise DataError(f"X has {len(rows)} rows but y has {len(y)}. Give one target for each row.")


def _require(y: object) -> None:
    if y is None:
        raise DataError(
            "This estimator requires y to be passed, but the target y is None. "
            "For rows without labels, use BoundaryForestRetriever."
        )


@contextlib.contextmanager
def _as_data_error() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise DataError(str(error)) from error


def _is_integer(value: object) -> TypeGuard[int]:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def _is_count(value: object) -> bool:
    return _is_integer(value) and value >= 1


def _is_size(value: object) -> bool:
    if isinstance(value, np.generic):
        value = value.item()
    return (type(value) is int or type(value) is float) and 0 <= value <= sys.float_info.max


def _is_seed(value: object) -> bool:
    return 0 <= value < 2**32 if _is_integer(value) else isinstance(value, np.random.RandomState)


_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "metric": (
        lambda v: isinstance(v, str) and v in ("euclidean", "cosine"),
        "'euclidean' or 'cosine'",
    ),
    "n_neighbors": (_is_count, "a whole number of at least 1"),
    "n_estimators": (_is_count, "a whole number of at least 1"),
    "max_children": (lambda v: v is None or _is_count(v), "None or a whole number of at least 1"),
    "temperature": (lambda v: _is_size(v) and v > 0, "a finite number above 0"),
    "epsilon": (_is_size, "a finite number of at least 0"),
    "store_all": (lambda v: isinstance(v, bool | np.bool_), "True or False"),
    "shuffle": (lambda v: isinstance(v, bool | np.bool_), "True or False"),
    "n_jobs": (
        lambda v: v is None or (_is_integer(v) and v != 0),
        "None or a whole number other than 0",
    ),
    "random_state": (
        lambda v: v is None or _is_seed(v),
        "None, a whole number from 0 to 2**32 - 1, or a numpy.random.RandomState",
    ),
}


def settings_in(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Picks the parameters from an estimator's attributes, far faster than `get_params`."""
    return {name: attributes[name] for name in _RULES if name in attributes}


def check_settings(settings: Mapping[str, Any]) -> None:
    for name, value in settings.items():
        is_valid, expected = _RULES[name]
        if not is_valid(value):
            raise BoundaryError(f"{name} must be {expected}, not {value!r:.60}.")
