"""Grows a model's trees by the boundary rule, in one pass from each root down."""

import numpy as np

from tfboundary.store.links import Links, descend, nearest_rows, squares

# Where a family is this large, an example joins it only to mend a query's class.
_ROOM = 64


class Growth:
    """Trees under construction.

    Each query stands in for a wanted example, and every example is a query for itself. Where one
    stops, its example is attached if the tree lacks it, or if the stop is of another class. That
    may give an example several nodes, but adds no example, so a tree keeps to its budget.

    A node's family is complete before any query moves on from it, so no later node undoes an
    answer, and no query descends twice.
    """

    def __init__(self, embeddings: np.ndarray, classes: np.ndarray, old: Links | None = None):
        self._embeddings, self._classes = embeddings, classes
        self._old = old or Links(np.zeros(0, np.int32), np.zeros(0, np.int32))
        self._examples, self._parents = self._old.examples.tolist(), self._old.parents.tolist()
        self.random = np.random.default_rng(0)

    def links(self) -> Links:
        return Links(np.array(self._examples, np.int32), np.array(self._parents, np.int32))

    def plant(self, queries: np.ndarray, wanted: np.ndarray) -> None:
        """Adds a tree that holds every example, and leads each query to its wanted one's class."""
        order = self.random.permutation(len(self._embeddings))
        queries = np.concatenate([self._embeddings[order], queries])
        wanted = np.concatenate([order, wanted])
        unplaced = np.zeros(len(wanted), bool)
        unplaced[1 : len(order)] = True
        self._grow(self._attach(order[0], -1), queries, wanted, unplaced, eager=False)

    def extend(self, root: int, arrivals: np.ndarray) -> None:
        """Adds examples to an old tree, as high up as there is room, to meet the most queries."""
        order = self.random.permutation(len(self._embeddings))
        if len(self._old.roots) == 1:
            # No other tree makes up for a wrong turn, so every query must meet them all. The
            # root's family is then in everyone's reach, and need not descend.
            for example in arrivals.tolist():
                self._attach(example, root)
            old = self._old = self.links()
            order = order[~np.isin(order, old.examples[old.family(root)])]
        self._grow(root, self._embeddings[order], order, np.isin(order, arrivals), eager=True)

    def _attach(self, example: int, parent: int) -> int:
        self._examples.append(example)
        self._parents.append(parent)
        return len(self._parents) - 1

    def _grow(
        self, root: int, queries: np.ndarray, wanted: np.ndarray, unplaced: np.ndarray, eager: bool
    ) -> None:
        classes, least = self._classes[wanted], squares(queries - self._embeddings[wanted])

        def choose(node: int, rows: np.ndarray) -> tuple[list[int], np.ndarray]:
            family = self._old.family(node).tolist() if node < len(self._old.parents) else [node]
            if eager:
                admitted = rows[unplaced[rows]][: max(_ROOM - len(family), 0)]
                family += [self._attach(example, node) for example in wanted[admitted].tolist()]
                unplaced[admitted] = False
            points, members = queries[rows], self._embeddings[[self._examples[n] for n in family]]
            places = nearest_rows(points, members)
            best = squares(points - members[places])
            # An equal point of another class shadows an example wherever it is attached.
            wrong = (classes[rows] != self._classes[self._examples[node]]) & (least[rows] < best)
            needy = (places == 0) & (wrong | unplaced[rows])
            while (candidates := needy if len(family) < _ROOM else needy & wrong).any():
                row = rows[first := candidates.argmax()]
                to_new = squares(points - self._embeddings[wanted[row]])
                taken = to_new < best
                places[taken], best[taken] = len(family), to_new[taken]
                needy[taken] = needy[first] = unplaced[row] = False
                family.append(self._attach(wanted[row], node))
            # The rest found no room. The node answers for them, so they may go below any child.
            if needy.any():
                places[needy] = 1 + np.arange(needy.sum()) % (len(family) - 1)
                least[rows[needy]] = np.inf
            # A query that has reached its own example's very point has nowhere further to go.
            places[(best == 0) & ~unplaced[rows]] = 0
            return family, places

        descend(root, len(queries), choose)
