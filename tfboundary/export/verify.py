"""Picks rows on which to run a new file, and holds its answers against the Keras model's."""

import contextlib
import dataclasses
import logging
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tfboundary.classifier.base import engine_of
from tfboundary.classifier.calibration import held_out_part
from tfboundary.classifier.votes import Votes
from tfboundary.data.examples import Rows, chunks
from tfboundary.data.inputs import with_labels
from tfboundary.data.kind import Kind
from tfboundary.data.kinds import kind_of
from tfboundary.data.labels import as_labels
from tfboundary.errors import BoundaryError, FileFormatError
from tfboundary.export.convert import mixed_layers
from tfboundary.litert.session import Session, open_interpreter
from tfboundary.store.store import Store

if TYPE_CHECKING:
    from tfboundary.training.model import BoundaryModel

# Rounding differs between kernels, and adds up over a deep network.
_EMBEDDING_TOLERANCE = 1e-2
_MIXED_PRECISION_TOLERANCE = 1e-1
_TIMING_SECONDS, _FEWEST_TIMINGS = 0.1, 9
_MEDIAPIPE_ROWS = 4
_LOG = logging.getLogger("tfboundary")
_ALTERED_ROWS, _RANDOM_ROWS = 100, 16


@contextlib.contextmanager
def interpreter_errors_explained() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, FileFormatError) as error:
        raise BoundaryError(
            "The encoder converts, but LiteRT cannot run it, so nothing was written. Replace the "
            f"layer at fault, or try another setting of quantize. {error.__cause__ or error}"
        ) from error


def embed(session: Session, inputs: Rows) -> np.ndarray:
    embeddings = np.concatenate([session.embed(chunk) for chunk in chunks(inputs)])
    _check_finite(embeddings)
    return embeddings


def vote(session: Session, inputs: Rows) -> Votes:
    votes = Votes.concatenate([session.vote(chunk) for chunk in chunks(inputs)])
    _check_finite(votes.nearest_distances)
    return votes


def check_float(
    model: "BoundaryModel", session: Session, inputs: Rows, expected: Votes, found: Votes
) -> None:
    """Raises unless rounding explains every difference between a float file and its model."""
    store = session.store
    wanted = engine_of(model).embed_rows(inputs)
    errors = np.linalg.norm(embed(session, inputs) - wanted, axis=1)
    sizes = np.maximum(
        np.linalg.norm(wanted, axis=1), np.linalg.norm(store.embeddings, axis=1).mean()
    )
    tolerance = _MIXED_PRECISION_TOLERANCE if mixed_layers(model.encoder) else _EMBEDDING_TOLERANCE
    if (wrong := errors > tolerance * sizes).any():
        raise _mismatch("embeddings", wrong)
    slack = 2 * errors + 1e-5 * sizes
    if store.measure:  # Its roots make much of a rounding error beside a stored example.
        slack = (slack + 1e-3) / store.measure.spreads.min() ** 0.5
        slack[expected.nearest_distances < 0.5] = np.inf
    differs = (expected.winners != found.winners) | (
        np.abs(expected.nearest_distances - found.nearest_distances) > slack
    )
    for row in np.flatnonzero(differs).tolist():
        differs[row] = not _has_near_tie(store, wanted[row], expected, row, slack[row])
    if differs.any():
        raise _mismatch("answers", differs)


def check_mediapipe(session: Session, inputs: Rows) -> None:
    """Runs the graph that MediaPipe will, which `session` itself does not."""
    run = open_interpreter(session.content).get_signature_runner("classify")
    rows = np.asarray(inputs[:_MEDIAPIPE_ROWS]).astype(np.uint8)
    colour = np.broadcast_to(rows.reshape(*rows.shape[:3], -1), (*rows.shape[:3], 3))
    found = np.concatenate([run(inputs=row[None].copy())["classes"] for row in colour])
    if (wrong := np.abs(found - session.answer(rows)["probabilities"]).max(axis=1) > 1e-3).any():
        raise _mismatch("scores for MediaPipe", wrong)


