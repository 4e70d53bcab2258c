"""Boundary trees over one shared table. A single tree is a forest of one."""

import numpy as np

from tfboundary.neighbors import tree_kernels as kernels
from tfboundary.neighbors.keys import NO_KEY, key_rows
from tfboundary.neighbors.stored_rows import Table, resized
from tfboundary.neighbors.threads import MIN_ROWS_A_THREAD, run_each

_NO_LIMIT = 2**31 - 1
# Rows wait in the table while the trees learn them, about this many bytes at a time.
_BATCH_BYTES = 1 << 21
_MIN_BATCH_ROWS = 2048


class Tree:
    """The arrays that `tree_kernels` describes."""

    def __init__(self, capacity: int = 0) -> None:
        self.nodes = np.zeros((capacity, 4), np.int32)
        self.slots = np.zeros((kernels.SLOTS_A_NODE * capacity, 2), np.int32)
        self.used = np.zeros(2, np.int64)

    @classmethod
    def from_links(cls, rows: np.ndarray, parents: np.ndarray) -> "Tree":
        """Builds a tree from links that are known to be sound."""
        tree = cls(len(rows))
        kernels.link(tree.nodes, tree.slots, tree.used, rows, parents)
        return tree

    @property
    def size(self) -> int:
        return int(self.used[0])

    @property
    def rows(self) -> np.ndarray:
        return self.nodes[: self.size, kernels.ROW]

    @property
    def parents(self) -> np.ndarray:
        return self.nodes[: self.size, kernels.PARENT]

    def learn(self, table: Table, rows: np.ndarray, limit: int, tolerance: float) -> None:
        while len(rows):
            if self.size == len(self.nodes):
                capacity = max(16, 2 * self.size)
                self.slots = resized(self.slots, kernels.SLOTS_A_NODE * capacity, self.used[1])
                self.nodes = resized(self.nodes, capacity, self.size)
            done = kernels.grow(
                self.nodes,
                self.slots,
                self.used,
                limit,
                table.points,
                table.targets,
                rows,
                tolerance,
            )
            rows = rows[done:]


