import keras
import numpy as np
import pytest
import tensorflow as tf

from tfboundary.layers.dropout import HashedDropout


@pytest.mark.parametrize("jit_compile", [False, True])
def test_values_are_dropped_independently_and_the_mean_is_kept(jit_compile):
    layer = HashedDropout(0.2, seed=3)
    rows = np.random.default_rng(0).uniform(1, 2, (200, 28, 28)).astype("float32")
    drop = tf.function(lambda x: layer(x, training=True), jit_compile=jit_compile)
    outputs = np.array([drop(rows) / rows for _ in range(20)]).reshape(20, 200, 784)
    assert np.unique(outputs.round(4)).tolist() == [0, 1.25]
    dropped = outputs == 0
    assert dropped.mean() == pytest.approx(0.2, abs=0.001)
    assert np.abs(dropped.mean(axis=(0, 1)) - 0.2).max() < 0.03
    for axis in range(3):  # The next call, row and value.
        assert (dropped & np.roll(dropped, 1, axis)).mean() == pytest.approx(0.04, abs=0.001)


def test_it_does_nothing_outside_training_and_follows_its_seed():
    rows = np.arange(60, dtype="float32").reshape(3, 20)
    np.testing.assert_array_equal(HashedDropout(0.5)(rows), rows)
    copy = keras.layers.deserialize(keras.layers.serialize(HashedDropout(0.5, seed=1)))
    same, other = (HashedDropout(0.5, seed)(rows, training=True) for seed in (1, 2))
    assert np.array_equal(copy(rows, training=True), same) and not np.array_equal(same, other)
    np.testing.assert_array_equal(HashedDropout(0.5, 1)(rows[1:], training=True), same[1:])
