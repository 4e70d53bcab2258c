"""Many steps a call, with and without XLA, do what single steps do."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfboundary as tfb
from tests.helpers import small_encoder


class Listing(tfb.BoundaryModel):
    """Logs something whose length the graph cannot know."""

    def train_step(self, data):
        return {**super().train_step(data), "zeros": tf.where(data[1] == 0)[:, 0]}


def fitted(kind, digits, **compiling):
    model = kind(small_encoder(), relevance=0, decoys=False, seed=0)
    model.compile(keras.optimizers.SGD(0.05), metrics=["accuracy"], **compiling)
    history = model.fit(digits.x, digits.y, steps_per_epoch=7, epochs=2, verbose=0).history
    return model, history


@pytest.mark.parametrize("kind", [tfb.BoundaryModel, Listing])
def test_an_epoch_s_short_last_call_takes_only_its_own_steps(kind, digits):
    single, expected = fitted(kind, digits, steps_per_execution=1, jit_compile=False)
    for xla in (False, True):
        model, history = fitted(kind, digits, steps_per_execution=3, jit_compile=xla)
        assert int(model.optimizer.iterations) == 14
        assert history["loss"] == pytest.approx(expected["loss"], rel=1e-3)
        assert history.get("zeros") == expected.get("zeros")
        for ours, theirs in zip(*(m.encoder.get_weights() for m in (model, single)), strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-3)


@pytest.mark.parametrize("classes", [5, 250])
def test_training_metrics_see_the_vote_of_the_other_boundary_rows(classes):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(600, 3)).astype("float32"), np.arange(600) % classes
    seen = []

    class Watched(tfb.BoundaryModel):
        def train_step(self, data):
            seen.append([np.asarray(part) for part in data[:2]])
            return super().train_step(data)

        def compute_metrics(self, x, y, y_pred, sample_weight=None):
            seen.append(np.asarray(y_pred))
            return {}

    model = Watched(
        keras.Sequential([keras.Input((3,)), keras.layers.Identity()]), boundary_size=20
    )
    model.compile("sgd", run_eagerly=True)
    model.fit(x, y, steps_per_epoch=1, verbose=0)
    (rows, labels), forecast = seen[-2:]
    expected = np.zeros((40, classes))
    for query, voter in np.ndindex(40, 20):
        if query != voter:
            expected[query, labels[voter]] += np.exp(-np.linalg.norm(rows[query] - rows[voter]))
    np.testing.assert_allclose(forecast, expected / expected.sum(1, keepdims=True), atol=1e-3)
