import numpy as np

from tfboundary.data import Examples, InputSpec
from tfboundary.lab.benchmarks import signals, suites
from tfboundary.recipes.settings import Settings


def test_every_case_solves_an_easy_task(monkeypatch):
    monkeypatch.setattr(signals, "_DRAWS", 1)
    labels, people = np.arange(160) % 4, np.arange(160) // 4 % 2
    noise = np.random.default_rng(0).normal(0, 0.1, (160, 32, 4))
    windows = (np.eye(4)[labels, None] * np.sin(np.arange(32))[:, None] + noise).astype("float32")
    sources = np.array([f"{labels[row]}_person{people[row]}_{row}.csv" for row in range(160)])
    examples = Examples(windows, labels, InputSpec("series", (32, 4), "float32"), sources)
    train, test = examples.take(np.arange(120)), examples.take(np.arange(120, 160))
    inputs = suites.Inputs("waves", train, test, Settings(epochs=40), seeds=1)

    rows = list(suites.run_suite("signals", inputs))
    assert len(rows) == 6 and min(row["Accuracy %"] for row in rows) > 80
    assert rows[0]["Softmax %"] > 80
