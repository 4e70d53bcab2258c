"""The labelled rows that a report is given, in a form that can be read in any order."""

import dataclasses
from typing import Any

from tfboundary.data import Examples, InputSpec
from tfboundary.data.inputs import with_labels
from tfboundary.data.streams import is_dataset
from tfboundary.errors import DataError
from tfboundary.store.labels import as_labels


def labelled(given: Any, spec: InputSpec, name: str) -> Examples:
    is_pair = isinstance(given, tuple) and len(given) == 2
    if not (is_pair or isinstance(given, Examples) or is_dataset(given)):
        raise DataError(
            f"{name} must be tfboundary.data.Examples, a tuple (x, y) or a tf.data dataset, not "
            f"{type(given).__name__}."
        )
    x, y = given if is_pair else (given, None)
    rows = with_labels(x, y, spec)[0]
    return dataclasses.replace(rows, labels=as_labels(rows.labels, len(rows)))
