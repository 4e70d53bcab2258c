"""Numbers as ranks and as places within bins, so that neither skew nor a threshold is hard."""

from collections.abc import Sequence

import keras
import numpy as np
from keras import ops

from tfboundary.layers.distances import Tensor

_QUANTILES = (0, 0.07, 0.18, 0.34, 0.5, 0.66, 0.82, 0.93, 1)
# A steeper ramp's slope would overflow float16.
_NARROWEST = 2e-5


@keras.saving.register_keras_serializable(package="tfboundary")
class QuantileBins(keras.layers.Layer):
    """Replaces some standardised columns by a score of their rank, and a ramp for each bin.

    A ramp rises from 0 to 1 across its bin (Gorishniy, Rubachev and Babenko, 2022). The score goes
    on growing beyond the values seen, so that an absurd row can still be unknown.

    Args:
        columns: [m] the columns to replace. The others pass through.
        edges: [m, bins + 1] ascending.
        shares: [m, bins + 1] the share of the rows below each edge, with half of those on it.
    """

    def __init__(
        self,
        columns: Sequence[int],
        edges: Sequence[Sequence[float]],
        shares: Sequence[Sequence[float]],
        **kwargs: object,
    ) -> None:
        super().__init__(**{**kwargs, "dtype": "float32", "trainable": False})
        self.columns = np.array(columns, "int32")
        self.edges, self.shares = np.array(edges, "float32"), np.array(shares, "float32")

    @classmethod
    def learned_from(cls, rows: np.ndarray) -> "QuantileBins | None":
        """For the columns with more than two values, if there are any."""
        ordered = np.sort(rows, axis=0).T
        columns = np.flatnonzero(np.count_nonzero(np.diff(ordered), axis=1) > 1)
        edges = ordered[columns][:, np.rint(np.multiply(_QUANTILES, len(rows) - 1)).astype(int)]
        ranks = [
            values.searchsorted(own) + values.searchsorted(own, "right")
            for values, own in zip(ordered[columns], edges, strict=True)
        ]
        shares = np.clip(np.divide(ranks, 2 * len(rows)), 0.015, 0.985)
        return cls(columns.tolist(), edges.tolist(), shares.tolist()) if len(columns) else None

    def call(self, rows: Tensor) -> Tensor:
        widths = np.diff(self.edges)
        slopes = (widths > 0) / np.maximum(widths, _NARROWEST)
        means = (widths > 0) * (1 - self.shares[:, :-1] - np.diff(self.shares) / 2)
        # Close to the normal score, which has unit variance.
        rises = np.diff(np.log(self.shares / (1 - self.shares))) / 1.7
        values = ops.take(rows, self.columns, axis=1)
        ramps = (ops.expand_dims(values, 2) - self.edges[:, :-1]) * slopes
        ramps = ops.clip(ramps, 0.0, 1.0) - means
        beyond = ops.relu(values - self.edges[:, -1]) - ops.relu(self.edges[:, 0] - values)
        parts = [ops.sum(ramps * rises, axis=2) + beyond, ops.reshape(ramps, (-1, widths.size))]
        if len(others := np.setdiff1d(np.arange(rows.shape[1], dtype="int32"), self.columns)):
            parts.append(ops.take(rows, others, axis=1))
        return ops.concatenate(parts, axis=1)

    def compute_output_shape(self, input_shape: tuple[int, int]) -> tuple[int, int]:
        return input_shape[0], input_shape[1] + self.edges[:, 1:].size

    def get_config(self) -> dict[str, object]:
        options = ("columns", "edges", "shares")
        return {**super().get_config(), **{name: getattr(self, name).tolist() for name in options}}
