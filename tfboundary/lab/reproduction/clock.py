"""Follows a run's training error against the time spent training."""

import math
import time
from typing import Any

import keras
import numpy as np

from tfboundary.data import Examples
from tfboundary.data.examples import chunks
from tfboundary.neighbors import BoundaryTreeClassifier

_PROBE_ROWS = 10_000
# The error is measured whenever the time has grown by this factor.
_SPACING = 1.1


class Clock(keras.callbacks.Callback):
    """Looks at the end of each epoch. It stands still while it measures.

    The error is that of a boundary tree grown on some training rows, on as many others. A tree
    over every row would have seen the rows that it is asked about.

    Args:
        examples: The training rows.
        notes: Where to keep "seconds", "epochs" and the "curve" of (seconds, error) pairs.
        budget: The seconds after which training stops.
    """

    def __init__(self, examples: Examples, notes: dict[str, Any], budget: float = math.inf) -> None:
        super().__init__()
        rows = np.random.default_rng(0).permutation(len(examples))[: 2 * _PROBE_ROWS]
        self._probe, self._notes, self._budget = examples.take(rows), notes, budget
        notes.update({"seconds": 0.0, "epochs": 0.0, "curve": [], **notes})

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._epoch, self._since = epoch, time.perf_counter()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if not self.model.stop_training:
            self._look(epoch + 1, is_last=epoch + 1 == self.params["epochs"])

    def _look(self, epochs: float, is_last: bool = False) -> None:
        notes, curve = self._notes, self._notes["curve"]
        notes["seconds"] += time.perf_counter() - self._since
        notes["epochs"], seconds = epochs, notes["seconds"]
        self.model.stop_training = spent = seconds >= self._budget
        if is_last or spent or not curve or seconds >= _SPACING * curve[-1][0]:
            curve.append([round(seconds, 3), self._error()])
        self._since = time.perf_counter()

    def _error(self) -> float:
        encoder, labels = self.model.encoder, np.asarray(self._probe.labels)
        x = np.concatenate([encoder.predict_on_batch(x) for x in chunks(self._probe.inputs)])
        half = len(x) // 2
        tree = BoundaryTreeClassifier().fit(x[:half], labels[:half])
        return round(1 - float(tree.score(x[half:], labels[half:])), 5)


class BatchClock(Clock):
    """Looks after each batch too, for runs whose epochs take minutes."""

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._look(self._epoch + (batch + 1) / self.params["steps"])
