"""A classifier in plain NumPy, for testing what is built on `ExampleClassifier`."""

import contextlib

import numpy as np

from tfboundary.classifier.base import ExampleClassifier, stored_examples
from tfboundary.classifier.engine import Engine
from tfboundary.classifier.votes import SMALLEST_DISTANCE, Votes
from tfboundary.data.examples import Examples
from tfboundary.data.labels import as_labels
from tfboundary.data.spec import InputSpec
from tfboundary.store.store import Rule, Store


def flatten(inputs):
    return np.nan_to_num(inputs.reshape(len(inputs), -1).astype(np.float32))


def examples_of(x, y, sources=None, spec=None):
    spec = spec or InputSpec.of(x.shape[1:], x.dtype)
    return Examples(x, as_labels(y), spec, None if sources is None else np.array(sources, object))


class FakeClassifier(ExampleClassifier, Engine):
    """Stores the given rows, with their row numbers as ids. `rule` takes `Rule`'s fields."""

    def __init__(self, examples, rows=None, encoder=flatten, trees=1, **rule):
        self.encoder, self._engine = encoder, self
        rows = np.arange(len(examples)) if rows is None else np.sort(rows)
        ids = np.arange(len(examples))
        embeddings = encoder(examples.inputs[rows])
        stored = stored_examples(examples, rows, examples.labels, ids, embeddings, enrolled=False)
        classes = np.unique(examples.labels[rows])
        store = Store(examples.spec, classes, tuple(stored), "fake", Rule(**rule), next_id=len(ids))
        self.store = store.linked(trees)

    def using_store(self):
        return contextlib.nullcontext(self.store)

    def install(self, store):
        self.store = store

    def embed_batch(self, inputs):
        return self.encoder(inputs).astype(np.float32)

    def vote_batch(self, inputs):
        store, queries = self.store, self.embed_batch(inputs)
        links, stops = store.links, np.full(len(queries), -1)
        table = np.stack([np.linalg.norm(queries - e, axis=1) for e in store.embeddings], axis=1)
        rows = np.arange(len(queries))[:, None]
        if store.rule.index == "forest":
            ends = [links.descend(store.embeddings, queries, root) for root in links.roots]
            voters = links.examples[np.stack(ends, axis=1)]
            weights = 1 / np.maximum(table[rows, voters].astype(float), SMALLEST_DISTANCE)
        else:
            if store.rule.index == "tree":
                stops = links.descend(store.embeddings, queries, links.roots[0])
                for row, head in zip(table, links.neighborhoods[stops], strict=True):
                    row[np.setdiff1d(range(len(row)), links.examples[links.family(head)])] = np.inf
            groups = [np.flatnonzero(store.class_indices == c) for c in range(len(store.classes))]
            best = np.sort(np.stack([g[table[:, g].argmin(axis=1)] for g in groups], axis=1))
            voters = best[rows, np.argsort(table[rows, best], kind="stable")[:, : store.voters]]
            gaps = table[rows, voters] - table[rows, voters[:, :1]]
            weights = np.exp(-gaps / store.rule.temperature)
        distances, weights = table[rows, voters], weights / weights.sum(axis=1, keepdims=True)
        shares = np.zeros((len(queries), len(store.classes)))
        np.add.at(shares, (rows, store.class_indices[voters]), weights)
        voters = np.where(np.isfinite(distances), voters, -1)
        return Votes(voters, distances, weights, shares.argmax(axis=1), shares.max(axis=1), stops)
