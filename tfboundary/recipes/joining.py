"""The rows of several sources as one set of examples."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from tfboundary.data import Examples, InputSpec
from tfboundary.data.examples import RowIndex, Rows
from tfboundary.data.labels import as_labels


class JoinedRows:
    """The rows of several `Rows` in turn, without a copy."""

    def __init__(self, parts: Sequence[Rows]) -> None:
        self._parts, self._starts = parts, np.cumsum([0, *map(len, parts)])
        self.shape, self.dtype = (int(self._starts[-1]), *parts[0].shape[1:]), parts[0].dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: RowIndex, /) -> np.ndarray:
        numbers = np.arange(len(self))[rows]
        flat = np.ravel(numbers)
        owners = np.searchsorted(self._starts, flat, "right") - 1
        batch = np.empty((len(flat), *self.shape[1:]), self.dtype)
        for owner in np.unique(owners).tolist():
            batch[owners == owner] = self._parts[owner][flat[owners == owner] - self._starts[owner]]
        return batch if np.ndim(numbers) else batch[0]


def joined(parts: Sequence[Examples], names: Sequence[str]) -> Examples:
    """`parts` share one spec. `names` are those of their sources, to tell their rows apart by."""
    sources = [
        [f"{name}:{row}" for row in range(len(part))] if part.sources is None else part.sources
        for part, name in zip(parts, names, strict=True)
    ]
    if len(set().union(*sources)) < sum(len(set(own)) for own in sources):
        sources = [[f"{n}/{row}" for row in own] for own, n in zip(sources, names, strict=True)]
    return Examples(
        JoinedRows([part.inputs for part in parts]),
        None if any(part.labels is None for part in parts) else _labels(parts),
        parts[0].spec,
        np.array([row for own in sources for row in own], object),
        None if all(part.groups is None for part in parts) else _groups(parts),
    )


def with_words_of(spec: InputSpec, other: InputSpec) -> InputSpec:
    """With the values that another table has in the same text columns."""
    words = {column.name: column.vocabulary or () for column in other.columns}
    columns = (
        dataclasses.replace(c, vocabulary=tuple(sorted({*c.vocabulary, *words.get(c.name, ())})))
        if c.vocabulary
        else c
        for c in spec.columns
    )
    return dataclasses.replace(spec, columns=tuple(columns))


def _labels(parts: Sequence[Examples]) -> np.ndarray:
    labels = [label for part in parts for label in as_labels(part.labels).tolist()]
    is_text = any(isinstance(label, str) for label in labels)
    return as_labels(list(map(str, labels)) if is_text else labels)


def _groups(parts: Sequence[Examples]) -> np.ndarray:
    groups, first = [], 0
    for part in parts:
        own = np.arange(len(part)) if part.groups is None else part.groups
        groups.append(first + np.unique(own, return_inverse=True)[1])
        first += len(part)
    return np.concatenate(groups)
