"""A group lasso that lets only the most telling inputs into a dense encoder, and then relaxes.

So one run passes from simple models to rich ones, and where it stops sets the regularisation.
"""

import math

import keras
import tensorflow as tf

from tfboundary.training import stages
from tfboundary.training.terms import Embedded, Setup, Term

_HALVING_STEPS = 400
# Without a penalty of their own, the later layers would grow to make up for a faint first one.
_LATER_LAYERS = 0.3


def term(setup: Setup) -> Term | None:
    layers = stages.descendants(*stages.rest(setup.encoder))
    dense = [layer for layer in layers if isinstance(layer, keras.layers.Dense)]
    if not (setup.options.sparsity and dense):
        return None
    # The noise in an input's gradient falls with the root of the rows, and so can the penalty.
    weight = setup.options.sparsity / math.sqrt(len(setup.examples or ()) or setup.batch_size)

    def loss(batch: Embedded) -> tf.Tensor:
        first, *later = (tf.square(tf.cast(layer.kernel, tf.float32)) for layer in dense)
        size = tf.reduce_sum(tf.sqrt(tf.reduce_sum(first, axis=1) + 1e-8))
        size += _LATER_LAYERS * sum(map(tf.reduce_sum, later))
        steps = tf.cast(setup.optimizer.iterations, tf.float32)
        # A weak signal would lose to the penalty, and an embedding that has collapsed stays so.
        spread = tf.stop_gradient(tf.reduce_mean(batch.vote.distances))
        return weight * size * 0.5 ** (steps / _HALVING_STEPS) * tf.minimum(spread, 1) ** 2

    return Term(loss)
