"""What `train` says of the rows, or refuses, before it spends any time on them."""

import logging
from collections.abc import Mapping

import numpy as np
from scipy import stats

from tfboundary.auditing.repeats import Repeats
from tfboundary.data import Examples
from tfboundary.data.labels import as_labels, class_indices
from tfboundary.errors import DataError

_LOG = logging.getLogger("tfboundary")
_LISTED_CLASSES, _FEW_CLASSES = 20, 20


def look_over(splits: Mapping[str, Examples]) -> None:
    training, test = splits["train"], splits.get("test")
    names, first_rows, counts = np.unique(as_labels(training.labels), True, return_counts=True)
    if _looks_continuous(names, training.take(first_rows)):
        _LOG.warning(
            "Warning: the labels look continuous: %d different numbers, each of which will be a "
            "class of its own. To predict a number, use the regressor, "
            "tfboundary.neighbors.BoundaryForestRegressor, or group the values into a few classes.",
            len(names),
        )
    listed = [f"{str(names[at])!r} {counts[at]:,}" for at in np.argsort(-counts, kind="stable")]
    if len(listed) > _LISTED_CLASSES:
        listed[_LISTED_CLASSES // 2 : -_LISTED_CLASSES // 2] = ["..."]
    if len(names) == 1:
        _LOG.info("Every row is %r, so all that is unlike them will be unknown.", str(names[0]))
    else:
        _LOG.info("%d classes, with their rows: %s.", len(names), ", ".join(listed))
    # A model of one class may be tested on flaws alone.
    if (
        test is not None
        and len(names) > 1
        and (class_indices(as_labels(test.labels), names) < 0).all()
    ):
        raise DataError(
            f"No test label, such as {np.unique(as_labels(test.labels))[:5].tolist()}, is one of "
            f"the training classes, such as {names[:5].tolist()}. Label both alike."
        )
    Repeats.among(splits).warn()


def _looks_continuous(names: np.ndarray, one_of_each: Examples) -> bool:
    """Whether a table's many labels are fractions, or are numbers that rise with some column.

    The order of mere codes means nothing, however many there are.
    """
    if len(names) <= _FEW_CLASSES or not one_of_each.spec.columns:
        return False
    try:
        values = np.char.replace(np.char.strip(names.astype(str), "$€£% "), ",", "").astype(float)
    except ValueError:
        return False
    if (values % 1 > 0).any():
        return True
    ranks = stats.rankdata(np.c_[values, np.nan_to_num(one_of_each.inputs[:])], axis=0)
    ranks -= ranks.mean(axis=0)
    # In standard errors, each column's rank correlation with the label is this at most.
    trends = np.abs(ranks[:, 0] @ ranks[:, 1:]) / (ranks[:, 0].var() * np.sqrt(len(ranks)))
    return bool(trends.max() > 4)
