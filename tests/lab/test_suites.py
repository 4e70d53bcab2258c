"""The suites that train, at toy size. They are checked for sense, never for speed."""

import dataclasses
import importlib.util

import numpy as np
import pytest

from tests.helpers import python
from tfboundary.data import Examples, InputSpec
from tfboundary.encoders import registry
from tfboundary.errors import BoundaryError
from tfboundary.lab.benchmarks import (
    accuracy,
    commands,
    costs,
    few_shot,
    large_query,
    open_set,
    race,
    race_rivals,
    speed,
    suites,
    timing,
)
from tfboundary.recipes.settings import Settings


@pytest.fixture
def inputs(digits):
    spec = InputSpec.of((8, 8), "uint8")
    train, test = Examples(digits.x, digits.y, spec), Examples(digits.x_test, digits.y_test, spec)
    return suites.Inputs("digits", train, test, Settings(epochs=8), seeds=1)


def test_open_set(inputs):
    (row,) = suites.run_suite("open_set", inputs, 0)
    assert min(row["AUROC"], row["Softmax AUROC"]) > 0.8
    assert row["New classes %"] > 50 and row["Old classes before %"] >= row["Old classes after %"]


def test_out_of_scope_rows_beyond_a_class_fool_only_logistic_regression():
    labels, spec = np.arange(240) % 3, InputSpec.of((128,), "float32")
    centres, noise = np.split(np.random.default_rng(0).normal(size=(243, 128)).astype("f4"), [3])
    x = centres[labels] + noise
    train, test = Examples(x[:120], labels[:120], spec), Examples(x[120:], labels[120:], spec)
    inputs = suites.Inputs("blobs", train, test, Settings(), 1, Examples(3 * x[120:], None, spec))
    rows = suites.run_suite("out_of_scope", inputs)
    assert [(row["Accuracy %"], row["Unrelated flagged %"]) for row in rows] == [
        (100, 100),
        (100, 0),
    ]


def test_relevance(inputs):
    (row,) = suites.run_suite("relevance", inputs, 2)
    assert row["Default same class %"] > row["Plain DBS same class %"] > 20
    assert max(row["Default error %"], row["Plain DBS error %"]) < 15


def test_export(inputs, monkeypatch):
    monkeypatch.setattr(speed, "_CALLS", 2)
    rows = list(
        suites.run_suite("export", dataclasses.replace(inputs, settings=Settings(epochs=1)))
    )
    assert [row["File"] for row in rows[:4]] == ["none", "float16", "dynamic", "int8"]
    assert rows[2]["Size against float"] < rows[1]["Size against float"] < 1
    assert 0 < rows[0]["Time against softmax"] < np.inf


def test_costs(inputs, monkeypatch):
    monkeypatch.setattr(timing, "_TURNS", 1)
    monkeypatch.setattr(costs, "_MATMUL_SIDE", 64)
    monkeypatch.setattr(large_query, "_QUERIES", 2)
    rows = list(suites.run_suite("costs", dataclasses.replace(inputs, settings=Settings(epochs=2))))
    epoch, _, selection, *_ = rows
    assert all(0 < row["Ratio"] < np.inf for row in rows)
    assert selection["Ratio"] * epoch["Seconds"] == pytest.approx(selection["Seconds"])


def test_many_classes_times_both_losses(inputs, monkeypatch):
    monkeypatch.setattr(speed, "_MANY_CLASSES", 40)
    monkeypatch.setattr(speed, "_LARGE_BOUNDARY", 64)
    inputs = dataclasses.replace(inputs, settings=Settings(epochs=1))
    rows = list(suites.run_suite("many_classes", inputs))
    assert [row["Loss"] for row in rows] == ["Default", "Plain DBS"]
    assert np.isfinite([row["Against softmax"] for row in rows]).all()


def test_the_flops_of_the_papers_encoder():
    examples = Examples(np.ones((2, 784), "uint8"), None, InputSpec.of((784,), "uint8"))
    encoder = registry.find("mlp", examples).build(20)
    assert costs.flops_a_row(encoder) == 4 * 784 * 400 + 6 * 400 * 400 + 6 * 400 * 20


def test_one_shot_error_is_nil_for_clusters_and_chance_for_noise():
    labels, noise = np.repeat(np.arange(25), 8), np.random.default_rng(0).normal(size=(200, 4))
    assert few_shot._error(100 * labels[:, None] + noise, labels) == 0
    assert few_shot._error(noise, labels) == pytest.approx(95, abs=2)


def test_the_ablation_never_reads_the_test_split(inputs, monkeypatch):
    monkeypatch.setattr(accuracy, "_ABLATIONS", {"Softmax": accuracy._ABLATIONS["Softmax"]})
    (row,) = suites.run_suite("ablation", dataclasses.replace(inputs, test=None))
    assert 0 <= row["Validation error %"] < 10


def test_each_share_of_nca_is_trained_and_scored_on_validation_rows(inputs, monkeypatch):
    monkeypatch.setattr(open_set, "_NCA_SHARES", (0.0, 1.0))
    none, whole = suites.run_suite("nca_share", dataclasses.replace(inputs, test=None))
    assert none["AUROC"] != whole["AUROC"] and min(none["AUROC"], whole["AUROC"]) > 0.7


def test_the_race_takes_the_best_setting_and_stops_at_the_target(inputs):
    truth = {
        x.tobytes(): y
        for part in (inputs.train, inputs.test)
        for x, y in zip(part.inputs, part.labels, strict=True)
    }

    def trainer(examples, epochs, rate, temperature):
        """Wrong on one row in `epochs` with the one good setting, and otherwise on all."""
        period = epochs if (rate, temperature) == (3e-3, 2) else 1
        return lambda x: [truth[row.tobytes()] + (n % period == 0) for n, row in enumerate(x)]

    row = race.race(trainer, (1, 2), inputs.train, inputs.test, percent=13)
    assert (row["Rate"], row["Temperature"], row["Epochs"]) == ("0.003", "2", 8)
    assert race.race(trainer, (1, 2), inputs.train, inputs.test, 1)["Seconds"].startswith("over")


def test_our_runner_learns(inputs):
    assert race._error(race._ours(inputs.train, 10, 3e-3, 1.0), inputs.test) < 7


@pytest.mark.parametrize("name", race_rivals.TEMPERATURES)
def test_each_rival_learns(name):
    if not importlib.util.find_spec("pytorch_metric_learning"):
        pytest.skip("needs the benchmark extra")
    code = (
        "from tests.helpers import digits; from tfboundary.data import Examples; d = digits();"
        "from tfboundary.lab.benchmarks.race_rivals import TEMPERATURES, train;"
        f"answer = train({name!r}, Examples(d.x, d.y, None), 20, 3e-3, TEMPERATURES[{name!r}][0]);"
        "assert (answer(d.x_test) == d.y_test).mean() > 0.93"
    )
    assert (result := python("-c", code)).returncode == 0, result.stderr


def test_whole_commands_are_not_timed_without_a_pretrained_network(inputs, monkeypatch):
    def train(*arguments):
        (out,) = (flag.removeprefix("--out=") for flag in arguments if flag.startswith("--out="))
        inputs.trained().model.save(f"{out}/model.keras")

    monkeypatch.setattr(commands, "python", train)
    with pytest.raises(BoundaryError, match="pretrained network"):
        next(commands.whole_commands(inputs))


def test_the_cold_start_is_timed_on_the_real_command():
    assert "Usage: tfboundary classify" in python(*timing.command("classify"), "--help").stdout
