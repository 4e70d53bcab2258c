"""Turns the caller's rows and labels into the arrays that compiled code may trust."""

import contextlib
from collections.abc import Iterator

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from tfboundary.errors import DataError

# Beyond this, a squared distance could overflow float32.
LARGEST_VALUE = 1e15
MAX_FEATURES = 1 << 24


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
