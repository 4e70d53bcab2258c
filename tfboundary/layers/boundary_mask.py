"""The boundary-set rule, inside the graph."""

from keras import ops

from tfboundary.layers.distances import Tensor


def boundary_mask(distances: Tensor, same_class: Tensor) -> Tensor:
    """Which rows the sequential rule keeps: the first, and each that the kept so far get wrong.

    Rather than taking a turn for each row, every turn decides all rows from the last turn's
    answer. A row depends only on earlier rows, so the right prefix grows each turn, and the one
    fixed point is the sequential result. It takes about five turns on real batches.

    Args:
        distances: [n, n] finite distances, plain or squared. Ties go to the earlier row.
        same_class: [n, n] whether two rows share a label.

    Returns:
        [n] booleans.
    """
    count = ops.shape(distances)[0]
    rows = ops.arange(count, dtype="int32")
    to_earlier = ops.where(rows[None, :] < rows[:, None], distances, float("inf"))
    is_first = ops.equal(rows, 0)

    def revise(kept: Tensor, _: Tensor) -> tuple[Tensor, Tensor]:
        nearest = ops.argmin(ops.where(kept[None, :], to_earlier, float("inf")), axis=1)
        right = ops.take_along_axis(same_class, nearest[:, None], axis=1)[:, 0]
        revised = ops.reshape(ops.logical_or(is_first, ops.logical_not(right)), ops.shape(kept))
        return revised, ops.any(ops.not_equal(revised, kept))

    start = (ops.greater_equal(rows, 0), ops.convert_to_tensor(True))
    return ops.while_loop(lambda _, changed: changed, revise, start, maximum_iterations=count)[0]