def latencies_us(sessions: list[Session], row: np.ndarray) -> list[float]:
    """Each file's median time to classify one input. They take turns, to meet the same load."""
    row = sessions[0].fed(row)
    times: list[list[float]] = [[] for _ in sessions]
    deadline = time.perf_counter() + _TIMING_SECONDS
    while len(times[0]) <= _FEWEST_TIMINGS or time.perf_counter() < deadline:
        for session, own in zip(sessions, times, strict=True):
            start = time.perf_counter()
            session.classify(inputs=row)
            own.append(time.perf_counter() - start)
    return [float(np.median(own[1:]) * 1e6) for own in times]


def _has_near_tie(
    store: Store, embedding: np.ndarray, votes: Votes, row: int, slack: float
) -> bool:
    """Whether moving the query by a rounding error could change its answer."""
    if store.links is None:
        return bool((np.diff(votes.distances[row, :2]) <= slack).any())
    if store.rule.index == "forest":
        tallies = np.sort(np.bincount(store.class_indices[votes.voters[row]], votes.weights[row]))
        if (np.diff(tallies[-2:]) * votes.nearest_distances[row] <= 2 * slack).any():
            return True
    distances = np.linalg.norm(store.embeddings - embedding, axis=1)
    for root in store.links.roots:
        node = store.links.descend(store.embeddings, embedding[None], root)[0]
        while node >= 0:
            rivals = np.unique(store.links.examples[store.links.family(node)])
            if (np.diff(np.sort(distances[rivals])[:2]) <= slack).any():
                return True
            node = store.links.parents[node]
    return False


def _mismatch(what: str, wrong: np.ndarray) -> BoundaryError:
    return BoundaryError(
        f"The exported file's {what} differ from the Keras model's on {wrong.sum()} of "
        f"{len(wrong)} rows, so nothing was written. Look for a layer that is random at "
        "inference, or one that converts wrongly."
    )


class TrialRows(NamedTuple):
    """Inputs, their labels if they are fit to calibrate on, and what to call them."""

    inputs: Rows
    labels: np.ndarray | None
    name: str


def trial_rows(store: Store, data: object) -> TrialRows:
    """`data` if there is any. Stored examples would not do, as each always finds itself."""
    if data is not None:
        x, y = data if isinstance(data, tuple) and len(data) == 2 else (data, None)
        rows = with_labels(x, y, store.spec)[0]
        labels = None if rows.labels is None else as_labels(rows.labels, len(rows))
        if labels is None:
            return TrialRows(rows.inputs, None, "data")
        if held_out := held_out_part(store, dataclasses.replace(rows, labels=labels)):
            return TrialRows(held_out.inputs, held_out.labels, "data")
        _LOG.info("The model was trained on these rows, so they do not set the threshold.")
        return TrialRows(rows.inputs, None, "data")
    kind, random = kind_of(store.spec), np.random.default_rng(0)
    if kept := [example.input for example in store.examples if example.input is not None]:
        return TrialRows(
            _altered(kept, kind, random), None, "altered copies of the stored examples"
        )
    if kind.is_text:
        return TrialRows(
            np.array(list(map(str, store.classes)) or ["none"], object), None, "class names"
        )
    # Zero and one are valid as pixels, numbers, category codes and token ids alike.
    bits = random.integers(0, 2, (_RANDOM_ROWS, *store.spec.shape))
    return TrialRows(bits.astype(store.spec.dtype), None, "random inputs")


def _altered(inputs: list[np.ndarray], kind: Kind, random: np.random.Generator) -> np.ndarray:
    """Splicing leaves only values which the encoder can take, and puts many near a boundary."""
    copies = []
    for row in np.resize(random.permutation(len(inputs)), _ALTERED_ROWS).tolist():
        other = (row + random.integers(1, max(2, len(inputs)))) % len(inputs)
        copies.append(kind.spliced(inputs[row], inputs[other], random))
    return np.array(copies, kind.spec.dtype)


def _check_finite(values: np.ndarray) -> None:
    if not np.isfinite(values).all():
        raise BoundaryError(
            "The exported encoder gives NaN or infinity where the Keras model does not, so "
            "nothing was written. Try another setting of quantize."
        )
