"""Graph functions that do not retrace for each batch size."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf


class Traced:
    """A graph function, traced once for each kind of input whatever the batch size."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = tf.function(function, autograph=False)
        self._traces: dict[str, Any] = {}

    def __call__(self, x: Any) -> Any:
        spec = keras.tree.map_structure(lambda a: tf.TensorSpec((None, *a.shape[1:]), a.dtype), x)
        if str(spec) not in self._traces:
            self._traces[str(spec)] = self._function.get_concrete_function(spec)
        return self._traces[str(spec)](keras.tree.map_structure(tf.convert_to_tensor, x))
