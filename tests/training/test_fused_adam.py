import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import small_encoder
from tfboundary.training.fused_adam import fused


@pytest.mark.parametrize("options", [{}, {"beta_1": 0.5, "weight_decay": 0.1, "clipnorm": 1.0}])
def test_the_kernel_takes_keras_s_own_steps(options):
    def trained(is_fused):
        weights, optimizer = small_encoder().weights, keras.optimizers.Adam(0.01, **options)
        optimizer.build(weights)
        step = tf.function(lambda: optimizer.apply([tf.sin(9 * w) + 0.1 for w in weights]))
        with fused(optimizer if is_fused else keras.optimizers.SGD()):
            graph = step.get_concrete_function().graph
        assert is_fused == any(op.type == "ResourceApplyAdam" for op in graph.get_operations())
        for _ in range(4):
            step()
        return [variable.numpy() for variable in (*weights, *optimizer.variables)]

    for ours, theirs in zip(trained(True), trained(False), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
