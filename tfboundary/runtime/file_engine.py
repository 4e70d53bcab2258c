"""The engine that a `.tflite` file gives."""

import contextlib
import threading
from collections.abc import Iterator

import numpy as np

from tfboundary.classifier.engine import Engine
from tfboundary.classifier.votes import Votes
from tfboundary.litert.metadata import Layout
from tfboundary.litert.session import Session
from tfboundary.store.store import Store


class FileEngine(Engine):
    """Runs a file's bytes in LiteRT, and writes them anew when the store changes."""

    def __init__(self, content: bytes, threads: int | None) -> None:
        self._threads, self.lock = threads, threading.RLock()
        self.session = Session(content, threads)

    @contextlib.contextmanager
    def using_store(self) -> Iterator[Store]:
        with self.lock:
            yield self.session.store

    def install(self, store: Store) -> None:
        with self.lock:
            self.rebuild(self.session.layout, store)

    def rebuild(self, layout: Layout, store: Store) -> None:
        # This loads LiteRT's schema module, which a process that only classifies can do without.
        from tfboundary.litert import assembly

        encoder = assembly.encoder_of(self.session.content, layout.encoder)
        self.session = Session(assembly.assemble(encoder, layout, store), self._threads)

    def facts(self) -> dict[str, object]:
        layout = self.session.layout
        names = ("quantization", "capacity", "static", "private", "target")
        return {"bytes": len(self.session.content), **{n: getattr(layout, n) for n in names}}

    def embed_batch(self, inputs: np.ndarray) -> np.ndarray:
        return self.session.embed(inputs)

    def vote_batch(self, inputs: np.ndarray) -> Votes:
        return self.session.vote(inputs)
