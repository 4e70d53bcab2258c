"""Training data that is read in order: `tf.data`, or a Keras `PyDataset`."""

import copy
import hashlib
import itertools
import logging
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import keras
import numpy as np
import tensorflow as tf

from tfboundary import data
from tfboundary.data import Examples, InputSpec, streams
from tfboundary.data.directory import Directory
from tfboundary.data.examples import bytes_of
from tfboundary.data.labels import as_labels, class_indices, one_hot_width
from tfboundary.errors import DataError
from tfboundary.store.store import as_ids
from tfboundary.training.feeding.feed import Batch, Batches, Feed, Part, Sampling, as_weights

_LOG = logging.getLogger("tfboundary")
_POOL_ROWS = 16_000
_POOL_BYTES = 256 << 20
_POOL_ROWS_A_CLASS = 2
_DEFAULT_BATCH = 200
_RAN_DRY = (
    "The dataset was empty on a second pass or a later one. Give from_generator a function that "
    "makes a new generator each time, or add .cache()."
)

Dataset: TypeAlias = tf.data.Dataset | keras.utils.PyDataset


def batched(stream: object, batch_size: int | None) -> Dataset:
    """A dataset of labelled batches that can be read more than once."""
    if isinstance(stream, keras.utils.PyDataset):
        return stream
    if not isinstance(stream, tf.data.Dataset):
        raise DataError(
            "A generator can be read only once, and the data is read several times. Pass "
            "tf.data.Dataset.from_generator(the_generator_function, ...) instead."
        )
    labels = streams.unpack(stream.element_spec).labels
    if labels is None:
        raise DataError("The dataset has no labels. It must yield (inputs, labels).")
    # A new pass can stall until the tuning thread next wakes, which it does at doubling intervals,
    # so that an epoch of 2.6 s takes 5.1 s. Without it, AUTOTUNE still means a call on every core.
    options = tf.data.Options()
    options.autotune.enabled = bool(stream.options().autotune.enabled)
    dataset = stream.with_options(options)
    return dataset.batch(batch_size or _DEFAULT_BATCH) if labels.shape.rank == 0 else dataset


