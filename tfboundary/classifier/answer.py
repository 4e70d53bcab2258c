"""The facts of one answer, from which its text and its picture are made."""

import dataclasses
from typing import Any

import numpy as np

from tfboundary.classifier.where import Where
from tfboundary.data.labels import Label
from tfboundary.data.spec import InputSpec
from tfboundary.data.windows import span_of
from tfboundary.store.store import StoredExample


def text_field(raw_input: object) -> dict[str, str]:
    """What JSON says of an input: nothing, unless it is text."""
    return {"text": raw_input} if isinstance(raw_input, str) else {}


@dataclasses.dataclass(frozen=True)
class Neighbor:
    """A stored example as one query sees it.

    Attributes:
        id: The example's id.
        label: Its class.
        source: Its file name or row, if kept.
        distance: From the query, in the embedding.
        weight: Its share of the vote.
        example: The example itself, with its raw input or thumbnail.

    >>> stored = model.examples[0]
    >>> model.explain(stored.input)[0].neighbors[0].id == stored.id
    True
    """

    id: int
    label: Label
    source: str | None
    distance: float
    weight: float
    example: StoredExample = dataclasses.field(repr=False, compare=False)

    def to_json(self) -> dict[str, Any]:
        keys = "id", "label", "source", "distance", "weight"
        return {key: getattr(self, key) for key in keys} | text_field(self.example.input)


@dataclasses.dataclass(frozen=True)
class Answer:
    """`Explanation` describes these fields."""

    label: Label
    confidence: float
    unknown: bool
    neighbors: tuple[Neighbor, ...]
    runner_up: Neighbor | None
    path: tuple[int, ...] | None
    source: str | None
    input: np.ndarray = dataclasses.field(repr=False, compare=False)
    spec: InputSpec = dataclasses.field(repr=False, compare=False)
    where: Where | None = dataclasses.field(default=None, repr=False, compare=False)
    _path_examples: tuple[StoredExample, ...] = dataclasses.field(
        default=(), repr=False, compare=False
    )
    # In a set, the answered class's nearest examples. A tree or forest has met only its voters.
    _shown: tuple[Neighbor, ...] = dataclasses.field(default=(), repr=False, compare=False)

    @property
    def _shows_unlike(self) -> bool:
        """Where there is one class, what matters is what departs from it."""
        return self.unknown or self.runner_up is None

    @property
    def _where_title(self) -> str:
        return "Where unlike" if self._shows_unlike else "Where alike"

    @property
    def _heat(self) -> np.ndarray | None:
        """The map to draw, from 0 at its mean to 1 at its peak. A known input's is kept faint."""
        if self.where is None:
            return None
        shares = self.where.unlike if self._shows_unlike else self.where.like
        excess = np.maximum(shares - shares.mean(), 0)
        return (
            excess / (excess.max() or 1) * (0.5 if self._shows_unlike and not self.unknown else 1)
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "input": self.source,
            **span_of(self.source),
            **text_field(self.input),
            "label": self.label,
            "confidence": self.confidence,
            "unknown": self.unknown,
            "neighbors": [neighbor.to_json() for neighbor in self.neighbors],
            "runner_up": self.runner_up and self.runner_up.to_json(),
            "path": self.path and list(self.path),
        }
