"""The index benchmarks report true figures. Nothing here depends on how fast they run."""

import sys

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from tfboundary.errors import BoundaryError, DataError
from tfboundary.lab.benchmarks import indexes, indexes_timing
from tfboundary.neighbors import BoundaryForestClassifier, BoundaryTreeClassifier

_random = np.random.default_rng(0)
_y = _random.integers(4, size=400)
_x = (_random.normal(size=(4, 8))[_y] + _random.normal(size=(400, 8))).astype(np.float32)
X, Y, X_TEST, Y_TEST = _x[:300], _y[:300], _x[300:], _y[300:]


@pytest.fixture(autouse=True)
def one_round(monkeypatch):
    monkeypatch.setattr(indexes_timing, "_ROUNDS", 1)
    monkeypatch.setattr(indexes_timing, "_SECONDS_A_TURN", 0)


def exact_error(rows=slice(None)):
    return 100 * np.mean(Y[rows][cdist(X_TEST, X[rows]).argmin(axis=1)] != Y_TEST)


def test_jobs_take_turns_and_keep_their_best_time(monkeypatch):
    monkeypatch.setattr(indexes_timing, "_ROUNDS", 3)
    clock, calls = [0.0], []
    monkeypatch.setattr(indexes_timing, "perf_counter", lambda: clock[0])

    def job(name, *durations):
        def run():
            clock[0] += durations[calls.count(name)]
            calls.append(name)
            return name.upper()

        return run

    seconds, results = indexes_timing.best_times({"a": job("a", 1, 0.25, 0.5), "b": job("b", 4, 3)})
    assert calls == ["a", "b", "a", "b", "a"]
    assert (seconds, results) == ({"a": 0.25, "b": 3}, {"a": "A", "b": "B"})


def test_forest_errors():
    (row,) = indexes.forest_errors("blobs", X, Y, X_TEST, Y_TEST)
    forests = [BoundaryForestClassifier(random_state=seed).fit(X, Y) for seed in range(3)]
    accuracy = np.mean([forest.score(X_TEST, Y_TEST) for forest in forests])
    assert row["Forest error %"] == pytest.approx(100 * (1 - accuracy))
    assert row["Exact 1-NN error %"] == exact_error()


def test_tree_speed_compares_equal_work():
    rows = indexes.tree_speed(X, Y, X_TEST)
    assert [row["Same answers %"] for row in rows] == [100] * 4
    assert rows[0]["Nodes"] == len(indexes_timing.PythonTree().fit(X, Y).labels)
    assert rows[0]["Speed-up"] == pytest.approx(
        rows[0]["Baseline time (ms)"] / rows[0]["Time (ms)"]
    )


def test_tree_scaling():
    small, large = indexes.tree_scaling(X, Y, X_TEST)
    assert (small["Rows"], large["Rows"]) == (300, 3000)
    assert small["Nodes"] == len(BoundaryTreeClassifier().fit(X, Y).ids_) < large["Nodes"]
    assert small["Bytes"] < large["Bytes"]


def test_compare_indexes():
    pytest.importorskip("faiss")
    selected = np.arange(40, 10, -1)
    rows = indexes.compare_indexes(X, Y, X_TEST, Y_TEST, selected)
    assert all(type(value) in (str, int, float) for row in rows for value in row.values())
    errors = {(row["Index"], row["Setting"]): row["Error %"] for row in rows}
    for key in [
        ("FAISS flat", "all rows"),
        ("scikit-learn k-NN", "k=1, brute force"),
        ("FAISS HNSW", "M=32, efSearch=64"),
    ]:
        assert errors[key] == exact_error()
    assert errors["Boundary set", "selected"] == exact_error(selected)
    assert errors["FAISS flat", "examples of the boundary set (selected)"] == exact_error(selected)
    assert errors["FAISS LSH", "512 bits"] < 2 * exact_error()
    assert max(row["Speed over fastest HNSW"] for row in rows if row["Index"] == "FAISS HNSW") == 1
    with pytest.raises(DataError, match="from 0 to 299"):
        indexes.compare_indexes(X, Y, X_TEST, Y_TEST, np.array([300]))


def test_without_faiss_the_error_names_the_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "faiss", None)
    with pytest.raises(BoundaryError, match="faiss-cpu"):
        indexes.compare_indexes(X, Y, X_TEST, Y_TEST)
