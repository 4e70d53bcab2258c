"""Training data with random access: arrays, or rows on disk."""

import copy
import dataclasses
import logging
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tfboundary.classifier.digest import digest_of
from tfboundary.data import InputSpec
from tfboundary.data.examples import Rows, RowView, chunks
from tfboundary.data.inputs import with_labels
from tfboundary.data.split import stratified_split
from tfboundary.errors import BoundaryError
from tfboundary.store.labels import as_labels, class_indices, one_hot_width
from tfboundary.store.store import as_ids
from tfboundary.training.feeding import feeds
from tfboundary.training.feeding.augmentation import Varied
from tfboundary.training.feeding.generated import Generated
from tfboundary.training.feeding.parts import Part, Prepared
from tfboundary.training.feeding.sampler import Sampler

_LOG = logging.getLogger("tfboundary")
_MAX_CACHED_FEATURE_BYTES = 2 << 30
_GATHERED_BYTES = 8 << 20


class ArrayData:
    """Checked rows. It shares its attributes and `parts` with `StreamData`.

    Attributes:
        pool: The rows from which stored examples are selected: here, all of them.
        count: The number of rows given, held-out ones included.
        last_id: The highest of the caller's own ids, or -1.
        labels: The distinct labels.
        one_hot: Whether the labels were given as one-hot rows.
    """

    def __init__(self, x: Any, y: Any, weights: Any, ids: Any, spec: InputSpec) -> None:
        given = with_labels(x, y, spec)[0]
        examples, y = dataclasses.replace(given, labels=None), given.labels
        self.count = len(examples)
        self.pool = self._given = Part(
            examples,
            as_labels(y, self.count),
            feeds.as_weights(weights, self.count),
            np.arange(self.count),
            None if ids is None else as_ids(ids, self.count),
            x.features if isinstance(x, Prepared) else None,
        )
        self._varied = x.varied if isinstance(x, Prepared) else None
        self.last_id = -1 if self.pool.ids is None else int(self.pool.ids.max())
        width = one_hot_width(y)
        self.one_hot = width is not None
        self.labels = np.unique(self.pool.labels) if width is None else np.arange(width)

    def parts(self) -> Iterator[Part]:
        yield self.pool

    def digest(self) -> str:
        """Recognises the same data in a later fit."""
        return digest_of(dataclasses.replace(self._given.examples, labels=self._given.labels))

    def hold_out(self, fraction: float, seed: int) -> "ArrayData | None":
        """Moves a stratified share of the rows into new data, if any can be spared."""
        if not 0 < fraction < 1:
            raise BoundaryError(f"validation_split must be between 0 and 1, found {fraction}.")
        kept, held = stratified_split(self.pool.labels, fraction, seed)
        if not len(held):
            _LOG.warning("There are too few rows to hold any out for validation.")
            return None
        held_out = copy.copy(self)
        held_out.pool, self.pool = self.pool.take(held), self.pool.take(kept)
        return held_out

    def cache_features(self, run_stem: Callable[[np.ndarray], np.ndarray]) -> None:
        """Runs the encoder's frozen stem once over the rows, if its output fits in memory."""
        if self.pool.features is not None:
            return
        inputs = self.pool.examples.inputs
        first = run_stem(inputs[:1])
        if first.nbytes * len(inputs) > _MAX_CACHED_FEATURE_BYTES:
            return
        features, done = np.empty((len(inputs), *first.shape[1:]), first.dtype), 0
        for chunk in chunks(inputs):
            features[done : done + len(chunk)] = run_stem(chunk)
            done += len(chunk)
        self.pool = dataclasses.replace(self.pool, features=features)

    def _fed(self, epoch: int) -> Rows:
        varied = self._varied.for_epoch(epoch) if isinstance(self._varied, Varied) else self._varied
        return self.pool.fed if varied is None else RowView(varied, self.pool.rows)

    def training_batches(
        self,
        classes: np.ndarray,
        class_weights: np.ndarray | None,
        sampler: Sampler,
        current_epoch: Callable[[], int],
        looks: np.ndarray | None = None,
    ) -> tf.data.Dataset:
        """One epoch of (inputs, class indices[, weights]), drawn anew on each pass.

        Given the rows' `looks`, the second part is (class indices, looks).
        """
        pool = self.pool
        columns: list[Any] = [self._fed(0), class_indices(pool.labels, classes)]
        if class_weights is not None:
            columns.append(
                class_weights[columns[1]] * (1 if pool.weights is None else pool.weights)
            )
        elif pool.weights is not None:
            columns.append(pool.weights)
        if looks is not None:
            columns.insert(2, looks)
        # Gathering many batches at a time keeps Python out of most steps.
        stride = max(1, _GATHERED_BYTES // (pool.fed[:1].nbytes * sampler.batch_size))

        def gather() -> Iterator[tuple[np.ndarray, ...]]:
            epoch = current_epoch()
            batches, drawn = sampler.batches(epoch), [self._fed(epoch), *columns[1:]]
            for start in range(0, len(batches), stride):
                rows = batches[start : start + stride]
                yield tuple(c[rows.ravel()].reshape(*rows.shape, *c.shape[1:]) for c in drawn)

        signature = tuple(
            tf.TensorSpec((None, sampler.batch_size, *c.shape[1:]), c.dtype) for c in columns
        )
        dataset = Generated(gather, signature).dataset.prefetch(1).unbatch()
        if looks is not None:
            dataset = dataset.map(lambda fed, labels, looks, *rest: (fed, (labels, looks), *rest))
        if pool.features is not None:
            dataset = dataset.map(lambda fed, *rest: (pool.as_fed(fed), *rest))
        return dataset.apply(tf.data.experimental.assert_cardinality(len(sampler)))
