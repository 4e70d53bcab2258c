"""How well a classifier does on labelled examples."""

import dataclasses
import functools
import logging
from typing import Any, Protocol

import numpy as np

from tfboundary.classifier.base import ExampleClassifier, engine_of
from tfboundary.classifier.calibration import precision_by_threshold
from tfboundary.classifier.scores import Scores, share_of, warn_if_no_better
from tfboundary.classifier.votes import Votes
from tfboundary.data.examples import Examples
from tfboundary.data.labels import as_labels
from tfboundary.store.store import Store

_LOG = logging.getLogger("tfboundary")
_CALIBRATION_BINS = 15
_COVERAGES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0)


class _GivesProbabilities(Protocol):
    classes: np.ndarray

    def probabilities(self, examples: Examples) -> np.ndarray: ...


def scores_of(model: ExampleClassifier | _GivesProbabilities, examples: Examples) -> Scores:
    """A softmax network stores nothing, and so has fewer figures to give."""
    if isinstance(model, ExampleClassifier):
        return Evaluation.of(model, examples)
    labels = as_labels(examples.labels, len(examples))
    return Scores.of_probabilities(labels, model.classes, model.probabilities(examples))


def judged(
    model: ExampleClassifier | _GivesProbabilities, examples: Examples, name: str = "The model"
) -> Scores:
    """`scores_of`, on rows that a user chose, and so with a warning if they were trained on."""
    if isinstance(scores := scores_of(model, examples), Evaluation):
        warn_if_trained_on(scores.store, examples, name)
    return scores


def figures_of(
    model: ExampleClassifier | _GivesProbabilities, examples: Examples
) -> dict[str, Any]:
    """What `evaluate --json` prints."""
    warn_if_no_better(figures := judged(model, examples).to_json())
    return figures


def warn_if_trained_on(store: Store, examples: Examples, name: str = "The model") -> None:
    if share := store.recognise(examples.inputs)[1]:
        _LOG.warning(
            "%s was trained on about %d of these %d rows, so the figures flatter it.",
            *(name, round(share * len(examples)), len(examples)),
        )


@dataclasses.dataclass(frozen=True)
class Evaluation(Scores):
    """The scores of a store's votes, with what only distances and a threshold can tell."""

    store: Store
    votes: Votes

    @classmethod
    def of(cls, classifier: ExampleClassifier, examples: Examples) -> "Evaluation":
        return cls.of_votes(*engine_of(classifier).poll(examples), examples.labels)

    @classmethod
    def of_votes(cls, store: Store, votes: Votes, labels: object) -> "Evaluation":
        truth, voted = as_labels(labels, len(votes.winners)), store.class_indices[votes.voters]
        return cls(truth, store.classes, votes.winners, voted, votes.weights, store, votes)

    @property
    def novelty(self) -> np.ndarray:
        return self.votes.nearest_distances

    @property
    def is_unknown(self) -> np.ndarray:
        return self.store.rule.is_beyond(self.votes.nearest_distances)

    @property
    def is_alarm(self) -> np.ndarray:
        return self.votes.alarms(self.store)

    @property
    def is_mistake(self) -> np.ndarray:
        return self.votes.mistakes(self.store, self.truth)

    @functools.cached_property
    def deciders(self) -> np.ndarray:
        """[n] the place in the store of each row's nearest voter for the answer given."""
        agrees = self.voted == self.winners[:, None]
        nearest = np.where(agrees, self.votes.distances, np.inf).argmin(axis=1)
        return self.votes.voters[np.arange(len(nearest)), nearest]

    def inspection(self) -> dict[str, Any]:
        """For a model of one class, to which every other label is a flaw."""
        is_good, alarms = self.truth == self.store.good_class, self.is_alarm
        return {
            "good_label": str(self.classes[self.store.good_class]),
            "good_examples": int(is_good.sum()),
            "false_alarms": share_of(alarms[is_good]),
            "flawed_examples": int((~is_good).sum()),
            "flaws_caught": share_of(alarms[~is_good]),
            "caught_by_label": {
                str(name): share_of(alarms[self.labels == name])
                for name in np.unique(self.labels[~is_good]).tolist()
            },
        }

    def reliability(self) -> list[dict[str, float]]:
        """Rows, mean confidence and accuracy in each occupied bin of equal width."""
        confidences = self.votes.confidences
        bins = np.minimum((confidences * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
        return [
            {
                "examples": int(rows.sum()),
                "confidence": float(confidences[rows].mean()),
                "accuracy": float(self.right[rows].mean()),
            }
            for rows in (bins == each for each in np.unique(bins))
        ]

    @property
    def calibration_error(self) -> float:
        """The expected calibration error (ECE)."""
        gaps = (b["examples"] * abs(b["confidence"] - b["accuracy"]) for b in self.reliability())
        return sum(gaps) / len(self.labels)

    def coverage_curve(self) -> list[dict[str, float]]:
        """Accuracy on the accepted rows as the distance threshold grows."""
        thresholds, accepted, accuracies = precision_by_threshold(
            self.votes.nearest_distances, self.right
        )
        coverages = accepted / len(self.labels)
        return [
            {
                "threshold": float(thresholds[at]),
                "coverage": float(coverages[at]),
                "accuracy": float(accuracies[at]),
            }
            for at in np.unique(np.searchsorted(coverages, _COVERAGES))
        ]

    def to_json(self) -> dict[str, Any]:
        accepted = ~self.is_unknown
        return {
            **super().to_json(),
            **({} if self.store.good_class is None else {"inspection": self.inspection()}),
            "stored_examples": len(self.store),
            "calibration_error": self.calibration_error,
            "threshold": self.store.rule.threshold,
            "coverage": float(accepted.mean()),
            "accepted_accuracy": float(self.right[accepted].mean()) if accepted.any() else None,
            "reliability": self.reliability(),
            "coverage_curve": self.coverage_curve(),
        }
