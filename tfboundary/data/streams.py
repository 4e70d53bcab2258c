"""The elements of a `tf.data` dataset or a Keras `PyDataset`, read without importing either."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from tfboundary.errors import DataError

UNBATCHED = "The dataset yields single examples. Call .batch(200) on it."
_ENDLESS = -1  # tf.data.INFINITE_CARDINALITY


class Batch(NamedTuple):
    """The parts of one element of a dataset. All but `inputs` may be None."""

    inputs: Any
    labels: Any
    weights: Any
    ids: Any


def is_dataset(x: object) -> bool:
    return hasattr(x, "as_numpy_iterator") or hasattr(type(x), "num_batches")


def is_stream(x: object) -> bool:
    return is_dataset(x) or isinstance(x, Iterator)


def unpack(element: object) -> Batch:
    """Reads `inputs`, `(inputs, labels)` or `(inputs, labels, weights)`.

    In place of the inputs there may be `{"inputs": ..., "ids": ...}`.
    """
    parts = tuple(element) if isinstance(element, tuple | list) else (element,)
    if not 1 <= len(parts) <= 3:
        raise DataError(f"Expected (inputs, labels[, weights]), found {len(parts)} parts.")
    inputs, labels, weights = (*parts, None, None)[:3]
    if not isinstance(inputs, Mapping):
        return Batch(inputs, labels, weights, None)
    if set(inputs) - {"ids"} != {"inputs"}:
        raise DataError(
            f"The dataset yields a dictionary of {sorted(inputs)}. Map it to (inputs, labels), or "
            'to ({"inputs": ..., "ids": ...}, labels).'
        )
    return Batch(inputs["inputs"], labels, weights, inputs.get("ids"))


def batches(stream: Any, steps: int | None, steps_name: str | None) -> Iterator[Batch]:
    """One pass over a dataset or a generator, in NumPy. With no `steps_name` it may be endless."""
    is_endless = False
    if hasattr(stream, "as_numpy_iterator"):
        is_endless, stream = int(stream.cardinality()) == _ENDLESS, stream.as_numpy_iterator()
    elif is_dataset(stream):
        is_endless = stream.num_batches is None
        stream = map(stream.__getitem__, itertools.islice(itertools.count(), stream.num_batches))
    if is_endless and steps is None and steps_name:
        raise DataError(f"The dataset repeats for ever. Pass {steps_name}, or drop .repeat().")
    return map(unpack, itertools.islice(stream, steps))


def refuse_beside(*columns: object) -> None:
    """A dataset may shuffle, so nothing given beside it could be matched to its rows."""
    if any(column is not None for column in columns):
        raise DataError("With a dataset, labels, sample weights and ids come from its elements.")
