import numpy as np

from tests.fakes import examples_of
from tfboundary.lab.benchmarks import noisy_data
from tfboundary.lab.benchmarks.inputs import Inputs
from tfboundary.recipes.settings import Settings


def test_every_method_solves_an_easy_table_and_the_audit_is_measured_twice(monkeypatch):
    monkeypatch.setattr(noisy_data, "_BOOSTING_GRID", {"learning_rate": [1.0]})
    labels = np.arange(200) % 2
    rows = (labels[:, None] + np.random.default_rng(0).normal(0, 0.1, (200, 10))).astype("f4")
    examples = examples_of(rows, labels)
    inputs = Inputs("easy", examples.take(range(150)), examples, Settings(epochs=2), 1)
    assert [row["AUC"] > 0.98 for row in noisy_data.table(inputs)] == [True] * 4
    assert [row["Rows"] for row in noisy_data.tenfold(inputs)] == [150, 1500]
