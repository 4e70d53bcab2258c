"""How well a classifier does on labelled rows, whether or not it stores examples."""

import dataclasses
import functools
import logging
import math
from typing import Any, Protocol

import numpy as np

from tfboundary.classifier.base import ExampleClassifier, engine_of
from tfboundary.classifier.calibration import precision_by_threshold
from tfboundary.classifier.votes import Votes
from tfboundary.data.examples import Examples
from tfboundary.data.labels import as_labels, class_indices
from tfboundary.store.store import Store

_LOG = logging.getLogger("tfboundary")
_CALIBRATION_BINS = 15
_COVERAGES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0)


@dataclasses.dataclass(frozen=True)
class Scores:
    """Answers to labelled rows. A row of a class that the model lacks counts as an error.

    Attributes:
        labels: [n] the rows' true labels.
        classes: The model's labels.
        winners: [n] the place in `classes` of each answer.
        voted: [n, k] places in `classes`, which may repeat. Those left out have no probability.
        weights: [n, k] the probability that each of those brings.
    """

    labels: np.ndarray
    classes: np.ndarray
    winners: np.ndarray
    voted: np.ndarray
    weights: np.ndarray

    @classmethod
    def of_probabilities(
        cls, labels: np.ndarray, classes: np.ndarray, probabilities: np.ndarray
    ) -> "Scores":
        voted = np.broadcast_to(np.arange(len(classes)), probabilities.shape)
        return cls(labels, classes, probabilities.argmax(axis=1), voted, probabilities)

    @functools.cached_property
    def truth(self) -> np.ndarray:
        """[n] each row's place in `classes`, or -1."""
        return class_indices(self.labels, self.classes)

    @functools.cached_property
    def right(self) -> np.ndarray:
        return self.winners == self.truth

    @property
    def is_mistake(self) -> np.ndarray:
        return ~self.right

    @property
    def error(self) -> float:
        return float(np.mean(~self.right))

    def recall(self) -> dict[str, float]:
        return {name: recall for name, (_, recall, _) in self.by_label().items()}

    def by_label(self) -> dict[str, tuple[int, float, float | None]]:
        """Each true label's rows, recall and precision. One never answered has no precision."""
        names, groups, rows = np.unique(self.labels, return_inverse=True, return_counts=True)
        hits = np.bincount(groups, self.right).tolist()
        answered = np.bincount(self.winners, minlength=len(self.classes) + 1)
        given = answered[class_indices(names, self.classes)].tolist()
        return {
            str(name): (count, hit / count, hit / answers if answers else None)
            for name, count, hit, answers in zip(
                names.tolist(), rows.tolist(), hits, given, strict=True
            )
        }

    def auc(self) -> float | None:
        """The area under the ROC curve of each class against the rest, averaged."""
        count = len(self.labels)
        cells, places = np.unique(
            self.voted.astype(np.int64) * count + np.arange(count)[:, None], return_inverse=True
        )
        shares = np.bincount(places.ravel(), self.weights.ravel())
        starts = np.searchsorted(cells, count * np.arange(len(self.classes) + 1))
        areas = []
        for each, members in enumerate(np.bincount(self.truth + 1)[1:].tolist()):
            if 0 < members < count:
                part = slice(starts[each], starts[each + 1])
                is_member = self.truth[cells[part] % count] == each
                areas.append(_area(shares[part], is_member, members, count - members))
        return float(np.mean(areas)) if areas else None

    @property
    def novelty(self) -> np.ndarray:
        """[n] higher for a row that is less like any class."""
        return -self.weights.max(axis=1)

    @property
    def is_unknown(self) -> np.ndarray:
        return np.zeros(len(self.labels), bool)

    def unknown_auc(self) -> float | None:
        """The chance that a row of a class that the model lacks has more novelty than another."""
        is_other = self.truth < 0
        if is_other.all() or not is_other.any():
            return None
        levels = np.unique(self.novelty, return_inverse=True)[1]
        return _area(levels, is_other, int(is_other.sum()), int((~is_other).sum()))

    def to_json(self) -> dict[str, Any]:
        by_label, count = self.by_label(), len(self.labels)
        commonest = max(by_label, key=lambda name: by_label[name][0])
        f1 = sum(2 * r * p / (r + p) for _, r, p in by_label.values() if p)
        named = {*by_label, *map(str, self.classes[np.unique(self.winners)].tolist())}
        return {
            "error": self.error,
            "error_interval": _wilson_interval(self.error, count),
            "baseline_error": (count - by_label[commonest][0]) / count,
            "baseline_label": commonest,
            "macro_f1": f1 / len(named),
            "auc": self.auc(),
            "examples": count,
            "stored_examples": 0,
            "examples_of_other_classes": int(np.sum(self.truth < 0)),
            "unknown_auc": self.unknown_auc(),
            "unknown_recall": _share_of(self.is_unknown[self.truth < 0]),
            "recall": self.recall(),
            "precision": {name: precision for name, (*_, precision) in by_label.items()},
        }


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
            "false_alarms": _share_of(alarms[is_good]),
            "flawed_examples": int((~is_good).sum()),
            "flaws_caught": _share_of(alarms[~is_good]),
            "caught_by_label": {
                str(name): _share_of(alarms[self.labels == name])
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


def _share_of(flags: np.ndarray) -> float | None:
    return float(flags.mean()) if len(flags) else None


def beats_baseline(figures: dict[str, Any]) -> bool:
    """Whether the error is clearly below that of one fixed answer.

    Rows of one class pass, as does a model of one class, which is not judged by its error.
    """
    return (
        "inspection" in figures or not 0 < figures["baseline_error"] <= figures["error_interval"][1]
    )


def warn_if_no_better(figures: dict[str, Any]) -> None:
    if not beats_baseline(figures):
        _LOG.warning(
            "Warning: as far as these rows can tell, the model is no better than always answering "
            "%r, which errs on %.2f%% of them. If the rare classes matter, go by the AUC and the "
            "recall, and train with class_weight=balanced.",
            *(figures["baseline_label"], 100 * figures["baseline_error"]),
        )


def _area(shares: np.ndarray, is_member: np.ndarray, members: int, others: int) -> float:
    """The chance that a member outscores another row. Rows that have no share score zero."""
    levels = np.unique(np.append(shares, 0), return_inverse=True)[1][:-1]
    ours, theirs = (np.bincount(levels, mask, 1) * 1.0 for mask in (is_member, ~is_member))
    ours[0] += members - ours.sum()
    theirs[0] += others - theirs.sum()
    return float(ours @ (np.cumsum(theirs) - theirs / 2)) / (members * others)


def _wilson_interval(share: float, count: int) -> list[float]:
    """The 95% confidence interval of a share."""
    prior = 1.96**2 / count
    reach = math.sqrt(prior * share * (1 - share) + prior**2 / 4)
    return [abs(round((share + prior / 2 + r) / (1 + prior), 9)) for r in (-reach, reach)]
