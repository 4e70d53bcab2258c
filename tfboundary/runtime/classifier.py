"""An exported file behind the same methods as the Keras model."""

import numbers
from collections.abc import Callable

import numpy as np

from tfboundary import data
from tfboundary.classifier.base import ExampleClassifier
from tfboundary.classifier.engine import check_finite
from tfboundary.classifier.summary import describe
from tfboundary.data.examples import chunks
from tfboundary.errors import BoundaryError, FileFormatError
from tfboundary.paths import Origin, PathLike, check_ending, local, os_errors, write_atomically
from tfboundary.runtime.file_engine import FileEngine


class Classifier(ExampleClassifier):
    """Runs and edits a file written by `export_tflite`, without TensorFlow.

    Edits such as `enroll` and `forget` take effect at once, and reach the disk with `save`.
    Threads may share a classifier: their calls take turns.

    Args:
        path: The `.tflite` file.
        threads: How many threads LiteRT may use for one call. By default, one.

    Raises:
        FileFormatError: The file is truncated, foreign, damaged or from a newer release.

    >>> report = tfb.export_tflite(model, "model.tflite")
    >>> classifier = tfb.runtime.Classifier("model.tflite")
    >>> ids = classifier.enroll(16 - x[:1], ["negative"])
    >>> classifier.explain(16 - x[:1])[0].label
    'negative'
    """

    _engine: FileEngine

    def __init__(self, path: PathLike, *, threads: int | None = None) -> None:
        if threads is not None and not (isinstance(threads, numbers.Integral) and threads > 0):
            raise BoundaryError(f"threads must be a whole number above 0, found {threads!r}.")
        self._origin = Origin().note(path)
        try:
            with os_errors("read", path):
                self._engine = FileEngine(local(path).read_bytes(), threads and int(threads))
        except FileFormatError as error:
            raise FileFormatError(f"Cannot use {path}. {error}") from None

    @property
    def quantization(self) -> str:
        """How the encoder was quantised: "none", "float16", "dynamic" or "int8"."""
        return self._engine.session.layout.quantization

    @property
    def target(self) -> str:
        """What the file was exported for: "litert", "web" or "mediapipe".

        >>> report = tfb.export_tflite(model, "web.tflite", target="web")
        >>> from tfboundary.runtime import Classifier
        >>> Classifier(report.path).target
        'web'
        """
        return self._engine.session.layout.target

    @property
    def capacity(self) -> int | None:
        """The most examples that the file holds, or None if it was exported without a limit."""
        return self._engine.session.layout.capacity

    def predict(
        self, x: object, batch_size: int | None = None, verbose: object = None
    ) -> np.ndarray:
        """Returns [n, classes] probabilities, in the order of `classes`.

        Args:
            x: Inputs, in any form that `explain` takes.
            batch_size: Unused, like `verbose`. They let code written for the Keras model run.
        """
        parts: list[np.ndarray] = []
        with self._engine.lock:
            for inputs in chunks(data.prepare(x, self._engine.session.store.spec).inputs):
                outputs = self._engine.session.answer(inputs)
                check_finite(outputs["neighbor_distances"][:, :1], sum(map(len, parts)))
                parts.append(outputs["probabilities"])
        return np.concatenate(parts)

    def save(self, path: PathLike) -> None:
        """Writes a self-contained `.tflite` file with every edit so far, atomically.

        Raises:
            BoundaryError: It is the file that was loaded, and something else has since changed it.
        """
        check_ending(path, ".tflite")
        with self._engine.lock:
            write_atomically(path, self._engine.session.content, self._origin)

    def summary(self, print_fn: Callable[[str], object] | None = None) -> None:
        """Prints what the file is and what it stores, or passes that text to `print_fn`."""
        session = self._engine.session
        layout = session.layout
        traits = [
            f"{len(session.content):,} bytes",
            "float32" if layout.quantization == "none" else layout.quantization,
            *([f"for {layout.target}"] if layout.is_portable else []),
            *([f"capacity {layout.capacity}"] if layout.capacity else []),
            *(trait for trait in ("static", "private") if getattr(layout, trait)),
        ]
        (print_fn or print)(f"File: {', '.join(traits)}\n{describe(session.store)}")
