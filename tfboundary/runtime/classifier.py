"""An exported file behind the same methods as the Keras model."""

import contextlib
import logging
import numbers
import struct
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from tfboundary import data
from tfboundary.classifier.base import ExampleClassifier
from tfboundary.classifier.engine import check_finite, check_taught
from tfboundary.classifier.enrolment import recoded
from tfboundary.classifier.overwriting import (
    ModelOrigin,
    forgotten_in,
    note_forgotten,
    only_in,
    take_over,
)
from tfboundary.classifier.summary import describe
from tfboundary.data.examples import chunks
from tfboundary.errors import BoundaryError, FileFormatError
from tfboundary.litert import metadata
from tfboundary.litert.session import Session
from tfboundary.paths import PathLike, check_ending, locked, write_atomically
from tfboundary.runtime.file_engine import FileEngine
from tfboundary.store import store_format
from tfboundary.store.store import Store

_LOG = logging.getLogger("tfboundary")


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
        self._origin = ModelOrigin()
        try:
            self._engine = FileEngine(self._origin.read(path), threads and int(threads))
        except FileFormatError as error:
            raise FileFormatError(f"Cannot use {path}. {error}") from None
        self._origin.loaded(self._engine.session.store)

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
        with self._engine.using_store() as store:
            check_taught(store)
            for inputs in chunks(data.prepare(x, store.spec).inputs):
                outputs = self._engine.session.answer(inputs)
                check_finite(outputs["neighbor_distances"][:, :1], sum(map(len, parts)))
                parts.append(outputs["probabilities"])
        return np.concatenate(parts)

    def save(self, path: PathLike) -> None:
        """Writes a self-contained `.tflite` file with every edit so far, atomically.

        Raises:
            BoundaryError: The file holds enrolled examples that this classifier lacks, or something
                else has changed it since this classifier loaded or saved it.
        """
        check_ending(path, ".tflite")
        with self._engine.lock, locked(path) as target:
            session = self._engine.session
            with self._origin.saving(session.store, path, lambda: _stored_in(target)):
                write_atomically(path, session.content)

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


@contextlib.contextmanager
def succeeding(path: PathLike, new: Session) -> Iterator[Session]:
    """Locks `path` for a new file, and yields it with what the old one was taught and forgot."""
    with locked(path) as target:
        if (old := _stored_in(target)) is not None and (old.forgotten_ids or old.is_enrolled.any()):
            heir = ExampleClassifier()
            heir._engine = engine = FileEngine(new.content, None)
            if only_in(old, new.store):
                take_over(heir, Classifier(path), path)
            if gone := forgotten_in(old, engine.session.store):
                heir.forget(gone)
                _LOG.warning(
                    "Left out the %d examples that were forgotten in %s. To bring them back, "
                    "delete it first.",
                    *(len(gone), path),
                )
            note_forgotten(heir, recoded(old, heir.spec).forgotten_inputs)
            new = engine.session
        yield new


def _stored_in(path: Path) -> Store | None:
    """None if there is no such file, or no store can be found in it."""
    try:
        places = metadata.locate(content := path.read_bytes())
        parts = content[places[metadata.STORE]], content[places[metadata.ARRAYS]]
    except (OSError, ValueError, LookupError, TypeError, struct.error):
        return None
    return store_format.decode(*parts)
