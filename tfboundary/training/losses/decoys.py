"""Blank and noisy inputs, which training keeps far from every class.

Left alone, a network maps a blank picture to the middle of its embedding, and that is often as near
to a stored example as real inputs are. The unknown threshold could then never flag it.
"""

import numpy as np
import tensorflow as tf

from tfboundary.data.examples import chunks
from tfboundary.data.kinds import kind_of
from tfboundary.layers.distances import bounded, safe_sqrt, squared_distances
from tfboundary.training import stages
from tfboundary.training.terms import Embedded, Setup, Term

_BANK_ROWS, _BANK_BYTES = 512, 8 << 20
_ROWS_A_DECOY = 50
# A decoy is pushed to this multiple of the mean distance between classmates.
_MARGIN = 2.0
_WEIGHT = 0.1


def term(setup: Setup) -> Term | None:
    """Hands each step a few rows from a bank."""
    examples = setup.examples
    if not (setup.options.decoys and examples):
        return None
    sample = examples.inputs[np.arange(0, len(examples), max(1, len(examples) // 64))]
    size = int(np.clip(_BANK_BYTES // sample[:1].nbytes, 32, _BANK_ROWS))
    bank = kind_of(examples.spec).decoys(sample, size, np.random.default_rng(setup.options.seed))
    if bank is None:
        return None
    if stages.stem(setup.encoder):
        bank = np.concatenate([stages.features(setup.encoder, part) for part in chunks(bank)])
    rows, count = tf.constant(bank), max(1, setup.batch_size // _ROWS_A_DECOY)

    def next_rows() -> tf.Tensor:
        first = tf.cast(setup.optimizer.iterations, tf.int64) * count
        return tf.gather(rows, (first + tf.constant(np.arange(count))) % len(bank))

    return Term(_hinge, next_rows)


def _hinge(batch: Embedded) -> tf.Tensor:
    """On each decoy's distance to the nearest candidate."""
    vote, embeddings = batch.vote, bounded(tf.concat([batch.embeddings, batch.extra], axis=0))
    candidates = tf.stop_gradient(embeddings[: tf.shape(vote.distances)[1]])
    squares = squared_distances(embeddings[tf.shape(batch.embeddings)[0] :], candidates)
    nearest = safe_sqrt(tf.reduce_min(squares, axis=1))
    mates = tf.cast(vote.classmates, tf.float32)
    spread = tf.math.divide_no_nan(
        tf.reduce_sum(vote.classmate_distances * mates), tf.reduce_sum(mates)
    )
    shortfall = 1 - tf.math.divide_no_nan(nearest, tf.stop_gradient(_MARGIN * spread))
    return _WEIGHT * tf.reduce_mean(tf.nn.relu(shortfall))
