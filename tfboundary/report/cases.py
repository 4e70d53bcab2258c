"""The report's sections that set inputs beside the examples that bear on them."""

import dataclasses

import numpy as np

from tfboundary.auditing.doubts import doubts_of
from tfboundary.auditing.features import features_of
from tfboundary.auditing.findings import ranked
from tfboundary.auditing.repeats import Repeats
from tfboundary.classifier.base import ExampleClassifier, engine_of
from tfboundary.classifier.comparison import Comparison, rows_of, verdict
from tfboundary.classifier.engine import EmbeddingsOf
from tfboundary.classifier.evaluation import Evaluation
from tfboundary.classifier.explanation_text import label_text, number, percent
from tfboundary.classifier.votes import distances_to_all
from tfboundary.data.examples import Examples
from tfboundary.report.cards import Card, Case, Illustrator, row_card, stored_card
from tfboundary.store.history import input_digest

_MANY_CASES, _FEW_CASES = 24, 12


def confident_mistakes(
    embeddings_of: EmbeddingsOf,
    examples: Examples,
    evaluation: Evaluation,
    illustrator: Illustrator,
) -> list[Case]:
    """Each beside its cause. Rows of classes that the model lacks come last."""
    store, votes, truth = evaluation.store, evaluation.votes, evaluation.truth
    order = np.lexsort((votes.nearest_distances, -votes.confidences, truth < 0))
    rows = order[evaluation.is_mistake[order]][:_MANY_CASES]
    if not len(rows):
        return []
    causes, cases = evaluation.deciders, []
    for row, embedding in zip(rows.tolist(), embeddings_of(rows), strict=True):
        distances = distances_to_all(store, embedding[None])[0]
        cards = [
            row_card("Test row", examples, row, evaluation.labels[row]),
            stored_card("Answer", store.examples[causes[row]], distances[causes[row]], "bad"),
        ]
        flag = "unknown" if store.rule.is_beyond(votes.nearest_distances[row]) else None
        if len(classmates := np.flatnonzero(store.class_indices == truth[row])):
            best = classmates[distances[classmates].argmin()]
            cards.append(stored_card("True class", store.examples[best], distances[best], "good"))
        else:
            flag = "class not stored"
        note = f"{percent(votes.confidences[row])} confident"
        if store.good_class is not None:
            note = "False alarm" if truth[row] == store.good_class else "Missed flaw"
            cards, flag = cards[: 2 if votes.winners[row] == truth[row] else 3], None
        cases.append(illustrator.case(cards, note, flag))
    return cases


def alarms(
    model: ExampleClassifier, examples: Examples, evaluation: Evaluation, illustrator: Illustrator
) -> list[Case]:
    """The farthest unknown rows, or for a model of one class, those that it does not pass."""
    is_plain = evaluation.store.good_class is None
    order = np.argsort(-evaluation.novelty, kind="stable")
    rows = order[(evaluation.is_unknown if is_plain else evaluation.is_alarm)[order]][:_FEW_CASES]
    if not len(rows):
        return []
    cases, answers = [], model.explain(examples.inputs[rows], where=model.has_map)
    for row, answer in zip(rows.tolist(), answers, strict=True):
        nearest, label = answer.neighbors[0], evaluation.labels[row]
        cards = [row_card("Test row", examples, row, label)]
        if answer.where:
            cards.append(row_card(answer._where_title, examples, row, label, heat=answer._heat))
        cards.append(stored_card("Nearest", nearest.example, nearest.distance, ""))
        is_false = evaluation.truth[row] == evaluation.store.good_class
        note = f"At {number(nearest.distance)}"
        cases.append(illustrator.case(cards, note, "false alarm" if is_false else None))
    return cases


@dataclasses.dataclass(frozen=True)
class Changes:
    """`figures` is the comparison's JSON, and `cases` holds the first few "broken" and "mended"."""

    figures: dict[str, object]
    verdict: str
    cases: dict[str, list[Case]]


def changes(
    change: Comparison, examples: Examples, evaluation: Evaluation, illustrator: Illustrator
) -> Changes:
    """Each input is shown beside the stored example that now decides it."""
    store, causes, old = evaluation.store, evaluation.deciders, change._old_answers
    assert old is not None

    def case(row: int, tone: str) -> Case:
        cards = [
            row_card("Test row", examples, row, evaluation.labels[row]),
            stored_card("Answer now", store.examples[causes[row]], None, tone),
        ]
        return illustrator.case(cards, f"Was answered {label_text(old[row], store.spec, 48)}")

    mended, broken = (rows[:_MANY_CASES].tolist() for rows in rows_of(change))
    cases = {
        "broken": [case(r, "bad") for r in broken],
        "mended": [case(r, "good") for r in mended],
    }
    return Changes(change.to_json(), verdict(change), cases)


@dataclasses.dataclass(frozen=True)
class Found:
    """The first few of what was found."""

    cases: list[Case]
    found: int


def suspects(classifier: ExampleClassifier, repeats: Repeats, illustrator: Illustrator) -> Found:
    """Rows that are doubted by features which training has not touched, or by the embedding.

    The embedding cannot doubt what it has memorised, but it may be all that tells classes apart.
    """
    training, groups = repeats.splits["train"], repeats.training_groups()
    labels = repeats.labels[: len(training)]
    with engine_of(classifier).using_store():
        stem, embeddings = engine_of(classifier).stem_and_embeddings(training)
    untrained = doubts_of(features_of([training], [stem]), labels, groups)
    doubts = untrained.maximum(doubts_of(embeddings, labels, groups))
    # An id need not be a row number, so a stored row is known by its input or its source.
    stored = {
        (e.source if e.input is None else input_digest(e.input), str(e.label)): e.id
        for e in classifier.examples
    }
    rows, cases = ranked(doubts), []
    trusted = np.setdiff1d(np.arange(len(labels)), np.concatenate([rows, *repeats.conflicts()]))
    for row in rows[:_MANY_CASES]:
        cards = [_card("Labelled", repeats, row, "bad")]
        cards.append(_card("Looks like", repeats, doubts.lookalikes[row], "good"))
        if len(classmates := trusted[labels[trusted] == labels[row]]):
            cards.append(_card("Typical", repeats, classmates[doubts.scores[classmates].argmin()]))
        keys = [
            (key, labels[row])
            for key in (input_digest(training.inputs[row : row + 1][0]), cards[0].source)
        ]
        flag = next((f"stored as #{stored[key]}" for key in keys if key in stored), None)
        cases.append(illustrator.case(cards, f"Score {doubts.scores[row]:.2f}", flag))
    return Found(cases, len(rows))


def repeated(repeats: Repeats, illustrator: Illustrator) -> dict[str, Found]:
    def case(rows: np.ndarray) -> Case:
        # A group is in the order of what differs in it, so its two ends show the difference.
        shown = np.delete(rows, slice(2, -1))
        tone = "bad" if len(set(repeats.labels[rows])) > 1 else ""
        cards = [_card(repeats.locate(row)[0], repeats, row, tone) for row in shown]
        return illustrator.case(cards, f"{len(rows):,} copies")

    found = {
        "conflicts": repeats.conflicts(),
        "leaks": repeats.leaks(),
        "duplicates": repeats.duplicates(),
    }
    return {
        name: Found(list(map(case, groups[:_FEW_CASES])), len(groups))
        for name, groups in found.items()
    }


def _card(role: str, repeats: Repeats, row: int, tone: str = "") -> Card:
    split, place = repeats.locate(row)
    return row_card(role, repeats.splits[split], place, repeats.labels.item(row), tone)
