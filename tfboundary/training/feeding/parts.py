"""Labelled rows with all that training needs to know about each."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tfboundary.data.examples import Examples, Rows, RowView, chunks
from tfboundary.training.stages import FEATURES


@dataclasses.dataclass(frozen=True)
class Prepared(Examples):
    """Examples for `fit` with some of its work done.

    Attributes:
        features: The output of the encoder's frozen stem, or None.
        varied: What training steps read in place of the features, or else of the inputs. The
            stored examples are still selected from the plain rows.
    """

    features: Rows | None = None
    varied: Rows | None = None

    @classmethod
    def of(cls, examples: Examples, features: Rows | None, varied: Rows | None) -> "Prepared":
        own = (examples.inputs, examples.labels, examples.spec, examples.sources)
        return cls(*own, features, varied)


@dataclasses.dataclass(frozen=True)
class Part:
    """Some of the data, in memory or on disk.

    Attributes:
        examples: The checked inputs and their sources.
        labels: [n] integers or strings.
        weights: [n] sample weights, or None.
        rows: [n] each one's row number in the data as given.
        ids: [n] the caller's own ids, or None.
        features: The output of the encoder's frozen stem, where it has been computed.
    """

    examples: Examples
    labels: np.ndarray
    weights: np.ndarray | None
    rows: np.ndarray
    ids: np.ndarray | None = None
    features: Rows | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: np.ndarray) -> "Part":
        return Part(
            self.examples.take(rows),
            self.labels[rows],
            None if self.weights is None else self.weights[rows],
            self.rows[rows],
            None if self.ids is None else self.ids[rows],
            None if self.features is None else RowView(self.features, rows),
        )

    @classmethod
    def join(cls, parts: Sequence["Part"]) -> "Part":
        """Copies parts of a stream, which have neither sources nor features, into one."""

        def joined(name: str) -> Any:
            arrays = [getattr(part, name) for part in parts]
            return None if arrays[0] is None else np.concatenate(arrays)

        inputs = np.concatenate([part.examples.inputs[:] for part in parts])
        examples = Examples(inputs, None, parts[0].examples.spec)
        return cls(examples, *map(joined, ("labels", "weights", "rows", "ids")))

    @property
    def fed(self) -> Rows:
        """What the trained layers' input is computed from."""
        return self.examples.inputs if self.features is None else self.features

    def as_fed(self, batch: Any) -> Any:
        """Marks a batch of `fed` so that the model knows which it is."""
        return batch if self.features is None else {FEATURES: batch}

    def fed_chunks(self) -> Iterator[Any]:
        return map(self.as_fed, chunks(self.fed))
