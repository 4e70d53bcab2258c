"""Holding out part of the rows, class by class."""

import numpy as np

from tfboundary.errors import DataError


def stratified_split(
    labels: np.ndarray, fraction: float, seed: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Splits row numbers so that each class gives about `fraction` of its rows.

    Every class keeps at least one row, so a class of one is never held out.

    Returns:
        The kept and the held-out row numbers, both sorted.
    """
    if not 0 <= fraction < 1:
        raise DataError(f"The held-out fraction must be from 0 to below 1, not {fraction}.")
    rng = np.random.default_rng(seed)
    _, classes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    order = np.lexsort((rng.random(len(classes)), classes))
    size = np.repeat(counts, counts)
    rank = np.arange(len(order)) - np.repeat(np.cumsum(counts) - counts, counts)
    # Largest remainders: rows go in the order of how far their class is below its share.
    # Rounding each class alone would hold out none, or far too many, of hundreds of tiny ones.
    shortfall = fraction * size - rank
    candidates = np.flatnonzero(rank < size - 1)
    turns = np.lexsort((rng.random(len(candidates)), -shortfall[candidates]))
    is_held = np.zeros(len(order), bool)
    is_held[order[candidates[turns[: round(fraction * counts[counts > 1].sum())]]]] = True
    return np.flatnonzero(~is_held), np.flatnonzero(is_held)
