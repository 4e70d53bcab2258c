"""What every suite is given."""

import dataclasses
import re
import sys
from pathlib import Path

import numpy as np

from tfboundary.data import Examples
from tfboundary.data.split import stratified_split
from tfboundary.errors import BoundaryError
from tfboundary.recipes import recipe
from tfboundary.recipes.settings import VNET, Settings
from tfboundary.training.softmax import SoftmaxNetwork

Row = dict[str, str | int | float]


@dataclasses.dataclass(frozen=True)
class Inputs:
    """A data set's two splits, the settings to train with, and how many seeds to use."""

    name: str
    train: Examples
    test: Examples
    settings: Settings
    seeds: int
    unrelated: Examples | None = None

    def trained(self, **changes: object) -> recipe.Trained:
        return recipe.train(self.train, self.settings.but(**changes))

    def on_validation_rows(self) -> "Inputs":
        """With a sixth of the training rows in place of the test split."""
        fitted, held = map(self.train.take, stratified_split(labels_of(self.train), 1 / 6, 0))
        return dataclasses.replace(self, train=fitted, test=held)

    def with_labels(self, train: np.ndarray, test: np.ndarray) -> "Inputs":
        return dataclasses.replace(
            self,
            train=dataclasses.replace(self.train, labels=train),
            test=dataclasses.replace(self.test, labels=test),
        )


def labels_of(examples: Examples) -> np.ndarray:
    assert examples.labels is not None
    return examples.labels


def percent(flags: np.ndarray | list[bool]) -> float:
    return 100 * float(np.mean(flags))


def peak_megabytes() -> int:
    """The most memory that this process has held so far."""
    # Linux's getrusage counts the parent's peak too, in a process that was started from it.
    if (status := Path("/proc/self/status")).exists():
        return round(int(re.findall(r"VmHWM:\s*(\d+)", status.read_text())[0]) / 1e3)
    if sys.platform == "win32":
        raise BoundaryError("This suite measures memory, which it cannot do on Windows.")
    import resource

    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)


def softmax_twin(trained: recipe.Trained) -> SoftmaxNetwork:
    """A softmax network given the same rows, encoder, variations, schedule and stopping."""
    settings = trained.settings.but(method=VNET, validation_split=0.0)
    return recipe.train(trained.training, settings, trained.validation).model
