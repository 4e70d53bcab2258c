"""Holds the compiled indexes to a naive reading of the algorithms, node for node."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cosine

from tfboundary.neighbors import (
    BoundaryForestClassifier,
    BoundaryForestRegressor,
    BoundaryForestRetriever,
    BoundarySetClassifier,
    BoundaryTreeClassifier,
    load_index,
)

seeded = settings(max_examples=80, derandomize=True, deadline=None, database=None)
limits = st.sampled_from([None, 1, 2, 3, 5])


def euclidean(a, b):
    return np.sqrt(np.sum((a - b) ** 2))


class NaiveTree:
    """Nodes are row numbers of x."""

    def __init__(self, x, order, differ, limit, distance=euclidean):
        self.x, self.limit, self.distance = x, limit, distance
        self.parent, self.children, self.root = {order[0]: None}, {order[0]: []}, order[0]
        for row in order[1:]:
            answer = self.path(x[row])[-1]
            if differ(answer, row):
                self.parent[row], self.children[row] = answer, []
                self.children[answer].append(row)

    def is_full(self, node):
        return len(self.children[node]) == self.limit

    def path(self, query):
        path = [self.root]
        while True:
            node = path[-1]
            rivals = ([] if self.is_full(node) else [node]) + self.children[node]
            best = min(rivals, key=lambda rival: self.distance(self.x[rival], query))
            if best == node:
                return path
            path.append(best)

    def last_neighbourhood(self, query):
        head = self.path(query)[-2:][0]
        return [node for node in [head, *self.children[head]] if not self.is_full(node)]

    def met(self, query):
        return {self.root}.union(*(self.children[node] for node in self.path(query)))


def naive_set(x, y, distance=euclidean):
    kept = [0]
    for row in range(1, len(x)):
        if y[min(kept, key=lambda other: distance(x[other], x[row]))] != y[row]:
            kept.append(row)
    return kept


def naive_forest(x, differ, count, limit, random_state):
    shuffler = np.random.RandomState(np.random.RandomState(random_state).randint(2**31 - 1))
    first = range(min(count, len(x)))
    trees = []
    for root in first:
        others = shuffler.permutation([row for row in first if row != root]).tolist()
        trees.append(NaiveTree(x, [root, *others, *range(count, len(x))], differ, limit))
    return trees


def nearest_first(x, rows, query):
    return sorted(rows, key=lambda row: (euclidean(x[row], query), row))


def class_votes(x, y, candidates, query, k, temperature):
    voters = {}
    for row in nearest_first(x, candidates, query):
        if len(voters) < k:
            voters.setdefault(y[row], np.exp(-euclidean(x[row], query) / temperature))
    return [voters.get(label, 0) / sum(voters.values()) for label in np.unique(y)]


def forest_votes(trees, query):
    rows = [tree.path(query)[-1] for tree in trees]
    distances = np.array([euclidean(trees[0].x[row], query) for row in rows])
    weights = (distances == 0) if 0 in distances else 1 / distances
    return rows, weights / weights.sum()


def assert_same_trees(index, trees):
    examples, parents = index.links()
    assert examples.dtype == parents.dtype == np.int32
    ids = index.ids_[examples].tolist()
    built = [(id_, ids[up] if up >= 0 else None) for id_, up in zip(ids, parents, strict=True)]
    assert built == [link for tree in trees for link in tree.parent.items()]
    assert index.ids_.tolist() == sorted(set(ids))
    tree_numbers = np.cumsum(parents < 0)
    assert (tree_numbers[parents] == tree_numbers)[parents >= 0].all()


@st.composite
def streams(draw):
    """Points on a small grid, so that duplicates, ties and clashing labels are common."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    count, width = draw(st.integers(1, 70)), draw(st.sampled_from([1, 2, 3, 16, 17, 20, 32, 50]))
    pool = random.integers(0, draw(st.integers(2, 5)), (draw(st.integers(2, 80)), width))
    points = pool[random.integers(len(pool), size=count + 6)].astype(float)
    points[-2:] += 0.5
    y = random.integers(draw(st.integers(1, 6)), size=count) * 3 - 4
    cuts = sorted({0, count, *draw(st.lists(st.integers(0, count), max_size=8))})
    return (
        points[:count],
        y,
        list(itertools.starmap(slice, itertools.pairwise(cuts))),
        points[count:],
    )


