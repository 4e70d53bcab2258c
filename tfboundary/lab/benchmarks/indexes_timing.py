"""Timing for the index benchmarks, and the plain Python tree that they compare against."""

import gc
from collections.abc import Callable, Mapping
from time import perf_counter
from typing import Any, TypeVar

import numpy as np

Row = dict[str, str | int | float]
Name = TypeVar("Name")

_ROUNDS = 5
_SECONDS_A_JOB = 2.0
_SECONDS_A_TURN = 0.02


def best_times(jobs: Mapping[Name, Callable[[], Any]]) -> tuple[dict[Name, float], dict[Name, Any]]:
    """Returns each job's best time in seconds, and its result.

    The jobs take turns, so that a busy spell on the machine does not fall on one alone. A quick job
    repeats within its turn, and a slow one drops out once it has had its share of time. Each runs
    at least twice, unless a single run takes several times that share, so that a first run's
    compilation and cold caches are not what is reported.
    """
    best = dict.fromkeys(jobs, float("inf"))
    spent = dict.fromkeys(jobs, 0.0)
    results = {}
    for round_number in range(_ROUNDS):
        gc.collect()
        for name, job in jobs.items():
            if spent[name] > _SECONDS_A_JOB * (5 if round_number == 1 else 1):
                continue
            turn_ends = spent[name] + _SECONDS_A_TURN
            while True:
                start = perf_counter()
                result = job()
                seconds = perf_counter() - start
                results[name], best[name] = result, min(best[name], seconds)
                spent[name] += seconds
                if spent[name] >= turn_ends:
                    break
    return best, results


def as_points(x: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(x, np.float32).reshape(len(x), -1)


def error_percent(predicted: np.ndarray, labels: np.ndarray) -> float:
    return 100 * float(np.mean(predicted != labels))


class PythonTree:
    """A boundary tree that takes one example at a time, with vectorised distances.

    Each node keeps its own point and its children's in one ready matrix, so a step of a descent is
    a single call to SciPy, with nothing to gather.
    """

    def fit(self, x: np.ndarray, y: np.ndarray) -> "PythonTree":
        from scipy.spatial.distance import cdist

        self._cdist = cdist
        points, labels = x.astype(np.float64)[:, None], y.tolist()
        self.labels = [labels[0]]
        self._candidates, self._points = [[0]], [points[0]]
        for point, label in zip(points[1:], labels[1:], strict=True):
            answer = self._descend(point)
            if self.labels[answer] != label:
                self._candidates[answer].append(len(self.labels))
                self._points[answer] = np.concatenate([self._points[answer], point])
                self._candidates.append([len(self.labels)])
                self._points.append(point)
                self.labels.append(label)
        return self

    def predict(self, x: np.ndarray) -> np.ndarray:
        return np.array([self.labels[self._descend(row)] for row in x.astype(np.float64)[:, None]])

    def _descend(self, point: np.ndarray) -> int:
        node = 0
        while len(candidates := self._candidates[node]) > 1:
            nearest = self._cdist(point, self._points[node], "sqeuclidean").argmin()
            if nearest == 0:
                break
            node = candidates[nearest]
        return node
