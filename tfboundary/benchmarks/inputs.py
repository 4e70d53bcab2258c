"""What every suite is given."""

import dataclasses
from typing import Any

import keras
import numpy as np

from tfboundary.benchmarks.softmax import SoftmaxNetwork
from tfboundary.data import Examples
from tfboundary.errors import BoundaryError
from tfboundary.training import choices, recipe
from tfboundary.training.settings import Settings

Row = dict[str, str | int | float]


@dataclasses.dataclass(frozen=True)
class Inputs:
    """A data set's two splits, the settings to train with, and how many seeds to use."""

    name: str
    train: Examples
    test: Examples
    settings: Settings
    seeds: int

    def trained(self, **changes: Any) -> recipe.Trained:
        return recipe.train(self.train, dataclasses.replace(self.settings, **changes))

    def with_labels(self, train: np.ndarray, test: np.ndarray) -> "Inputs":
        return dataclasses.replace(
            self,
            train=dataclasses.replace(self.train, labels=train),
            test=dataclasses.replace(self.test, labels=test),
        )


def labels_of(examples: Examples) -> np.ndarray:
    assert examples.labels is not None
    return examples.labels


def softmax_twin(trained: recipe.Trained) -> SoftmaxNetwork:
    """A softmax network given the same rows, encoder, steps and learning rate."""
    keras.utils.set_random_seed(trained.settings.seed)
    encoder, settings = choices.choose(trained.training, trained.settings)
    assert settings.epochs and settings.learning_rate
    if settings.encoder not in choices.BUILT_IN or settings.augment:
        raise BoundaryError(
            "This suite's softmax baseline takes a built-in encoder and no augmentation. For a "
            "pretrained one, use the frozen or fine_tuned suite."
        )
    return SoftmaxNetwork(encoder, np.unique(labels_of(trained.training))).fit(
        trained.training,
        settings.epochs,
        settings.batch_size or 2 * (settings.boundary_size or 0),
        settings.learning_rate,
        settings.seed,
    )
