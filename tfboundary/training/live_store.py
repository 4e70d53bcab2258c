"""A store that is kept in step with a Keras encoder."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfboundary.classifier.engine import Engine
from tfboundary.classifier.votes import Votes
from tfboundary.data.examples import chunk_rows
from tfboundary.errors import StoreError
from tfboundary.store.store import Store
from tfboundary.training import stages
from tfboundary.training.head import Head
from tfboundary.training.traced import Traced

_LOG = logging.getLogger("tfboundary")


class LiveStore(Engine):
    def __init__(self, encoder: keras.Layer, on_retrace: Callable[[], None]) -> None:
        self.encoder, self._on_retrace = encoder, on_retrace
        self.store: Store | None = None
        self.head: Head | None = None
        self.reselect: Callable[[], None] | None = None
        self.reselected = False
        self.lock = threading.RLock()
        self.trace_anew()

    @contextlib.contextmanager
    def using_store(self) -> Iterator[Store]:
        with self.lock:
            self.bring_in_step()
            if self.store is None:
                raise StoreError(
                    "The model has no stored examples yet. Call fit(x, y), or "
                    "select_examples(x, y) if the encoder is trained already."
                )
            yield self.store

    def bring_in_step(self) -> None:
        store = self.store
        if store is None and self.reselect is None:
            return
        with tf.init_scope():
            fingerprint = stages.fingerprint(self.encoder)
            in_step = store is not None and store.fingerprint == fingerprint
            if self.reselect is not None:
                # Even an encoder that does not change needs examples from this fit's data.
                if not (in_step and self.reselected):
                    self.reselect()
                    self.reselected = True
            elif store is not None and not in_step:
                inputs = store.raw_inputs(
                    "The encoder's weights have changed, and following them",
                    "Put the weights back, or fit a new BoundaryModel on the encoder.",
                )
                trees = 1 if store.links is None else len(store.links.roots)
                store = store.reembedded(self.embed_rows(inputs), fingerprint).linked(trees)
                self.install(store)
                _LOG.warning(
                    "The encoder's weights have changed, so the stored examples were embedded "
                    "again and the unknown threshold is unset. For the best answers, call "
                    "select_examples and calibrate."
                )

    def install(self, store: Store) -> None:
        if self.head is None or self.head.layout != Head.layout_of(store):
            self._forget_vote_traces()
        if self.head is None:
            self.head = Head(store)
        self.head.hold(store)
        self.store = store

    def trace_anew(self) -> None:
        self._traced_embed = Traced(self.embed_tensor)
        self._forget_vote_traces()

    def _forget_vote_traces(self) -> None:
        self._on_retrace()
        self.traced_vote = Traced(lambda x: self.head and self.head(self.embed_tensor(x)))

    def embed_tensor(self, x: Any) -> tf.Tensor:
        return stages.encode(self.encoder, x, training=False)[0]

    def embed_batch(self, inputs: Any) -> np.ndarray:
        return self._traced_embed(inputs).numpy()

    def vote_batch(self, inputs: Any) -> Votes:
        assert self.store is not None and self.head is not None
        step, parts = self.head.batch_limit(self.store), []
        for start in range(0, len(keras.tree.flatten(inputs)[0]), step):
            rows = slice(start, start + step)
            output = self.traced_vote(keras.tree.map_structure(lambda a, r=rows: a[r], inputs))
            voters, distances, weights, winners, stops, probabilities = map(np.asarray, output)
            cast = np.s_[:, : self.store.voters]
            confidences = probabilities[np.arange(len(winners)), winners]
            parts.append(
                Votes(voters[cast], distances[cast], weights[cast], winners, confidences, stops)
            )
        return Votes.concatenate(parts)

    def batch_limit(self, store: Store) -> int:
        assert self.head is not None
        return min(chunk_rows(store.spec.shape), self.head.batch_limit(store))
