"""For tables: numbers in quantile bins, and a first layer that starts out using few of them."""

import keras
import numpy as np
from keras import layers

from tfboundary.data.kinds import kind_of
from tfboundary.encoders import parts
from tfboundary.encoders.architecture import Architecture, Schedule
from tfboundary.errors import BoundaryError
from tfboundary.layers.quantile_bins import QuantileBins
from tfboundary.layers.table_features import TableFeatures

# Wider rows are more often pixels or embeddings than a table's columns.
_MOST_COLUMNS = 300
# From here on, `table` does as well.
_MOST_ROWS = 10_000


class Encoder(Architecture):
    needs_stopping = True

    def build(self, width: int) -> keras.Model:
        if not kind_of(self.examples.spec).is_row:
            raise BoundaryError(f"The {self.name} encoder takes rows of columns. Use mlp.")
        sample = parts.sample_of(self.examples)
        scaling = TableFeatures.learned_from(sample)
        # A gap should have a middling rank, which the mean of a skewed column does not.
        scaling.means[:] = np.ma.median(np.ma.masked_invalid(sample.inputs[:]), axis=0).filled(0)
        bins = QuantileBins.learned_from(scaling(sample.inputs[:]).numpy())
        hidden = [layers.Dense(128, activation="silu") for _ in range(3)]
        stack = [scaling, *([bins] if bins else []), *hidden, layers.Dense(width)]
        return parts.assembled(self, [keras.Input(sample.spec.shape), *stack])

    def suits(self) -> bool:
        examples = self.examples
        is_small = kind_of(examples.spec).is_row and examples.spec.shape[0] <= _MOST_COLUMNS
        return is_small and len(examples) < _MOST_ROWS

    def schedule(self) -> Schedule:
        return Schedule(4_000, 1e-2, most_epochs=300)

    def defaults(self) -> dict[str, object]:
        return {"sparsity": 0.15, "nca": 1.0, "relevance": 0.0}
