"""The boundary-set rule, inside the graph."""

from keras import ops

from tfboundary.layers.distances import Tensor

_NONE = float(1 << 30)


def boundary_mask(distances: Tensor, same_class: Tensor) -> Tensor:
    """Which rows the sequential rule keeps: the first, and each that the kept so far get wrong.

    Rather than taking a turn for each row, every turn decides all rows from the last turn's
    answer. A row depends only on earlier rows, so the right prefix grows each turn, and the one
    fixed point is the sequential result. It takes about five turns on real batches.

    Args:
        distances: [n, n] finite, symmetric distances, plain or squared. Ties go to the earlier row.
        same_class: [n, n] whether two rows share a label.

    Returns:
        [n] booleans.
    """
    count = ops.shape(distances)[0]
    rows = ops.arange(count, dtype="int32")
    # Down each column, so that the minima run over the first axis, which a CPU vectorises.
    from_earlier = ops.where(rows[:, None] < rows[None, :], distances, float("inf"))
    # The least of these is the earliest row's, and is odd if that row has the column's class.
    verdicts = ops.cast(2 * rows[:, None] + ops.cast(same_class, "int32"), "float32")

    def revise(kept: Tensor, _: Tensor) -> tuple[Tensor, Tensor]:
        from_kept = ops.where(kept[:, None], from_earlier, float("inf"))
        is_nearest = ops.equal(from_kept, ops.min(from_kept, axis=0))
        verdict = ops.cast(ops.min(ops.where(is_nearest, verdicts, _NONE), axis=0), "int32")
        revised = ops.logical_or(ops.equal(rows, 0), ops.equal(verdict % 2, 0))
        revised = ops.reshape(revised, ops.shape(kept))
        return revised, ops.any(ops.not_equal(revised, kept))

    start = (ops.greater_equal(rows, 0), ops.convert_to_tensor(True))
    return ops.while_loop(lambda _, changed: changed, revise, start, maximum_iterations=count)[0]
