"""What the estimators made of trees share: their links and a query's path."""

import dataclasses
import itertools
import numbers

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from tfboundary.errors import BoundaryError
from tfboundary.neighbors.base import BoundaryIndex
from tfboundary.neighbors.index_format import Contents
from tfboundary.neighbors.keys import key_rows
from tfboundary.neighbors.simd import LANES
from tfboundary.neighbors.trees import Forest, Tree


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
