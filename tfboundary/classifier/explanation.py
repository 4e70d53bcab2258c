"""Answers together with the stored examples behind them."""

import dataclasses
from typing import Any, SupportsIndex, overload

import numpy as np

from tfboundary.classifier import explanation_text
from tfboundary.classifier.answer import Answer, Neighbor
from tfboundary.classifier.votes import Votes, distances_to_all, vote
from tfboundary.classifier.where import Pooling
from tfboundary.errors import BoundaryError
from tfboundary.paths import PathLike, check_ending, write_atomically
from tfboundary.store.store import Store, StoredExample

CLASSMATES = 4


class Explanation(Answer):
    """One answer and its reasons. It prints as text, and shows as a picture in a notebook.

    Attributes:
        label: The class chosen.
        confidence: Its probability.
        unknown: Whether the nearest voter is beyond the model's threshold.
        neighbors: Nearest first. Under the centre rule, examples of the class chosen, whose weights
            sum to its probability. Otherwise the voters, whose weights sum to the probabilities.
        runner_up: The nearest example of the class that came second; None with a single class.
        path: For a tree, the ids of the examples from the root to the answer. Otherwise None.
        source: The query's file name or row, if it has one.
        input: The query as the model saw it.
        spec: What the input is.
        where: If asked for, the maps `like` and `unlike`, which have a value for each pixel.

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


def explain(
    store: Store,
    inputs: np.ndarray,
    embeddings: np.ndarray,
    sources: list[str | None],
    pooling: Pooling | None = None,
) -> list[Explanation]:
    distances = distances_to_all(store, embeddings)
    votes = vote(store, embeddings, distances)
    answers = []
    for row, (query, source) in enumerate(zip(inputs, sources, strict=True)):
        answer = _explain_row(store, votes, row, distances[row], query, source)
        if pooling:
            first = answer.neighbors[0]
            shown = int(np.searchsorted(store.ids, first.id))
            where = pooling.where(store, query, embeddings[row], shown, first.distance)
            answer = dataclasses.replace(answer, where=where)
        answers.append(answer)
    return answers


def _explain_row(
    store: Store, votes: Votes, row: int, distances: np.ndarray, query: Any, source: str | None
) -> Explanation:
    def neighbor(place: int, weight: float) -> Neighbor:
        each = store.examples[place]
        return Neighbor(each.id, each.label, each.source, float(distances[place]), weight, each)

    weights: dict[int, float] = {}
    for voter, weight in zip(votes.voters[row].tolist(), votes.weights[row].tolist(), strict=True):
        if voter >= 0:
            weights[voter] = weights.get(voter, 0.0) + weight
    # A set's or tree's voters are in order already, with ties settled as the rule settled them.
    order = sorted(weights) if store.rule.index == "forest" else weights
    voters = tuple(neighbor(at, weights[at]) for at in sorted(order, key=distances.__getitem__))

    is_mate, confidence = store.class_indices == votes.winners[row], float(votes.confidences[row])
    mates, others = np.flatnonzero(is_mate), np.flatnonzero(~is_mate)
    mates = mates[np.argsort(distances[mates], kind="stable")[:CLASSMATES]]
    label = store.examples[mates[0]].label
    rivals = [voter for voter in voters if voter.label != label]
    if not rivals and len(others):
        rivals = [neighbor(others[distances[others].argmin()], 0.0)]
    shares = np.exp((distances[mates[0]] - distances[mates]) / store.rule.temperature)
    classmates = tuple(map(neighbor, mates.tolist(), (confidence * shares / shares.sum()).tolist()))

    passed: tuple[StoredExample, ...] = ()
    if store.rule.index == "tree" and store.links is not None:
        passed = tuple(store.examples[place] for place in store.links.path(votes.stops[row]))
    return Explanation(
        label=label,
        confidence=confidence,
        unknown=bool(store.rule.is_beyond(voters[0].distance)),
        neighbors=classmates if store.centres else voters,
        runner_up=max(
            rivals, key=lambda r: sum(n.weight for n in rivals if n.label == r.label), default=None
        ),
        path=tuple(example.id for example in passed) or None,
        source=source,
        input=query,
        spec=store.spec,
        _path_examples=passed,
        _shown=classmates if store.links is None else voters,
    )
