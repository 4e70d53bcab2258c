"""The Differentiable Boundary Set loss (Adikari and Draper, 2019, arXiv:1810.11165)."""

import keras
from keras import ops

from tfboundary.layers.batch_vote import BatchVote, BoundaryLayer
from tfboundary.layers.boundary_mask import boundary_mask
from tfboundary.layers.distances import Tensor, squared_distances


@keras.saving.register_keras_serializable(package="tfboundary")
class DifferentiableBoundarySet(BoundaryLayer):
    """Turns a batch of embeddings and labels into the DBS loss.

    The boundary set S is built from the batch's first `boundary_size` rows. Each later row is a
    query with weights w = softmax(-d / sigma) over its distances d to S, and its loss is minus
    the log of the weight on its own class. The choice of S is not differentiated; gradients reach
    both the queries and S. A query whose class is not in S has nothing to move towards, and is
    left out of the mean.

    Calling the layer returns the mean loss, and also adds it to the losses of an enclosing model.

    >>> layer = tfb.layers.DifferentiableBoundarySet(boundary_size=2)
    >>> embeddings = keras.ops.array([[0.0], [3.0], [1.0]])
    >>> round(float(layer(embeddings, keras.ops.array([7, 8, 7]))), 4)  # log(1 + exp(1 - 2))
    0.3133

    Args:
        boundary_size: N_b. A batch with no row to spare is split in half instead.
        sigma: The temperature of the softmax.
        squared: Whether d is the squared Euclidean distance.
        query_all: Whether the first rows are queries too, each against S without itself.
        loss_weight: Scales what is added to the enclosing model's losses, not what is returned.
    """

    def vote(self, embeddings: Tensor, labels: Tensor) -> BatchVote:
        """Builds the batch's boundary set, and returns its members and their votes."""
        embeddings, labels = self._checked(embeddings, labels)
        count = self._candidate_count(ops.shape(embeddings)[0])
        squares = squared_distances(embeddings, embeddings[:count])
        members = boundary_mask(*self._among_candidates(embeddings, labels, squares[:count]))
        return self._tally(squares, labels, members, members[None, :])
