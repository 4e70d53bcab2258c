"""Scaling, imputation and one-hot coding of table rows, inside the model."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from tfboundary import data
from tfboundary.data.tables import frames
from tfboundary.errors import DataError
from tfboundary.layers.distances import Tensor


@keras.saving.register_keras_serializable(package="tfboundary")
class TableFeatures(keras.layers.Layer):
    """Turns rows of unscaled columns, with NaN for missing, into standardised features.

    A number is centred and scaled, and a missing one becomes the mean. A text column, fed as its
    index in a vocabulary, becomes one-hot, or all zero if missing.

    Args:
        means: What to subtract from each column.
        scales: What then to multiply it by; zero for a column that is not a number.
        categories: Each column's vocabulary size; zero for a number.
        flagged: The columns that also get a feature saying that they are missing.

    >>> layer = tfb.layers.TableFeatures([10, 0], [0.5, 0], categories=[0, 2], flagged=[])
    >>> np.array(layer(np.array([[14, 1]]))).tolist()
    [[2.0, 0.0, 0.0, 1.0]]
    """

    def __init__(
        self,
        means: Sequence[float],
        scales: Sequence[float],
        categories: Sequence[int],
        flagged: Sequence[int],
        **kwargs: Any,
    ) -> None:
        # Unscaled columns do not fit half precision.
        super().__init__(**{**kwargs, "dtype": "float32", "trainable": False})
        self.means, self.scales = np.array(means, "float32"), np.array(scales, "float32")
        self.categories, self.flagged = np.array(categories, "int32"), np.array(flagged, "int32")

    @classmethod
    def learned_from(cls, examples: Any) -> "TableFeatures":
        """Takes each column's kind, mean and spread from `Examples` or a DataFrame of features."""
        if frames.is_frame(examples):
            examples = data.prepare(examples, frames.spec_of(examples))
        if len(getattr(getattr(examples, "spec", None), "shape", ())) != 1:
            raise DataError("TableFeatures learns from a table, as tfboundary.data.load gives it.")
        rows = np.asarray(examples.inputs[:], np.float32)
        categories = [len(c.vocabulary or ()) for c in examples.spec.columns] or [0] * rows.shape[1]
        present = ~np.isnan(rows)
        counts = np.maximum(present.sum(axis=0), 1)
        means = np.nansum(rows, axis=0, dtype=np.float64) / counts
        spreads = np.sqrt(np.nansum(np.square(rows - means), axis=0) / counts)
        # A rare flag or a mostly empty column would otherwise be blown up to dwarf the rest.
        reach = np.nanmax(np.abs(rows - means), axis=0, initial=0.0)
        spreads = np.maximum(spreads, reach / 30)
        numeric = np.equal(categories, 0)
        usable = numeric & (spreads > 1e-30)
        scales = np.where(usable, 1 / np.where(usable, spreads, 1), 0)
        flagged = np.flatnonzero(numeric & ~present.all(axis=0))
        return cls(means.tolist(), scales.tolist(), categories, flagged.tolist())

    def call(self, rows: Tensor) -> Tensor:
        rows = ops.cast(rows, "float32")
        missing = ops.not_equal(rows, rows)
        parts = [(ops.where(missing, self.means, rows) - self.means) * self.scales]
        if len(self.flagged):
            parts.append(ops.take(ops.cast(missing, "float32"), self.flagged, axis=1))
        if self.categories.any():
            columns = np.repeat(np.arange(len(self.categories), dtype="int32"), self.categories)
            codes = np.concatenate([np.arange(size, dtype="float32") for size in self.categories])
            parts.append(ops.cast(ops.equal(ops.take(rows, columns, axis=1), codes), "float32"))
        return ops.concatenate(parts, axis=1) if len(parts) > 1 else parts[0]

    def compute_output_shape(self, input_shape: Any) -> tuple[Any, int]:
        return input_shape[0], len(self.means) + len(self.flagged) + int(self.categories.sum())

    def get_config(self) -> dict[str, Any]:
        options = ("means", "scales", "categories", "flagged")
        return {**super().get_config(), **{name: getattr(self, name).tolist() for name in options}}
