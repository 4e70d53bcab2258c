import math

import numpy as np
import pytest

from tests.fakes import examples_of
from tfboundary.lab.benchmarks import few_examples
from tfboundary.lab.benchmarks.inputs import Inputs
from tfboundary.recipes.settings import Settings


def test_proxy_anchor_is_the_published_formula_also_where_a_class_is_absent():
    points = np.random.default_rng(0).normal(size=(9, 3)).astype("f4")
    classes = np.array([0, 1, 3] * 3, "i4")
    loss = few_examples.ProxyAnchor(4, 3, alpha=8)
    pulls = pushes = 0
    for each, proxy in enumerate(loss.proxies.numpy()):
        cosines = points @ proxy / np.linalg.norm(points, axis=1) / np.linalg.norm(proxy)
        pulls += math.log(1 + sum(math.exp(-8 * (s - 0.1)) for s in cosines[classes == each]))
        pushes += math.log(1 + sum(math.exp(8 * (s + 0.1)) for s in cosines[classes != each]))
    assert float(loss(classes, points)) == pytest.approx(pulls / 3 + pushes / 4, rel=1e-4)


def test_the_losses_learn_what_one_untrained_example_a_class_cannot_tell(monkeypatch):
    monkeypatch.setattr(few_examples, "_LOSSES", [("Boundary set", 0.1), ("ProxyAnchor", 8)])
    points = np.random.default_rng(0).normal(size=(600, 20)).astype("f4")
    rows = examples_of(points, np.where(points[:, 0] > 0, "high", "low"))
    settings = Settings(encoder="table", epochs=10)
    inputs = Inputs(
        "one telling column", rows.take(range(400)), rows.take(range(400, 600)), settings, 1
    )
    errors = [row["Error %, 1 a class"] for row in few_examples.against_metric_losses(inputs)]
    assert len(errors) == 2 and max(errors) < 10
