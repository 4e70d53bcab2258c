"""The suites that train, at toy size. They are checked for sense, never for speed."""

import numpy as np
import pytest

from tfboundary.benchmarks import costs, few_shot, suites
from tfboundary.data import Examples, InputSpec
from tfboundary.training import encoders
from tfboundary.training.settings import Settings


@pytest.fixture
def inputs(digits):
    spec = InputSpec.of((8, 8), "uint8")
    train, test = Examples(digits.x, digits.y, spec), Examples(digits.x_test, digits.y_test, spec)
    return suites.Inputs("digits", train, test, Settings(epochs=8), seeds=1)


def test_open_set(inputs):
    (row,) = suites.run_suite("open_set", inputs, 0)
    assert min(row["AUROC"], row["Softmax AUROC"]) > 0.8
    assert row["New classes %"] > 50 and row["Old classes before %"] >= row["Old classes after %"]


def test_relevance(inputs):
    (row,) = suites.run_suite("relevance", inputs, 2)
    assert row["Default same class %"] > row["Plain DBS same class %"] > 20
    assert max(row["Default error %"], row["Plain DBS error %"]) < 15


def test_the_flops_of_the_papers_encoder():
    encoder = encoders.mlp(
        Examples(np.ones((2, 784), "uint8"), None, InputSpec.of((784,), "uint8")), 20
    )
    assert costs.flops_a_row(encoder) == 4 * 784 * 400 + 6 * 400 * 400 + 6 * 400 * 20


def test_one_shot_error_is_nil_for_clusters_and_chance_for_noise():
    labels, noise = np.repeat(np.arange(25), 8), np.random.default_rng(0).normal(size=(200, 4))
    assert few_shot._error(100 * labels[:, None] + noise, labels) == 0
    assert few_shot._error(noise, labels) == pytest.approx(95, abs=2)
