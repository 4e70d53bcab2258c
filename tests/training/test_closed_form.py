"""The default for a frozen network and for embeddings: the linear head, with no gradient step."""

import numpy as np
import pytest

import tfboundary as tfb
from tfboundary.data import Examples, InputSpec
from tfboundary.encoders import linear_head, registry
from tfboundary.linear import projection, tuning
from tfboundary.recipes import held_out
from tfboundary.runtime import Classifier

WIDTH = 160
BASIS = np.random.default_rng(0).normal(size=(24, WIDTH))


def embeddings(count, seed, topics=slice(0, 12)):
    """Rows that vary along twelve of the topics. The first three of those are the classes."""
    random, labels = np.random.default_rng(seed), np.arange(count) % 3
    mixtures = random.normal(size=(count, 12)) + 3 * np.eye(12)[labels]
    rows = mixtures @ BASIS[topics] + random.normal(size=(count, WIDTH))
    return Examples(rows.astype(np.float32), labels, InputSpec.of((WIDTH,), np.float32))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return tfb.train(embeddings(150, 1), out=tmp_path_factory.mktemp("run"), verbose=False)


def test_every_row_is_trained_on_and_scored_out_of_fold(run):
    metrics, new = run.metrics, embeddings(900, 2)
    assert metrics["settings"]["encoder"] == "linear"
    assert metrics["training_examples"] == metrics["examples"] == 150
    error = np.mean(run.model.predict(new.inputs, verbose=0).argmax(axis=1) != new.labels)
    assert 0.01 < metrics["error"] == pytest.approx(error, abs=0.05)


@pytest.mark.parametrize("quantize", [None, "dynamic", "int8"])
def test_known_rows_are_accepted_and_other_topics_flagged(run, quantize):
    model = tfb.load_model(run.out / "model.keras")
    if quantize:
        model = Classifier(tfb.export_tflite(model, run.out / "a.tflite", quantize=quantize).path)
    known, strange = embeddings(600, 2), embeddings(100, 3, slice(12, 24))
    assert 0.01 < np.mean([each.unknown for each in model.explain(known)]) < 0.1
    assert all(each.unknown for each in model.explain(strange))


def test_calibrating_on_the_training_source_uses_its_answers_out_of_fold(run):
    path, source = run.out / "model.keras", embeddings(150, 1)
    held_out.calibrate(model := tfb.load_model(path), source, path, accept=0.7)
    unknown = np.mean([each.unknown for each in model.explain(embeddings(900, 2))])
    assert unknown == pytest.approx(0.3, abs=0.1)
    held_out.calibrate(model, source, path, accept=0.95)
    assert model.threshold == pytest.approx(run.model.threshold)
    assert held_out.for_export(source, path).labels is None


@pytest.mark.parametrize("columns", [(2, 9), (2, 0), (9, 12)])
def test_the_layers_compute_the_projection(columns):
    usual, strange = embeddings(60, 1), embeddings(6, 3, slice(6, 18))
    means, variances = projection.scaling(usual.inputs, [100, 60])
    rows = np.concatenate([usual.inputs, strange.inputs])
    scaled = (rows - means) / np.sqrt(variances)
    tuned = tuning.tune(scaled[None, :60], usual.labels, None, columns, tuning.Trial(2, 3, 0))
    head = linear_head._head(WIDTH, *columns)
    linear_head._set_weights(head, means, variances, tuned.projection)
    np.testing.assert_allclose(head(rows), tuned.projection(scaled), atol=1e-3)


def test_signals_and_sparse_rows_are_not_taken_for_embeddings():
    rows = embeddings(60, 1)
    for other in (np.cumsum(rows.inputs, axis=1), rows.inputs * (rows.inputs > 1)):
        assert registry.find(None, Examples(other, rows.labels, rows.spec)).name == "mlp"
