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


def mutual_squared_distances(rows: Tensor, count: int, rounded: Tensor | None = None) -> Tensor:
    """[n, n] among at most `count` rows. `rounded` is their `squared_distances`, if at hand.

    They come from differences, so that equal distances tie, unless that would dominate the step.
    """
    if count**2 * rows.shape[1] > _MOST_DIFFERENCES:
        return squared_distances(rows, rows) if rounded is None else rounded
    columns = ops.transpose(rows)
    return ops.sum(ops.square(columns[:, :, None] - columns[:, None, :]), axis=0)


def safe_sqrt(squares: Tensor) -> Tensor:
    """A square root whose gradient at zero is zero rather than infinite."""
    return ops.sqrt(ops.maximum(squares, _SMALLEST_SQUARE))


def masked_logsumexp(logits: Tensor, mask: Tensor) -> Tensor:
    """[n] over each row's masked-in entries. A row with none comes out hugely negative."""
    largest = _largest(logits, mask)
    return largest[:, 0] + ops.log(_total(_powers(logits, mask, largest)))


def masked_softmax(logits: Tensor, mask: Tensor) -> Tensor:
    """[n, m] over each row's masked-in entries, and zero elsewhere."""
    powers = _powers(logits, mask, _largest(logits, mask))
    return powers * (1 / _total(powers))[:, None]


def masked_share(logits: Tensor, mask: Tensor, some: Tensor, their_mask: Tensor) -> Tensor:
    """[n] what `masked_softmax` gives together to `some` of the logits."""
    largest = _largest(logits, mask)
    own = ops.sum(_powers(some, their_mask, largest), axis=1)
    return own / _total(_powers(logits, mask, largest))


def _largest(logits: Tensor, mask: Tensor) -> Tensor:
    """[n, 1] with a floor that leaves the powers of a row with nothing masked in at zero."""
    largest = ops.max(ops.where(mask, logits, _EXCLUDED), axis=1, keepdims=True)
    return ops.maximum(ops.stop_gradient(largest), _EXCLUDED / 2)


def _powers(logits: Tensor, mask: Tensor, largest: Tensor) -> Tensor:
    return ops.exp(ops.where(mask, logits, _EXCLUDED) - largest)


def _total(powers: Tensor) -> Tensor:
    return ops.sum(powers, axis=1) + _LOST_BESIDE_ONE
