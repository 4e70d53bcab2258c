"""What a model remembers of its training, so that no later step needs a file beside it."""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfboundary.data.examples import Examples, Rows, bytes_of, chunks
from tfboundary.data.labels import as_labels

# Of more rows than this, a sample is remembered.
_MOST_DIGESTS, _MOST_ANSWERS = 4_096, 2_000


class Answers(NamedTuple):
    """Held-out rows' distances to their nearest voters, and which were answered rightly."""

    nearest: np.ndarray
    right: np.ndarray

    def sampled(self) -> "Answers":
        rows = np.random.default_rng(0).permutation(len(self.right))[:_MOST_ANSWERS]
        return Answers(self.nearest[rows].astype(np.float32), self.right[rows])


@dataclasses.dataclass(frozen=True, eq=False)
class History:
    """Recognises the rows that a model was trained on, and holds its answers on other rows.

    Attributes:
        digests: The lowest of the training rows' digests, sorted. Since a digest is as good as
            random, these are a sample for which any row can be tested.
        source: One digest of all the rows of their source, in any order.
        answers: What the threshold was last set by.
        curves: Each figure's value by epoch, if `train` took steps. None where it has none.
    """

    digests: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, np.uint64))
    source: str | None = None
    answers: Answers | None = None
    curves: Mapping[str, Sequence[Any]] = dataclasses.field(default_factory=dict)

    def trained_on(self, digests: np.ndarray, source: np.ndarray) -> "History":
        """After training on the rows with these digests, which are some of a source's."""
        return History(np.union1d(self.digests, digests)[:_MOST_DIGESTS], _joint_digest(source))

    def with_curves(self, curves: Mapping[str, Sequence[float | None]]) -> "History":
        """To as many digits as a plot can show, and as JSON can hold them."""

        def short(value: float | None) -> float | None:
            return None if value is None or not math.isfinite(value) else float(f"{value:.4g}")

        return dataclasses.replace(self, curves={k: [*map(short, v)] for k, v in curves.items()})

    def stripped(self) -> "History":
        """With nothing by which a single row could be tested."""
        return History(source=self.source, curves=self.curves)

    def recognise(self, digests: np.ndarray) -> tuple[np.ndarray, float]:
        """Which rows are known to have been trained on, and about what share of them all was."""
        is_known = np.isin(digests, self.digests)
        if not len(self.digests):
            return is_known, float(_joint_digest(digests) == self.source)
        is_sample = len(self.digests) == _MOST_DIGESTS
        tested = np.sum(digests <= self.digests[-1]) if is_sample else len(digests)
        return is_known, float(is_known.sum() / max(tested, 1))


def input_digest(row: np.ndarray | str) -> str:
    """Recognises an input again, under any id."""
    import hashlib  # It loads OpenSSL, which slows a cold start.

    return hashlib.blake2b(bytes_of(row), digest_size=8).hexdigest()


def input_digests(inputs: Rows) -> list[str]:
    return [input_digest(row) for chunk in chunks(inputs) for row in chunk]


def row_digests(inputs: Rows) -> np.ndarray:
    return as_numbers(input_digests(inputs))


def digest_of(*splits: Examples) -> str:
    """Recognises labelled rows again. It changes with any input or label, and with their order."""
    import hashlib

    digest = hashlib.sha256()
    for examples in splits:
        labels = as_labels(examples.labels)  # The bytes of objects are only their addresses.
        digest.update(
            ascii(labels.tolist()).encode() if labels.dtype == object else labels.tobytes()
        )
        for chunk in chunks(examples.inputs):
            digest.update(bytes_of(chunk))
    return digest.hexdigest()[:32]


def as_numbers(digests: Iterable[str]) -> np.ndarray:
    return np.frombuffer(bytes.fromhex("".join(digests)), ">u8").astype(np.uint64)


def _joint_digest(digests: np.ndarray) -> str:
    return input_digest(np.sort(digests).astype("<u8"))
