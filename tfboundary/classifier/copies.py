"""Finds inputs that a model holds already, above all under another label."""

import collections
import logging
from collections.abc import Sequence

import numpy as np

from tfboundary.store.links import nearest_rows
from tfboundary.store.store import StoredExample, input_digest

_LOG = logging.getLogger("tfboundary")
# One input's embeddings in two batches differ by less than this share of their length.
_ROUNDING = 1e-5


def stored_copies(
    arrivals: Sequence[StoredExample], stored: Sequence[StoredExample]
) -> list[dict[str, StoredExample]]:
    """For each arrival, by label, the stored examples that have its input."""
    by_input: dict[str, dict[str, StoredExample]] = collections.defaultdict(dict)
    known = [(old.input, old) for old in stored if old.input is not None]
    for row, old in _matched_by_embedding(arrivals, stored) + known:
        by_input[input_digest(row)].setdefault(str(old.label), old)
    return [by_input[input_digest(np.asarray(new.input))] for new in arrivals]


def warn_of_copies(arrivals: Sequence[StoredExample], stored: Sequence[StoredExample]) -> None:
    copies, rivals = [], []
    for new, by_label in zip(arrivals, stored_copies(arrivals, stored), strict=True):
        copies += list(by_label.values())[:1]
        rivals += [old for label, old in by_label.items() if label != str(new.label)][:1]
        by_label.setdefault(str(new.label), new)
    if rivals:
        _LOG.warning(
            "%d of the inputs are stored under another label too, such as id %d under %r. Forget "
            "the wrong ones, or they may still give the answer.",
            *(len(rivals), rivals[0].id, rivals[0].label),
        )
    elif copies:
        _LOG.warning(
            "%d of the inputs were stored already, such as id %d. They are now stored twice.",
            *(len(copies), copies[0].id),
        )


def _matched_by_embedding(
    arrivals: Sequence[StoredExample], stored: Sequence[StoredExample]
) -> list[tuple[np.ndarray, StoredExample]]:
    """For stored examples that lack their exact input, the arriving input that lands on them."""
    if not (bare := [old for old in stored if old.input is None or old.jpeg]):
        return []
    new, old = (np.array([each.embedding for each in group]) for group in (arrivals, bare))
    nearest = nearest_rows(new, old)
    same = np.linalg.norm(new - old[nearest], axis=1) <= _ROUNDING * np.linalg.norm(new, axis=1)
    return [(np.asarray(arrivals[n].input), bare[nearest[n]]) for n in np.where(same)[0].tolist()]
