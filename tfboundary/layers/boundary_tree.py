"""The Differentiable Boundary Tree loss (Zoran and others, 2017, arXiv:1702.08833)."""

from typing import Any

import keras
from keras import ops

from tfboundary.layers.batch_vote import BatchVote, BoundaryLayer
from tfboundary.layers.boundary_parents import LEFT_OUT, boundary_parents, descend, family
from tfboundary.layers.distances import Tensor, squared_distances


@keras.saving.register_keras_serializable(package="tfboundary")
class DifferentiableBoundaryTree(BoundaryLayer):
    """Turns a batch of embeddings and labels into the DBT loss.

    A boundary tree is grown from the batch's first `boundary_size` rows, and each later row
    descends it. The final node, its siblings and their parent vote with softmax(-d / sigma), and
    the loss is minus the log of the weight on the row's own class. The published formula also has
    a term for the path, which is the same for every class and cancels. A row whose class is not
    among its voters is left out of the mean.

    Args:
        boundary_size: N_b. A batch with no row to spare is split in half instead.
        sigma: The temperature of the softmax.
        squared: Whether d is the squared Euclidean distance.
        query_all: Whether the first rows are queries too, each kept out of its own descent.
        node_gradients: Whether gradients reach the tree's nodes (v2), or only the queries (v1).
        **kwargs: `loss_weight`, as for `DifferentiableBoundarySet`.

    >>> layer = tfb.layers.DifferentiableBoundaryTree(boundary_size=2)
    >>> loss = layer(np.array([[0.0], [2.0], [1.0]]), np.array([0, 1, 0]))
    >>> round(float(loss), 3)  # The query is midway between the classes: log 2.
    0.693
    """

    def __init__(
        self,
        boundary_size: int = 100,
        sigma: float = 1.0,
        squared: bool = False,
        query_all: bool = False,
        node_gradients: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(boundary_size, sigma, squared, query_all, **kwargs)
        self.node_gradients = node_gradients

    def grow(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        """[m] the parent of each of the first rows: -1 for the root, -2 for a row left out."""
        return boundary_parents(*self._among_candidates(*self._checked(embeddings, labels)))

    def vote(self, embeddings: Tensor, labels: Tensor, parents: Tensor | None = None) -> BatchVote:
        """Returns the nodes and their votes. Given `parents` from `grow`, it keeps that tree."""
        parents = self.grow(embeddings, labels) if parents is None else parents
        embeddings, labels = self._checked(embeddings, labels)
        count = ops.shape(parents)[0]
        nodes = embeddings[:count]
        squares = squared_distances(
            embeddings, nodes if self.node_gradients else ops.stop_gradient(nodes)
        )
        rows = ops.arange(ops.shape(embeddings)[0], dtype="int32")
        others = ops.not_equal(rows[:, None], rows[None, :count])
        stops = descend(ops.stop_gradient(squares), parents, others)
        # The root has no parent, so its own children vote with it.
        voters = family(ops.maximum(ops.take(parents, stops), 0), parents, others)
        return self._tally(squares, labels, ops.not_equal(parents, LEFT_OUT), voters)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "node_gradients": self.node_gradients}
