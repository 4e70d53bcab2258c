"""The Differentiable Boundary Set loss (Adikari and Draper, 2019, arXiv:1810.11165)."""

from typing import Any, NamedTuple

import keras
from keras import ops

from tfboundary.errors import BoundaryError, DataError
from tfboundary.layers.boundary_mask import boundary_mask
from tfboundary.layers.distances import (
    Tensor,
    bounded,
    exact_squared_distances,
    masked_log_softmax,
    safe_sqrt,
    squared_distances,
)


class BatchVote(NamedTuple):
    """How the boundary set of a batch votes on its n rows. The first m rows are candidates.

    Attributes:
        members: [m] whether each candidate is in the boundary set.
        distances: [n, m] the plain distance from each row to each candidate.
        logits: [n, m] minus d over sigma.
        others: [n, m] whether a candidate is another row.
        classmates: [n, m] whether it is another row of the same class.
        weights: [n, m] each member's share of the vote on a row, never on itself.
        counted: [n] 1.0 for a query whose class has a member, and otherwise 0.0.
        losses: [n] the cross-entropy of each counted query, and otherwise 0.0.
    """

    members: Tensor
    distances: Tensor
    logits: Tensor
    others: Tensor
    classmates: Tensor
    weights: Tensor
    counted: Tensor
    losses: Tensor

    def mean(self, losses: Tensor, sample_weight: Tensor | None = None) -> Tensor:
        """The mean of per-row losses over the counted queries."""
        if sample_weight is not None:
            losses = losses * ops.reshape(ops.cast(sample_weight, "float32"), (-1,))
        return ops.sum(losses * self.counted) / ops.maximum(ops.sum(self.counted), 1.0)


@keras.saving.register_keras_serializable(package="tfboundary")
class DifferentiableBoundarySet(keras.layers.Layer):
    """Turns a batch of embeddings and labels into the DBS loss.

    The boundary set S is built from the batch's first `boundary_size` rows. Each later row is a
    query with weights w = softmax(-d / sigma) over its distances d to S, and its loss is minus
    the log of the weight on its own class. The choice of S is not differentiated; gradients reach
    both the queries and S. A query whose class is not in S has nothing to move towards, and is
    left out of the mean.

    Calling the layer returns the mean loss, and also adds it to the losses of an enclosing model.

    >>> layer = DifferentiableBoundarySet(boundary_size=2)
    >>> embeddings = keras.ops.array([[0.0], [3.0], [1.0]])
    >>> round(float(layer(embeddings, keras.ops.array([7, 8, 7]))), 4)  # log(1 + exp(1 - 2))
    0.3133

    Args:
        boundary_size: N_b. A batch with no row to spare is split in half instead.
        sigma: The temperature of the softmax.
        squared: Whether d is the squared Euclidean distance.
        query_all: Whether the first rows are queries too, each against S without itself.
    """

    def __init__(
        self,
        boundary_size: int = 100,
        sigma: float = 1.0,
        squared: bool = False,
        query_all: bool = False,
        **kwargs: Any,
    ) -> None:
        # Half-precision distances tie and overflow, whatever the rest of the model uses.
        super().__init__(**{**kwargs, "dtype": "float32"})
        if boundary_size < 1 or boundary_size != int(boundary_size):
            raise BoundaryError(f"boundary_size must be a positive integer, found {boundary_size}.")
        if not 0 < sigma < float("inf"):
            raise BoundaryError(f"sigma must be a positive number, found {sigma}.")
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
        self.add_loss(loss)
        return loss

    def vote(self, embeddings: Tensor, labels: Tensor) -> BatchVote:
        """Builds the batch's boundary set, and returns its members and their votes."""
        embeddings, labels = ops.convert_to_tensor(embeddings), _label_vector(labels)
        _check_shapes(embeddings.shape, labels.shape)
        embeddings = bounded(embeddings)
        rows = ops.arange(ops.shape(embeddings)[0], dtype="int32")
        count = self._candidate_count(ops.shape(embeddings)[0])
        candidates = embeddings[:count]
        same_class = ops.equal(labels[:, None], labels[None, :count])
        members = boundary_mask(
            exact_squared_distances(ops.stop_gradient(candidates), self.boundary_size),
            same_class[:count],
        )
        squares = squared_distances(embeddings, candidates)
        distances = safe_sqrt(squares)
        logits = (squares if self.squared else distances) / -self.sigma
        others = ops.not_equal(rows[:, None], rows[None, :count])
        classmates = ops.logical_and(same_class, others)
        log_weights = masked_log_softmax(logits, ops.logical_and(members[None, :], others))
        counted = ops.any(ops.logical_and(classmates, members[None, :]), axis=1)
        if not self.query_all:
            counted = ops.logical_and(counted, rows >= count)
        on_own_class = ops.logsumexp(ops.where(classmates, log_weights, -1e30), axis=1)
        losses = ops.where(counted, -on_own_class, 0.0)
        counted = ops.cast(counted, "float32")
        weights = ops.exp(log_weights)
        return BatchVote(members, distances, logits, others, classmates, weights, counted, losses)

    def _candidate_count(self, batch: int | Tensor) -> int | Tensor:
        if isinstance(batch, int):
            return self.boundary_size if batch > self.boundary_size else (batch + 1) // 2
        return ops.where(batch > self.boundary_size, self.boundary_size, (batch + 1) // 2)

    def compute_output_spec(
        self, embeddings: Tensor, labels: Tensor, sample_weight: Tensor | None = None
    ) -> keras.KerasTensor:
        return keras.KerasTensor((), "float32")

    def get_config(self) -> dict[str, Any]:
        options = ("boundary_size", "sigma", "squared", "query_all")
        return {**super().get_config(), **{name: getattr(self, name) for name in options}}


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
