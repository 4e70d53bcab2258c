"""Cross-validation: every row is answered by a model that has not seen it, and then trained on."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfboundary.classifier.base import engine_of
from tfboundary.classifier.evaluation import Evaluation, Scores, scores_of
from tfboundary.classifier.votes import Votes, vote
from tfboundary.data.labels import class_indices
from tfboundary.data.split import stratified_folds
from tfboundary.recipes.settings import Settings
from tfboundary.store.centres import Trial
from tfboundary.store.store import Store
from tfboundary.training.feeding.arrays import ArrayFeed
from tfboundary.training.feeding.feed import Part
from tfboundary.training.model import BoundaryModel
from tfboundary.training.softmax import SoftmaxNetwork

# Unless the user has asked for folds, they end once this many rows have been answered.
_ENOUGH_ROWS = 3_000


class Fit(NamedTuple):
    """A model with its complete settings, the rows that it was given, and how that went."""

    model: BoundaryModel | SoftmaxNetwork
    settings: Settings
    pool: Part
    validation: Part | None
    history: dict[str, list[float | None]]
    kept_epoch: int


@dataclasses.dataclass
class Folds:
    """Each fold's answers on the rows that it held out.

    Attributes:
        scores: One for each fold.
        rows: The places in the pool of the rows that were answered, in that order.
        final_settings: For a model on all the rows, which has none to stop by.
        trials: Those rows beside each fold's centres, under the centre rule.
    """

    scores: list[Scores]
    rows: np.ndarray
    final_settings: Settings
    trials: list[Trial]

    @classmethod
    def run(
        cls, feed: ArrayFeed, count: int, settings: Settings, fit: Callable[[ArrayFeed], Fit]
    ) -> "Folds | None":
        """None if no class has a row to spare."""
        labels, rows, lengths = feed.pool.labels, np.zeros(0, np.int64), list[int]()
        answered = list[Scores | _Embedded]()
        for kept, held in stratified_folds(labels, count, settings.seed, feed.pool.examples.groups):
            # A class that only this fold has cannot be tested, so it is trained on.
            held = held[np.isin(labels[held], labels[kept])]
            if not len(held) or (len(rows) >= _ENOUGH_ROWS and not settings.folds):
                continue
            fitted = fit(feed.take(np.setdiff1d(np.arange(len(labels)), held)))
            model, part = fitted.model, feed.pool.take(held)
            is_softmax = isinstance(model, SoftmaxNetwork)
            answered.append(
                scores_of(model, part.examples) if is_softmax else embedded(model, part)
            )
            rows, lengths = np.r_[rows, held], [*lengths, fitted.kept_epoch]
        if not answered:
            return None
        trials = [t for each in answered if isinstance(each, _Embedded) and (t := each.trial())]
        scores = [each if isinstance(each, Scores) else each.scores(trials) for each in answered]
        final = fitted.settings.but(validation_split=0.0)
        if final.early_stopping:
            final = final.but(early_stopping=False, epochs=round(np.median(lengths)))
        return cls(scores, rows, final, trials)

    def pooled(self, store: Store) -> Evaluation:
        """With each fold's distances brought to the scale of `store`'s, and at its temperature."""
        folds = [fold for fold in self.scores if isinstance(fold, Evaluation)]
        votes = Votes.concatenate([fold.votes for fold in folds])
        distances = np.concatenate([f.votes.distances / _unit(f.store) for f in folds]) * _unit(
            store
        )
        votes = votes._replace(distances=distances)
        if store.rule.index != "forest":
            weights = np.exp((distances[:, :1] - distances) / store.rule.temperature)
            weights /= weights.sum(axis=1, keepdims=True)
            votes = votes._replace(weights=weights, confidences=weights[:, 0])
        labels, classes, winners, voted, _ = self._joined()
        return Evaluation(labels, classes, winners, voted, votes.weights, store, votes)

    def figures(self, store: Store | None) -> dict[str, Any]:
        """For `metrics.json`. A softmax network has no store."""
        scores = Scores(*self._joined()) if store is None else self.pooled(store)
        return scores.to_json() | {"fold_errors": [each.error for each in self.scores]}

    def _joined(self) -> list[np.ndarray]:
        labels, winners, voted, weights = (
            np.concatenate([getattr(each, name) for each in self.scores])
            for name in ("labels", "winners", "voted", "weights")
        )
        return [labels, self.scores[0].classes, winners, voted, weights]


class _Embedded(NamedTuple):
    """Labelled rows, as the model that has this store embeds them."""

    store: Store
    batches: list[np.ndarray]
    labels: np.ndarray

    def trial(self) -> Trial | None:
        classes, centres = class_indices(self.labels, self.store.classes), self.store.centres
        return Trial(np.concatenate(self.batches), classes, centres) if centres else None

    def scores(self, trials: Sequence[Trial] = ()) -> Evaluation:
        store = suited_to(self.store, trials)
        votes = Votes.concatenate([vote(store, embeddings) for embeddings in self.batches])
        return Evaluation.of_votes(store, votes, self.labels)


def embedded(model: BoundaryModel, part: Part) -> _Embedded:
    """It uses any features that the rows have."""
    with (engine := engine_of(model)).using_store() as store:
        return _Embedded(store, [engine.embed_batches([x]) for x in part.chunks()], part.labels)


def suited_to(store: Store, trials: Sequence[Trial]) -> Store:
    return (
        store.replace(centres=store.centres.fitted(trials)) if store.centres and trials else store
    )


def _unit(store: Store) -> float:
    if store.centres:  # Its distances are in units of the spread already.
        return 1.0
    return float(np.sqrt(store.embeddings.var(axis=0).sum())) or 1.0
