"""An encoder together with its store: what every classifier answers with."""

import abc
import contextlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tfboundary import data
from tfboundary.classifier.votes import Votes
from tfboundary.classifier.where import Pooling
from tfboundary.data.examples import Examples, Rows, RowView, chunks
from tfboundary.data.text.tokenizer import Tokenizer
from tfboundary.errors import DataError, StoreError
from tfboundary.store.store import Store

EmbeddingsOf = Callable[[np.ndarray], np.ndarray]


class Engine(abc.ABC):
    """Embeds and votes. Keras runs one kind of engine, and LiteRT the other."""

    columns: int | None = None
    """How many classes an app can be told of, if that is fixed."""
    tokenizer: Tokenizer | None = None
    """That of an encoder of text."""

    @abc.abstractmethod
    def using_store(self) -> contextlib.AbstractContextManager[Store]:
        """Gives the store, in step with the encoder, and keeps other threads from changing it."""

    @abc.abstractmethod
    def install(self, store: Store) -> None:
        """Makes `store` the one that votes, or raises and changes nothing."""

    @abc.abstractmethod
    def embed_batch(self, inputs: np.ndarray) -> np.ndarray: ...

    @abc.abstractmethod
    def vote_batch(self, inputs: np.ndarray) -> Votes: ...

    def stem_and_embeddings(self, examples: Examples) -> tuple[Rows | None, np.ndarray]:
        """The output of the encoder's frozen first layers, if they can run alone, and of it all."""
        return None, self.embed_rows(examples.inputs)

    def votes_and_embeddings(self, inputs: Rows) -> tuple[Votes, EmbeddingsOf]:
        """The votes, and the embeddings by row number. One pass makes both where it can."""
        return self.vote_rows(inputs), lambda rows: self.embed_rows(RowView(inputs, rows))

    def pooling(self) -> Pooling | None:
        """What a map of where is made from, if the encoder has that."""
        return None

    def facts(self) -> dict[str, object]:
        """What there is to say of the model beyond its store."""
        return {}

    def poll(self, x: object) -> tuple[Store, Votes]:
        """The votes on inputs in any form, with the store that cast them."""
        with self.using_store() as store:
            check_taught(store)
            return store, self.vote_rows(data.prepare(x, store.spec).inputs)

    def vote_rows(self, inputs: Rows) -> Votes:
        return self.vote_batches(chunks(inputs))

    def vote_batches(self, batches: Iterable[Any]) -> Votes:
        votes = Votes.concatenate([self.vote_batch(batch) for batch in batches])
        check_finite(votes.distances[:, :1])
        return votes

    def embed_rows(self, inputs: Rows) -> np.ndarray:
        return self.embed_batches(chunks(inputs))

    def embed_batches(self, batches: Iterable[Any]) -> np.ndarray:
        embeddings = np.concatenate([self.embed_batch(batch) for batch in batches])
        check_finite(embeddings)
        return embeddings


def check_taught(store: Store) -> None:
    if not len(store):
        raise StoreError("The model has no examples to answer by. Teach it some with enroll.")


def check_finite(values: np.ndarray, first_row: int = 0) -> None:
    finite = np.isfinite(values).all(axis=1)
    if not finite.all():
        raise DataError(
            f"The encoder gives NaN or infinity for input {first_row + finite.argmin()}. Its "
            "values are too large or missing, or training has diverged."
        )
