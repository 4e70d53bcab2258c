"""Blank and noisy pictures, which training keeps far from every class.

Left alone, a network maps a blank picture to the middle of its embedding, and that is often as near
to a stored example as real inputs are. The unknown threshold could then never flag it.
"""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from tfboundary.data import Examples
from tfboundary.layers.batch_vote import BatchVote
from tfboundary.layers.distances import bounded, safe_sqrt, squared_distances

_BANK_ROWS, _BANK_BYTES = 512, 8 << 20
_ROWS_A_DECOY = 50
# A decoy is pushed to this multiple of the mean distance between classmates.
_MARGIN = 2.0
_WEIGHT = 0.1


def decoy_pictures(examples: Examples, seed: int) -> np.ndarray:
    """Flat greys and uniform noise over the range of the examples' pixels, extremes included."""
    spec, random = examples.spec, np.random.default_rng(seed)
    sample = examples.inputs[np.arange(0, len(examples), max(1, len(examples) // 64))]
    count = int(np.clip(_BANK_BYTES // sample[0].nbytes, 32, _BANK_ROWS))
    ends = np.clip(random.uniform(-0.25, 1.25, (2, count, *[1] * len(spec.shape))), 0, 1)
    ends[1, ::2] = ends[0, ::2]
    pictures = ends[0] + (ends[1] - ends[0]) * random.random((count, *spec.shape), np.float32)
    low, high = float(sample.min()), float(sample.max())
    return (low + (high - low) * pictures).astype(spec.dtype)


class Decoys:
    """Hands each step a few rows from a bank, which is in the form that the step's inputs have."""

    def __init__(self, bank: np.ndarray, batch_size: int, step: Callable[[], tf.Tensor]) -> None:
        self._bank, self._step = tf.constant(bank), step
        self.count = max(1, batch_size // _ROWS_A_DECOY)

    def appended_to(self, batch: tf.Tensor) -> tf.Tensor:
        first = tf.cast(self._step(), tf.int64) * self.count
        rows = (first + tf.range(self.count, dtype=tf.int64)) % self._bank.shape[0]
        return tf.concat([batch, tf.gather(self._bank, rows)], axis=0)

    def loss(self, decoys: tf.Tensor, rows: tf.Tensor, vote: BatchVote) -> tf.Tensor:
        """A hinge on each decoy's distance to the nearest candidate, given embeddings."""
        embeddings = bounded(tf.concat([rows, decoys], axis=0))
        candidates = tf.stop_gradient(embeddings[: tf.shape(vote.distances)[1]])
        squares = squared_distances(embeddings[-self.count :], candidates)
        nearest = safe_sqrt(tf.reduce_min(squares, axis=1))
        mates = tf.cast(vote.classmates, tf.float32)
        spread = tf.math.divide_no_nan(tf.reduce_sum(vote.distances * mates), tf.reduce_sum(mates))
        shortfall = 1 - tf.math.divide_no_nan(nearest, tf.stop_gradient(_MARGIN * spread))
        return _WEIGHT * tf.reduce_mean(tf.nn.relu(shortfall))
