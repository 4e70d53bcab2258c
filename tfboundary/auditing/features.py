"""One short vector for each input, made with no knowledge of the labels."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from tfboundary.data.examples import Examples, Rows, RowView, chunks
from tfboundary.data.kinds import kind_of

_MOST_VALUES, _SAMPLE_ROWS, _DAMPING = 1_024, 1_000, 0.1
# Many rows are cut to their main components, so that all of them hold about this many values.
_ALL_VALUES, _FEWEST_COMPONENTS = 1 << 23, 48


def features_of(parts: Sequence[Examples], stem_outputs: Sequence[Rows | None] = ()) -> np.ndarray:
    """[n, width] for the rows of all `parts`, on scales that the first one sets.

    They are made of an encoder's frozen stem's output for each part, or else of their kind's
    `fixed_features`, or of the inputs alone.
    """
    first, is_row = parts[0], kind_of(parts[0].spec).is_row
    stems = [rows for rows in stem_outputs if rows is not None]
    fixed = (kind_of(part.spec).fixed_features(part.inputs) for part in parts)
    stems = stems or [rows for rows in fixed if rows is not None]
    sampled = np.sort(np.random.default_rng(0).permutation(len(first))[:_SAMPLE_ROWS])
    encode = _column_ranks(first.take(sampled)) if is_row else _shrunk
    uses_stem = len(stems) == len(parts) and not is_row
    sources = stems if uses_stem else [part.inputs for part in parts]
    sample = np.concatenate([encode(chunk) for chunk in chunks(RowView(sources[0], sampled))])
    spreads = np.float32(1)
    if uses_stem:
        # A network's stages differ in scale, but a nearly dead channel is only noise.
        spreads = sample.std(axis=0) + (_DAMPING * sample.std(axis=0).mean() or spreads)
    width, basis = max(_ALL_VALUES // len(first), _FEWEST_COMPONENTS), None
    if width < sample.shape[1]:
        sample = (sample - sample.mean(axis=0)) / spreads
        basis = np.linalg.svd(sample, full_matrices=False)[2][:width].T
    scaled = (encode(chunk) / spreads for rows in sources for chunk in chunks(rows))
    return np.concatenate([each if basis is None else each @ basis for each in scaled])


def _column_ranks(sample: Examples) -> Callable[[np.ndarray], np.ndarray]:
    """Numbers become normal scores, so that neither units nor skew matter, and words one-hot."""
    known = [np.sort(column[~np.isnan(column)]) for column in sample.inputs[:].T]
    sizes = [len(column.vocabulary or ()) for column in sample.spec.columns] or [0] * len(known)

    def encoded(values: np.ndarray, seen: np.ndarray, words: int) -> np.ndarray:
        if words:
            return values[:, None] == np.arange(words)
        ranks = seen.searchsorted(values) + seen.searchsorted(values, "right") + 1
        return np.where(np.isnan(values), 0, special.ndtri(ranks / (2 * len(seen) + 2)))

    return lambda rows: np.column_stack(list(map(encoded, rows.T, known, sizes))).astype("f4")


def _shrunk(inputs: np.ndarray) -> np.ndarray:
    """Flat rows. A large picture or series is averaged down along its longest axes."""
    values = np.asarray(inputs)
    while values.ndim > 2 and values[0].size > _MOST_VALUES:
        axis = 1 + int(np.argmax(values.shape[1:]))
        pairs = np.moveaxis(values, axis, 0)
        values = np.moveaxis(np.add(pairs[:-1:2], pairs[1::2], dtype="f4") / 2, 0, axis)
    return values.reshape(len(values), -1).astype(np.float32)
