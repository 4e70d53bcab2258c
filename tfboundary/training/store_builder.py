"""Builds a model's store from its training data, as often as the encoder changes."""

import dataclasses
import logging
from collections.abc import Callable
from typing import Any

import numpy as np

from tfboundary import neighbors
from tfboundary.classifier.base import stored_examples
from tfboundary.data.examples import Examples, chunks
from tfboundary.errors import DataError
from tfboundary.neighbors.selection import choose_budget, sample_by_class, select_examples
from tfboundary.store.labels import as_labels, class_indices, extend_classes
from tfboundary.store.links import Links
from tfboundary.store.store import Store, StoredExample, input_digest
from tfboundary.training.feeding.array_data import ArrayData
from tfboundary.training.feeding.parts import Part
from tfboundary.training.feeding.stream_data import StreamData
from tfboundary.training.options import Options

_LOG = logging.getLogger("tfboundary")
# Rows on which a selection is judged: at the end of training, and for a look along the way.
_JUDGES, _QUICK_JUDGES = 16_000, 3_000


class StoreBuilder:
    """Settles classes, ids and budget before training, so that nothing fails after it.

    Args:
        previous: The model's store, which may be empty. Its enrolled examples are kept, and so
            are its examples of classes that the data lacks.
        data: The training data.
        options: The model's options.
    """

    def __init__(self, previous: Store, data: ArrayData | StreamData, options: Options) -> None:
        self._data, self._options = data, options
        self.had_threshold = previous.rule.threshold is not None
        trained = np.unique(data.pool.labels)
        absent = class_indices(previous.classes, trained) < 0
        self._kept = tuple(
            example
            for example, place in zip(previous.examples, previous.class_indices, strict=True)
            if example.enrolled or absent[place]
        )
        self._kept_inputs = previous.replace(examples=self._kept).raw_inputs(
            "Keeping enrolled examples, and classes that the data lacks,"
        )
        stays = ~absent | (class_indices(previous.classes, _labels_of(self._kept)) >= 0)
        self.classes = extend_classes(previous.classes[stays], data.labels)
        if self._kept:
            _LOG.info(
                "Keeping %d examples that were enrolled or of other classes.", len(self._kept)
            )
        self.budget = choose_budget(options.max_examples, len(trained))
        self._blank = previous.replace(classes=self.classes, examples=(), links=None).with_rule(
            index=options.index, neighbors=options.neighbors, threshold=None, temperature=1.0
        )
        self._number_rows(previous)
        self._pool = self._eligible(data.pool)
        if not len(self._pool):
            raise DataError("No row can be stored: each has zero weight or has been forgotten.")

    @property
    def planned_size(self) -> int:
        """The size of a budgeted store, which always spends its budget."""
        return min(self.budget, len(self._pool)) + len(self._kept)

    def build(self, embed: Callable[[Part], np.ndarray], fingerprint: str, quick: bool) -> Store:
        store = self._blank.replace(fingerprint=fingerprint)
        kept = self._reembedded(embed)
        if self._options.selection == "online":
            store = self._online(store, embed)
            return store.added(kept) if kept else store
        judges = _QUICK_JUDGES if quick else _JUDGES
        classes = class_indices(self._pool.labels, self.classes)
        rows = sample_by_class(classes, max(judges, 4 * self.budget), np.random.default_rng(0))
        sample = self._pool.take(rows)
        embeddings = embed(sample)
        chosen = select_examples(embeddings, classes[rows], self.budget, judges)
        store = store.added([*self._copied(sample, chosen, embeddings), *kept])
        return store.linked(self._options.tree_count, embeddings)

    def _number_rows(self, previous: Store) -> None:
        """A row keeps its id when the same data comes again; other data gets unused ids."""
        pool, self._first_id = self._data.pool, 0
        if pool.ids is None:
            numbered = dict(previous.numbered_data)
            self._first_id = numbered.setdefault(self._data.digest(), previous.next_id)
            self._blank = self._blank.replace(numbered_data=numbered)
        elif clashes := set(pool.ids.tolist()) & {e.id for e in self._kept}:
            raise DataError(f"Id {min(clashes)} belongs to a stored example that is being kept.")
        last = self._first_id + self._data.count - 1 if pool.ids is None else self._data.last_id
        self._blank = self._blank.replace(next_id=max(previous.next_id, last + 1))

    def _ids(self, part: Part) -> np.ndarray:
        return self._first_id + part.rows if part.ids is None else part.ids

    def _eligible(self, part: Part) -> Part:
        allowed = ~np.isin(
            self._ids(part), [*self._blank.forgotten_ids, *(e.id for e in self._kept)]
        )
        if part.weights is not None:
            allowed &= part.weights > 0
        if forgotten := self._blank.forgotten_inputs:
            inputs = (row for chunk in chunks(part.examples.inputs) for row in chunk)
            allowed &= [input_digest(row) not in forgotten for row in inputs]
        return part if allowed.all() else part.take(np.flatnonzero(allowed))

    def _copied(self, part: Part, rows: np.ndarray, embeddings: np.ndarray) -> list[StoredExample]:
        copies = stored_examples(
            part.examples, rows, part.labels, self._ids(part), embeddings[rows], enrolled=False
        )
        if isinstance(self._data, StreamData):
            return copies  # A dataset may shuffle, so a place in it names no row.
        return [
            dataclasses.replace(copy, source=copy.source or f"row {row}")
            for copy, row in zip(copies, part.rows[rows], strict=True)
        ]

    def _reembedded(self, embed: Callable[[Part], np.ndarray]) -> list[StoredExample]:
        if not self._kept:
            return []
        examples = Examples(self._kept_inputs, None, self._blank.spec)
        embeddings = embed(Part(examples, _labels_of(self._kept), None, np.arange(len(examples))))
        return [
            dataclasses.replace(example, embedding=embedding)
            for example, embedding in zip(self._kept, embeddings, strict=True)
        ]

    def _online(self, store: Store, embed: Callable[[Part], np.ndarray]) -> Store:
        """The paper's rule, over every row in order."""
        index = _online_index(self._options)
        examples: list[StoredExample] = []
        seen = 0
        for part in filter(len, map(self._eligible, self._data.parts())):
            embeddings = embed(part)
            index.partial_fit(embeddings, class_indices(part.labels, self.classes))
            if len(rows := index.ids_[len(examples) :] - seen):
                examples += self._copied(part, rows, embeddings)
            seen += len(part)
        store = store.added(examples)
        if self._options.index == "set":
            return store
        places = np.searchsorted(store.ids, [example.id for example in examples])
        return store.replace(links=Links(*index.links()).renumbered(places))


def _online_index(options: Options) -> Any:
    if options.index == "set":
        return neighbors.BoundarySetClassifier()
    if options.index == "tree":
        return neighbors.BoundaryTreeClassifier(max_children=None)
    return neighbors.BoundaryForestClassifier(
        n_estimators=options.trees, max_children=None, random_state=options.seed
    )


def _labels_of(examples: tuple[StoredExample, ...]) -> np.ndarray:
    return as_labels([example.label for example in examples])
