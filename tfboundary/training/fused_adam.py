"""Keras's Adam in one pass over each weight, rather than a dozen. The update is the same."""

import contextlib
from collections.abc import Iterator

import keras
import tensorflow as tf


@contextlib.contextmanager
def fused(optimizer: keras.Optimizer) -> Iterator[None]:
    """Steps that are traced meanwhile use TensorFlow's kernel, if the optimiser is a stock Adam."""
    is_stock = type(optimizer) in (keras.optimizers.Adam, keras.optimizers.AdamW)
    if not is_stock or optimizer.amsgrad or "update_step" in vars(optimizer):
        yield
        return
    usual = optimizer.update_step

    def update_step(gradient: tf.Tensor, variable: tf.Variable, rate: tf.Tensor) -> None:
        is_plain = isinstance(gradient, tf.Tensor) and variable.dtype == tf.float32
        if tf.distribute.has_strategy() or not is_plain:
            usual(gradient, variable, rate)
            return
        place, step = optimizer._get_variable_index(variable), optimizer.iterations + 1
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=optimizer._momentums[place].value.handle,
            v=optimizer._velocities[place].value.handle,
            beta1_power=optimizer.beta_1 ** tf.cast(step, tf.float32),
            beta2_power=optimizer.beta_2 ** tf.cast(step, tf.float32),
            lr=tf.cast(rate, tf.float32),
            beta1=optimizer.beta_1,
            beta2=optimizer.beta_2,
            epsilon=optimizer.epsilon,
            grad=gradient,
        )

    optimizer.update_step = update_step
    try:
        yield
    finally:
        del optimizer.update_step
