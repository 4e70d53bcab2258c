"""Answers together with the stored examples behind them."""

import dataclasses
from typing import Any, SupportsIndex, overload

import numpy as np

from tfboundary.classifier import explanation_text
from tfboundary.classifier.answer import Answer, Neighbor
from tfboundary.classifier.votes import Votes
from tfboundary.errors import BoundaryError
from tfboundary.paths import PathLike, check_ending, write_atomically
from tfboundary.store.store import Store, StoredExample


@dataclasses.dataclass(frozen=True)
class Explanation(Answer):
    """One answer and its reasons. It prints as text, and shows as a picture in a notebook.

    Attributes:
        label: The class chosen.
        confidence: Its probability.
        unknown: Whether the nearest voter is beyond the model's threshold.
        neighbors: Exactly the voters, nearest first. Their weights sum to the probabilities.
        runner_up: The nearest example of the class that came second; None with a single class.
        path: For a tree, the ids of the examples from the root to the answer. Otherwise None.
        source: The query's file name or row, if it has one.
        input: The query as the model saw it.
        spec: What the input is.

    >>> (answer,) = model.explain(x[:1])
    >>> answer.label, answer.unknown, len(answer.neighbors)
    (0, False, 5)
    """

    def __str__(self) -> str:
        return explanation_text.describe(self)

    def _repr_png_(self) -> bytes | None:
        return Explanations([self])._repr_png_()

    def save(self, path: PathLike) -> None:
        """Draws the query beside its neighbours, as a PNG file. This needs Pillow."""
        Explanations([self]).save(path)


class Explanations(list[Explanation]):
    """One `Explanation` an input. A long list prints and draws its first few, and says so.

    >>> answers = model.explain(x[:10])
    >>> answers[:3].save("why.png")
    """

    @overload
    def __getitem__(self, index: SupportsIndex, /) -> Explanation: ...

    @overload
    def __getitem__(self, index: slice, /) -> "Explanations": ...

    def __getitem__(self, index: SupportsIndex | slice, /) -> "Explanation | Explanations":
        if isinstance(index, slice):
            return Explanations(super().__getitem__(index))
        return super().__getitem__(index)

    def __str__(self) -> str:
        return explanation_text.describe_all(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        # IPython would otherwise keep the repr of every item in the notebook.
        printer.text(str(self))

    def _repr_png_(self) -> bytes | None:
        try:
            return self._png(limit=8)
        except BoundaryError:
            return None  # The notebook falls back to text.

    def save(self, path: PathLike) -> None:
        """Draws the first 32 explanations, one below another, as a PNG file. This needs Pillow."""
        check_ending(path, ".png")
        write_atomically(path, self._png(limit=32))

    def _png(self, limit: int) -> bytes:
        if not self:
            raise BoundaryError("There are no explanations to draw.")
        try:
            from tfboundary.classifier import explanation_picture
        except ImportError as error:
            raise BoundaryError("Drawing needs Pillow: pip install pillow.") from error
        return explanation_picture.draw_png(self, limit)


def explain_row(
    store: Store, votes: Votes, row: int, query: np.ndarray, source: str | None
) -> Explanation:
    """Spells out one row of `votes`. It has no runner-up if only one class voted."""
    distances: dict[int, float] = {}
    weights: dict[int, float] = {}
    for voter, distance, weight in zip(
        votes.voters[row].tolist(),
        votes.distances[row].tolist(),
        votes.weights[row].tolist(),
        strict=True,
    ):
        if voter >= 0:
            distances[voter] = distance
            weights[voter] = weights.get(voter, 0.0) + weight
    # A set's or tree's voters are in order already, with ties settled as the rule settled them.
    order = sorted(weights) if store.rule.index == "forest" else weights
    neighbors = tuple(
        _neighbor(store.examples[voter], distances[voter], weights[voter])
        for voter in sorted(order, key=distances.__getitem__)
    )
    label = store.classes[votes.winners[row]].item()
    rivals = [neighbor for neighbor in neighbors if neighbor.label != label]
    passed: tuple[StoredExample, ...] = ()
    if store.rule.index == "tree" and store.links is not None:
        passed = tuple(store.examples[place] for place in store.links.path(votes.stops[row]))
    return Explanation(
        label=label,
        confidence=float(votes.confidences[row]),
        unknown=bool(store.rule.is_beyond(neighbors[0].distance)),
        neighbors=neighbors,
        runner_up=max(
            rivals, key=lambda r: sum(n.weight for n in rivals if n.label == r.label), default=None
        ),
        path=tuple(example.id for example in passed) or None,
        source=source,
        input=query,
        spec=store.spec,
        _path_examples=passed,
    )


def with_nearest_rival(
    explanation: Explanation, store: Store, embedding: np.ndarray
) -> Explanation:
    """Gives a unanimous answer the nearest example of any other class as its runner-up."""
    distances = np.linalg.norm(store.embeddings - embedding, axis=1)
    distances[store.classes[store.class_indices] == explanation.label] = np.inf
    if np.isinf(distances.min()):
        return explanation
    rival = _neighbor(store.examples[distances.argmin()], float(distances.min()), 0.0)
    return dataclasses.replace(explanation, runner_up=rival)


def _neighbor(example: StoredExample, distance: float, weight: float) -> Neighbor:
    return Neighbor(example.id, example.label, example.source, distance, weight, example)
