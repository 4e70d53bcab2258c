"""One short vector for each input, made with no knowledge of the labels."""

from collections.abc import Callable

import numpy as np
from scipy import special

from tfboundary.data.examples import Examples, chunks
from tfboundary.data.kinds import kind_of

Front = Callable[[np.ndarray], np.ndarray]

_MOST_VALUES, _SAMPLE_ROWS = 1_024, 1_000
# Many rows are cut to their main components, so that all of them hold about this many values.
_ALL_VALUES, _FEWEST_COMPONENTS = 1 << 23, 48


def features_of(examples: Examples, front: Front | None = None) -> np.ndarray:
    """[n, width] from `front`, the untrained start of an encoder, or else from the inputs alone."""
    rows = np.sort(np.random.default_rng(0).permutation(len(examples))[:_SAMPLE_ROWS])
    sample = examples.take(rows)
    front = front or (_column_ranks(sample) if has_columns(examples) else np.asarray)
    width, basis = max(_ALL_VALUES // len(examples), _FEWEST_COMPONENTS), None
    if width < _shrunk(front(sample.inputs[:1])).shape[1]:
        seen = np.concatenate([_shrunk(front(chunk)) for chunk in chunks(sample.inputs)])
        basis = np.linalg.svd(seen - seen.mean(axis=0), full_matrices=False)[2][:width].T
    parts = (_shrunk(front(chunk)) for chunk in chunks(examples.inputs))
    return np.concatenate([part if basis is None else part @ basis for part in parts])


def has_columns(examples: Examples) -> bool:
    """Whether an input is a row of values, each in a unit of its own."""
    return len(examples.spec.shape) == 1 and not kind_of(examples.spec).has_one_scale


def _column_ranks(sample: Examples) -> Front:
    """Numbers become normal scores, so that neither units nor skew matter, and words one-hot."""
    known = [np.sort(column[~np.isnan(column)]) for column in sample.inputs[:].T]
    sizes = [len(column.vocabulary or ()) for column in sample.spec.columns] or [0] * len(known)

    def encoded(values: np.ndarray, seen: np.ndarray, words: int) -> np.ndarray:
        if words:
            return values[:, None] == np.arange(words)
        ranks = seen.searchsorted(values) + seen.searchsorted(values, "right") + 1
        return np.where(np.isnan(values), 0, special.ndtri(ranks / (2 * len(seen) + 2)))

    return lambda rows: np.column_stack(list(map(encoded, rows.T, known, sizes)))


def _shrunk(inputs: np.ndarray) -> np.ndarray:
    """Flat rows. A large picture or series is averaged down along its longest axes."""
    values = np.asarray(inputs)
    while values.ndim > 2 and values[0].size > _MOST_VALUES:
        axis = 1 + int(np.argmax(values.shape[1:]))
        pairs = np.moveaxis(values, axis, 0)
        values = np.moveaxis(np.add(pairs[:-1:2], pairs[1::2], dtype="f4") / 2, 0, axis)
    return values.reshape(len(values), -1).astype(np.float32)
