"""What `keras.utils.image_dataset_from_directory` knows of its pictures beyond their pixels."""

import functools
import hashlib
import os
from typing import Any

import numpy as np


class Directory:
    """The folder behind a dataset. `tf.data` has no public way to look into a pipeline."""

    def __init__(self, origin: Any) -> None:
        self._origin = origin
        self.class_names = tuple(map(str, origin.class_names or ()))

    @classmethod
    def behind(cls, dataset: Any) -> "Directory | None":
        """Looks through steps such as `cache`, but not `map`, which may change pixels or labels."""
        while not (hasattr(dataset, "file_paths") and hasattr(dataset, "class_names")):
            inputs = dataset._inputs() if hasattr(dataset, "_inputs") else []
            if len(inputs) != 1 or hasattr(dataset, "_map_func"):
                return None
            (dataset,) = inputs
        return cls(dataset) if hasattr(dataset, "_inputs") else None

    def source_of(self, picture: np.ndarray) -> str | None:
        """The dataset shuffles before it decodes, so a file can only be known by its pixels."""
        return self._sources.get(_digest(picture))

    @functools.cached_property
    def _sources(self) -> dict[bytes, str]:
        decoding, paths = self._origin, list(map(os.fspath, self._origin.file_paths))
        while not hasattr(decoding, "_map_func"):
            if not (inputs := decoding._inputs()):
                return {}
            decoding = inputs[0]
        decode, files = decoding._map_func._func, decoding.from_tensor_slices(paths)
        has_labels = isinstance(decoding.element_spec, tuple)
        pictures = files.map(
            lambda path: decode(path, 0)[0] if has_labels else decode(path), os.cpu_count()
        )
        root = os.path.commonpath([os.path.dirname(os.path.abspath(path)) for path in paths])
        names = (os.path.relpath(path, root).replace(os.sep, "/") for path in paths)
        return dict(zip(map(_digest, pictures.as_numpy_iterator()), names, strict=True))


def _digest(picture: np.ndarray) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(picture, np.float32).data).digest()
