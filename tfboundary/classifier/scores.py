"""The figures that any classifier's answers give, whether or not it stores examples."""

import dataclasses
import functools
import logging
import math
from typing import Any

import numpy as np

from tfboundary.data.labels import class_indices

_LOG = logging.getLogger("tfboundary")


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
            "unknown_recall": share_of(self.is_unknown[self.truth < 0]),
            "recall": self.recall(),
            "precision": {name: precision for name, (*_, precision) in by_label.items()},
        }


def share_of(flags: np.ndarray) -> float | None:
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
