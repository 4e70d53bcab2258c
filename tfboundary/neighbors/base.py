"""What all the estimators share: learning a stream, retrieval, removal and saving."""

import dataclasses
import itertools
import numbers
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from tfboundary.errors import BoundaryError, DataError, StoreError
from tfboundary.neighbors.index_format import Contents, write_index
from tfboundary.neighbors.inputs import (
    STRUCTURAL,
    check_settings,
    read_rows,
    settings_in,
    to_unit_length,
    widened,
)
from tfboundary.neighbors.keys import key_distances, key_rows
from tfboundary.neighbors.simd import LANES
from tfboundary.neighbors.stored_rows import Table
from tfboundary.neighbors.threads import map_rows
from tfboundary.neighbors.trees import Forest, Tree
from tfboundary.paths import Origin, PathLike


class BoundaryIndex(BaseEstimator):
    """An estimator around an `ExampleSet` or a `Forest`, which it keeps in `_index`."""

    _kind: ClassVar[str]
    _min_width: ClassVar[int] = 1
    _index: Any
    _origin: Origin | None = None
    _flat_targets = False
    # An index that was stored without this keeps the ties that it had.
    _first_class_wins = False
    n_jobs: int | None
    n_neighbors: int
    n_samples_seen_: int

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Builds the index from the rows in order. If it raises, the earlier index is kept.

        Args:
            X: [rows, features] numbers. Row i gets the id i.
            y: One label or target a row. A retriever ignores it.
        """
        return self._start(X, y)

    def partial_fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learns further rows. The index does not depend on where the stream is cut.

        Args:
            X: [rows, features] numbers. Their ids run on from `n_samples_seen_`.
            y: One target a row. A retriever ignores it.
        """
        return self._extend(X, y) if self.__sklearn_is_fitted__() else self._start(X, y)

    def kneighbors(
        self, X: ArrayLike, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[np.ndarray, np.ndarray] | np.ndarray:
        """Finds stored examples near each query, nearest first.

        A set is exact. Trees give the nearest of the examples that their descents meet, or scan
        all the stored examples if they meet too few.

        Args:
            X: [queries, features] numbers.
            n_neighbors: How many to find; by default, the estimator's `n_neighbors`.
            return_distance: Whether to return the distances too.

        Returns:
            `(distances, ids)` or only `ids`, each [queries, n_neighbors].
        """
        queries = self._read_queries(X)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        check_settings({"n_neighbors": k})
        if k > self._table.size:
            raise StoreError(
                f"Cannot find {k} neighbours among {self._table.size} stored examples. "
                "Lower n_neighbors, or store more."
            )
        keys = self._map(lambda part: self._index.k_nearest(part, k), queries, k)
        ids = self._table.ids[key_rows(keys)]
        return (key_distances(keys, self._metric), ids) if return_distance else ids

    def remove(self, ids: ArrayLike) -> Self:
        """Removes stored examples, and keeps all the others.

        Each tree that held one is relinked, so remove many in one call.

        Args:
            ids: One id or several, all from `ids_`. Otherwise nothing is removed.
        """
        stored = self.ids_
        check_settings(settings_in(vars(self)))
        wanted = np.asarray(list(ids) if isinstance(ids, set | frozenset) else ids).ravel()
        if wanted.size and wanted.dtype.kind not in "iu":
            raise DataError(f"Ids are integers, not {wanted.dtype} values. Take them from ids_.")
        if (missing := wanted[~np.isin(wanted, stored)]).size:
            raise StoreError(
                f"No stored example has the id {missing[0]}, so nothing was removed. "
                "The ids of the stored examples are in ids_."
            )
        self._index = self._index.without(np.isin(stored, wanted), self.n_jobs)
        return self

    def save(self, path: PathLike) -> None:
        """Writes the index atomically, without pickle. `load_index` reads it.

        Raises:
            BoundaryError: It is the file that was loaded, and something else has since changed it.
        """
        check_is_fitted(self)
        self._origin = self._origin or Origin()
        write_index(path, self._contents(), self._origin)

    @property
    def ids_(self) -> np.ndarray:
        """The ids of the stored examples, ascending. An id is a row's number in the stream."""
        check_is_fitted(self)
        return self._table.ids[: self._table.size].copy()

    @property
    def nbytes_(self) -> int:
        """The memory that the index's arrays take, spare capacity included."""
        check_is_fitted(self)
        return self._index.nbytes

    def __sklearn_is_fitted__(self) -> bool:
        return "_index" in vars(self)

    def _new_index(self, table: Table, seed: int | None = None) -> Any:
        raise NotImplementedError

    def _read_targets(self, rows: np.ndarray, y: object, classes: object) -> np.ndarray:
        """Checks y, and only then records what it teaches. Returns float64 [rows, outputs]."""
        raise NotImplementedError

    def _tolerance(self) -> float:
        """A row is stored if its target is further than this from its answer's."""
        raise NotImplementedError

    @property
    def _table(self) -> Table:
        return self._index.table

    @property
    def _metric(self) -> str:
        return self._structure["metric"]

    def _current_structure(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in STRUCTURAL if name in vars(self)}

    def _start(self, X: ArrayLike, y: object, classes: object = None) -> Self:
        check_settings(settings_in(vars(self)))
        before = dict(vars(self))
        try:
            self.__dict__.pop("_index", None)
            self._structure = self._current_structure()
            points = self._to_points(read_rows(self, X, first=True))
            targets = self._read_targets(points, y, classes)
            self._index = self._new_index(Table.empty(points.shape[1], targets.shape[1]))
            self.n_samples_seen_, self._first_class_wins = 0, True
            return self._learn(points, targets)
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise

    def _extend(self, X: ArrayLike, y: object, classes: object = None) -> Self:
        check_settings(settings_in(vars(self)))
        for name, value in self._current_structure().items():
            if value != self._structure[name]:
                raise BoundaryError(
                    f"The index was built with {name}={self._structure[name]!r}, not {value!r}. "
                    "Set it back, or call fit to start again."
                )
        points = self._to_points(read_rows(self, X, first=False))
        return self._learn(points, self._read_targets(points, y, classes))

    def _learn(self, points: np.ndarray, targets: np.ndarray) -> Self:
        ids = np.arange(self.n_samples_seen_, self.n_samples_seen_ + len(points))
        self.n_samples_seen_ += len(points)
        self._index.learn(points, targets, ids, self._tolerance(), self.n_jobs)
        return self

    def _to_points(self, rows: np.ndarray) -> np.ndarray:
        return widened(to_unit_length(rows) if self._metric == "cosine" else rows, self._min_width)

    def _read_queries(self, X: ArrayLike) -> np.ndarray:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        check_settings(settings_in(vars(self)))
        if self._table.size == 0:
            raise StoreError("Every stored example has been removed. Add some with partial_fit.")
        return self._to_points(read_rows(self, X, first=False))

    def _map(
        self, work: Callable[[np.ndarray], np.ndarray], queries: np.ndarray, cells: int
    ) -> np.ndarray:
        return map_rows(work, queries, self.n_jobs, cells)

    def _contents(self) -> Contents:
        settings = settings_in(vars(self)) | self._structure
        check_settings(settings)
        if isinstance(settings.get("random_state"), np.random.RandomState):
            settings["random_state"] = None  # What was drawn from it is saved as `seed`.
        table = self._table
        return Contents(
            kind=self._kind,
            settings=settings,
            rows_seen=self.n_samples_seen_,
            features=self.n_features_in_,
            feature_names=getattr(self, "feature_names_in_", None),
            points=table.points[: table.size, : self.n_features_in_ + (self._metric == "cosine")],
            targets=table.targets[: table.size],
            ids=table.ids[: table.size],
            classes=getattr(self, "classes_", None),
            flat_targets=self._flat_targets,
            first_class_wins=self._first_class_wins,
        )

    def _restore(self, contents: Contents) -> None:
        """Takes on contents that have passed their checks."""
        self._structure = self._current_structure()
        self.n_features_in_, self.n_samples_seen_ = contents.features, contents.rows_seen
        self._flat_targets, self._first_class_wins = (
            contents.flat_targets,
            contents.first_class_wins,
        )
        if contents.feature_names is not None:
            self.feature_names_in_ = contents.feature_names
        if contents.classes is not None:
            self.classes_ = contents.classes
        table = Table(widened(contents.points, self._min_width), contents.targets, contents.ids)
        self._index = self._new_index(table, contents.seed)


class TreeIndex(BoundaryIndex):
    """An estimator around a `Forest` of one tree or more."""

    _min_width = LANES
    _index: Forest

    def links(self) -> tuple[np.ndarray, np.ndarray]:
        """Describes the nodes of all trees, tree after tree, each in order of attachment.

        Returns:
            Two int32 arrays: each node's position in `ids_`, and the position of its parent in
            these same arrays, or -1 for a root. A parent comes before its children.
        """
        check_is_fitted(self)
        examples, parents, offset = [np.zeros(0, np.int32)], [np.zeros(0, np.int32)], 0
        for tree in self._index.trees:
            examples.append(tree.rows)
            parents.append(np.where(tree.parents < 0, np.int32(-1), tree.parents + offset))
            offset += tree.size
        return np.concatenate(examples), np.concatenate(parents)

    def paths(self, X: ArrayLike, tree: int = 0) -> list[np.ndarray]:
        """Traces each query's descent.

        Args:
            X: [queries, features] numbers.
            tree: Which of a forest's trees to descend.

        Returns:
            For each query, the ids of the examples from the root to the final node.
        """
        queries, trees = self._read_queries(X), self._index.trees
        if not isinstance(tree, numbers.Integral) or not 0 <= tree < len(trees):
            raise BoundaryError(f"tree must be from 0 to {len(trees) - 1}, not {tree!r}.")
        rows, parents = trees[tree].rows, trees[tree].parents
        paths = []
        for node in key_rows(self._index.final_nodes(queries, trees[tree])):
            upwards = [node]
            while (node := parents[node]) >= 0:
                upwards.append(node)
            paths.append(self._table.ids[rows[upwards[::-1]]])
        return paths

    def _contents(self) -> Contents:
        examples, parents = self.links()
        return dataclasses.replace(
            super()._contents(), node_examples=examples, node_parents=parents, seed=self._index.seed
        )

    def _restore(self, contents: Contents) -> None:
        super()._restore(contents)
        examples, parents = contents.node_examples, contents.node_parents
        bounds = np.append(np.flatnonzero(parents < 0), len(parents)).tolist()
        self._index.trees = [
            Tree.from_links(examples[start:end], np.maximum(parents[start:end] - start, -1))
            for start, end in itertools.pairwise(bounds)
        ]
