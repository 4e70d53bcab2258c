"""What training asks of its data, whether that is in arrays or in a stream."""

import abc
import dataclasses
import logging
from collections.abc import Callable, Iterator
from typing import NamedTuple

import keras
import numpy as np
from numpy.typing import ArrayLike

from tfboundary.data.examples import Examples, Rows, RowView, chunks
from tfboundary.data.labels import class_indices
from tfboundary.errors import DataError
from tfboundary.store.history import row_digests
from tfboundary.training.stages import Features, Inputs

_LOG = logging.getLogger("tfboundary")

Batch = tuple[Inputs, ...]
"""(inputs, class indices[, weights]), as a step takes it."""


class Batches(NamedTuple):
    """Training batches: the rows in one, how many make an epoch, and those of a numbered epoch.

    Attributes:
        largest_class: The most rows of one class to expect in a batch, if that can be known.
    """

    size: int
    steps: int
    of_epoch: Callable[[int], Iterator[Batch]]
    are_all_full: bool
    largest_class: int | None = None


@dataclasses.dataclass(frozen=True)
class Part:
    """Some of the data, in memory or on disk.

    Attributes:
        examples: The checked inputs and labels.
        rows: [n] each one's row number in the data as given.
        weights: [n] sample weights, or None.
        ids: [n] the caller's own ids, or None.
        features: The output of the encoder's frozen stem, where it has been computed.
    """

    examples: Examples
    rows: np.ndarray
    weights: np.ndarray | None = None
    ids: np.ndarray | None = None
    features: Rows | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def labels(self) -> np.ndarray:
        assert self.examples.labels is not None
        return self.examples.labels

    def take(self, rows: np.ndarray) -> "Part":
        return Part(
            self.examples.take(rows),
            self.rows[rows],
            None if self.weights is None else self.weights[rows],
            None if self.ids is None else self.ids[rows],
            None if self.features is None else RowView(self.features, rows),
        )

    def inputs(self, rows: np.ndarray | slice) -> Inputs:
        """What the encoder is given for these rows."""
        if self.features is None:
            return self.examples.inputs[rows]
        return Features(self.features[rows])

    def chunks(self) -> Iterator[Inputs]:
        if self.features is None:
            return chunks(self.examples.inputs)
        return map(Features, chunks(self.features))

    def batch(self, inputs: Inputs, indices: np.ndarray, rows: np.ndarray | slice) -> Batch:
        """`indices` are the class indices of all this part's rows."""
        weighted = () if self.weights is None else (self.weights[rows],)
        return inputs, indices[rows], *weighted


class Vetting(NamedTuple):
    """The numbers of the rows whose labels were checked. Other rows judge, but are not stored."""

    cleared: np.ndarray
    doubted: np.ndarray


class Feed(abc.ABC):
    """Labelled data that has been checked, and that can be read again and again.

    Attributes:
        pool: The rows from which stored examples are selected, with every class among them.
        count: The number of rows given, held-out ones included.
        last_id: The highest of the caller's own ids, or -1.
        one_hot_width: The width of the labels, if they were given as one-hot rows.
        vetting: Limits which rows are stored, in each class that has a cleared row.
    """

    pool: Part
    count: int
    last_id: int
    one_hot_width: int | None
    vetting: Vetting | None = None

    @abc.abstractmethod
    def parts(self) -> Iterator[Part]:
        """Every row once, in order."""

    @abc.abstractmethod
    def digest(self) -> str:
        """Recognises the same data in a later fit."""

    @abc.abstractmethod
    def source_of(self, row: int, raw_input: np.ndarray | None) -> str | None:
        """What to call a row that came without a source."""

    @abc.abstractmethod
    def batches(
        self, classes: np.ndarray, size: int | None, steps: int | None, sampling: "Sampling"
    ) -> Batches:
        """Batches to train on. None leaves their size, or an epoch's steps, to the data."""

    def row_digests(self) -> tuple[np.ndarray, np.ndarray]:
        """Those of the pool's inputs, and of all that were given as far as they can be had."""
        return (digests := row_digests(self.pool.examples.inputs)), digests

    def with_features(self, encoder: keras.Layer) -> "Feed":
        """With the output of the encoder's frozen stem computed once, where that can be kept."""
        return self

    @property
    def labels(self) -> np.ndarray:
        """The distinct labels."""
        width = self.one_hot_width
        return np.unique(self.pool.labels) if width is None else np.arange(width)

    def check_known(self, classes: np.ndarray) -> None:
        """Refuses rows to score that a model with these classes could only get wrong."""
        labels = np.unique(self.pool.labels)
        unseen = labels[class_indices(labels, classes) < 0].tolist()
        if len(unseen) == len(labels):
            raise DataError(
                f"None of the labels, such as {unseen[:5]}, is among the model's classes, such as "
                f"{classes[:5].tolist()}."
            )
        if unseen:
            message = "Rows of classes that the model lacks, such as %s, count as errors."
            _LOG.warning(message, unseen[:5])

    def in_order(self, classes: np.ndarray, size: int) -> Iterator[Batch]:
        """Batches to score. The index of a class that the model lacks is -1."""
        for part in self.parts():
            indices = class_indices(part.labels, classes)
            for rows in (slice(start, start + size) for start in range(0, len(part), size)):
                yield part.batch(part.inputs(rows), indices, rows)


class Sampling(NamedTuple):
    """How to order rows that can be drawn in any order.

    Attributes:
        seed: Fixes the order.
        shuffle: False keeps the rows' own.
        boundary_size: For a batch's size, how many of its first rows each query needs a classmate
            among. None if the loss needs none.
    """

    seed: int
    shuffle: bool = True
    boundary_size: Callable[[int], int] | None = None


def as_weights(weights: ArrayLike | None, count: int) -> np.ndarray | None:
    if weights is None:
        return None
    weights = np.asarray(weights, np.float32).reshape(-1)
    if len(weights) != count:
        raise DataError(f"There are {count} inputs but {len(weights)} sample weights.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise DataError("Sample and class weights must be finite and not negative.")
    return weights
