"""What an enrolment stored, and what it did to the answers on other rows."""

import logging

import numpy as np

from tfboundary.classifier.engine import Engine
from tfboundary.data.examples import Examples
from tfboundary.store.labels import as_labels, class_indices
from tfboundary.store.store import Store

_LOG = logging.getLogger("tfboundary")
_HARMLESS_EXAMPLES = 5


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


def checked(ids: list[int], before: np.ndarray, after: np.ndarray) -> Enrolment:
    """Counts the changes, from which rows were answered rightly before and after."""
    result = Enrolment(ids)
    result.checked = len(before)
    result.mended, result.broken = int((after & ~before).sum()), int((before & ~after).sum())
    if result.broken > result.mended:
        _LOG.warning(
            "The new examples break more answers than they mend: %d against %d.",
            *(result.broken, result.mended),
        )
    return result


def warn_of_crowding(store: Store, labels: np.ndarray) -> None:
    """Under the linear head, a new class's many examples outreach a trained class's few."""
    is_trained = store.trained_classes
    if not (store.rule.look_columns and is_trained.any()):
        return
    counts = np.bincount(store.class_indices)
    usual = sum(not example.enrolled for example in store.examples) / is_trained.sum()
    grown = np.unique(class_indices(labels, store.classes))
    crowded = grown[~is_trained[grown] & (counts[grown] > max(2 * usual, _HARMLESS_EXAMPLES))]
    if len(crowded):
        _LOG.warning(
            "The class %r has %d examples, against about %.0f for a trained class, so it may take "
            "many of the others' inputs. Forget it and enroll it with a max_examples of three for "
            "each new class, or train anew.",
            *(store.classes.tolist()[crowded[0]], counts[crowded[0]], usual),
        )


def answered_rightly(engine: Engine, examples: Examples) -> np.ndarray:
    labels = as_labels(examples.labels, len(examples))
    store, votes = engine.poll(examples)
    return votes.winners == class_indices(labels, store.classes)
