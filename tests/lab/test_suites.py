"""The suites that train, at toy size. They are checked for sense, never for speed."""

import dataclasses
import importlib.util
from types import SimpleNamespace

import numpy as np
import pytest

import tfboundary as tfb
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


def set_times(*jobs, **options):
    """Runs each job once, and says that they took 2 s, 3 s, 4 s and so on."""
    for job in jobs:
        job()
    return list(range(2, 2 + len(jobs)))


def test_jobs_are_timed_in_turns_and_one_slow_turn_does_not_count(monkeypatch):
    order, lengths = [], {"a": [1, 90, 3], "b": [20, 10, 30]}
    clock = SimpleNamespace(perf_counter=lambda: sum(order))
    monkeypatch.setattr(timing, "time", clock)
    jobs = (lambda name=name: order.append(lengths[name].pop(0)) for name in "ab")
    assert timing.medians(*jobs) == [3, 20] and order == [1, 20, 90, 10, 3, 30]


def test_open_set(inputs):
    (row,) = suites.run_suite("open_set", inputs, 0)
    assert min(row["AUROC"], row["Softmax AUROC"]) > 0.8
    assert row["New classes %"] > 50 and row["Old classes before %"] >= row["Old classes after %"]


def test_relevance(inputs):
    (row,) = suites.run_suite("relevance", inputs, 2)
    assert row["Default same class %"] > row["Plain DBS same class %"] > 20
    assert max(row["Default error %"], row["Plain DBS error %"]) < 15


def test_export(inputs, monkeypatch):
    monkeypatch.setattr(speed, "medians", set_times)
    inputs = dataclasses.replace(inputs, settings=Settings(epochs=1))
    *files, enrolling = suites.run_suite("export", inputs)
    assert [row["File"] for row in files] == ["none", "float16", "dynamic", "int8"]
    sizes = [row["Size against float"] for row in files]
    assert sizes == pytest.approx([1, 1 / 2, 1 / 4, 1 / 4], abs=0.1)
    answers = inputs.trained().model.explain(inputs.test)
    error = 100 * np.mean([answer.label for answer in answers] != inputs.test.labels)
    assert [row["Error %"] for row in files] == pytest.approx([error] * 4, abs=1.5)
    # They are timed in the order: the four files, the softmax, a roomy file, and enrolling.
    assert [row["Time against softmax"] for row in files] == [2 / 6, 3 / 6, 4 / 6, 5 / 6]
    assert (enrolling["Microseconds"], enrolling["Time against float"]) == (8e6, 4)


def test_costs(inputs, monkeypatch):
    for module in (costs, large_query):
        monkeypatch.setattr(module, "medians", set_times)
    monkeypatch.setattr(costs, "_MATMUL_SIDE", 100)
    monkeypatch.setattr(large_query, "_QUERIES", 2)
    inputs = dataclasses.replace(inputs, settings=Settings(epochs=2))
    epoch, _, selection, *raced = suites.run_suite("costs", inputs)
    # Two million operations in 2 s, and the products of layers of 64, 400, 400 and 20 units.
    flops = 4 * 64 * 400 + 6 * 400 * 400 + 6 * 400 * 20
    assert epoch["Its seconds"] == pytest.approx(len(inputs.train) * flops / 1e6)
    assert selection["Ratio"] == pytest.approx(2 / epoch["Seconds"])
    assert [row["Ratio"] for row in raced] == [2 / 3] * 5


def test_many_classes_times_both_losses_and_leaves_out_the_first_epoch(inputs, monkeypatch):
    seen = []

    class SetStopwatch(speed.Stopwatch):
        def on_epoch_end(self, epoch, logs=None):
            super().on_epoch_end(epoch, logs)
            is_ours = isinstance(self.model, tfb.BoundaryModel)
            self.seconds[-1] = 100 if len(self.seconds) == 1 else 6 if is_ours else 4
            seen.append((is_ours, len(self.model.classes)))

    monkeypatch.setattr(speed, "Stopwatch", SetStopwatch)
    monkeypatch.setattr(speed, "_MANY_CLASSES", 40)
    monkeypatch.setattr(speed, "_LARGE_BOUNDARY", 64)
    inputs = dataclasses.replace(inputs, settings=Settings(epochs=1))
    rows = [tuple(row.values()) for row in suites.run_suite("many_classes", inputs)]
    assert rows == [("Default", 6, 1.5), ("Plain DBS", 6, 1.5)]
    assert [is_ours for is_ours, _ in seen] == [False, True] * 4 and seen[0][1] == 40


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
    assert 0 < row["Validation error %"] < 10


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
    assert race._error(race._ours({}, inputs.train, 10, 3e-3, 1.0), inputs.test) < 7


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
