"""An exported file behind the same methods as the Keras model."""

import contextlib
import dataclasses
import numbers
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tfboundary import data
from tfboundary._files import PathLike, check_ending, write_atomically
from tfboundary.core.classifier import ExampleClassifier, check_finite, chunks
from tfboundary.core.store import Store
from tfboundary.core.summary import describe
from tfboundary.core.votes import Votes
from tfboundary.errors import BoundaryError, FileFormatError
from tfboundary.runtime._metadata import Layout
from tfboundary.runtime._session import Session


class Classifier(ExampleClassifier):
    """Runs and edits a file written by `export_tflite`, without TensorFlow.

    Edits such as `enroll` and `forget` take effect at once, and reach the disk with `save`.
    Threads may share a classifier: their calls take turns.

    Args:
        path: The `.tflite` file.
        threads: How many threads LiteRT may use for one call. By default, one.

    Raises:
        FileFormatError: The file is truncated, foreign, damaged or from a newer release.
    """

    def __init__(self, path: PathLike, *, threads: int | None = None) -> None:
        if threads is not None and not (isinstance(threads, numbers.Integral) and threads > 0):
            raise BoundaryError(f"threads must be a whole number above 0, found {threads!r}.")
        self._threads = None if threads is None else int(threads)
        self._lock = threading.RLock()
        try:
            self._session = Session(Path(path).read_bytes(), self._threads)
        except OSError as error:
            raise BoundaryError(f"Cannot read {path}: {error.strerror or error}.") from error
        except FileFormatError as error:
            raise FileFormatError(f"Cannot use {path}. {error}") from None

    @property
    def quantization(self) -> str:
        """How the encoder was quantised: "none", "float16", "dynamic" or "int8"."""
        return self._session.layout.quantization

    @property
    def capacity(self) -> int | None:
        """The most examples that the file holds, or None if it was exported without a limit."""
        return self._session.layout.capacity

    def predict(self, x: Any, batch_size: int | None = None, verbose: Any = None) -> np.ndarray:
        """Returns [n, classes] probabilities, in the order of `classes`.

        Args:
            x: Inputs, in any form that `explain` takes.
            batch_size: Unused, like `verbose`. They let code written for the Keras model run.
        """
        parts: list[np.ndarray] = []
        with self._lock:
            for inputs in chunks(data.prepare(x, self._session.store.spec).inputs):
                outputs = self._session.answer(inputs)
                check_finite(outputs["neighbor_distances"][:, :1], sum(map(len, parts)))
                parts.append(outputs["probabilities"])
        return np.concatenate(parts)

    def save(self, path: PathLike) -> None:
        """Writes a self-contained `.tflite` file with every edit so far, atomically."""
        check_ending(path, ".tflite")
        with self._lock:
            write_atomically(path, self._session.content)

    def strip(self) -> None:
        """Makes the file private: it drops raw inputs, thumbnails and sources, now and later."""
        with self._lock:
            layout = dataclasses.replace(self._session.layout, private=True)
            self._rebuild(layout, self._session.store)

    def summary(self, print_fn: Callable[[str], object] | None = None) -> None:
        """Prints what the file is and what it stores, or passes that text to `print_fn`."""
        session = self._session
        layout = session.layout
        traits = [
            f"{len(session.content):,} bytes",
            "float32" if layout.quantization == "none" else layout.quantization,
            *([f"capacity {layout.capacity}"] if layout.capacity else []),
            *(trait for trait in ("static", "private") if getattr(layout, trait)),
        ]
        (print_fn or print)(f"File: {', '.join(traits)}\n{describe(session.store)}")

    @contextlib.contextmanager
    def _using_store(self) -> Iterator[Store]:
        with self._lock:
            yield self._session.store

    def _install_store(self, store: Store) -> None:
        with self._lock:
            self._rebuild(self._session.layout, store)

    def _rebuild(self, layout: Layout, store: Store) -> None:
        # This loads LiteRT's schema module, which a process that only classifies can do without.
        from tfboundary.runtime import _assembly

        encoder = _assembly.encoder_of(self._session.content, layout.encoder)
        self._session = Session(_assembly.assemble(encoder, layout, store), self._threads)

    def _file_facts(self) -> dict[str, Any]:
        layout = self._session.layout
        names = ("quantization", "capacity", "static", "private")
        return {"bytes": len(self._session.content), **{n: getattr(layout, n) for n in names}}

    def _embed_batch(self, inputs: np.ndarray) -> np.ndarray:
        return self._session.embed(inputs)

    def _vote_batch(self, inputs: np.ndarray) -> Votes:
        return self._session.vote(inputs)
