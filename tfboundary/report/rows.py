"""The labelled rows that a report is given, in a form that can be read in any order."""

import dataclasses

from tfboundary.data import Examples, InputSpec
from tfboundary.data.inputs import with_labels
from tfboundary.data.labels import as_labels
from tfboundary.data.streams import is_dataset
from tfboundary.errors import DataError


def labelled(given: object, spec: InputSpec, name: str) -> Examples:
    x, y = given if isinstance(given, tuple) and len(given) == 2 else (given, None)
    if x is given and not (isinstance(given, Examples) or is_dataset(given)):
        raise DataError(
            f"{name} must be tfboundary.data.Examples, a tuple (x, y) or a tf.data dataset, not "
            f"{type(given).__name__}."
        )
    rows = with_labels(x, y, spec)[0]
    return dataclasses.replace(rows, labels=as_labels(rows.labels, len(rows)))
