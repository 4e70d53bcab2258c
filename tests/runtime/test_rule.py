"""The file's `classify` signature, in the bare interpreter, against a naive oracle."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tfboundary.litert import voting
from tfboundary.runtime import Classifier
from tfboundary.store.links import Links

KINDS = {
    "set": ({}, {}),
    "shortlist": ({}, {}),
    "tree": ({"index": "tree"}, {}),
    "forest": ({"index": "forest", "trees": 6}, {}),
    "capacity": ({}, {"capacity": 70}),
    "static": ({}, {"static": True}),
    "web": ({}, {"target": "web", "capacity": 70}),
}
ONE_ROW = "static", "web"


def classify(path, queries, static=False, **options):
    run = Interpreter(str(path), **options).get_signature_runner("classify")
    cuts = range(1, len(queries)) if static else (1, 8, 9)
    parts = [run(inputs=part) for part in np.split(queries, cuts) if len(part)]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def assert_follows_rule(outputs, store, queries, oracle):
    for row, query in enumerate(queries):
        expected = oracle(store, query)
        found = {name: outputs[name][row] for name in expected}
        assert not found["probabilities"][len(store.classes) :].any()
        assert (found["neighbor_ids"][store.voters :] == -1).all()
        if store.rule.index == "forest":
            # Sums that are equal on paper may round apart.
            best = expected["probabilities"][expected.pop("label")]
            assert expected["probabilities"][found["label"]] == pytest.approx(best, rel=1e-6)
            assert found["label"] == found["probabilities"].argmax()
        for name, value in expected.items():
            if name in ("probabilities", "neighbor_distances"):
                np.testing.assert_allclose(found[name][: len(value)], value, 1e-4, 1e-6)
            elif name == "neighbor_ids":
                assert found[name][: len(value)].tolist() == value
            else:
                assert found[name] == value, name


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("kind", KINDS)
def test_follows_the_rule_with_many_ties(kind, seed, make_store, write, oracle):
    random = np.random.default_rng(seed)
    size, width, classes = random.integers(1, 60), random.integers(1, 5), random.integers(1, 14)
    labels = random.integers(0, classes, size)
    if seed % 3 == 0:
        labels[random.random(size) < 0.7] = 0
    rule, layout = KINDS[kind]
    store = make_store(
        random.integers(-2, 3, (size, width)),
        labels,
        ids=np.sort(random.choice(2**31 - 1 if kind in ONE_ROW else 2**61, size, replace=False)),
        classes=random.permutation(classes + 1),
        neighbors=int(random.choice([1, 3, 5, 12])),
        temperature=float(random.choice([0.05, 1, 7])),
        threshold=[None, 0.0, 2.1][seed % 3],
        **rule,
    )
    queries = random.integers(-3, 4, (30, width)).astype(np.float32)
    resolver = (
        OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES if seed % 4 == 3 else OpResolverType.AUTO
    )
    path = write(store, **layout)
    outputs = classify(path, queries, kind in ONE_ROW, experimental_op_resolver_type=resolver)
    assert_follows_rule(outputs, store, queries, oracle)

    classifier = Classifier(path)
    probabilities = classifier.predict(queries)
    np.testing.assert_allclose(probabilities, outputs["probabilities"][:, : classes + 1], atol=1e-5)
    for answer, expected in zip(classifier.explain(queries), probabilities, strict=True):
        summed = [sum(n.weight for n in answer.neighbors if n.label == c) for c in store.classes]
        np.testing.assert_allclose(summed, expected, atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_an_exact_match_is_at_distance_zero(kind, make_store, write):
    x = np.random.default_rng(0).normal(1e4, 1, (9, 33)).astype(np.float32)
    rule, layout = KINDS[kind]
    path = write(make_store(x, np.arange(9), threshold=0.0, **rule), **layout)
    outputs = classify(path, x, kind in ONE_ROW)
    assert not outputs["neighbor_distances"][:, 0].any() and not outputs["unknown"].any()
    assert outputs["label"].tolist() == list(range(9))


@pytest.mark.parametrize("kind", ["shortlist"])
@pytest.mark.parametrize("classes", [1, 3, 20, 40])
def test_a_shortlist_is_the_scan_even_among_near_copies(kind, classes, make_store, write):
    random = np.random.default_rng(0)
    x = random.normal(100, 1, (20, 24))[random.integers(20, size=600)]
    x = np.float32(x + random.normal(size=x.shape) * 10.0 ** random.integers(-6, 1, (600, 1)))
    store = make_store(x, random.integers(classes, size=600))
    queries = np.float32([*x[:150], *(x[:150] + random.normal(size=(150, 24)))])
    found = classify(write(store), queries, static=True)
    scanned = classify(write(store, capacity=600), queries, static=True)
    for name in "neighbor_ids", "neighbor_distances":
        np.testing.assert_array_equal(found[name], scanned[name][:, : store.voters])
    queries[:3, 0] = np.nan, 0, np.inf
    nearest = classify(write(store), queries[:9])["neighbor_distances"][:, 0]
    assert np.flatnonzero(~np.isfinite(nearest)).tolist() == [0, 2]


@pytest.mark.parametrize("classes", [9, 200])
def test_a_large_set_seldom_needs_its_scan(classes, make_store, write, oracle, monkeypatch):
    random, measure = np.random.default_rng(0), voting.squared_distances
    monkeypatch.setattr(voting, "squared_distances", lambda g, x, rows: measure(g, x, 0 * rows))
    store = make_store(random.normal(size=(2100, 32)), np.arange(2100) % classes)
    queries = random.normal(size=(5, 32)).astype(np.float32)
    assert_follows_rule(classify(write(store), queries), store, queries, oracle)


def test_a_worked_example(make_store, write):
    store = make_store([[0], [1], [2], [5]], ["b", "b", "a", "c"], neighbors=2, temperature=2.0)
    outputs = classify(write(store), np.float32([[0.5]]))
    assert outputs["neighbor_ids"].tolist() == [[0, 2]] and outputs["label"].tolist() == [1]
    np.testing.assert_allclose(outputs["neighbor_distances"], [[1, 3]], rtol=1e-6)
    np.testing.assert_allclose(outputs["probabilities"], [[0.268941, 0.731059, 0]], atol=1e-6)


def test_descends_a_very_deep_tree(make_store, write):
    nodes = np.arange(1500, dtype=np.int32)
    store = make_store(nodes[:, None], nodes % 2).with_rule(index="tree")
    path = write(store.replace(links=Links(nodes, nodes - 1)))
    assert classify(path, np.float32([[0], [1499], [700.2]]))["stop"].tolist() == [0, 1499, 700]


@pytest.mark.parametrize("kind", ["set", "tree", "forest", "capacity"])
def test_thousands_of_examples_in_a_thousand_classes(kind, make_store, write, oracle):
    random = np.random.default_rng(0)
    store = make_store(random.normal(size=(3000, 8)), np.arange(3000) % 1000, **KINDS[kind][0])
    path = write(store, capacity=4000 if kind == "capacity" else None)
    queries = random.normal(size=(3, 8)).astype(np.float32)
    assert_follows_rule(classify(path, queries), store, queries, oracle)
    assert path.stat().st_size < 600 * len(store)
