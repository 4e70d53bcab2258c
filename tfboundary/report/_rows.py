"""The labelled rows that a report is given, in a form that can be read in any order."""

import dataclasses
from typing import Any

import numpy as np

from tfboundary import data
from tfboundary.core.labels import as_labels
from tfboundary.data import Examples, InputSpec
from tfboundary.data.disk import DiskRows
from tfboundary.errors import DataError

_ENDLESS = -1  # tf.data.INFINITE_CARDINALITY


def labelled(given: Any, spec: InputSpec, name: str) -> Examples:
    if hasattr(given, "as_numpy_iterator"):
        return _spooled(given, spec, name)
    pair = (given, given.labels) if isinstance(given, Examples) else given
    if not (isinstance(pair, tuple) and len(pair) == 2):
        raise DataError(
            f"{name} must be tfboundary.data.Examples, a tuple (x, y) or a tf.data dataset, not "
            f"{type(given).__name__}."
        )
    prepared = data.prepare(pair[0], spec)
    return dataclasses.replace(prepared, labels=as_labels(pair[1], len(prepared)))


def _spooled(dataset: Any, spec: InputSpec, name: str) -> Examples:
    """Reads a dataset once, into a temporary file."""
    if int(dataset.cardinality()) == _ENDLESS:
        raise DataError(f"{name} repeats for ever. Drop .repeat(), or add .take().")
    rows, labels = DiskRows(spec.shape, spec.dtype), []
    for element in dataset.as_numpy_iterator():
        if not isinstance(element, tuple) or len(element) < 2 or not np.ndim(element[1]):
            raise DataError(f"{name} must yield batches of (inputs, labels).")
        inputs = element[0].get("inputs") if isinstance(element[0], dict) else element[0]
        batch = data.prepare(inputs, spec).inputs[:]
        rows.append(batch)
        labels.append(as_labels(element[1], len(batch)))
    if not labels:
        raise DataError(f"{name} is empty.")
    return Examples(rows, np.concatenate(labels), spec)
