"""The boundary forest of Mathy et al., AAAI 2015, for classification, regression and retrieval."""

import dataclasses

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils import check_random_state

from tfboundary.errors import DataError
from tfboundary.neighbors.base import TreeIndex
from tfboundary.neighbors.classifiers import LabelledIndex
from tfboundary.neighbors.inputs import check_lengths, read_quantities
from tfboundary.neighbors.keys import key_rows
from tfboundary.neighbors.stored_rows import Table
from tfboundary.neighbors.trees import Forest
from tfboundary.neighbors.votes import forest_probabilities, inverse_distance_weights


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class _ForestIndex(TreeIndex):
    n_estimators: int = dataclasses.field(default=50, kw_only=False)
    max_children: int | None = 50
    n_neighbors: int = 5
    metric: str = "euclidean"
    shuffle: bool = False
    random_state: int | np.random.RandomState | None = None
    n_jobs: int | None = None

    def _new_index(self, table: Table, seed: int | None = None) -> Forest:
        if seed is None:
            seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        return Forest(table, int(self.n_estimators), self.max_children, seed, self.shuffle)


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class BoundaryForestClassifier(LabelledIndex, _ForestIndex):
    """Boundary trees that each give one vote, weighted by 1 / distance.

    Args:
        n_estimators: The number of trees. Tree i is rooted at row i.
        max_children: A node with this many children is full and never answers. None is no limit.
        n_neighbors: The default for `kneighbors`.
        metric: "euclidean" or "cosine".
        store_all: Whether to attach every row, as retrieval needs.
        shuffle: Whether each tree takes all of a call's rows in an order of its own, rather than
            only the first `n_estimators`. The result then depends on where a stream is cut.
        random_state: Seeds the trees' orders.
        n_jobs: Threads. None means one, and -1 one for each core. It never changes a result.

    Attributes:
        classes_: Every label seen so far, sorted.
        n_samples_seen_: The number of rows learned, which is the next id.

    >>> rows = x.reshape(len(x), -1)
    >>> forest = tfb.neighbors.BoundaryForestClassifier(10, random_state=0)
    >>> forest.fit(rows[100:], y[100:]).score(rows[:100], y[:100]) > 0.85
    True
    """

    _kind = "forest_classifier"
    store_all: bool = False

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Returns the most probable label for each query."""
        queries = self._read_queries(X)
        winners = self._map(lambda part: self._vote(part).argmax(axis=1), queries, self._cells)
        return self.classes_.take(winners)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Returns [queries, classes] sums of the trees' weights, in the order of `classes_`."""
        queries = self._read_queries(X)
        return self._map(self._vote, queries, self._cells)

    @property
    def _cells(self) -> int:
        return len(self._index.trees) + len(self.classes_)

    def _vote(self, queries: np.ndarray) -> np.ndarray:
        keys = self._index.answers(queries)
        labels = self._table.labels(key_rows(keys))
        return forest_probabilities(
            keys, labels, len(self.classes_), self._metric, self._first_class_wins
        )


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class BoundaryForestRegressor(MultiOutputMixin, RegressorMixin, _ForestIndex):
    """Predicts the mean of the trees' answers, weighted by 1 / distance.

    Args:
        n_estimators: The number of trees. Tree i is rooted at row i.
        max_children: A node with this many children is full and never answers. None is no limit.
        epsilon: A tree attaches a row if its answer is off by more than this in any output.
        n_neighbors: The default for `kneighbors`.
        metric: "euclidean" or "cosine".
        shuffle: Whether each tree takes all of a call's rows in an order of its own, rather than
            only the first `n_estimators`. The result then depends on where a stream is cut.
        random_state: Seeds the trees' orders.
        n_jobs: Threads. None means one, and -1 one for each core. It never changes a result.

    Attributes:
        n_samples_seen_: The number of rows learned, which is the next id.

    >>> forest = tfb.neighbors.BoundaryForestRegressor(2).fit([[0], [1], [2]], [0, 10, 20])
    >>> forest.predict([[2]]).tolist()
    [20.0]
    """

    _kind = "forest_regressor"
    epsilon: float = 0.0

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Returns [queries] or [queries, outputs] values, shaped like the first y."""
        queries, targets = self._read_queries(X), self._table.targets

        def average(part: np.ndarray) -> np.ndarray:
            keys = self._index.answers(part)
            weights = inverse_distance_weights(keys, self._metric)
            return (weights[:, :, None] * targets[key_rows(keys)]).sum(axis=1)

        values = self._map(average, queries, len(self._index.trees) * targets.shape[1])
        return values[:, 0] if self._flat_targets else values

    def _tolerance(self) -> float:
        return float(self.epsilon)

    def _read_targets(self, rows: np.ndarray, y: object, classes: object) -> np.ndarray:
        values = read_quantities(y)
        check_lengths(rows, values)
        targets = values.reshape(len(values), -1)
        if not self.__sklearn_is_fitted__():
            self._flat_targets = values.ndim == 1
        elif targets.shape[1] != self._table.targets.shape[1]:
            raise DataError(
                f"y has {targets.shape[1]} outputs, but the index has "
                f"{self._table.targets.shape[1]}. Give the same outputs, or call fit."
            )
        return targets


class BoundaryForestRetriever(_ForestIndex):
    """Approximate nearest neighbours: every tree attaches every row, and needs no labels.

    Args:
        n_estimators: The number of trees. More trees miss fewer neighbours.
        max_children: The most children that a node may have. None is no limit.
        n_neighbors: The default for `kneighbors`.
        metric: "euclidean" or "cosine".
        shuffle: Whether each tree takes all of a call's rows in an order of its own, rather than
            only the first `n_estimators`. The result then depends on where a stream is cut.
        random_state: Seeds the trees' orders.
        n_jobs: Threads. None means one, and -1 one for each core. It never changes a result.

    Attributes:
        n_samples_seen_: The number of rows learned, which is the next id.

    >>> forest = tfb.neighbors.BoundaryForestRetriever(2).fit([[0], [1], [5]])
    >>> forest.kneighbors([[4]], 1, return_distance=False).tolist()
    [[2]]
    """

    _kind = "forest_retriever"

    def _tolerance(self) -> float:
        return -1.0

    def _read_targets(self, rows: np.ndarray, y: object, classes: object) -> np.ndarray:
        return np.zeros((len(rows), 0))