class StreamFeed(Feed):
    """A dataset, and what one pass over it shows. The pool is a bounded random sample.

    Args:
        dataset: Its batches are used as they come.
        spec: What its inputs must be.
        limit: The batches that count as all of a dataset that repeats.
        limit_name: The argument that sets `limit`.
    """

    def __init__(
        self, dataset: Dataset, spec: InputSpec, limit: int | None, limit_name: str
    ) -> None:
        self._dataset, self._spec, self._limit, self._limit_name = dataset, spec, limit, limit_name
        self._directory = Directory.behind(dataset)
        self.count = self._steps = self._size = self._single_class_batches = 0
        self.last_id, self._digest = -1, hashlib.sha256()
        row_bytes = np.prod(spec.shape) * np.dtype(spec.dtype).itemsize
        reservoir = _Reservoir(int(np.clip(_POOL_BYTES // row_bytes, 1, _POOL_ROWS)))
        for part in self.parts():
            self.count, self._steps = int(part.rows[-1]) + 1, self._steps + 1
            self._size = max(self._size, len(part))
            self._single_class_batches += len(np.unique(part.labels)) == 1
            self._digest.update(part.labels.tobytes() + bytes_of(part.examples.inputs[:]))
            if part.ids is not None:
                self.last_id = max(self.last_id, int(part.ids.max()))
            reservoir.offer(part)
        if not self.count:
            raise DataError("The dataset is empty.")
        if next(self.parts(), None) is None:
            raise DataError(_RAN_DRY)
        self.pool = reservoir.sample()
        if self.pool.ids is not None:
            as_ids(self.pool.ids, len(self.pool))

    def parts(self) -> Iterator[Part]:
        seen_ids = set[int]()
        for part in self._read(self._limit, self._limit_name):
            if part.ids is not None and self._limit:
                # A repeating dataset comes round to its first ids again.
                ids, firsts = np.unique(part.ids, return_index=True)
                part = part.take(np.sort(firsts[[each not in seen_ids for each in ids.tolist()]]))
                seen_ids.update(ids.tolist())
            if len(part):
                yield part

    def digest(self) -> str:
        return self._digest.hexdigest()[:32]

    def source_of(self, row: int, raw_input: np.ndarray | None) -> str | None:
        """A dataset may shuffle, so a place in it names no row."""
        return self._directory.source_of(np.asarray(raw_input)) if self._directory else None

    def batches(
        self, classes: np.ndarray, size: int | None, steps: int | None, sampling: Sampling
    ) -> Batches:
        if self._single_class_batches > self._steps / 2:
            _LOG.warning(
                "Most batches of the dataset hold a single class, and teach nothing. Shuffle it "
                "before batching, or pass arrays."
            )

        def one_pass() -> Iterator[Batch]:
            part = None
            for part in self._read():
                if ((indices := class_indices(part.labels, classes)) < 0).any():
                    raise DataError(
                        "The dataset gave a label that its first epoch did not have. Raise "
                        "steps_per_epoch to cover all of it, or drop .repeat()."
                    )
                yield part.batch(part.examples.inputs, indices, slice(None))
            if part is None:
                raise DataError(_RAN_DRY)

        # With a limit on an epoch's steps, the next epoch goes on from there.
        endless = itertools.chain.from_iterable(one_pass() for _ in itertools.count())

        def of_epoch(epoch: int) -> Iterator[Batch]:
            return itertools.islice(endless, steps) if steps else one_pass()

        return Batches(self._size, steps or self._steps, of_epoch, are_all_full=False)

    def _read(self, limit: int | None = None, limit_name: str | None = None) -> Iterator[Part]:
        start, dataset = 0, self._dataset
        if has_epochs := isinstance(dataset, keras.utils.PyDataset):
            dataset.on_epoch_begin()
        for inputs, labels, weights, ids in streams.batches(dataset, limit, limit_name):
            if np.shape(inputs) == self._spec.shape:
                raise DataError(streams.UNBATCHED)
            # A PyDataset may fill the same buffers again for its next batch.
            inputs, labels, weights = copy.deepcopy((inputs, labels, weights))
            inputs = data.prepare(inputs, self._spec).inputs
            count, self.one_hot_width = len(inputs), one_hot_width(labels)
            if ids is not None:  # They may repeat here, but not in the pool.
                distinct, places = np.unique(ids, return_inverse=True)
                ids = as_ids(distinct, len(distinct))[places.ravel()]
            examples = Examples(inputs, as_labels(labels, count), self._spec)
            yield Part(examples, np.arange(start, start + count), as_weights(weights, count), ids)
            start += count
        if has_epochs:
            dataset.on_epoch_end()


class _Reservoir:
    """Keeps the rows with the lowest random keys, overall and within each class."""

    def __init__(self, size: int) -> None:
        self._size, self._random = size, np.random.default_rng(0)
        self._parts: list[Part] = []
        self._keys: list[np.ndarray] = []
        self._arrived = 0

    def offer(self, part: Part) -> None:
        self._parts.append(part)
        self._keys.append(self._random.random(len(part)))
        self._arrived += len(part)
        if self._arrived > self._size // 2:
            self.sample()

    def sample(self) -> Part:
        part, keys = _joined(self._parts), np.concatenate(self._keys)
        groups = np.unique(part.labels, return_inverse=True)[1]
        order = np.lexsort((keys, groups))
        ranks = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
        kept = np.union1d(order[ranks < _POOL_ROWS_A_CLASS], np.argsort(keys)[: self._size])
        self._parts, self._keys, self._arrived = [_joined([part.take(kept)])], [keys[kept]], 0
        return self._parts[0]


def _joined(parts: Sequence[Part]) -> Part:
    """A copy, so that the batches which the parts came from can go."""
    columns = ((p.examples.inputs[:], p.labels, p.rows, p.weights, p.ids) for p in parts)
    inputs, labels, rows, *optional = zip(*columns, strict=True)
    examples = Examples(np.concatenate(inputs), np.concatenate(labels), parts[0].examples.spec)
    rest = (None if column[0] is None else np.concatenate(column) for column in optional)
    return Part(examples, np.concatenate(rows), *rest)