def feed(index, x, y, chunks):
    for chunk in chunks:
        index.partial_fit(x[chunk], y[chunk])
    return index


@seeded
@given(streams(), st.integers(1, 6), st.sampled_from([0.3, 1.0]), st.booleans())
def test_set(stream, k, temperature, store_all):
    x, y, chunks, queries = stream
    index = BoundarySetClassifier(n_neighbors=k, temperature=temperature, store_all=store_all)
    feed(index, x, y, chunks)
    kept = list(range(len(x))) if store_all else naive_set(x, y)
    assert index.ids_.tolist() == kept

    ranked = np.array([nearest_first(x, kept, query) for query in queries])
    probabilities = index.predict_proba(queries)
    expected = [class_votes(x, y, kept, query, k, temperature) for query in queries]
    np.testing.assert_allclose(probabilities, expected, atol=1e-12)
    np.testing.assert_array_equal(index.predict(queries), y[ranked[:, 0]])
    np.testing.assert_array_equal(index.classes_[probabilities.argmax(1)], y[ranked[:, 0]])
    distances, ids = index.kneighbors(queries, min(k, len(kept)))
    np.testing.assert_array_equal(ids, ranked[:, :k])
    np.testing.assert_allclose(distances, np.linalg.norm(x[ids] - queries[:, None], axis=2))


@seeded
@given(streams(), limits, st.integers(1, 6), st.sampled_from([0.3, 1.0]))
def test_tree(stream, limit, k, temperature):
    x, y, chunks, queries = stream
    index = BoundaryTreeClassifier(max_children=limit, n_neighbors=k, temperature=temperature)
    feed(index, x, y, chunks)
    tree = NaiveTree(x, range(len(x)), lambda a, b: y[a] != y[b], limit)
    assert_same_trees(index, [tree])

    paths = [tree.path(query) for query in queries]
    assert [path.tolist() for path in index.paths(queries)] == paths
    labels = [y[path[-1]] for path in paths]
    probabilities = index.predict_proba(queries)
    expected = [class_votes(x, y, tree.last_neighbourhood(q), q, k, temperature) for q in queries]
    np.testing.assert_allclose(probabilities, expected, atol=1e-12)
    assert index.predict(queries).tolist() == labels
    assert index.classes_[probabilities.argmax(1)].tolist() == labels


@seeded
@given(streams(), limits, st.integers(1, 7), st.integers(0, 9))
def test_forest_classifier(stream, limit, count, seed):
    x, y, chunks, queries = stream
    index = feed(
        BoundaryForestClassifier(count, max_children=limit, random_state=seed), x, y, chunks
    )
    trees = naive_forest(x, lambda a, b: y[a] != y[b], count, limit, seed)
    assert_same_trees(index, trees)

    votes = [forest_votes(trees, query) for query in queries]
    expected = [[w[y[rows] == label].sum() for label in np.unique(y)] for rows, w in votes]
    probabilities = index.predict_proba(queries)
    np.testing.assert_allclose(probabilities, expected, atol=1e-12)
    np.testing.assert_array_equal(index.predict(queries), index.classes_[probabilities.argmax(1)])
    paths = index.paths(queries, tree=len(trees) - 1)
    assert [path.tolist() for path in paths] == [trees[-1].path(query) for query in queries]


@seeded
@given(streams(), limits, st.integers(1, 5), st.sampled_from([0, 3, 4.5]), st.booleans())
def test_forest_regressor(stream, limit, count, epsilon, two_outputs):
    x, y, chunks, queries = stream
    y = np.stack([y, y[::-1]], axis=1) if two_outputs else y
    index = BoundaryForestRegressor(count, max_children=limit, epsilon=epsilon, random_state=0)
    feed(index, x, y, chunks)
    trees = naive_forest(x, lambda a, b: np.any(abs(y[a] - y[b]) > epsilon), count, limit, 0)
    assert_same_trees(index, trees)
    expected = [w @ y[rows] for rows, w in (forest_votes(trees, query) for query in queries)]
    np.testing.assert_allclose(index.predict(queries), expected, atol=1e-12)


