"""Selects and calibrates the stored examples, as often as the encoder changes."""

import dataclasses
import logging
from typing import Any

import numpy as np

from tfboundary import neighbors
from tfboundary.classifier import calibration
from tfboundary.classifier.base import stored_examples
from tfboundary.data.examples import chunks
from tfboundary.data.labels import class_indices, extend_classes
from tfboundary.errors import DataError, StoreError
from tfboundary.neighbors.refining import refined
from tfboundary.neighbors.selection import (
    choose_budget,
    covering_examples,
    sample_by_class,
    select_examples,
)
from tfboundary.store.centres import (
    USUAL_SPREAD,
    USUAL_TEMPERATURE,
    Centres,
    Trial,
    by_likeness,
)
from tfboundary.store.history import input_digest
from tfboundary.store.links import Links
from tfboundary.store.store import Store, StoredExample
from tfboundary.training import stages
from tfboundary.training.feeding.feed import Feed, Part
from tfboundary.training.live_store import LiveStore
from tfboundary.training.options import Options

_LOG = logging.getLogger("tfboundary")
# Rows on which a selection is judged: at the end of training, and for a look along the way.
_JUDGES, _QUICK_JUDGES = 16_000, 3_000
# Beside the heaviest row, a row of this weight is lost in rounding.
_NO_WEIGHT = 1e-6
# Under the centre rule more examples always help, so a class gets as many as this pays for.
_VALUES_A_CLASS = 16_000


