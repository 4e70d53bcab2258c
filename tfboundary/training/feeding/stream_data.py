"""Training data that is read in order: `tf.data`, or a Keras `PyDataset`."""

import hashlib
import logging
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfboundary import data
from tfboundary.data import InputSpec, streams
from tfboundary.errors import DataError
from tfboundary.store.labels import as_labels, one_hot_width
from tfboundary.store.store import as_ids
from tfboundary.training.feeding import feeds
from tfboundary.training.feeding.generated import without_autotuner
from tfboundary.training.feeding.parts import Part

_LOG = logging.getLogger("tfboundary")
_POOL_ROWS = 16_000
_POOL_BYTES = 256 << 20
_POOL_ROWS_A_CLASS = 2
_DEFAULT_BATCH = 200
STRAY_LABEL = (
    "The dataset gave a label that its first epoch did not have. Raise steps_per_epoch to cover "
    "all of it, or drop .repeat()."
)


def as_dataset(stream: Any, batch_size: int | None) -> tf.data.Dataset:
    """A batched dataset that can be read more than once."""
    if isinstance(stream, keras.utils.PyDataset):
        return without_autotuner(_from_py_dataset(stream))
    if not isinstance(stream, tf.data.Dataset):
        raise DataError(
            "A generator can be read only once, and the data is read several times. Pass "
            "tf.data.Dataset.from_generator(the_generator_function, ...) instead."
        )
    labels = streams.unpack(stream.element_spec).labels
    if labels is None:
        raise DataError("The dataset has no labels. It must yield (inputs, labels).")
    stream = without_autotuner(stream)
    return stream.batch(batch_size or _DEFAULT_BATCH) if labels.shape.rank == 0 else stream


def first_inputs(dataset: tf.data.Dataset) -> np.ndarray:
    for batch in streams.batches(dataset, 1, "steps"):
        return batch.inputs
    raise DataError("The dataset is empty.")


class StreamData:
    """A dataset, and what one pass over it shows. The attributes are those of `ArrayData`.

    The pool is a bounded random sample that has every class in it.
    """

    def __init__(
        self, dataset: tf.data.Dataset, steps: int | None, steps_name: str, spec: InputSpec
    ) -> None:
        self._dataset, self._limit, self._steps_name, self._spec = dataset, steps, steps_name, spec
        self.count = self.steps = self.batch_size = 0
        self.last_id = -1
        self._width: int | None = None
        self._single_class_batches = 0
        self._digest = hashlib.sha256()
        row_bytes = np.prod(spec.shape) * np.dtype(spec.dtype).itemsize
        reservoir = _Reservoir(int(np.clip(_POOL_BYTES // row_bytes, 1, _POOL_ROWS)))
        for part in self.parts():
            self.count, self.steps = int(part.rows[-1]) + 1, self.steps + 1
            self.batch_size = max(self.batch_size, len(part))
            self._single_class_batches += len(np.unique(part.labels)) == 1
            self._digest.update(part.labels.tobytes() + part.examples.inputs[:].tobytes())
            if part.ids is not None:
                self.last_id = max(self.last_id, int(part.ids.max()))
            reservoir.offer(part)
        if not self.count:
            raise DataError("The dataset is empty.")
        if next(self.parts(), None) is None:
            raise DataError(
                "The dataset was empty on a second pass. Give from_generator a function that makes "
                "a new generator each time, or add .cache()."
            )
        self.pool = reservoir.sample()
        if self.pool.ids is not None:
            as_ids(self.pool.ids, len(self.pool))
        self.one_hot = self._width is not None
        self.labels = np.unique(self.pool.labels) if self._width is None else np.arange(self._width)

    def parts(self) -> Iterator[Part]:
        start, seen_ids = 0, set[int]()
        for batch in streams.batches(self._dataset, self._limit, self._steps_name):
            if np.shape(batch.inputs) == self._spec.shape:
                raise DataError(streams.UNBATCHED)
            examples = data.prepare(batch.inputs, self._spec)
            count, self._width = len(examples), one_hot_width(batch.labels)
            part = Part(
                examples,
                as_labels(batch.labels, count),
                feeds.as_weights(batch.weights, count),
                np.arange(start, start + count),
                None if batch.ids is None else np.concatenate([as_ids(n, 1) for n in batch.ids]),
            )
            start += count
            if part.ids is not None and self._limit:
                # A repeating dataset comes round to its first ids again.
                ids, firsts = np.unique(part.ids, return_index=True)
                part = part.take(np.sort(firsts[[each not in seen_ids for each in ids.tolist()]]))
                seen_ids.update(ids.tolist())
            if len(part):
                yield part

    def digest(self) -> str:
        return self._digest.hexdigest()[:32]

    def training_batches(
        self, classes: np.ndarray, class_weights: np.ndarray | None
    ) -> tf.data.Dataset:
        """The dataset's own batches, as (inputs, class indices[, weights])."""
        if self._single_class_batches > self.steps / 2:
            _LOG.warning(
                "Most batches of the dataset hold a single class, and teach nothing. Shuffle it "
                "before batching, or pass arrays."
            )
        names = tf.constant([str(name) for name in classes.tolist()])
        table = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(names, tf.range(len(classes), dtype=tf.int64)), -1
        )

        def encode(*element: Any) -> tuple[tf.Tensor, ...]:
            inputs, labels, weights, _ = streams.unpack(element)
            labels = tf.argmax(labels, axis=1) if self.one_hot else tf.reshape(labels, [-1])
            if labels.dtype.is_floating or labels.dtype.is_bool:
                labels = tf.cast(labels, tf.int64)
            indices = table.lookup(labels if labels.dtype == tf.string else tf.as_string(labels))
            tf.debugging.assert_non_negative(indices, STRAY_LABEL)
            inputs = tf.reshape(tf.cast(inputs, self._spec.dtype), (-1, *self._spec.shape))
            factors = [] if weights is None else [tf.reshape(tf.cast(weights, tf.float32), [-1])]
            if class_weights is not None:
                factors.append(tf.gather(class_weights, indices))
            weighted = (tf.reduce_prod(factors, axis=0),) if factors else ()
            return inputs, tf.cast(indices, tf.int32), *weighted

        return self._dataset.map(encode).prefetch(2)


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
        part, keys = Part.join(self._parts), np.concatenate(self._keys)
        groups = np.unique(part.labels, return_inverse=True)[1]
        order = np.lexsort((keys, groups))
        ranks = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
        kept = np.union1d(order[ranks < _POOL_ROWS_A_CLASS], np.argsort(keys)[: self._size])
        self._parts, self._keys, self._arrived = [Part.join([part.take(kept)])], [keys[kept]], 0
        return self._parts[0]


def _from_py_dataset(batches: keras.utils.PyDataset) -> tf.data.Dataset:
    def read() -> Iterator[Any]:
        batches.on_epoch_begin()
        step = 0
        while batches.num_batches is None or step < batches.num_batches:
            yield tuple(batches[step])
            step += 1
        batches.on_epoch_end()

    def describe(array: Any) -> tf.TensorSpec:
        tensor = tf.constant(np.asarray(array))
        return tf.TensorSpec((None, *tensor.shape[1:]), tensor.dtype)

    signature = keras.tree.map_structure(describe, tuple(batches[0]))
    dataset = tf.data.Dataset.from_generator(read, output_signature=signature)
    return dataset.repeat() if batches.num_batches is None else dataset
