"""The learning rate's decay over one fit."""

import contextlib
import math
from collections.abc import Iterator

import keras
import tensorflow as tf


class CosineDecay(keras.callbacks.Callback):
    """Takes the learning rate to zero.

    The rate is scaled only during an update, so that a saved optimiser has its full rate and can
    train on, which one with a Keras schedule cannot.
    """

    def __init__(self, epochs: int, steps: int) -> None:
        super().__init__()
        self._steps, self._total = steps, max(1, epochs * steps)
        # TensorFlow keeps int32 variables on the host, out of reach of XLA on a GPU.
        self._step = tf.Variable(
            0, False, dtype=tf.int64, aggregation=tf.VariableAggregation.ONLY_FIRST_REPLICA
        )

    def on_epoch_begin(self, epoch: int, logs: object = None) -> None:
        self._step.assign(epoch * self._steps)

    @contextlib.contextmanager
    def applied(self, optimizer: keras.Optimizer) -> Iterator[None]:
        rate = optimizer.learning_rate
        full = tf.identity(keras.ops.convert_to_tensor(rate))
        progress = tf.minimum(tf.cast(self._step, full.dtype) / self._total, 1.0)
        rate.assign(full * (1 + tf.cos(math.pi * progress)) / 2)
        yield
        rate.assign(full)
        self._step.assign_add(1)
