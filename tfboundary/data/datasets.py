"""Reads a batched `tf.data` dataset once, into a temporary file, without importing TensorFlow."""

from typing import Any

import numpy as np

from tfboundary.data.disk import DiskRows
from tfboundary.data.examples import Examples
from tfboundary.data.inputs import is_dataset, prepare
from tfboundary.data.spec import InputSpec
from tfboundary.errors import DataError

_ENDLESS = -1  # tf.data.INFINITE_CARDINALITY


def with_labels(given: Any, spec: InputSpec) -> tuple[Examples, np.ndarray | None]:
    """What `prepare` gives, with any labels and ids that the inputs carry, still unchecked."""
    if is_dataset(given):
        return _read(given, spec)
    rows = prepare(given, spec)
    labels = given.labels if isinstance(given, Examples) else None
    return Examples(rows.inputs, labels, spec, rows.sources), None


def _read(dataset: Any, spec: InputSpec) -> tuple[Examples, np.ndarray | None]:
    if int(dataset.cardinality()) == _ENDLESS:
        raise DataError("The dataset repeats for ever. Drop .repeat(), or add .take().")
    rows, labels, ids = DiskRows(spec.shape, spec.dtype), [], []
    for element in dataset.as_numpy_iterator():
        inputs, *rest = element if isinstance(element, tuple) else (element,)
        named = inputs if isinstance(inputs, dict) else {"inputs": inputs}
        if "inputs" not in named or (rest and not np.ndim(rest[0])):
            raise DataError("The dataset must yield batches of inputs, or of (inputs, labels).")
        rows.append(prepare(named["inputs"], spec).inputs[:])
        labels += rest[:1]
        ids += [named["ids"]] if "ids" in named else []
    if not len(rows):
        raise DataError("The dataset is empty.")
    examples = Examples(rows, np.concatenate(labels) if labels else None, spec)
    return examples, np.concatenate(ids) if ids else None
