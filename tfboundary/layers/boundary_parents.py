"""The boundary-tree rule, inside the graph. A tree is each row's parent, an earlier row."""

from keras import ops

from tfboundary.layers.distances import Tensor

ROOT, LEFT_OUT = -1, -2


def boundary_parents(distances: Tensor, same_class: Tensor) -> Tensor:
    """The tree that the sequential rule grows from the rows in order, with no child limit.

    As in `boundary_mask`, every turn places all rows by the last turn's tree, and the one fixed
    point is the sequential result.

    Args:
        distances: [n, n] finite distances, plain or squared. Ties go to the earlier row.
        same_class: [n, n] whether two rows share a label.

    Returns:
        [n] each row's parent, or `ROOT`, or `LEFT_OUT`.
    """
    count = ops.shape(distances)[0]
    rows = ops.arange(count, dtype="int32")
    earlier = rows[None, :] < rows[:, None]
    alone = ops.cast(ops.where(ops.equal(rows, 0), ROOT, LEFT_OUT), "int32")

    def revise(parents: Tensor, _: Tensor) -> tuple[Tensor, Tensor]:
        stops = descend(distances, parents, earlier)
        right = ops.take_along_axis(same_class, stops[:, None], axis=1)[:, 0]
        revised = ops.reshape(ops.where(right, alone, stops), ops.shape(parents))
        return revised, ops.any(ops.not_equal(revised, parents))

    start = (alone, ops.convert_to_tensor(True))
    return ops.while_loop(lambda _, changed: changed, revise, start, maximum_iterations=count)[0]


def descend(distances: Tensor, parents: Tensor, reachable: Tensor) -> Tensor:
    """[n] the node at which each query stops, given [n, m] distances and a mask of the nodes."""

    def step(nodes: Tensor, _: Tensor) -> tuple[Tensor, Tensor]:
        choices = family(nodes, parents, reachable)
        moved = ops.cast(ops.argmin(ops.where(choices, distances, float("inf")), axis=1), "int32")
        moved = ops.reshape(moved, ops.shape(nodes))
        return moved, ops.any(ops.not_equal(moved, nodes))

    start = (ops.zeros_like(distances[:, 0], "int32"), ops.convert_to_tensor(True))
    deepest = ops.shape(distances)[1]
    return ops.while_loop(lambda _, moving: moving, step, start, maximum_iterations=deepest)[0]


def family(nodes: Tensor, parents: Tensor, reachable: Tensor) -> Tensor:
    """[n, m] marks each of the [n] nodes and its reachable children."""
    itself = ops.equal(ops.arange(ops.shape(parents)[0], dtype="int32")[None, :], nodes[:, None])
    children = ops.equal(parents[None, :], nodes[:, None])
    return ops.logical_or(itself, ops.logical_and(children, reachable))
