"""Training data with random access: arrays, or rows on disk."""

import dataclasses
import functools
import itertools
import logging
from collections.abc import Callable, Iterator

import keras
import numpy as np
from numpy.typing import ArrayLike

from tfboundary.data.disk import DiskRows
from tfboundary.data.examples import Examples, Rows, RowView, chunks
from tfboundary.data.labels import as_labels, canonical, class_indices, one_hot_width
from tfboundary.data.split import stratified_split
from tfboundary.store.history import digest_of, row_digests
from tfboundary.store.store import as_ids
from tfboundary.training import stages
from tfboundary.training.feeding import sampler
from tfboundary.training.feeding.feed import (
    Batch,
    Batches,
    Feed,
    Part,
    Sampling,
    Vetting,
    as_weights,
)
from tfboundary.training.stem import Stem

_LOG = logging.getLogger("tfboundary")
_FEATURE_BYTES_IN_MEMORY, _FEATURE_BYTES_ON_DISK = 1 << 29, 1 << 34
_VARIED_ROWS, _MOST_COPIES = 4_000, 8

Variation = Callable[[np.ndarray, np.ndarray, np.random.Generator], np.ndarray]
"""From a batch of inputs and their labels to a random variant of it, of the same shape and type."""


@dataclasses.dataclass(frozen=True)
class ArrayFeed(Feed):
    """Its pool is all of its rows.

    Attributes:
        given: The examples before any were held out.
        given_digests: Computes their rows' digests, once for all the feeds that are taken from it.
        variation: Applied to each training batch. Examples are selected from the plain rows.
        copies: The stem's output for varied copies of the pool, which stand in for `variation`.
    """

    pool: Part
    count: int
    last_id: int
    one_hot_width: int | None
    given: Examples
    given_digests: Callable[[], np.ndarray]
    variation: Variation | None = None
    copies: tuple[Rows, ...] = ()
    vetting: Vetting | None = None

    @classmethod
    def of(
        cls, examples: Examples, weights: ArrayLike | None = None, ids: ArrayLike | None = None
    ) -> "ArrayFeed":
        """Takes checked inputs, and checks the rest."""
        count, width = len(examples), one_hot_width(examples.labels)
        examples = dataclasses.replace(
            examples, labels=canonical(as_labels(examples.labels, count))
        )
        ids = None if ids is None else as_ids(ids, count)
        pool = Part(examples, np.arange(count), as_weights(weights, count), ids)
        digests = functools.cache(lambda: row_digests(examples.inputs))
        return cls(pool, count, -1 if ids is None else int(ids.max()), width, examples, digests)

    def parts(self) -> Iterator[Part]:
        yield self.pool

    def digest(self) -> str:
        return digest_of(self.given)

    def row_digests(self) -> tuple[np.ndarray, np.ndarray]:
        return self.given_digests()[self.pool.rows], self.given_digests()

    def source_of(self, row: int, raw_input: np.ndarray | None) -> str:
        return f"row {row}"

    def take(self, rows: np.ndarray) -> "ArrayFeed":
        copies = tuple(RowView(copy, rows) for copy in self.copies)
        return dataclasses.replace(self, pool=self.pool.take(rows), copies=copies)

    def weighted(self, weights: np.ndarray) -> "ArrayFeed":
        pool = dataclasses.replace(self.pool, weights=as_weights(weights, len(self.pool)))
        return dataclasses.replace(self, pool=pool)

    def hold_out(self, share: float, seed: int) -> "tuple[ArrayFeed, ArrayFeed | None]":
        """The rows that stay and a stratified share of them, if any can be spared."""
        kept, held = stratified_split(self.pool.labels, share, seed, self.pool.examples.groups)
        return (self.take(kept), self.take(held)) if len(held) else (self, None)

    def with_features(
        self, encoder: keras.Layer, seed: int = 0, stem: Stem | None = None
    ) -> "ArrayFeed":
        """`stem` is the encoder's, if the caller has one already."""
        frozen, inputs = stages.stem(encoder), self.pool.examples.inputs
        # Varying each batch would mean running a costly stem in every step.
        lacks_copies = self.variation and not self.copies and any(layer.weights for layer in frozen)
        if not frozen or (self.pool.features is not None and not lacks_copies):
            return self
        stem = stem or Stem(encoder)
        if (
            size := next(stem.features([inputs[:1]])).nbytes * len(inputs)
        ) > _FEATURE_BYTES_ON_DISK:
            return self
        features, copies = self.pool.features, []
        if features is None:
            features = _gathered(stem.features(chunks(inputs)), size)
        if lacks_copies:
            count = int(np.clip(_VARIED_ROWS // len(inputs), 1, _MOST_COPIES))
            _LOG.info("Computing the features of %d varied copies of each row.", count)
            random = np.random.default_rng(seed)
            copies = [_gathered(stem.features(self._varied(random)), size) for _ in range(count)]
        pool = dataclasses.replace(self.pool, features=features)
        return dataclasses.replace(self, pool=pool, copies=tuple(copies))

    def batches(
        self, classes: np.ndarray, size: int | None, steps: int | None, sampling: Sampling
    ) -> Batches:
        pool, indices = self.pool, class_indices(self.pool.labels, classes)
        size = min(size or sampler.default_batch_size(len(pool), len(self.labels)), len(pool))
        boundary_size = sampling.boundary_size and sampling.boundary_size(size)
        by_class = bool(boundary_size and sampler.needs_class_groups(indices, boundary_size))
        order = sampler.Sampler(indices, size, sampling.seed, sampling.shuffle, by_class, steps)

        def of_epoch(epoch: int) -> Iterator[Batch]:
            # Draws that depend on the epoch alone let a resumed run repeat them.
            random = np.random.default_rng([sampling.seed, epoch, 1])
            for rows in order.batches(epoch):
                yield pool.batch(self._drawn(rows, random), indices, rows)

        return Batches(
            size, len(order), of_epoch, are_all_full=True, largest_class=order.largest_class
        )

    def _drawn(self, rows: np.ndarray, random: np.random.Generator) -> stages.Inputs:
        if self.variation is None:
            return self.pool.inputs(rows)
        if self.pool.features is None or not self.copies:
            return self.variation(self.pool.examples.inputs[rows], self.pool.labels[rows], random)
        batch, picks = (
            self.pool.features[rows],
            random.integers(-1, len(self.copies), size=len(rows)),
        )
        for number, copy in enumerate(self.copies):
            batch[picks == number] = copy[rows[picks == number]]
        return stages.Features(batch)

    def _varied(self, random: np.random.Generator) -> Iterator[np.ndarray]:
        assert self.variation is not None
        done = 0
        for chunk in chunks(self.pool.examples.inputs):
            yield self.variation(chunk, self.pool.labels[done : done + len(chunk)], random)
            done += len(chunk)


def _gathered(batches: Iterator[np.ndarray], size: int) -> Rows:
    """The rows of some batches, which take `size` bytes in all."""
    if size <= _FEATURE_BYTES_IN_MEMORY:
        return np.concatenate(list(batches))
    first = next(batches)
    rows = DiskRows(first.shape[1:], first.dtype.name)
    for batch in itertools.chain([first], batches):
        rows.append(batch)
    return rows
