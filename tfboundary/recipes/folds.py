"""Cross-validation: every row is scored by a model that has not seen it, and then trained on."""

import dataclasses
import logging
from collections.abc import Callable
from typing import Any

import numpy as np

from tfboundary.classifier import calibration
from tfboundary.classifier.base import ExampleClassifier, engine_of
from tfboundary.classifier.evaluation import Evaluation, scores_of
from tfboundary.classifier.scores import Scores
from tfboundary.classifier.votes import Votes
from tfboundary.data.split import stratified_folds
from tfboundary.errors import DataError
from tfboundary.recipes.recipe import Trained
from tfboundary.recipes.settings import Settings
from tfboundary.store.store import Store
from tfboundary.training.feeding.arrays import ArrayFeed

_LOG = logging.getLogger("tfboundary")


@dataclasses.dataclass(frozen=True)
class Folds:
    """Each fold's answers on its held-out rows, and the settings for a model on all the rows."""

    scores: list[Scores]
    final_settings: Settings
    margin: float

    @classmethod
    def run(
        cls, feed: ArrayFeed, settings: Settings, train: Callable[[ArrayFeed, Settings], Trained]
    ) -> "Folds":
        examples, labels, scores, lengths = feed.pool.examples, feed.pool.labels, [], []
        folds = stratified_folds(labels, settings.folds or 0, settings.seed, examples.groups)
        for number, (kept, held) in enumerate(folds, 1):
            # A class that only this fold has cannot be tested, so it is trained on.
            if len(held := held[np.isin(labels[held], labels[kept])]):
                trained = train(feed.take(np.setdiff1d(np.arange(len(labels)), held)), settings)
                scores.append(scores_of(trained.model, examples.take(held)))
                lengths.append(trained.kept_epoch)
                _LOG.info(
                    "Fold %d of %d: error %.2f%%.", number, len(folds), 100 * scores[-1].error
                )
        if not scores:
            raise DataError("No class has rows enough to cross-validate. Drop folds.")
        final = trained.settings.but(validation_split=0.0, accept=None, precision=None)
        if final.early_stopping:
            final = final.but(early_stopping=False, epochs=round(np.median(lengths)))
        return cls(scores, final, feed.margin or 1.0)

    def finish(self, model: object, settings: Settings) -> dict[str, Any]:
        """Calibrates the model, which has no rows left for that, and gives the pooled figures."""
        errors = {"fold_errors": [each.error for each in self.scores]}
        if not isinstance(model, ExampleClassifier):
            return Scores(*self._joined()).to_json() | errors
        with engine_of(model).using_store() as store:
            pooled = self._pooled(store)
            if store.rule.threshold is None or settings.accept or settings.precision:
                # As the store's own target, a precision that is out of reach only brings a warning.
                store = store.with_rule(precision=settings.precision)
                store = calibration.calibrated(
                    store, pooled.votes, pooled.truth, settings.accept, margin=self.margin
                )
                engine_of(model).install(store)
        return dataclasses.replace(pooled, store=store).to_json() | errors

    def _joined(self) -> list[np.ndarray]:
        labels, winners, voted, weights = (
            np.concatenate([getattr(each, name) for each in self.scores])
            for name in ("labels", "winners", "voted", "weights")
        )
        return [labels, self.scores[0].classes, winners, voted, weights]

    def _pooled(self, store: Store) -> Evaluation:
        """With each fold's distances brought to the scale of `store`'s embedding."""
        votes = [
            dataclasses.replace(
                fold.votes, distances=fold.votes.distances * _spread(store) / _spread(fold.store)
            )
            for fold in self.scores
            if isinstance(fold, Evaluation)
        ]
        labels, classes, winners, voted, weights = self._joined()
        return Evaluation(labels, classes, winners, voted, weights, store, Votes.concatenate(votes))


def _spread(store: Store) -> float:
    return float(np.sqrt(store.embeddings.var(axis=0).sum())) or 1.0
