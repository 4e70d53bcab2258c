"""Benchmarks of the boundary indexes. Each takes arrays and returns the rows of a table."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

from tfboundary.errors import DataError
from tfboundary.lab.benchmarks.indexes_comparison import compare_indexes
from tfboundary.lab.benchmarks.indexes_timing import (
    PythonTree,
    Row,
    as_points,
    best_times,
    error_percent,
)
from tfboundary.neighbors import BoundaryForestClassifier, BoundaryTreeClassifier

__all__ = ["compare_indexes", "forest_errors", "tree_scaling", "tree_speed"]

_SEEDS = (0, 1, 2)


def forest_errors(
    name: str, x_train: np.ndarray, y_train: np.ndarray, x_test: np.ndarray, y_test: np.ndarray
) -> list[Row]:
    """Returns one row: the test error of 50 trees with 50 children, beside exact 1-NN.

    The forest's error is the mean of three seeds, over the rows in the order given. The seed only
    orders the first 50 rows, so a further column gives the mean of three with `shuffle=True`.
    """
    x_train, x_test = as_points(x_train), as_points(x_test)
    errors, shuffled_errors, stored = [], [], []
    for seed in _SEEDS:
        forest = BoundaryForestClassifier(50, max_children=50, random_state=seed, n_jobs=-1)
        errors.append(error_percent(forest.fit(x_train, y_train).predict(x_test), y_test))
        stored.append(len(forest.ids_))
        forest.set_params(shuffle=True).fit(x_train, y_train)
        shuffled_errors.append(error_percent(forest.predict(x_test), y_test))
    exact = KNeighborsClassifier(1, algorithm="brute").fit(x_train, y_train)
    return [
        {
            "Data": name,
            "Training rows": len(x_train),
            "Forest error %": float(np.mean(errors)),
            "Lowest %": min(errors),
            "Highest %": max(errors),
            "With shuffle=True %": float(np.mean(shuffled_errors)),
            "Stored examples": round(float(np.mean(stored))),
            "Exact 1-NN error %": error_percent(exact.predict(x_test), y_test),
        }
    ]


def tree_speed(x_train: np.ndarray, y_train: np.ndarray, x_test: np.ndarray) -> list[Row]:
    """Times a tree against `PythonTree`, and a forest on two threads against one.

    Times are of the public `fit` and `predict`, input checks included. "Same answers" is the share
    of the queries on which the two sides agree.
    """
    x_train, x_test = as_points(x_train), as_points(x_test)
    forest = partial(BoundaryForestClassifier, 50, max_children=50, random_state=0)
    contests: list[tuple[str, str, Any, Any]] = [
        ("Tree", "Python tree", PythonTree(), BoundaryTreeClassifier()),
        ("Forest on two threads", "One thread", forest(n_jobs=1), forest(n_jobs=2)),
    ]
    rows: list[Row] = []
    for name, baseline_name, *sides in contests:
        builds, _ = best_times(
            {i: partial(side.fit, x_train, y_train) for i, side in enumerate(sides)}
        )
        queries, answers = best_times(
            {i: partial(side.predict, x_test) for i, side in enumerate(sides)}
        )
        for task, seconds in (("build", builds), ("query", queries)):
            rows.append(
                {
                    "Task": f"{name}: {task}",
                    "Rows": len(x_train if task == "build" else x_test),
                    "Nodes": len(sides[1].links()[0]),
                    "Time (ms)": 1e3 * seconds[1],
                    "Baseline": baseline_name,
                    "Baseline time (ms)": 1e3 * seconds[0],
                    "Speed-up": seconds[0] / seconds[1],
                    "Same answers %": 100 - error_percent(answers[0], answers[1]),
                }
            )
    return rows


def tree_scaling(x_train: np.ndarray, y_train: np.ndarray, x_test: np.ndarray) -> list[Row]:
    """Times a tree over the n rows given, and over 10 n.

    The further rows are made up: nine shuffled copies with Gaussian noise, which moves a row about
    as far as its nearest neighbour typically is. Exact copies would teach the tree next to nothing.
    """
    x_train, x_test = as_points(x_train), as_points(x_test)
    if len(x_train) < 2:
        raise DataError("The scaling benchmark needs at least two training rows.")
    streams = [(x_train, y_train), _ten_times(x_train, y_train)]
    trees = [BoundaryTreeClassifier() for _ in streams]
    builds, _ = best_times({i: partial(trees[i].fit, *stream) for i, stream in enumerate(streams)})
    queries, _ = best_times({i: partial(tree.predict, x_test) for i, tree in enumerate(trees)})
    return [
        {
            "Rows": tree.n_samples_seen_,
            "Nodes": len(tree.ids_),
            "Build (µs a row)": 1e6 * builds[i] / tree.n_samples_seen_,
            "Query (µs)": 1e6 * queries[i] / len(x_test),
            "Bytes": tree.nbytes_,
            "Bytes a node": tree.nbytes_ / len(tree.ids_),
        }
        for i, tree in enumerate(trees)
    ]


def _ten_times(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    distances, _ = NearestNeighbors(n_neighbors=2, algorithm="brute").fit(x).kneighbors(x[:1000])
    spread = np.float32(np.median(distances[:, 1]) / np.sqrt(x.shape[1]))
    rows = np.concatenate([random.permutation(len(x)) for _ in range(9)])
    copies = x[rows] + spread * random.standard_normal((len(rows), x.shape[1]), np.float32)
    return np.concatenate([x, copies]), np.concatenate([y, y[rows]])
