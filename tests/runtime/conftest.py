"""Files around a hand-built encoder, so that these tests need no TensorFlow."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from tfboundary.data.spec import InputSpec
from tfboundary.litert import assembly, shortlist
from tfboundary.litert.flatbuffer import ModelBuilder, unpack
from tfboundary.litert.graph import BATCH, Graph
from tfboundary.litert.layout import Layout
from tfboundary.store.store import Rule, Store, StoredExample


def doubling_encoder(width, batch):
    model = ModelBuilder(schema.ModelT(buffers=[schema.BufferT()]), Layout())
    graph = Graph(model, "main")
    inputs = graph.tensor((batch, width), "float32", "inputs")
    graph.close([inputs], [graph.each("MUL", inputs, np.float32(2))])
    return unpack(bytes(model.pack({})))


@pytest.fixture(autouse=True)
def any_size_of_shortlist(request, monkeypatch):
    """Gives tests of that kind the head of a large set, whatever their store's size."""
    if "kind" in request.fixturenames and request.getfixturevalue("kind") == "shortlist":
        monkeypatch.setattr(shortlist, "suits", lambda store: True)


@pytest.fixture
def make_store():
    def make(x, y, *, ids=None, classes=None, trees=1, **rule):
        x, y = np.asarray(x, np.float32), np.asarray(y)
        ids = np.arange(len(x)) if ids is None else ids
        examples = tuple(
            StoredExample(int(id), label.item(), 2 * row, f"row {id}", False, row)
            for id, label, row in zip(ids, y, x, strict=True)
        )
        classes = np.unique(y) if classes is None else np.array(classes)
        spec = InputSpec.of(x.shape[1:], x.dtype)
        store = Store(spec, classes, examples, "doubling", Rule(**rule), next_id=int(max(ids)) + 1)
        return store.linked(trees)

    return make


@pytest.fixture
def write(tmp_path):
    def write(store, name="model.tflite", **options):
        encoder = doubling_encoder(store.spec.shape[0], 1 if options.get("static") else BATCH)
        layout = Layout(encoder_fingerprint=store.fingerprint, **options)
        (tmp_path / name).write_bytes(assembly.assemble(encoder, layout, store))
        return tmp_path / name

    return write


@pytest.fixture
def oracle():
    return naive_answer


def naive_answer(store, row):
    """The decision rule for one input, in plain loops."""
    distance = [float(np.linalg.norm(2.0 * row - e.embedding.astype("f8"))) for e in store.examples]
    class_of = [store.classes.tolist().index(e.label) for e in store.examples]
    answer = {}
    if store.links is not None:
        example, parents = store.links.examples.tolist(), store.links.parents.tolist()

        def family(node):
            return [node] + [child for child, parent in enumerate(parents) if parent == node]

        def descend(node):
            while (best := min(family(node), key=lambda n: distance[example[n]])) != node:
                node = best
            return node

        stops = [descend(node) for node, parent in enumerate(parents) if parent < 0]
    if store.rule.index == "forest":
        voters = sorted((example[stop] for stop in stops), key=distance.__getitem__)
        weights = [1 / max(distance[voter], 1e-30) for voter in voters]
    else:
        candidates = range(len(store))
        if store.rule.index == "tree":
            answer["stop"] = stop = stops[0]
            candidates = [example[n] for n in family(stop if parents[stop] < 0 else parents[stop])]
        voters = []
        for candidate in sorted(candidates, key=distance.__getitem__):
            if len(voters) < store.voters and class_of[candidate] not in (
                class_of[v] for v in voters
            ):
                voters.append(candidate)
        gaps = np.array([distance[voter] - distance[voters[0]] for voter in voters])
        weights = np.exp(-gaps / store.rule.temperature)
    probabilities = np.zeros(len(store.classes))
    for voter, weight in zip(voters, weights, strict=True):
        probabilities[class_of[voter]] += weight / sum(weights)
    missing = store.voters - len(voters)
    return answer | {
        "label": probabilities.argmax() if store.rule.index == "forest" else class_of[voters[0]],
        "probabilities": probabilities,
        "neighbor_ids": [store.examples[voter].id for voter in voters] + [-1] * missing,
        "neighbor_distances": [distance[voter] for voter in voters] + [np.inf] * missing,
        "unknown": store.rule.threshold is not None and distance[voters[0]] > store.rule.threshold,
    }
