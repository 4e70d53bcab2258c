"""Graph functions that do not retrace for each batch size."""

from collections.abc import Callable, Hashable
from typing import Any

import keras
import tensorflow as tf


class Traced:
    """A graph function, traced once for each kind of input.

    Args:
        function: Takes one structure of tensors.
        free_axes: How many of the tensors' first axes may change in size.
        assumes: Gives what a trace has baked in. When that changes, the traces are dropped.
    """

    def __init__(
        self,
        function: Callable[[Any], object],
        free_axes: int = 1,
        assumes: Callable[[], Hashable] = lambda: None,
    ) -> None:
        self._function, self._free, self._assumes = function, free_axes, assumes
        self._assumed: Hashable = None
        self._traces: dict[str, Callable[[object], object]] = {}

    def __call__(self, x: object) -> Any:
        if (assumed := self._assumes()) != self._assumed:
            self._assumed, self._traces = assumed, {}
        x = keras.tree.map_structure(tf.convert_to_tensor, x)
        spec = keras.tree.map_structure(self._spec, x)
        if str(spec) not in self._traces:
            function = tf.function(lambda x: self._function(x), autograph=False)
            self._traces[str(spec)] = function.get_concrete_function(spec)
        return self._traces[str(spec)](x)

    def _spec(self, tensor: tf.Tensor) -> tf.TensorSpec:
        shape = [None if axis < self._free else size for axis, size in enumerate(tensor.shape)]
        return tf.TensorSpec(shape, tensor.dtype)
