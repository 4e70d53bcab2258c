"""The table of stored examples, in order of id."""

import numpy as np


def resized(array: np.ndarray, capacity: int, used: int) -> np.ndarray:
    """Returns an array of `capacity` rows that starts with the first `used` rows of `array`."""
    result = np.zeros((capacity, *array.shape[1:]), array.dtype)
    result[:used] = array[:used]
    return result


class Table:
    """Columns with spare rows at the end, so that adding one example does not copy the rest.

    Attributes:
        points: float32 [capacity, width].
        targets: float64 [capacity, outputs]: a class's number, or regression targets.
        ids: int64 [capacity], ascending.
        size: The number of rows in use.
    """

    def __init__(self, points: np.ndarray, targets: np.ndarray, ids: np.ndarray) -> None:
        self.points, self.targets, self.ids = points, targets, ids
        self.size = len(ids)

    @classmethod
    def empty(cls, width: int, outputs: int) -> "Table":
        return cls(np.zeros((0, width), np.float32), np.zeros((0, outputs)), np.zeros(0, np.int64))

    @property
    def nbytes(self) -> int:
        return self.points.nbytes + self.targets.nbytes + self.ids.nbytes

    def labels(self, rows: np.ndarray) -> np.ndarray:
        """Returns the class numbers of some rows."""
        return self.targets[:, 0].take(rows).astype(np.intp)

    def append(self, points: np.ndarray, targets: np.ndarray, ids: np.ndarray) -> None:
        end = self.size + len(ids)
        if end > len(self.ids):
            self._resize(max(end, self.size * 3 // 2))
        self.points[self.size : end] = points
        self.targets[self.size : end] = targets
        self.ids[self.size : end] = ids
        self.size = end

    def without(self, doomed: np.ndarray) -> "Table":
        rows = np.flatnonzero(~doomed)
        return Table(self.points[rows], self.targets[rows], self.ids[rows])

    def keep(self, wanted: np.ndarray, start: int) -> np.ndarray:
        """Drops the rows from `start` on that are not `wanted`. Returns those rows' new numbers."""
        rows = start + np.flatnonzero(wanted)
        end = start + len(rows)
        for column in (self.points, self.targets, self.ids):
            column[start:end] = column[rows]
            column[end : self.size] = 0  # A dropped example must not live on in a copy.
        self.size = end
        return start + np.cumsum(wanted) - 1

    def trim(self) -> None:
        """Gives back spare rows once they outnumber the rows in use."""
        if len(self.ids) > 2 * self.size + 16:
            self._resize(self.size)

    def _resize(self, capacity: int) -> None:
        self.points, self.targets, self.ids = (
            resized(column, capacity, self.size) for column in (self.points, self.targets, self.ids)
        )
