"""Inputs that occur more than once: within a split, across splits, or under several labels."""

import dataclasses
import itertools
import logging
from collections.abc import Mapping

import numpy as np

from tfboundary.data.duplicates import copies, joined
from tfboundary.data.examples import Examples, name_of
from tfboundary.data.labels import as_labels

_LOG = logging.getLogger("tfboundary")


@dataclasses.dataclass(frozen=True)
class Repeats:
    """The rows of some splits, numbered one after another, and the groups of copies among them.

    Attributes:
        splits: The examples by the name of their split, the training rows first.
        places: [n] each row's split, as its place in `splits`.
        labels: As text, since one split's 7 may be another's "7". They end at the first split
            that has none.
        originals: [n] a number that only copies of one input share.
    """

    splits: Mapping[str, Examples]
    places: np.ndarray
    labels: np.ndarray
    originals: np.ndarray

    @classmethod
    def among(cls, splits: Mapping[str, Examples]) -> "Repeats":
        parts = list(splits.values())
        places = np.repeat(np.arange(len(parts)), list(map(len, parts)))
        labels = [str(label) for part in labelled_parts(splits) for label in as_labels(part.labels)]
        return cls(splits, places, as_labels(labels), copies(*parts))

    def duplicates(self) -> list[np.ndarray]:
        """The rows of each input that one split holds more than once."""
        return _groups(self.originals * len(self.splits) + self.places, np.arange(len(self.places)))

    def leaks(self) -> list[np.ndarray]:
        return _groups(self.originals, self.places)

    def conflicts(self) -> list[np.ndarray]:
        classes = np.unique(self.labels, return_inverse=True)[1]
        return _groups(self.originals[: len(classes)], classes) if len(classes) else []

    def training_groups(self) -> np.ndarray:
        """For each training row, a number shared with its copies and with its source's group."""
        training = next(iter(self.splits.values()))
        return joined(self.originals[: len(training)], training.groups)

    def locate(self, row: int) -> tuple[str, int]:
        """A row's split, and its number there."""
        place = self.places[row]
        return list(self.splits)[place], int(row - self.places.searchsorted(place))

    def sources(self) -> np.ndarray:
        """[n] names. Each starts with its split's if two splits have a name in common."""
        names = [[name_of(part, row) for row in range(len(part))] for part in self.splits.values()]
        if len(set().union(*names)) < sum(len(set(each)) for each in names):
            names = [[f"{s}/{n}" for n in ns] for s, ns in zip(self.splits, names, strict=True)]
        return np.array([name for each in names for name in each], object)

    def warn(self) -> None:
        """Says what would spoil a training run or its score."""
        for groups, fault in (
            (self.leaks(), "in more than one split, a leak that flatters the score"),
            (self.conflicts(), "duplicated under conflicting labels"),
        ):
            if groups:
                _LOG.warning(
                    "Warning: %s %s, such as %r and %r. tfboundary audit lists them.",
                    "1 input is" if len(groups) == 1 else f"{len(groups):,} inputs are",
                    *(fault, *self.sources()[groups[0][[0, -1]]]),
                )


def labelled_parts(splits: Mapping[str, Examples]) -> list[Examples]:
    return list(itertools.takewhile(lambda part: part.labels is not None, splits.values()))


def _groups(keys: np.ndarray, differing: np.ndarray) -> list[np.ndarray]:
    """The rows that share a key but not all one value of `differing`, by their first row."""
    order = np.lexsort((differing, keys))
    starts = np.unique(keys[order], return_index=True)[1]
    ends = np.append(starts[1:], len(keys))
    mixed = differing[order[starts]] != differing[order[ends - 1]]
    return sorted((order[a:b] for a, b in zip(starts[mixed], ends[mixed], strict=True)), key=min)
