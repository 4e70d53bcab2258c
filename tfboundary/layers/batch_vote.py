"""What the boundary-set and boundary-tree losses share: a softmax vote within a batch."""

from typing import Any, NamedTuple

import keras
from keras import ops

from tfboundary.errors import BoundaryError, DataError
from tfboundary.layers.distances import (
    Tensor,
    bounded,
    masked_logsumexp,
    masked_softmax,
    mutual_squared_distances,
    safe_sqrt,
)

# Up to this share of the candidates, picking out a row's classmates is quicker than masking them.
_SPARSE_SHARE = 0.25


class BatchVote(NamedTuple):
    """How the boundary set or tree of a batch votes on its n rows. The first m rows are candidates.

    Attributes:
        members: [m] whether each candidate is in the set or the tree.
        distances: [n, m] the plain distance from each row to each candidate.
        logits: [n, m] minus d over sigma.
        others: [n, m] whether a candidate is another row.
        places: [n, k] the candidates that may be each row's classmates. None for all, so k = m.
        classmates: [n, k] whether each of those is another row of the same class.
        classmate_distances: [n, k] the distances to them, and `classmate_logits` their logits.
        weights: [n, m] each voter's share of the vote on a row, never on itself.
        counted: [n] 1.0 for a query whose class has a voter, and otherwise 0.0.
        losses: [n] the cross-entropy of each counted query, and otherwise 0.0.
    """

    members: Tensor
    distances: Tensor
    logits: Tensor
    others: Tensor
    places: Tensor | None
    classmates: Tensor
    classmate_distances: Tensor
    classmate_logits: Tensor
    weights: Tensor
    counted: Tensor
    losses: Tensor

    def of_classmates(self, pairs: Tensor) -> Tensor:
        """[n, k] from an [n, m] matrix, the entries that `classmates` speaks of."""
        return _at(pairs, self.places)

    def mean(self, losses: Tensor, sample_weight: Tensor | None = None) -> Tensor:
        """The mean of per-row losses over the counted queries."""
        if sample_weight is not None:
            losses = losses * ops.reshape(ops.cast(sample_weight, "float32"), (-1,))
        return ops.sum(losses * self.counted) / ops.maximum(ops.sum(self.counted), 1.0)


