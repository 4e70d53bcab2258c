"""The space in which two training rows are judged to look alike."""

import numpy as np
import tensorflow as tf
from keras import ops

from tfboundary.data.examples import Rows, chunks

_DIRECTIONS = 32
_SAMPLE_ROWS, _SAMPLE_VALUES = 1_000, 1 << 24
_POOLED_SIDE = 28


def sample_rows(count: int, shape: tuple[int, ...]) -> np.ndarray:
    """The rows from which to learn a `Likeness`."""
    size = int(np.clip(_SAMPLE_VALUES // np.prod(shape), 2 * _DIRECTIONS, _SAMPLE_ROWS))
    return np.sort(np.random.default_rng(0).permutation(count)[:size])


class Likeness:
    """Turns inputs, or a stem's features, into one vector a row.

    Given a sample, it keeps only the leading principal components. That smooths away small shifts
    and noise, and makes the distances of each step cheap. Pictures large enough for that are
    then compared by direction alone, so that contrast and the weight of a stroke matter little.
    """

    def __init__(self, sample: np.ndarray | None = None, pictures: bool = False) -> None:
        self._pictures = pictures
        self._directions: np.ndarray | None = None
        if sample is not None and (rows := np.asarray(self(sample))).shape[1] > 4 * _DIRECTIONS:
            rows = (rows - rows.mean(axis=0)).astype(np.float64)
            loadings = np.linalg.eigh(rows @ rows.T)[1][:, -_DIRECTIONS:]
            self._directions = np.linalg.qr(rows.T @ loadings)[0].astype(np.float32)

    def of_all(self, rows: Rows) -> np.ndarray | None:
        """Every row's vector, if they are small enough to be worth keeping out of the step."""
        if self._directions is None:
            return None
        return np.concatenate([self(chunk) for chunk in chunks(rows)])

    def __call__(self, features: tf.Tensor) -> tf.Tensor:
        features = tf.cast(features, tf.float32)
        if features.shape.rank in (3, 4) and None not in features.shape[1:]:
            pictures = features if features.shape.rank == 4 else features[..., None]
            if (cell := min(features.shape[1:3]) // _POOLED_SIDE) > 1:
                features = ops.average_pool(pictures, cell, data_format="channels_last")
        # A replica's share of a short batch may be empty, so the width cannot be left to infer.
        width = features.shape[1:].num_elements() or tf.reduce_prod(tf.shape(features)[1:])
        rows = tf.reshape(features, (-1, width))
        if self._directions is not None:
            rows = tf.matmul(rows, self._directions)
            if self._pictures:
                rows = tf.math.l2_normalize(rows, axis=1)
        return tf.where(tf.math.is_nan(rows), 0.0, rows)