class Selector:
    """Settles classes, ids and budget before training, so that nothing fails after it.

    Args:
        live: Gets the examples. It keeps those that were enrolled, and those of classes that the
            data lacks.
        options: The model's options.
        feed: The training data.
        validation: Rows to calibrate on.
    """

    def __init__(
        self, live: LiveStore, options: Options, feed: Feed, validation: Feed | None = None
    ) -> None:
        self._live, self._options, self._feed, self._validation = live, options, feed, validation
        previous = live.store or Store(feed.pool.examples.spec, np.zeros(0, np.int64), (), "")
        self._had_threshold = previous.rule.threshold is not None
        self._stem = live.stem_fingerprint
        trained = np.unique(feed.pool.labels)
        absent = ~np.isin(
            np.arange(len(previous.classes)), class_indices(trained, previous.classes)
        )
        self._kept = tuple(
            example
            for example, place in zip(previous.examples, previous.class_indices, strict=True)
            if example.enrolled or absent[place]
        )
        self._previous = previous.replace(examples=self._kept)
        self._kept_inputs = self._previous.raw_inputs(
            "Keeping enrolled examples, and classes that the data lacks,"
        )
        self.classes = extend_classes(previous.classes, feed.labels)
        if self._kept:
            _LOG.info(
                "Keeping %d examples that were enrolled or of other classes.", len(self._kept)
            )
        is_plain_set = options.index == "set" and options.selection == "budget"
        whitening = stages.whitening(live.encoder) if is_plain_set else None
        self._has_centres = is_plain_set and bool(options.centres or whitening)
        each = np.clip(_VALUES_A_CLASS // whitening.width, 3, 10) if whitening else 3
        self._budget = choose_budget(options.max_examples, len(trained), int(each))
        self._blank = previous.replace(
            spec=dataclasses.replace(
                previous.spec, class_names=feed.pool.examples.spec.class_names
            ),
            classes=self.classes,
            examples=(),
            links=None,
            centres=None,
            history=previous.history.trained_on(*feed.row_digests()),
        ).with_rule(
            index=options.index,
            neighbors=options.neighbors,
            threshold=None,
            temperature=USUAL_TEMPERATURE if self._has_centres else 1.0,
        )
        if whitening:
            self._blank = self._blank.with_rule(look_columns=whitening.look_columns)
        self._blank = self._blank.stripped() if previous.private else self._blank
        self._number_rows(previous)
        self._pool = self._eligible(feed.pool)
        if not len(self._pool):
            raise DataError("No row can be stored: each has zero weight or has been forgotten.")

    @property
    def planned_size(self) -> int:
        """The size of a budgeted store, which always spends its budget."""
        return min(self._budget, len(self._pool)) + len(self._kept)

    def select(self, quick: bool = False) -> None:
        """Installs a store for the encoder as it is now. A quick one is a look along the way."""
        live = self._live
        with live.lock:
            blank = self._blank.replace(fingerprint=live.fingerprint())
            if self._feed.pool.features is not None and live.stem_fingerprint != self._stem:
                raise StoreError(
                    "The encoder's frozen first layers changed during fit, after their output had "
                    "been computed. Change them between two calls of fit."
                )
            live.install(store := self._build(blank, quick))
            if self._validation is not None:
                held_out = self._validation.pool
                votes = live.vote_batches(held_out.chunks())
                truth = class_indices(held_out.labels, store.classes)
                fitted = calibration.calibrated(
                    store, votes, truth, warn=not quick, weights=held_out.weights
                )
                live.install(fitted)
            elif self._had_threshold and not quick:
                _LOG.warning("With no validation rows the unknown threshold is unset. Calibrate.")

    def _build(self, store: Store, quick: bool) -> Store:
        kept = self._reembedded()
        if self._options.selection == "online":
            store = self._online(store)
            return store.added(kept.examples) if len(kept) else store
        judges = _QUICK_JUDGES if quick else _JUDGES
        classes = class_indices(self._pool.labels, self.classes)
        rows = sample_by_class(classes, max(judges, 4 * self._budget), np.random.default_rng(0))
        sample = self._pool.take(rows)
        embeddings, classes = self._live.embed_batches(sample.chunks()), classes[rows]
        cleared, doubted = self._feed.vetting or (sample.rows, ())
        may_store = np.isin(sample.rows, cleared)
        may_store |= ~np.isin(classes, classes[may_store])
        if self._has_centres:
            chosen = covering_examples(
                by_likeness(embeddings, store.rule.look_columns), classes, self._budget, may_store
            )
            store = store.replace(centres=self._centres(embeddings, classes, kept))
        else:
            fit = np.flatnonzero(may_store | ~np.isin(sample.rows, doubted))
            chosen = fit[
                select_examples(embeddings[fit], classes[fit], self._budget, judges, may_store[fit])
            ]
            if not quick and (sample.weights is not None or len(store.spec.shape) == 1):
                offered = np.flatnonzero(may_store)
                chosen = refined(embeddings, classes, chosen, offered, sample.weights)
        store = store.added([*self._copied(sample, chosen, embeddings), *kept.examples])
        trees = self._options.trees if self._options.index == "forest" else 1
        return store.linked(trees, embeddings)

    def _centres(self, embeddings: np.ndarray, classes: np.ndarray, kept: Store) -> Centres:
        """Those of the data's classes, and the old ones of the classes that it lacks."""
        count = len(self.classes)
        centres = Centres.of(embeddings, classes, count, USUAL_SPREAD)
        groups = self._pool.examples.groups
        if groups is not None and stages.whitening(self._live.encoder):
            centres = centres.evened(1 - len(np.unique(groups)) / len(groups))
        if old := kept.centres:
            old = old.only((centres.counts == 0) & np.isin(np.arange(count), kept.class_indices))
            means, counts = centres.means + old.means, centres.counts + old.counts
            centres = dataclasses.replace(old, means=means, counts=counts)
        centres = dataclasses.replace(centres, one_class=int((centres.counts > 0).sum()) == 1)
        if self._validation is None:
            return centres
        truth = class_indices((held_out := self._validation.pool).labels, self.classes)
        if not len(rows := np.flatnonzero(np.isin(truth, classes))):
            return centres
        others = self._live.embed_batches(held_out.take(rows).chunks())
        return centres.fitted([Trial(others, truth[rows], centres)])

    def _number_rows(self, previous: Store) -> None:
        """A row keeps its id when the same data comes again; other data gets unused ids."""
        pool, self._first_id = self._feed.pool, 0
        if pool.ids is None:
            numbered = dict(previous.numbered_data)
            self._first_id = numbered.setdefault(self._feed.digest(), previous.next_id)
            self._blank = self._blank.replace(numbered_data=numbered)
        elif clashes := set(pool.ids.tolist()) & {e.id for e in self._kept}:
            raise DataError(f"Id {min(clashes)} belongs to a stored example that is being kept.")
        last = self._first_id + self._feed.count - 1 if pool.ids is None else self._feed.last_id
        self._blank = self._blank.replace(next_id=max(previous.next_id, last + 1))

    def _ids(self, part: Part) -> np.ndarray:
        return self._first_id + part.rows if part.ids is None else part.ids

    def _eligible(self, part: Part) -> Part:
        allowed = ~np.isin(
            self._ids(part), [*self._blank.forgotten_ids, *(e.id for e in self._kept)]
        )
        if part.weights is not None:
            allowed &= part.weights > _NO_WEIGHT * part.weights.max()
        if tokenizer := self._live.tokenizer:
            allowed &= tokenizer.is_legible(part.examples.inputs[:])
        # A row that has been corrected must not come back under its old label.
        if forgotten := self._blank.forgotten_inputs | {e.digest for e in self._kept if e.enrolled}:
            inputs = (row for chunk in chunks(part.examples.inputs) for row in chunk)
            allowed &= [input_digest(row) not in forgotten for row in inputs]
        return part if allowed.all() else part.take(np.flatnonzero(allowed))

    def _copied(self, part: Part, rows: np.ndarray, embeddings: np.ndarray) -> list[StoredExample]:
        copies = stored_examples(
            part.examples, rows, part.labels, self._ids(part), embeddings[rows], enrolled=False
        )
        return [
            dataclasses.replace(copy, source=copy.source or self._feed.source_of(row, copy.input))
            for copy, row in zip(copies, part.rows[rows], strict=True)
        ]

    def _reembedded(self) -> Store:
        if not self._kept:
            return self._previous
        return self._previous.reembedded(self._live.embed_rows(self._kept_inputs), "")

    def _online(self, store: Store) -> Store:
        """The paper's rule, over every row in order."""
        index = _online_index(self._options)
        examples: list[StoredExample] = []
        seen = 0
        for part in filter(len, map(self._eligible, self._feed.parts())):
            embeddings = self._live.embed_batches(part.chunks())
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
