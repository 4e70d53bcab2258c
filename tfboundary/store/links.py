"""The trees over a model's stored examples, small enough to edit in plain NumPy."""

import dataclasses
import functools

import numpy as np

_CHUNK_FLOATS = 1 << 22
_REPAIR_ROUNDS = 8


@dataclasses.dataclass(frozen=True, eq=False)
class Links:
    """One or more trees. A parent comes before its children, and siblings in order of attachment.

    Attributes:
        examples: [nodes] each node's place in the store. Several nodes may share an example.
        parents: [nodes] each node's parent, or -1 for a root.
    """

    examples: np.ndarray
    parents: np.ndarray

    @functools.cached_property
    def roots(self) -> np.ndarray:
        return np.flatnonzero(self.parents < 0).astype(np.int32)

    @functools.cached_property
    def families(self) -> np.ndarray:
        """[nodes, width] each node, then its children, padded with the node itself.

        A descent moves to the first nearest entry of its node's row until that is the node.
        """
        children = np.flatnonzero(self.parents >= 0)
        children = children[np.argsort(self.parents[children], kind="stable")]
        parents = self.parents[children]
        columns = 1 + np.arange(len(children)) - np.searchsorted(parents, parents)
        nodes = np.arange(len(self.parents), dtype=np.int32)
        table = np.repeat(nodes[:, None], 1 + columns.max(initial=0), axis=1)
        table[parents, columns] = children
        return table

    @functools.cached_property
    def neighborhoods(self) -> np.ndarray:
        """[nodes] whose family votes when a descent ends here: the parent's, or a root's own."""
        return np.where(self.parents < 0, np.arange(len(self.parents)), self.parents).astype("i4")

    def path(self, node: int) -> list[int]:
        """The examples passed on the way from the root down to `node`."""
        examples = []
        while node >= 0:
            examples.append(int(self.examples[node]))
            node = self.parents[node]
        return examples[::-1]

    def descend(self, embeddings: np.ndarray, queries: np.ndarray, root: int) -> np.ndarray:
        """The node at which each query stops."""
        nodes = np.full(len(queries), root, np.int32)
        step = max(1, _CHUNK_FLOATS // (self.families.shape[1] * embeddings.shape[1]))
        for start in range(0, len(queries), step):
            moving = np.arange(start, min(start + step, len(queries)))
            while len(moving):
                family = self.families[nodes[moving]]
                gaps = embeddings[self.examples[family]] - queries[moving, None]
                nearest = np.einsum("qfd,qfd->qf", gaps, gaps).argmin(axis=1)
                nodes[moving] = family[np.arange(len(moving)), nearest]
                moving = moving[nearest > 0]
        return nodes

    def attached(self, examples: np.ndarray, parents: np.ndarray) -> "Links":
        return Links(
            np.concatenate([self.examples, examples]).astype(np.int32),
            np.concatenate([self.parents, parents]).astype(np.int32),
        )

    def renumbered(self, places: np.ndarray) -> "Links":
        """Moves example i to `places[i]`, or removes its nodes where that is -1.

        Orphans go to their nearest surviving ancestor. Where there is none, the first becomes the
        root. A tree that loses every node is dropped.
        """
        examples: list[int] = []
        parents: list[int] = []
        heir = np.full(len(self.parents), -1)  # The new node that stands for each old one.
        tree = np.arange(len(self.parents))
        new_roots: dict[int, int] = {}
        for node, parent in enumerate(self.parents.tolist()):
            if parent >= 0:
                tree[node], heir[node] = tree[parent], heir[parent]
            if (place := places[self.examples[node]]) >= 0:
                parents.append(heir[node] if heir[node] >= 0 else new_roots.get(tree[node], -1))
                heir[node] = len(examples)
                new_roots.setdefault(tree[node], len(examples))
                examples.append(place)
        return Links(np.array(examples, np.int32), np.array(parents, np.int32))

    def repaired(
        self,
        embeddings: np.ndarray,
        classes: np.ndarray,
        queries: np.ndarray,
        wanted: np.ndarray,
        root: int,
    ) -> "Links":
        """Applies the boundary rule with each query standing in for its `wanted` example.

        Where a query stops at another class, that example is attached below the stop. This adds
        nodes but no examples, so a tree keeps to its budget.
        """
        links = self
        for _ in range(_REPAIR_ROUNDS):
            stops = links.descend(embeddings, queries, root)
            wrong = classes[links.examples[stops]] != classes[wanted]
            # An equal point of another class shadows the example wherever it is attached.
            wrong &= (embeddings[links.examples[stops]] != embeddings[wanted]).any(axis=1)
            if not wrong.any():
                break
            # One example for each class and stop is enough to turn most of its queries.
            pairs = np.stack([stops[wrong], classes[wanted[wrong]]])
            firsts = np.unique(pairs, axis=1, return_index=True)[1]
            links = links.attached(wanted[wrong][firsts], stops[wrong][firsts])
        return links


def link_examples(
    embeddings: np.ndarray,
    classes: np.ndarray,
    trees: int,
    queries: np.ndarray,
    wanted: np.ndarray,
) -> Links:
    """Builds trees that hold every example and lead each query to its wanted example's class."""
    random = np.random.default_rng(0)
    everyone = np.arange(len(embeddings))
    links = Links(np.zeros(0, np.int32), np.zeros(0, np.int32))
    for _ in range(trees):
        order = random.permutation(everyone)
        tree = Links(order[:1].astype(np.int32), np.full(1, -1, np.int32))
        # Doubling the tree each round keeps the number of descents logarithmic.
        while (size := len(tree.examples)) < len(order):
            arrivals = order[size : 2 * size]
            tree = tree.attached(arrivals, tree.descend(embeddings, embeddings[arrivals], 0))
        # Trees of a forest differ in their share of the queries as well as in their order.
        share = random.random(len(queries)) < max(1 / trees, 0.25)
        tree = tree.repaired(
            embeddings,
            classes,
            np.concatenate([embeddings, queries[share]]),
            np.concatenate([everyone, wanted[share]]),
            0,
        )
        offset = len(links.examples)
        links = links.attached(tree.examples, np.where(tree.parents < 0, -1, tree.parents + offset))
    return links
