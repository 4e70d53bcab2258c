"""What `keras.utils.image_dataset_from_directory` knows of its pictures beyond their pixels."""

import functools
import os
from typing import Any

import numpy as np


class Directory:
    """The folder behind a dataset, as Keras's attributes and the dataset's graph describe it."""

    def __init__(self, origin: Any) -> None:
        self._origin = origin
        self.class_names = tuple(map(str, origin.class_names or ()))

    @classmethod
    def behind(cls, dataset: Any) -> "Directory | None":
        """Looks through steps such as `cache`, but not `map`, which may change pixels or labels."""
        if not hasattr(origin := dataset, "as_numpy_iterator"):
            return None
        import tensorflow as tf

        while not (hasattr(origin, "file_paths") and hasattr(origin, "class_names")):
            inputs = {id(v): v for v in vars(origin).values() if isinstance(v, tf.data.Dataset)}
            if len(inputs) != 1:
                return None
            (origin,) = inputs.values()
        try:
            own, all_of_them = (_functions_called(_graph(each)) for each in (origin, dataset))
        except tf.errors.OpError:  # A function holds something that a graph cannot.
            return None
        return cls(origin) if own == all_of_them else None

    def source_of(self, picture: np.ndarray) -> str | None:
        """The dataset shuffles before it decodes, so a file can only be known by its pixels."""
        return self._sources.get(_digest(picture))

    @functools.cached_property
    def _sources(self) -> dict[int, str]:
        """From a copy of the dataset that does not shuffle."""
        import tensorflow as tf

        graph, paths = _graph(self._origin), list(map(os.fspath, self._origin.file_paths))
        shuffled = {node.name: node.input[0] for node in graph.node if "Shuffle" in node.op}
        for node in graph.node:
            node.input[:] = [shuffled.get(name, name) for name in node.input]
        variant = tf.raw_ops.DatasetFromGraph(graph_def=graph.SerializeToString())
        ordered = tf.data.experimental.from_variant(variant, self._origin.element_spec)
        batches = (tf.nest.flatten(element)[0] for element in ordered.as_numpy_iterator())
        pictures = (picture for each in batches for picture in each.reshape(-1, *each.shape[-3:]))
        root = os.path.commonpath([os.path.dirname(os.path.abspath(path)) for path in paths])
        names = (os.path.relpath(path, root).replace(os.sep, "/") for path in paths)
        return dict(zip(map(_digest, pictures), names, strict=True))


def _graph(dataset: Any) -> Any:
    import tensorflow as tf

    variant, ignoring_state = tf.data.experimental.to_variant(dataset), 1
    text = tf.raw_ops.DatasetToGraphV2(input_dataset=variant, external_state_policy=ignoring_state)
    return tf.compat.v1.GraphDef.FromString(text.numpy())


def _functions_called(graph: Any) -> int:
    return sum("f" in node.attr for node in graph.node)


def _digest(picture: np.ndarray) -> int:
    return hash(picture.astype(np.float32).tobytes())