class Forest:
    """Trees that share a table.

    Until there are `tree_count` examples, each roots a tree, and all trees are planted again
    whenever one more arrives. So the forest does not depend on where the stream was cut,
    unless `shuffle` has each tree take the rest of a call's rows in an order of its own.
    """

    def __init__(
        self,
        table: Table,
        tree_count: int,
        max_children: int | None,
        seed: int,
        shuffle: bool = False,
    ) -> None:
        self.table, self.tree_count, self.seed, self.shuffle = table, tree_count, seed, shuffle
        self.limit = min(int(max_children or _NO_LIMIT), _NO_LIMIT)
        self.trees: list[Tree] = []

    @property
    def nbytes(self) -> int:
        return self.table.nbytes + sum(tree.nodes.nbytes + tree.slots.nbytes for tree in self.trees)

    def learn(
        self,
        points: np.ndarray,
        targets: np.ndarray,
        ids: np.ndarray,
        tolerance: float,
        n_jobs: int | None,
    ) -> None:
        """Attaches each row whose target is more than `tolerance` from its answer's."""
        roots = 0
        if len(self.trees) < self.tree_count:
            roots = self.tree_count - self.table.size
            self.table.append(points[:roots], targets[:roots], ids[:roots])
            self._plant(tolerance)
        step = max(_MIN_BATCH_ROWS, _BATCH_BYTES // points[0].nbytes)
        step = len(points) if self.shuffle else step
        for start in range(roots, len(points), step):
            batch = slice(start, start + step)
            self._learn_batch(points[batch], targets[batch], ids[batch], tolerance, n_jobs)
        self.table.trim()

    def without(self, doomed: np.ndarray, n_jobs: int | None) -> "Forest":
        """Returns a forest without the `doomed` rows. Their trees attach the rest afresh."""
        forest = Forest(
            self.table.without(doomed), self.tree_count, self.limit, self.seed, self.shuffle
        )
        new_rows = np.cumsum(~doomed) - 1

        def mend(tree: Tree) -> Tree:
            lost = doomed[tree.rows]
            if not lost.any():
                return Tree.from_links(new_rows[tree.rows].astype(np.int32), tree.parents.copy())
            # A tree that loses every node starts again from the oldest example left.
            rows = np.zeros(1, np.int64) if lost.all() else new_rows[tree.rows[~lost]]
            mended = Tree(len(rows))
            mended.learn(forest.table, rows, self.limit, -1.0)
            return mended

        if forest.table.size:
            forest.trees = run_each(mend, self.trees, n_jobs)
        return forest

    def final_nodes(
        self, queries: np.ndarray, tree: Tree, met: np.ndarray | None = None
    ) -> np.ndarray:
        """Returns the key of each query's final node, with the node's number as its index."""
        keys = np.empty(len(queries), np.int64)
        kernels.find_final_nodes(
            tree.nodes, tree.slots, self.limit, self.table.points, queries, keys, met
        )
        return keys

    def answers(self, queries: np.ndarray) -> np.ndarray:
        """Returns [queries, trees] keys: the example with which each tree answers."""
        answers = np.empty((len(queries), len(self.trees)), np.int64)
        for number, tree in enumerate(self.trees):
            keys = self.final_nodes(queries, tree)
            nodes = key_rows(keys)
            answers[:, number] = keys - nodes + tree.rows[nodes]
        return answers

    def nearest(self, queries: np.ndarray) -> np.ndarray:
        """Returns the keys of a single tree's answers. Its nodes are the table's rows, in order."""
        return self.final_nodes(queries, self.trees[0])

    def nearest_by_class(self, queries: np.ndarray, classes: int) -> np.ndarray:
        """Returns [queries, classes] keys from a single tree's last neighbourhoods."""
        tree, table = self.trees[0], self.table
        finals = key_rows(self.final_nodes(queries, tree))
        keys = np.full((len(queries), classes), NO_KEY)
        kernels.find_by_class(
            tree.nodes, tree.slots, self.limit, table.points, table.targets, queries, finals, keys
        )
        return keys

    def k_nearest(self, queries: np.ndarray, k: int) -> np.ndarray:
        """Returns [queries, k] keys, nearest first, from all that the descents meet."""
        keys = np.full((len(queries), k), NO_KEY)
        for tree in self.trees:
            self.final_nodes(queries, tree, keys)
        kernels.fill_short_lists(self.table.points, self.table.size, queries, keys)
        return keys

    def _plant(self, tolerance: float) -> None:
        # RandomState's stream is frozen, so a seed means the same in every NumPy release.
        random, rows = np.random.RandomState(self.seed), np.arange(self.table.size)
        trees = [Tree() for _ in rows]
        for root, tree in enumerate(trees):
            order = np.append(root, random.permutation(rows[rows != root]))
            tree.learn(self.table, order, self.limit, tolerance)
        self.trees = trees

    def _learn_batch(
        self,
        points: np.ndarray,
        targets: np.ndarray,
        ids: np.ndarray,
        tolerance: float,
        n_jobs: int | None,
    ) -> None:
        table, start = self.table, self.table.size
        old_sizes = [tree.size for tree in self.trees]
        table.append(points, targets, ids)
        rows = np.arange(start, table.size)

        def teach(number: int) -> None:
            order = rows
            if self.shuffle:
                order = np.random.RandomState([self.seed, number, ids[0] % 2**32]).permutation(rows)
            self.trees[number].learn(table, order, self.limit, tolerance)

        try:
            run_each(
                teach,
                range(len(self.trees)),
                n_jobs if len(rows) >= MIN_ROWS_A_THREAD else None,
            )
        finally:  # Even after an interrupt, the table must hold just what the trees refer to.
            grown = [(t, n) for t, n in zip(self.trees, old_sizes, strict=True) if t.size > n]
            wanted = np.zeros(len(rows), bool)
            for tree, old_size in grown:
                wanted[tree.rows[old_size:] - start] = True
            new_rows = table.keep(wanted, start)
            for tree, old_size in grown:
                kernels.renumber(tree.nodes, tree.slots, old_size, tree.size, new_rows, start)
