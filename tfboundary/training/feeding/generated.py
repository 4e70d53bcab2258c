"""A `tf.data` dataset over Python code.

`Dataset.from_generator` does this too, but on Linux it lowers malloc's trim threshold for the whole
process, after which every large tensor costs page faults. It also buries our errors.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfboundary.errors import BoundaryError


def without_autotuner(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Turns `tf.data`'s tuning thread off, unless the dataset's own options ask for it.

    A new pass can stall until that thread next wakes, which it does at doubling intervals, so that
    an epoch of 2.6 s takes 5.1 s. Without it, `AUTOTUNE` still means a call on every core.
    """
    options = tf.data.Options()
    options.autotune.enabled = bool(dataset.options().autotune.enabled)
    return dataset.with_options(options)


class Generated:
    """Calls `batches` anew for each pass over `dataset`.

    Args:
        batches: Gives an iterator of NumPy structures.
        signature: The same structure of `tf.TensorSpec`s.
    """

    def __init__(self, batches: Callable[[], Iterator[Any]], signature: Any) -> None:
        specs = keras.tree.flatten(signature)
        passes: dict[int, Iterator[Any]] = {}
        numbers = itertools.count()
        self._errors = errors = list[BoundaryError]()

        def start() -> np.int64:
            passes[number := next(numbers)] = batches()
            return np.int64(number)

        def advance(number: np.ndarray) -> list[Any]:
            try:
                return [True, *keras.tree.flatten(next(passes[int(number)]))]
            except BoundaryError as error:
                errors.append(error)
            except StopIteration:
                pass
            del passes[int(number)]
            return [False, *(np.zeros(0, spec.dtype.as_numpy_dtype) for spec in specs)]

        def shaped(_: tf.Tensor, *tensors: tf.Tensor) -> Any:
            known = [tf.ensure_shape(t, spec.shape) for t, spec in zip(tensors, specs, strict=True)]
            return keras.tree.pack_sequence_as(signature, known)

        def one_pass(_: tf.Tensor) -> tf.data.Dataset:
            number = tf.reshape(tf.numpy_function(start, [], tf.int64), [])
            types = [tf.bool, *(spec.dtype for spec in specs)]
            return (
                tf.data.Dataset.from_tensors(number)
                .repeat()
                .map(lambda number: tuple(tf.numpy_function(advance, [number], types)))
                .take_while(lambda more, *_: tf.reshape(more, []))
                .map(shaped)
            )

        without_conversion = tf.autograph.experimental.do_not_convert(one_pass)
        self.dataset = without_autotuner(tf.data.Dataset.range(1).flat_map(without_conversion))

    def run(self, consume: Callable[[tf.data.Dataset], Any]) -> Any:
        """Returns `consume(dataset)`, or raises the error that cut the dataset short."""
        try:
            return consume(self.dataset)
        finally:
            if self._errors:
                raise self._errors[0] from None
