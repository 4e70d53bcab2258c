"""The half of a `BoundaryModel` that answers: a store that is kept in step with the encoder."""

import contextlib
import functools
import logging
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator

import keras
import numpy as np
import tensorflow as tf

from tfboundary.classifier.engine import EmbeddingsOf, Engine, check_finite
from tfboundary.classifier.votes import Votes
from tfboundary.classifier.where import Pooling
from tfboundary.data.examples import Examples, Rows, chunk_rows, chunks
from tfboundary.errors import StoreError
from tfboundary.layers.sentence_embedding import tokenizer_in
from tfboundary.store.store import Store
from tfboundary.training import stages
from tfboundary.training.feeding.arrays import ArrayFeed
from tfboundary.training.head import Head, HeadOutput
from tfboundary.training.pooling import pooling_of
from tfboundary.training.stem import Stem
from tfboundary.training.traced import Traced

_LOG = logging.getLogger("tfboundary")


class LiveStore(Engine):
    """Never answers by embeddings that other weights made.

    Attributes:
        store: None until examples are selected. It may be stale: `using_store` gives a fresh one.
        embed_tensor: From a batch of inputs to their embeddings, in TensorFlow.
        stem_fingerprint: That of the frozen first layers, when `fingerprint` was last called.
    """

    def __init__(self, encoder: keras.Layer) -> None:
        self.encoder, self.lock = encoder, threading.RLock()
        self.tokenizer = tokenizer_in(encoder)
        self.store: Store | None = None
        self.embed_tensor = functools.partial(stages.encode, encoder)
        self.stem_fingerprint = ""
        self._head: Head | None = None
        self._form: Hashable = None
        self._reselect: Callable[[], None] | None = None
        self._is_reselected = False
        # A store, and the one that was last made of it for other weights.
        self._followed: tuple[Store, Store] | None = None
        self._stem = Stem(encoder, lambda: (self._form, self.stem_fingerprint))
        self._embed = Traced(self.embed_tensor, assumes=lambda: self._form)
        self._vote = Traced(self.vote_tensor, assumes=self.baked_in)

    def baked_in(self) -> Hashable:
        """What a trace of `vote_tensor` assumes."""
        return self._form, self._head and self._head.layout

    def fingerprint(self) -> str:
        """Identifies the encoder's weights as they are now."""
        self._form = stages.form(self.encoder)
        self.stem_fingerprint, whole = stages.fingerprints(self.encoder)
        return whole

    @contextlib.contextmanager
    def using_store(self) -> Iterator[Store]:
        with self.lock:
            if (store := self.fresh()) is None:
                raise StoreError(
                    "The model has no stored examples yet. Call fit(x, y), or "
                    "select_examples(x, y) if the encoder is trained already."
                )
            yield store

    @contextlib.contextmanager
    def reselecting(self, select: Callable[[], None]) -> Iterator[None]:
        """While training runs, `select` installs a new store whenever one is needed."""
        self._reselect, self._is_reselected = select, False
        try:
            yield
        finally:
            self._reselect = None

    def fresh(self) -> Store | None:
        """The store, brought in step with the encoder's weights."""
        with self.lock, tf.init_scope():
            fingerprint = self.fingerprint()
            in_step = self.store is not None and self.store.fingerprint == fingerprint
            if self._reselect is None:
                if self.store is not None and not in_step:
                    self._follow(self.store, fingerprint)
            # Even an encoder that does not change needs examples from this fit's data.
            elif not (in_step and self._is_reselected):
                self._reselect()
                self._is_reselected = True
            return self.store

    def _follow(self, store: Store, fingerprint: str) -> None:
        if self._followed and self._followed[1] is store:
            store = self._followed[0]
        if store.fingerprint == fingerprint:  # Swapped weights are back, and so is the threshold.
            self.install(store)
            return
        inputs = store.raw_inputs(
            "The encoder's weights have changed, and following them",
            "Put the weights back, or fit a new BoundaryModel on the encoder.",
        )
        trees = 1 if store.links is None else len(store.links.roots)
        self.install(moved := store.reembedded(self.embed_rows(inputs), fingerprint).linked(trees))
        self._followed = store, moved
        _LOG.warning(
            "The encoder's weights have changed, so the stored examples were embedded again and "
            "the unknown threshold is unset. For the best answers, call select_examples and "
            "calibrate."
        )

    def install(self, store: Store) -> None:
        self._head = self._head or Head(store)
        self._head.hold(store)
        self.store, self._followed = store, None

    def stem_and_embeddings(self, examples: Examples) -> tuple[Rows | None, np.ndarray]:
        pool = ArrayFeed.of(examples).with_features(self.encoder, stem=self._stem).pool
        return pool.features, self.embed_batches(pool.chunks())

    def votes_and_embeddings(self, inputs: Rows) -> tuple[Votes, EmbeddingsOf]:
        # A report's audit needs the stem alone, and tracing a large one twice takes seconds.
        embeddings = self.embed_batches(map(stages.Features, self._stem.features(chunks(inputs))))
        check_finite((votes := self.vote_embedded(embeddings)).distances[:, :1])
        return votes, lambda rows: embeddings[rows]

    def pooling(self) -> Pooling | None:
        return pooling_of(self.encoder)

    def vote_tensor(self, x: stages.Inputs) -> HeadOutput:
        assert self._head is not None
        return self._head(self.embed_tensor(x))

    def embed_batch(self, inputs: stages.Inputs) -> np.ndarray:
        return self._embed(*self._stem.shortcuts([inputs])).numpy()

    def embed_batches(self, batches: Iterable[stages.Inputs]) -> np.ndarray:
        return super().embed_batches(self._stem.shortcuts(batches))

    def vote_batch(self, inputs: stages.Inputs) -> Votes:
        return self._votes(self._vote, *self._stem.shortcuts([inputs]))

    def vote_batches(self, batches: Iterable[stages.Inputs]) -> Votes:
        return super().vote_batches(self._stem.shortcuts(batches))

    def vote_embedded(self, embeddings: np.ndarray) -> Votes:
        assert self._head is not None
        return self._votes(Traced(self._head), embeddings)

    def _votes(self, vote: Traced, inputs: stages.Inputs) -> Votes:
        assert self.store is not None
        step, parts = self.batch_limit(), []
        for start in range(0, len(keras.tree.flatten(inputs)[0]), step):
            rows = slice(start, start + step)
            output = vote(keras.tree.map_structure(lambda a, r=rows: a[r], inputs))
            voters, distances, weights, winners, stops, probabilities = map(np.asarray, output)
            cast = np.s_[:, : self.store.voters]
            confidences = probabilities[np.arange(len(winners)), winners]
            parts.append(
                Votes(voters[cast], distances[cast], weights[cast], winners, confidences, stops)
            )
        return Votes.concatenate(parts)

    def batch_limit(self) -> int:
        """How many inputs to answer at once, so that memory stays modest."""
        assert self.store is not None and self._head is not None
        return min(chunk_rows(self.store.spec.shape), self._head.batch_limit(self.store))
