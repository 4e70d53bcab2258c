"""What an enrolment stored, and what it did to the answers on other rows."""

import collections
import dataclasses
import logging
from collections.abc import Sequence

import numpy as np

from tfboundary import data
from tfboundary.classifier.comparison import Comparison, rows_of
from tfboundary.classifier.engine import Engine
from tfboundary.data.examples import Examples
from tfboundary.data.labels import as_labels, class_indices
from tfboundary.data.spec import InputSpec
from tfboundary.errors import DataError
from tfboundary.neighbors.selection import choose_budget, covering_examples, select_examples
from tfboundary.store.centres import by_likeness
from tfboundary.store.history import input_digest
from tfboundary.store.store import Store, StoredExample

_LOG = logging.getLogger("tfboundary")
# One input's embeddings in two batches differ by less than this share of their length.
_ROUNDING = 1e-4


class Enrolment(list[int]):
    """The ids that `enroll` stored, and what it did to the rows of its `check_data`.

    Attributes:
        checked: How many rows were checked. Without `check_data` the three counts are zero.
        mended: Rows that were answered wrongly before, and rightly now.
        broken: Rows that were answered rightly before, and wrongly now.

    >>> ids = model.enroll(x[:5, ::-1], 42, check_data=(x[5:205], y[5:205]))
    >>> len(ids), ids.checked, ids.mended
    (5, 200, 0)
    """

    checked = mended = broken = 0


class Check:
    """Labelled rows, and which of them a model answers rightly before it is taught."""

    def __init__(self, engine: Engine, examples: Examples) -> None:
        self._engine, self._examples = engine, examples
        self._before = self._answered_rightly()

    def change(self) -> Comparison:
        """What teaching has done since, with a warning if it did more harm than good."""
        change = Comparison(self._examples, self._before, self._answered_rightly())
        mended, broken = map(len, rows_of(change))
        if broken > mended:
            message = "The new examples break more answers than they mend: %d against %d."
            _LOG.warning(message, broken, mended)
        return change

    def _answered_rightly(self) -> np.ndarray:
        labels = as_labels(self._examples.labels, len(self._examples))
        with self._engine.using_store() as store:
            if not len(store):
                return np.zeros(len(labels), bool)
        store, votes = self._engine.poll(self._examples)
        return ~votes.mistakes(store, class_indices(labels, store.classes))


def selected(
    store: Store, embeddings: np.ndarray, labels: np.ndarray, max_examples: int | None
) -> np.ndarray:
    """The rows that are most worth storing, under the store's rule."""
    names, classes = np.unique(labels, return_inverse=True)
    budget = choose_budget(max_examples, len(names))
    if store.centres:
        return covering_examples(by_likeness(embeddings, store.rule.look_columns), classes, budget)
    return select_examples(embeddings, classes, budget)


def without_duplicates(
    arrivals: list[StoredExample], store: Store
) -> tuple[list[StoredExample], list[int]]:
    """The arrivals that are news, and the ids of the stored examples whose place they take."""
    by_digest = collections.defaultdict(list)
    for old in store.examples:
        by_digest[old.digest].append(old)
    news, replaced, moved = [], list[StoredExample](), list[StoredExample]()
    # The examples of a private model are known by where they lie. Under the centre rule, another
    # input that lies there, such as a sentence in other case, would tie with its own correction.
    placed = store.examples if store.centres else by_digest[None]
    for new, twins in zip(arrivals, coinciding(arrivals, placed), strict=True):
        twins = [old for old in twins if not old.digest or str(old.label) != str(new.label)]
        copies = list(dict.fromkeys((by_digest[new.digest] if new.digest else []) + twins))
        others = [old for old in copies if str(old.label) != str(new.label)]
        # Under the centre rule, only an enrolled example is sure to hold on its own input.
        held = [old for old in copies if old not in others and (old.enrolled or not store.centres)]
        news += [] if held else [new]
        replaced, moved = replaced + [old for old in copies if old not in held], moved + others
    if repeats := len(arrivals) - len(news):
        _LOG.info("%d of the inputs are stored already.", repeats)
    if moved:
        _LOG.warning(
            "%d of the inputs were stored under another label, such as id %d under %r. They have "
            "been moved.",
            *(len(moved), moved[0].id, moved[0].label),
        )
    return news, [old.id for old in replaced]


def recoded(store: Store, spec: InputSpec) -> Store:
    """With its rows and their digests as another table's model has them, if that can take them.

    A digest is of a row's codes, which stand for other words under another vocabulary.
    """
    kept = [example for example in store.examples if example.input is not None]
    if not (kept and store.spec.columns and spec.columns) or store.spec.columns == spec.columns:
        return store
    try:
        rows = data.prepare(Examples(np.array([e.input for e in kept]), None, store.spec), spec)
    except DataError:
        return store
    changed = {
        example.id: dataclasses.replace(example, input=row, digest=input_digest(row))
        for example, row in zip(kept, rows.inputs[:], strict=True)
    }
    return store.replace(
        spec=dataclasses.replace(spec, class_names=store.spec.class_names),
        examples=tuple(changed.get(example.id, example) for example in store.examples),
        forgotten_inputs=frozenset(),
    )


def coinciding(
    ours: Sequence[StoredExample], theirs: Sequence[StoredExample]
) -> list[list[StoredExample]]:
    """For each of ours, those of theirs that have its embedding, but for rounding."""
    if not (ours and theirs and ours[0].embedding.shape == theirs[0].embedding.shape):
        return [[] for _ in ours]
    # Equal points are also near each other along any one direction, by which they can be sorted.
    direction = np.random.default_rng(0).normal(size=len(ours[0].embedding))
    direction /= np.linalg.norm(direction)
    along = np.array([each.embedding @ direction for each in theirs])
    order, found = np.argsort(along, kind="stable"), []
    along = along[order]
    for point in (each.embedding for each in ours):
        slack, at = _ROUNDING * np.linalg.norm(point), point @ direction
        near = order[
            along.searchsorted(at - 2 * slack) : along.searchsorted(at + 2 * slack, "right")
        ]
        found.append(
            [theirs[n] for n in near if np.linalg.norm(theirs[n].embedding - point) <= slack]
        )
    return found
