"""What each estimator parameter may be."""

import numbers
import sys
from collections.abc import Callable, Mapping
from typing import Any, TypeGuard

import numpy as np

from tfboundary.errors import BoundaryError

# These shape the index, so they hold from the first fit until the next `fit`.
STRUCTURAL = ("metric", "max_children", "n_estimators", "shuffle")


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
