"""Euclidean distances between rows, with gradients that stay finite."""

from typing import Any

from keras import ops

Tensor = Any

_LARGEST_EXPONENT = 20.0
_SMALLEST_SQUARE = 1e-12
_EXCLUDED, _LOST_BESIDE_ONE = -1e30, 1e-12
_MOST_DIFFERENCES = 1 << 22


def bounded(embeddings: Tensor) -> Tensor:
    """In float32, and shrunk by a power of two if squaring could otherwise overflow.

    Beyond 2**20 a softmax over distances is saturated, so only their order still matters.
    """
    embeddings = ops.cast(embeddings, "float32")
    largest = ops.maximum(ops.max(ops.abs(ops.stop_gradient(embeddings))), 1.0)
    excess = ops.maximum(ops.ceil(ops.log2(largest)) - _LARGEST_EXPONENT, 0.0)
    return embeddings * ops.exp2(-excess)


def squared_distances(rows: Tensor, others: Tensor) -> Tensor:
    """[n, m] by one matrix product: fast, but rounded."""
    # Far from the origin, the product would lose the differences to cancellation.
    centre = ops.stop_gradient(ops.mean(others, axis=0))
    rows, others = rows - centre, others - centre
    norms = ops.sum(rows * rows, axis=1)[:, None] + ops.sum(others * others, axis=1)[None, :]
    return ops.relu(norms + ops.matmul(rows, ops.transpose(-2.0 * others)))


def mutual_squared_distances(rows: Tensor, count: int) -> Tensor:
    """[n, n] among at most `count` rows.

    They come from differences, so that equal distances tie, unless that would dominate the step.
    """
    if count**2 * rows.shape[1] > _MOST_DIFFERENCES:
        return squared_distances(rows, rows)
    columns = ops.transpose(rows)
    return ops.sum(ops.square(columns[:, :, None] - columns[:, None, :]), axis=0)


def safe_sqrt(squares: Tensor) -> Tensor:
    """A square root whose gradient at zero is zero rather than infinite."""
    return ops.sqrt(ops.maximum(squares, _SMALLEST_SQUARE))


def masked_logsumexp(logits: Tensor, mask: Tensor) -> Tensor:
    """[n] over each row's masked-in entries. A row with none comes out hugely negative."""
    logits = ops.where(mask, logits, _EXCLUDED)
    largest = ops.stop_gradient(ops.max(logits, axis=1))
    return largest + ops.log(ops.sum(ops.exp(logits - largest[:, None]), axis=1))


def masked_softmax(logits: Tensor, mask: Tensor) -> Tensor:
    """[n, m] over each row's masked-in entries, and zero elsewhere."""
    powers, total = masked_powers(logits, mask)
    return powers * (1 / total)[:, None]


def masked_powers(logits: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """The [n, m] numerators of `masked_softmax`, and its [n] denominators, which are never zero."""
    logits = ops.where(mask, logits, _EXCLUDED)
    largest = ops.stop_gradient(ops.max(logits, axis=1, keepdims=True))
    # The floor leaves a row with nothing masked in at zero.
    powers = ops.exp(logits - ops.maximum(largest, _EXCLUDED / 2))
    return powers, ops.sum(powers, axis=1) + _LOST_BESIDE_ONE
