"""Which classes are taken for which, without a table of classes by classes."""

import dataclasses

import numpy as np

from tfboundary.classifier.evaluation import Evaluation
from tfboundary.data.labels import Label

_MAX_MATRIX, _MAX_PAIRS, _MAX_RECALLS = 20, 10, 1000


@dataclasses.dataclass(frozen=True)
class Confusion:
    """The figures by class. Classes that only the rows have come after the model's.

    Attributes:
        labels: The matrix's classes: all of them, or the most confused.
        counts: [labels, labels] rows by true class, then by answer.
        totals: [labels] all rows of each true class, including answers outside the matrix.
        classes: How many classes the model and the rows have between them.
        pairs: The commonest mistakes: true class, answer, rows, and their share of the class.
        recalls: Class, rows, recall and precision, lowest recall first.
        tested_classes: How many classes the rows have.
    """

    labels: list[Label]
    counts: list[list[int]]
    totals: list[int]
    classes: int
    pairs: list[tuple[Label, Label, int, float]]
    recalls: list[tuple[str, int, float, float | None]]
    tested_classes: int


def confusion(evaluation: Evaluation) -> Confusion:
    answers, truth = evaluation.votes.winners, evaluation.truth.astype(np.int64)
    strangers, groups = np.unique(evaluation.labels[truth < 0], return_inverse=True)
    truth[truth < 0] = len(evaluation.store.classes) + groups
    names = evaluation.store.classes.tolist() + strangers.tolist()
    totals = np.bincount(truth, minlength=len(names))
    pairs, counts = np.unique(np.stack([truth, answers], axis=1), axis=0, return_counts=True)
    commonest = [at for at in np.argsort(-counts, kind="stable") if pairs[at, 0] != pairs[at, 1]]
    # Both sides of the commonest mistakes, side by side, so that the matrix shows the mistakes.
    named = [at for at, name in enumerate(names) if name is not None]
    ranked = dict.fromkeys([*pairs[commonest].ravel().tolist(), *named])
    shown = list(ranked)[:_MAX_MATRIX] if len(named) > _MAX_MATRIX else named
    count_of = dict(zip(map(tuple, pairs.tolist()), counts.tolist(), strict=True))
    recalls = sorted(evaluation.by_label().items(), key=lambda item: item[1][1])
    worst = commonest[:_MAX_PAIRS]
    return Confusion(
        labels=[names[at] for at in shown],
        counts=[[count_of.get((true, answer), 0) for answer in shown] for true in shown],
        totals=totals[shown].tolist(),
        classes=len(named),
        pairs=[
            (names[true], names[answer], rows, rows / totals[true])
            for (true, answer), rows in zip(pairs[worst], counts[worst].tolist(), strict=True)
        ],
        recalls=[(name, *figures) for name, figures in recalls[:_MAX_RECALLS]],
        tested_classes=len(recalls),
    )