@seeded
@given(streams(), limits, st.integers(1, 4), st.integers(1, 12))
def test_retriever(stream, limit, count, k):
    x, y, chunks, queries = stream
    k = min(k, len(x))
    index = feed(BoundaryForestRetriever(count, max_children=limit, random_state=0), x, y, chunks)
    trees = naive_forest(x, lambda a, b: True, count, limit, 0)
    assert_same_trees(index, trees)
    for query, ids in zip(
        queries, index.kneighbors(queries, k, return_distance=False), strict=True
    ):
        met = set().union(*(tree.met(query) for tree in trees))
        assert ids.tolist() == nearest_first(x, met if len(met) >= k else range(len(x)), query)[:k]


@seeded
@given(streams(), limits, st.integers(1, 4), st.data())
def test_removal_relinks_only_the_trees_that_held_the_examples(stream, limit, count, data):
    x, y, _, queries = stream
    index = BoundaryForestClassifier(count, max_children=limit, random_state=0).fit(x, y)
    trees = naive_forest(x, lambda a, b: y[a] != y[b], count, limit, 0)
    stored = index.ids_.tolist()
    doomed = data.draw(st.sets(st.sampled_from(stored), max_size=len(stored) - 1))
    index.remove(doomed)

    left = [id_ for id_ in stored if id_ not in doomed]
    for number, tree in enumerate(trees):
        if doomed & tree.parent.keys():
            order = [node for node in tree.parent if node not in doomed] or left[:1]
            trees[number] = NaiveTree(x, order, lambda a, b: True, limit)
    assert index.ids_.tolist() == left
    assert_same_trees(index, trees)
    assert [p.tolist() for p in index.paths(queries)] == [trees[0].path(q) for q in queries]


@pytest.mark.parametrize(("metric", "distance"), [("euclidean", euclidean), ("cosine", cosine)])
@pytest.mark.parametrize("width", [5, 20, 100])
def test_real_valued_points(metric, distance, width):
    random = np.random.default_rng(width)
    x, y = random.normal(size=(120, width)), random.integers(4, size=120)
    x *= random.uniform(0.1, 3, (120, 1))
    tree = BoundaryTreeClassifier(metric=metric, max_children=6).fit(x, y)
    assert_same_trees(tree, [NaiveTree(x, range(120), lambda a, b: y[a] != y[b], 6, distance)])
    flat = BoundarySetClassifier(metric=metric).fit(x, y)
    assert flat.ids_.tolist() == naive_set(x, y, distance)
    for index in (tree, flat):
        distances, ids = index.kneighbors(x[:1] + 1)
        np.testing.assert_allclose(distances[0], [distance(x[0] + 1, x[i]) for i in ids[0]], 1e-4)


def test_a_stream_longer_than_one_batch():
    random = np.random.default_rng(0)
    x = random.integers(0, 9, (4500, 300)).astype(float)
    x[:, 0] *= 50
    y = (x[:, 0] > 200) ^ (random.random(4500) < 0.002)
    index = BoundaryForestClassifier(2, max_children=3, random_state=0, n_jobs=2).fit(x, y)
    assert_same_trees(index, naive_forest(x, lambda a, b: y[a] != y[b], 2, 3, 0))
    assert index.ids_[-1] > 4096


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_with_shuffle_each_tree_is_the_naive_tree_of_its_own_order(n_jobs, tmp_path):
    random = np.random.default_rng(0)
    x, y = random.integers(0, 9, (600, 3)).astype(float), random.integers(0, 3, 600)
    forest = BoundaryForestClassifier(
        3, max_children=4, shuffle=True, random_state=1, n_jobs=n_jobs
    )
    forest.fit(x, y).save(tmp_path / "forest.index")
    seed, expected = np.random.RandomState(1).randint(2**31 - 1), []
    planter = np.random.RandomState(seed)
    for root in range(3):
        first = planter.permutation([row for row in range(3) if row != root])
        rest = np.random.RandomState([seed, root, 3]).permutation(np.arange(3, 600))
        expected += NaiveTree(x, [root, *first, *rest], lambda a, b: y[a] != y[b], 4).parent.items()
    loaded = load_index(tmp_path / "forest.index")
    examples, parents = loaded.links()
    rows = loaded.ids_[examples]
    assert [
        (row, None if at < 0 else rows[at]) for row, at in zip(rows, parents, strict=True)
    ] == expected
