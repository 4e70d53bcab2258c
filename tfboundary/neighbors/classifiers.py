"""The boundary set and the boundary tree as classifiers."""

import dataclasses
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from tfboundary.neighbors.base import BoundaryIndex, TreeIndex
from tfboundary.neighbors.flat_set import ExampleSet
from tfboundary.neighbors.inputs import check_lengths, merge_classes, read_labels
from tfboundary.neighbors.keys import key_rows
from tfboundary.neighbors.stored_rows import Table
from tfboundary.neighbors.trees import Forest
from tfboundary.neighbors.votes import nearest_class_probabilities


class LabelledIndex(ClassifierMixin, BoundaryIndex):
    """An index whose targets are positions in `classes_`, which may grow at any time."""

    store_all: bool

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike | None = None, classes: ArrayLike | None = None
    ) -> Self:
        """Learns further rows. The index does not depend on where the stream is cut.

        Args:
            X: [rows, features] numbers. Their ids run on from `n_samples_seen_`.
            y: One label a row. A new class may turn up in any call.
            classes: Labels to list in `classes_` before any example of them arrives.
        """
        learn = self._extend if self.__sklearn_is_fitted__() else self._start
        return learn(X, y, classes)

    def _tolerance(self) -> float:
        return -1.0 if self.store_all else 0.0

    def _read_targets(self, rows: np.ndarray, y: object, classes: object) -> np.ndarray:
        labels = read_labels(y)
        check_lengths(rows, labels)
        fitted = self.__sklearn_is_fitted__()
        known = merge_classes(self.classes_, labels) if fitted else np.unique(labels)
        if classes is not None:
            known = merge_classes(known, read_labels(classes, "classes"))
        if fitted and len(known) > len(self.classes_):
            table, new_numbers = self._table, np.searchsorted(known, self.classes_)
            table.targets[: table.size, 0] = new_numbers[table.labels(np.arange(table.size))]
        self.classes_ = known
        return np.searchsorted(known, labels).astype(np.float64)[:, None]


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class _NearestClassifier(LabelledIndex):
    """Answers with the nearest candidate, and lets each near class vote once."""

    n_neighbors: int = 5
    temperature: float = 1.0
    metric: str = "euclidean"
    store_all: bool = False
    n_jobs: int | None = None

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Returns the label of each query's nearest candidate: in a tree, the final node."""
        queries = self._read_queries(X)
        keys = self._map(self._index.nearest, queries, 1)
        return self.classes_.take(self._table.labels(key_rows(keys)))

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Returns [queries, classes] probabilities, in the order of `classes_`.

        They are softmax(-d / temperature) over the nearest candidate of each of the `n_neighbors`
        nearest classes, and zero for the other classes.
        """
        queries, classes = self._read_queries(X), len(self.classes_)

        def vote(part: np.ndarray) -> np.ndarray:
            keys = self._index.nearest_by_class(part, classes)
            return nearest_class_probabilities(
                keys, self._metric, self.n_neighbors, self.temperature
            )

        return self._map(vote, queries, classes)


class BoundarySetClassifier(_NearestClassifier):
    """Stores each row whose nearest stored example has another label, and scans them all.

    Args:
        n_neighbors: How many classes vote in `predict_proba`, and the default for `kneighbors`.
        temperature: The votes are softmax(-distance / temperature).
        metric: "euclidean" or "cosine".
        store_all: Whether to store every row, such as examples that were chosen beforehand.
        n_jobs: Threads for queries. None means one, and -1 one for each core.

    Attributes:
        classes_: Every label seen so far, sorted.
        n_samples_seen_: The number of rows learned, which is the next id.

    >>> index = tfb.neighbors.BoundarySetClassifier().fit([[0], [1], [9]], ["a", "a", "b"])
    >>> index.ids_.tolist(), index.predict([[7]]).tolist()
    ([0, 2], ['b'])
    """

    _kind = "set_classifier"

    def _new_index(self, table: Table, seed: int | None = None) -> ExampleSet:
        return ExampleSet(table)


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class BoundaryTreeClassifier(_NearestClassifier, TreeIndex):
    """Attaches each row below the node that answers it, if their labels differ.

    A query moves from the root to the nearest of the current node and its children, until that is
    the node itself. The candidates that vote are the final node, its parent and its siblings (for
    the root, its children), except for full nodes. See Mathy et al., AAAI 2015.

    Args:
        max_children: A node with this many children is full and never answers. None is no limit.
        n_neighbors: How many classes vote in `predict_proba`, and the default for `kneighbors`.
        temperature: The votes are softmax(-distance / temperature).
        metric: "euclidean" or "cosine".
        store_all: Whether to attach every row, as retrieval needs.
        n_jobs: Threads for queries. None means one, and -1 one for each core.

    Attributes:
        classes_: Every label seen so far, sorted.
        n_samples_seen_: The number of rows learned, which is the next id.

    >>> tree = tfb.neighbors.BoundaryTreeClassifier().fit([[0], [9], [6]], ["a", "b", "a"])
    >>> tree.predict([[5], [8]]).tolist()
    ['a', 'b']
    """

    _kind = "tree_classifier"
    max_children: int | None = None

    def _new_index(self, table: Table, seed: int | None = None) -> Forest:
        return Forest(table, 1, self.max_children, 0)
