"""The tree losses train whole models, batched or a query at a time."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfboundary as tfb
from tests.fakes import examples_of
from tests.helpers import small_encoder, small_model
from tfboundary.commands import files, printing
from tfboundary.layers import DifferentiableBoundaryTree
from tfboundary.recipes import checkpoint, recipe
from tfboundary.recipes.settings import Settings
from tfboundary.runtime import Classifier


@pytest.mark.parametrize(
    ("method", "per_example", "epochs"), [("dbt_v1", False, 12), ("dbt_v2", True, 2)]
)
def test_a_dbt_trains_explains_saves_and_exports(method, per_example, epochs, digits, tmp_path):
    model = tfb.BoundaryModel(small_encoder(), method=method, per_example=per_example, index="tree")
    model.select_examples(digits.x, digits.y)
    untrained = np.mean(model.predict(digits.x_test, verbose=0).argmax(axis=1) == digits.y_test)
    model.compile(keras.optimizers.Adam(0.003), cosine_decay=True)
    model.fit(digits.x, digits.y, epochs=epochs, verbose=0)
    labels = model.predict(digits.x_test, verbose=0).argmax(axis=1)
    assert np.mean(labels == digits.y_test) > max(0.88, untrained + 0.1)
    model.save(tmp_path / "model.keras")
    loaded = tfb.load_model(tmp_path / "model.keras")
    assert (loaded.get_config()["method"], loaded.get_config()["per_example"]) == (
        method,
        per_example,
    )
    tfb.export_tflite(loaded, tmp_path / "model.tflite")
    answers = Classifier(tmp_path / "model.tflite").explain(digits.x_test[:50])
    assert [answer.label for answer in answers] == labels[:50].tolist()


@pytest.mark.parametrize(
    ("method", "xla"), [("dbt_v1", False), ("dbt_v2", False), ("dbt_v2", True)]
)
def test_the_per_example_update_is_a_loop_of_single_steps_on_a_fixed_tree(method, xla, digits):
    x, y = digits.x[:36], digits.y[:36] % 3
    model = tfb.BoundaryModel.as_published(
        small_encoder(), method=method, per_example=True, boundary_size=30, sigma=1
    )
    model.compile(keras.optimizers.SGD(0.05), jit_compile=xla)
    model.fit(x, y, batch_size=36, shuffle=False, verbose=0)
    assert int(model.optimizer.iterations) == 6

    encoder = small_encoder()
    start = encoder.get_weights()[0]
    layer = DifferentiableBoundaryTree(30, squared=True, node_gradients=method == "dbt_v2")
    parents = layer.grow(encoder(x), y)
    assert -2 in parents.numpy()
    for query in range(30, 36):
        rows = [*range(30), query]
        with tf.GradientTape() as tape:
            loss = layer.vote(encoder(x[rows]), y[rows], parents).losses[-1]
        for weight, slope in zip(
            encoder.weights, tape.gradient(loss, encoder.weights), strict=True
        ):
            weight.assign_sub(0.05 * slope)
    assert np.abs(encoder.get_weights()[0] - start).max() > 0.01
    for ours, expected in zip(model.encoder.get_weights(), encoder.get_weights(), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-4)


def test_the_batched_step_compiles_with_xla(digits):
    losses = []
    for jit_compile in (False, True):
        model = small_model(method="dbt_v2", seed=0)
        model.compile("sgd", jit_compile=jit_compile)
        losses.append(model.fit(digits.x[:128], digits.y[:128], verbose=0).history["loss"])
    np.testing.assert_allclose(*losses, rtol=1e-3)


def test_options_that_do_not_go_together_are_refused():
    with pytest.raises(tfb.BoundaryError, match="per_example is for dbt_v1"):
        small_model(per_example=True)
    with pytest.raises(tfb.BoundaryError, match="method must be one of dbs, dbt_v1, dbt_v2"):
        small_model(method="dbt")


def test_a_softmax_network_resumes_exactly(digits, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "_TIME_SHARE", float("inf"))
    examples, settings = examples_of(digits.x, digits.y), Settings(method="vnet", epochs=4)

    def train(**options):
        saved = checkpoint.Checkpoint(tmp_path / "checkpoint.npz")
        return recipe.train(examples, settings, checkpoint=saved, **options).model.get_weights()

    with pytest.raises(ZeroDivisionError):
        train(callbacks=[keras.callbacks.LambdaCallback(lambda epoch, _: 1 / (2 - epoch))])
    unbroken = recipe.train(examples, settings).model.get_weights()
    for resumed, expected in zip(train(), unbroken, strict=True):
        np.testing.assert_array_equal(resumed, expected)


def test_a_softmax_network_is_trained_saved_and_evaluated(digits, tmp_path):
    source, path = str(tmp_path / "digits.npz"), tmp_path / "model.keras"
    names = np.array(["cat", "10", "猫"])
    arrays = {"y_train": names[digits.y % 3], "y_test": names[digits.y_test % 3]}
    np.savez(source, x_train=digits.x, x_test=digits.x_test, **arrays)
    metrics = tfb.train(source, out=tmp_path, method="vnet", epochs=10).metrics
    assert metrics["error"] < 0.1 and metrics["stored_examples"] == 0
    assert "by a softmax" in printing.evaluation_text(metrics)
    network = files.open_model(path, or_softmax=True)
    answers = network.classes[np.argmax(network(digits.x_test), axis=1)]
    assert np.mean(answers != arrays["y_test"]) == pytest.approx(metrics["error"])
    with pytest.raises(tfb.BoundaryError, match="stores no examples"):
        files.open_model(path)
