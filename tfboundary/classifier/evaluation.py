"""How well a classifier does on labelled examples."""

import dataclasses
import functools
from typing import Any

import numpy as np

from tfboundary.classifier.base import ExampleClassifier, engine_of
from tfboundary.classifier.calibration import precision_by_threshold
from tfboundary.classifier.votes import Votes
from tfboundary.data.examples import Examples
from tfboundary.store.labels import as_labels, class_indices
from tfboundary.store.store import Store

_CALIBRATION_BINS = 15
_COVERAGES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0)


def figures_of(model: Any, examples: Examples) -> dict[str, Any]:
    """What `evaluate --json` prints. A softmax network stores nothing, and has fewer to give."""
    if isinstance(model, ExampleClassifier):
        return Evaluation.of(model, examples).to_json()
    return model.figures(examples)


def recall_by_label(labels: np.ndarray, right: np.ndarray) -> dict[str, float]:
    """For each label in the rows, the share answered rightly."""
    names, groups = np.unique(labels, return_inverse=True)
    shares = np.bincount(groups, right) / np.bincount(groups)
    return dict(zip(map(str, names.tolist()), shares.tolist(), strict=True))


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """A store's votes on labelled rows. A row of a class that it lacks counts as an error."""

    store: Store
    votes: Votes
    labels: np.ndarray

    @classmethod
    def of(cls, classifier: ExampleClassifier, examples: Examples) -> "Evaluation":
        store, votes = engine_of(classifier).poll(examples)
        return cls(store, votes, as_labels(examples.labels, len(votes.winners)))

    @functools.cached_property
    def truth(self) -> np.ndarray:
        """[n] each row's class index, or -1."""
        return class_indices(self.labels, self.store.classes)

    @functools.cached_property
    def right(self) -> np.ndarray:
        return self.votes.winners == self.truth

    @property
    def error(self) -> float:
        return float(np.mean(~self.right))

    def recall(self) -> dict[str, float]:
        return recall_by_label(self.labels, self.right)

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
        accepted = ~self.store.rule.is_beyond(self.votes.nearest_distances)
        return {
            "error": self.error,
            "examples": len(self.labels),
            "stored_examples": len(self.store),
            "examples_of_other_classes": int(np.sum(self.truth < 0)),
            "calibration_error": self.calibration_error,
            "threshold": self.store.rule.threshold,
            "coverage": float(accepted.mean()),
            "accepted_accuracy": float(self.right[accepted].mean()) if accepted.any() else None,
            "recall": self.recall(),
            "reliability": self.reliability(),
            "coverage_curve": self.coverage_curve(),
        }