class BoundaryLayer(keras.layers.Layer):
    """A loss in which some of a batch's first rows vote on the others. A subclass says which."""

    largest_class: int | None = None
    """The most rows that a batch has of one class, if that is known. It only saves work."""

    def __init__(
        self,
        boundary_size: int = 100,
        sigma: float = 1.0,
        squared: bool = False,
        query_all: bool = False,
        *,
        loss_weight: float = 1.0,
        **kwargs: Any,
    ) -> None:
        # Half-precision distances tie and overflow, whatever the rest of the model uses.
        super().__init__(**{**kwargs, "dtype": "float32"})
        if boundary_size < 1 or boundary_size != int(boundary_size):
            raise BoundaryError(f"boundary_size must be a positive integer, found {boundary_size}.")
        if not 0 < sigma < float("inf"):
            raise BoundaryError(f"sigma must be a positive number, found {sigma}.")
        if not 0 <= loss_weight < float("inf"):
            raise BoundaryError(f"loss_weight must be zero or more, found {loss_weight}.")
        self.loss_weight = float(loss_weight)
        self.boundary_size = int(boundary_size)
        self.sigma = float(sigma)
        self.squared = squared
        self.query_all = query_all

    def call(
        self, embeddings: Tensor, labels: Tensor, sample_weight: Tensor | None = None
    ) -> Tensor:
        """Returns the scalar loss for [n, width] embeddings and [n] integer or one-hot labels."""
        vote = self.vote(embeddings, labels)
        loss = vote.mean(vote.losses, sample_weight)
        if self.loss_weight:
            self.add_loss(self.loss_weight * loss)
        return loss

    def vote(self, embeddings: Tensor, labels: Tensor) -> BatchVote:
        """Builds the batch's boundary set or tree, and returns its members and their votes."""
        raise NotImplementedError

    def _checked(self, embeddings: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        embeddings, labels = ops.convert_to_tensor(embeddings), _label_vector(labels)
        _check_shapes(embeddings.shape, labels.shape)
        return bounded(embeddings), labels

    def _among_candidates(
        self, embeddings: Tensor, labels: Tensor, rounded: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """[m, m] each: squared distances, and whether two candidates share a label."""
        count = self._candidate_count(ops.shape(embeddings)[0])
        squares = mutual_squared_distances(embeddings[:count], self.boundary_size, rounded)
        return ops.stop_gradient(squares), ops.equal(labels[:count, None], labels[None, :count])

    def _tally(self, squares: Tensor, labels: Tensor, members: Tensor, voters: Tensor) -> BatchVote:
        """The vote, from [n, m] squared distances and a mask of who votes on each row."""
        rows, count = ops.arange(ops.shape(squares)[0], dtype="int32"), ops.shape(squares)[1]
        others = ops.not_equal(rows[:, None], rows[None, :count])
        places, classmates = self._classmates(labels, count, others)
        distances, logits = own_distances, own_logits = self._measured(squares)
        if places is not None:
            own_distances, own_logits = self._measured(_at(squares, places))
        voters = ops.logical_and(voters, others)
        allies = ops.logical_and(_at(voters, places), classmates)
        counted = ops.any(allies, axis=1)
        if not self.query_all:
            counted = ops.logical_and(counted, rows >= count)
        losses = masked_logsumexp(logits, voters) - masked_logsumexp(own_logits, allies)
        losses = ops.where(counted, losses, 0.0)
        counted = ops.cast(counted, "float32")
        weights = masked_softmax(logits, voters)
        own = places, classmates, own_distances, own_logits
        return BatchVote(members, distances, logits, others, *own, weights, counted, losses)

    def _measured(self, squares: Tensor) -> tuple[Tensor, Tensor]:
        distances = safe_sqrt(squares)
        return distances, (squares if self.squared else distances) / -self.sigma

    def _classmates(self, labels: Tensor, count: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
        """A vote's `places` and `classmates`."""
        if not self.largest_class or self.largest_class > _SPARSE_SHARE * self.boundary_size:
            return None, ops.logical_and(ops.equal(labels[:, None], labels[None, :count]), others)
        order = ops.argsort(labels[:count])
        ranks = ops.searchsorted(ops.take(labels, order), labels)[:, None]
        ranks += ops.arange(self.largest_class, dtype=ranks.dtype)
        places = ops.take(order, ops.minimum(ranks, count - 1))
        is_alike = ops.logical_and(
            ops.equal(ops.take(labels, places), labels[:, None]), ranks < count
        )
        return places, ops.logical_and(is_alike, _at(others, places))

    def _candidate_count(self, batch: int | Tensor) -> int | Tensor:
        if isinstance(batch, int):
            return self.boundary_size if batch > self.boundary_size else (batch + 1) // 2
        return ops.where(batch > self.boundary_size, self.boundary_size, (batch + 1) // 2)

    def compute_output_spec(
        self, embeddings: Tensor, labels: Tensor, sample_weight: Tensor | None = None
    ) -> keras.KerasTensor:
        return keras.KerasTensor((), "float32")

    def get_config(self) -> dict[str, Any]:
        options = ("boundary_size", "sigma", "squared", "query_all", "loss_weight")
        return {**super().get_config(), **{name: getattr(self, name) for name in options}}


def _at(pairs: Tensor, places: Tensor | None) -> Tensor:
    if places is None:
        return pairs
    count, width = ops.shape(pairs)
    return ops.take(ops.reshape(pairs, (-1,)), width * ops.arange(count)[:, None] + places)


def _label_vector(labels: Tensor) -> Tensor:
    labels = ops.convert_to_tensor(labels)
    if len(labels.shape) != 2:
        return labels
    return labels[:, 0] if labels.shape[1] == 1 else ops.argmax(labels, axis=1)


def _check_shapes(embeddings: Any, labels: Any) -> None:
    ranks_fit = len(embeddings) == 2 and len(labels) == 1 and embeddings[1] is not None
    if not ranks_fit or len({embeddings[0], labels[0]} - {None}) > 1 or embeddings[0] == 0:
        raise DataError(
            "Expected embeddings of shape [n, width] and labels of shape [n], with n above 0, "
            f"found {tuple(embeddings)} and {tuple(labels)}."
        )
