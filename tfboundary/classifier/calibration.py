"""Sets the temperature and the unknown threshold from held-out answers."""

import dataclasses
import logging
import math

import numpy as np

from tfboundary.classifier.votes import Votes
from tfboundary.data.examples import Examples
from tfboundary.errors import BoundaryError, DataError
from tfboundary.store.history import Answers
from tfboundary.store.store import Store

_LOG = logging.getLogger("tfboundary")


def calibrated(
    store: Store,
    votes: Votes,
    truth: np.ndarray,
    accept: float | None = None,
    precision: float | None = None,
    warn: bool = True,
    weights: np.ndarray | None = None,
    margin: float = 1.0,
) -> Store:
    """Returns `store` with its rule fitted to the votes of held-out rows.

    Args:
        store: The store that cast the votes.
        votes: Its votes.
        truth: Each row's class index, or -1 for a class that the store does not have.
        accept: The share of known rows to accept.
        precision: Or the share of accepted rows, known or not, that must be right. With neither,
            the store's last target holds.
        warn: Whether to say when the rows are too few for the share to accept.
        weights: How much each row counts for the probabilities.
        margin: How much farther than these rows new inputs are expected to lie.
    """
    known = truth >= 0
    if not known.any():
        raise DataError("None of the rows to calibrate on has a class that the model knows.")
    right, nearest = votes.winners == truth, margin * votes.nearest_distances
    store = with_threshold(store, Answers(nearest, right), accept, precision, warn, known)
    if nearest.any() and not store.private:
        answers = Answers(nearest[known], right[known]).sampled()
        store = store.replace(history=dataclasses.replace(store.history, answers=answers))
    if store.rule.index == "forest" or store.voters == 1:
        return store
    weights = None if weights is None or not weights[known].any() else weights[known]
    return store.with_rule(temperature=_temperature(votes.distances[known], right[known], weights))


def with_threshold(
    store: Store,
    answers: Answers,
    accept: float | None,
    precision: float | None,
    warn: bool = True,
    known: np.ndarray | slice = slice(None),
) -> Store:
    """The threshold's half of `calibrated`. `known` picks the rows of the store's own classes."""
    check_target(accept, precision)
    nearest, right = answers
    is_asked = accept is not None or precision is not None
    accept, precision = accept or store.rule.accept, precision if is_asked else store.rule.precision
    threshold = None
    if precision is not None:
        try:
            threshold = _threshold_for_precision(nearest, right, precision)
        except BoundaryError as error:
            if is_asked:
                raise
            # A target from an earlier calibration should not undo a fit or an export.
            if warn:
                _LOG.warning("%s The threshold accepts %g%% instead.", error, 100 * accept)
    if threshold is None:
        threshold = _threshold_to_accept(nearest[known], accept, warn)
    if threshold == 0:
        if warn:
            _LOG.warning("The model holds these very rows, so they leave its threshold as it was.")
        threshold = store.rule.threshold
    return store.with_rule(threshold=threshold, accept=accept, precision=precision)


def carried_over(store: Store, moved: Store) -> Store:
    """`moved`, whose encoder is a rounded copy of `store`'s, with that threshold adjusted to it.

    A shift that all embeddings share changes no distance. The rest of the error is taken as noise,
    which both a query and its nearest example carry.
    """
    if store.rule.threshold is None or not len(store):
        return moved.with_rule(threshold=store.rule.threshold)
    noise = float((moved.embeddings - store.embeddings).var(axis=0).sum())
    # A centre averages its rows' noise away, and the centre rule's unit is the spread.
    noise = noise / store.centres.spread if store.centres else 2 * noise
    if answers := store.history.answers:
        answers = answers._replace(nearest=np.sqrt(answers.nearest**2 + np.float32(noise)))
    moved = moved.replace(history=dataclasses.replace(moved.history, answers=answers))
    return moved.with_rule(threshold=math.sqrt(store.rule.threshold**2 + noise))


def held_out_part(store: Store, examples: Examples) -> Examples | None:
    """Those of the rows that may calibrate the model, or None if it was trained on most of them.

    Rows that were trained on would give too tight a threshold and too much confidence.
    """
    is_trained_on, share = store.recognise(examples.inputs)
    if share > 0.5:
        return None
    if is_trained_on.any():
        _LOG.info("Leaving out %d rows that the model was trained on.", is_trained_on.sum())
    return examples.take(np.flatnonzero(~is_trained_on))


def check_target(accept: float | None, precision: float | None) -> None:
    if accept is not None and precision is not None:
        raise BoundaryError("Give either accept or precision: one threshold cannot meet both.")
    for name, share in (("accept", accept), ("precision", precision)):
        if share is not None and not 0 < share <= 1:
            raise BoundaryError(f"{name} is a share above 0 and at most 1, found {share}.")


def _temperature(distances: np.ndarray, right: np.ndarray, weights: np.ndarray | None) -> float:
    """Minimises the log loss of the confidence as a forecast of being right."""
    gaps = (distances[:, 1:] - distances[:, :1]).astype(np.float64)
    usable = gaps[np.isfinite(gaps) & (gaps > 0)]
    if not len(usable):
        return 1.0
    # Platt's targets: a few rows that are all right are no proof of certainty.
    hits, misses = right.sum(), (~right).sum()
    target = np.where(right, (hits + 1) / (hits + 2), 1 / (misses + 2))

    def log_loss(log_temperature: float) -> float:
        odds_against = np.exp(-gaps / math.exp(log_temperature)).sum(axis=1) + 1e-12
        losses = np.log1p(odds_against) - (1 - target) * np.log(odds_against)
        return float(np.average(losses, weights=weights))

    best = math.log(np.median(usable))
    for reach in (6, 0.6, 0.06):
        best = min(best + np.linspace(-reach, reach, 21), key=log_loss)
    return math.exp(best)


def _threshold_to_accept(distances: np.ndarray, accept: float, warn: bool) -> float:
    # The conformal rank: a new known input falls within it with at least this probability.
    rank = math.ceil(round((len(distances) + 1) * accept, 9))
    if warn and rank > len(distances):
        _LOG.warning(
            "%d held-out rows are too few to promise that %.4g%% of known inputs are accepted. "
            "The threshold accepts all of these rows.",
            len(distances),
            100 * accept,
        )
    return float(np.sort(distances)[min(rank, len(distances)) - 1])


def _threshold_for_precision(distances: np.ndarray, right: np.ndarray, precision: float) -> float:
    thresholds, accepted, precisions = precision_by_threshold(distances, right)
    # A handful of lucky rows at the head of the list would meet any target.
    enough = accepted >= min(20, len(distances))
    meets = np.flatnonzero(enough & (precisions >= precision))
    if not len(meets):
        raise BoundaryError(
            f"No threshold reaches a precision of {precision:.2%} on these rows. The best is "
            f"{precisions[enough].max():.2%}. Ask for less, or improve the model."
        )
    return float(thresholds[meets[-1]])


def precision_by_threshold(
    distances: np.ndarray, right: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each distinct threshold, ascending, with the rows that it accepts and their accuracy."""
    thresholds, groups = np.unique(distances, return_inverse=True)
    accepted = np.cumsum(np.bincount(groups))
    return thresholds, accepted, np.cumsum(np.bincount(groups, right)) / accepted
