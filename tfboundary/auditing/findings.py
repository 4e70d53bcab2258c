"""What an audit reports."""

from typing import NotRequired, TypedDict

import numpy as np

from tfboundary.auditing.doubts import SUSPECT, Doubts, doubts_of
from tfboundary.auditing.repeats import Repeats, labelled_parts
from tfboundary.data.kinds import kind_of
from tfboundary.data.labels import Label, as_labels


class Suspect(TypedDict):
    source: str
    label: Label
    suggested: Label
    score: float
    looks_like: str


class Findings(TypedDict):
    examples: int
    labelled_examples: int
    suspects: list[Suspect]
    held_out_suspects: list[Suspect]
    duplicates: list[list[str]]
    leaks: list[list[str]]
    conflicts: list[list[str]]
    texts: NotRequired[dict[str, str]]


def findings(repeats: Repeats, features: np.ndarray | None) -> Findings:
    """Judges the training rows by one another, as `train` does, and the others by all the rows.

    `features` are those of the rows that have labels. Without them, no label is judged.
    """
    sources, trained = repeats.sources(), np.sum(repeats.places == 0)
    labels = [y for part in labelled_parts(repeats.splits) for y in as_labels(part.labels).tolist()]

    def listed(doubts: Doubts, first_row: int = 0) -> list[Suspect]:
        return [
            Suspect(
                source=sources[row],
                label=labels[row],
                suggested=labels[doubts.lookalikes[row]],
                score=float(doubts.scores[row]),
                looks_like=sources[doubts.lookalikes[row]],
            )
            for row in ranked(doubts)
            if row >= first_row
        ]

    own, held_out = [], []
    if features is not None:
        own = listed(
            doubts_of(features[:trained], repeats.labels[:trained], repeats.training_groups())
        )
        if trained < len(labels):
            groups = repeats.originals[: len(labels)]
            held_out = listed(doubts_of(features, repeats.labels, groups), trained)
    found = Findings(
        examples=len(sources),
        labelled_examples=len(labels),
        suspects=own,
        held_out_suspects=held_out,
        duplicates=[sources[rows].tolist() for rows in repeats.duplicates()],
        leaks=[sources[rows].tolist() for rows in repeats.leaks()],
        conflicts=[sources[rows].tolist() for rows in repeats.conflicts()],
    )
    if kind_of(repeats.splits["train"].spec).is_text:
        inputs = (text for part in repeats.splits.values() for text in part.inputs[:])
        texts = dict(zip(sources, inputs, strict=True))
        found["texts"] = {source: texts[source] for source in _mentioned(found)}
    return found


def _mentioned(found: Findings) -> list[str]:
    suspects = found["suspects"] + found["held_out_suspects"]
    pairs = [[each["source"], each["looks_like"]] for each in suspects]
    groups = pairs + found["duplicates"] + found["leaks"] + found["conflicts"]
    return [source for group in groups for source in group]


def ranked(doubts: Doubts) -> list[int]:
    """The suspects' rows, most suspect first."""
    order = np.argsort(-doubts.scores, kind="stable")
    return order[doubts.scores[order] >= SUSPECT].tolist()
