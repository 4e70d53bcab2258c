"""Files in LiteRT's CompiledModel: in batches, and with XNNPACK computing in float16."""

import numpy as np
import pytest
from ai_edge_litert.compiled_model import CompiledModel, CpuOptions, Options
from ai_edge_litert.interpreter import Interpreter

FORCE_FLOAT16 = 4
KINDS = {
    "set": ({}, {}),
    "unequal set": ({}, {}),
    "shortlist": ({}, {}),
    "tree": ({"index": "tree"}, {}),
    "forest": ({"index": "forest", "trees": 3}, {}),
    "capacity": ({}, {"capacity": 70}),
    "static": ({}, {"static": True}),
}


def runner(path, flags=None):
    options = Options(cpu_options=CpuOptions(num_threads=1, xnnpack_flags=flags))
    model, sized = CompiledModel.from_file(str(path), options=options), Interpreter(str(path))

    def run(signature, **inputs):
        expected, given = sized.get_signature_runner(signature)(**inputs), {}
        for name, values in inputs.items():
            if name == "inputs" and len(values) > 1:
                model.resize_input_tensor_by_name(signature, name, values.shape)
            given[name] = model.create_input_buffer_by_name(signature, name)
            given[name].write(values)
        buffers = {name: model.create_output_buffer_by_name(signature, name) for name in expected}
        # Running with a buffer that is too small would corrupt the heap.
        for name, buffer in buffers.items():
            assert tuple(buffer.get_tensor_details()["shape"]) == expected[name].shape, name
        model.run_by_name(signature, given, buffers)
        return {
            n: buffers[n].read(x.size, x.dtype.type).reshape(x.shape) for n, x in expected.items()
        }

    return run


@pytest.fixture
def in_float16(make_store, write):
    """Skips unless this processor really rounds to float16 when it is asked to."""
    third = np.float32([[1 / 3]])
    try:
        found = runner(write(make_store([[0]], [0])), FORCE_FLOAT16)("embed", inputs=third)
    except RuntimeError:
        pytest.skip("XNNPACK has no float16 kernels for this processor")
    assert found["embeddings"] == 2 * np.float16(1 / 3)
    return lambda path: runner(path, FORCE_FLOAT16)


def clustered(kind, size, make_store, write):
    """A store with embeddings of about this size, its file, and queries with exact matches."""
    random = np.random.default_rng(0)
    labels = np.minimum(np.arange(40), 7) if kind == "unequal set" else np.arange(40) % 8
    x = size * (random.normal(size=(8, 16))[labels] + 0.3 * random.normal(size=(40, 16)))
    rule, layout = KINDS[kind]
    store = make_store(
        x, labels, ids=50_000_001 * np.arange(40), temperature=3 * size, threshold=5 * size, **rule
    )
    near = x[:12] + 0.05 * size * random.normal(size=(12, 16))
    return store, write(store, **layout), np.float32([*x[:4], *near, *(5 * x[:4])])


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "static"])
def test_a_batch_gets_buffers_of_its_size(kind, make_store, write, oracle):
    store, path, queries = clustered(kind, 1, make_store, write)
    found = runner(path)("classify", inputs=queries)
    assert found["neighbor_ids"][:, 0].tolist() == [
        oracle(store, query)["neighbor_ids"][0] for query in queries
    ]


@pytest.mark.parametrize("size", [1e-3, 1, 500])
@pytest.mark.parametrize("kind", KINDS)
def test_float16_changes_no_answer(kind, size, in_float16, make_store, write, oracle):
    store, path, queries = clustered(kind, size, make_store, write)
    run = in_float16(path)
    for query in queries:
        found, expected = run("classify", inputs=query[None]), oracle(store, query)
        assert (found["label"], found["unknown"]) == (expected["label"], expected["unknown"])
        assert found["neighbor_ids"][0, 0] == expected["neighbor_ids"][0] or expected["unknown"]
        distances = found["neighbor_distances"][0, : store.voters]
        np.testing.assert_allclose(distances, expected["neighbor_distances"], 0.01, 0.01 * size)
        np.testing.assert_allclose(
            found["probabilities"][0, :8], expected["probabilities"], 0, 0.02
        )


def test_float16_learns_forgets_and_tells_thousands_of_classes_apart(in_float16, make_store, write):
    run = in_float16(write(make_store([[300, 0]], [0]), capacity=5000))
    for label, row in (4097, [0, 300]), (4096, [0, -300]):
        assert run("enroll", inputs=np.float32([row]), label=np.int32([label]))["status"] == 0
    answer = run("classify", inputs=np.float32([[0, 200]]))
    assert answer["label"] == answer["probabilities"].argmax() == 4097
    assert answer["neighbor_ids"].tolist() == [[1, 0, 2, -1, -1]] and not answer["unknown"]
    for id in range(3):
        run("forget", ids=np.int64([id]))
    answer = run("classify", inputs=np.float32([[0, 200]]))
    assert answer["label"] == -1 and answer["unknown"] and not answer["probabilities"].any()


@pytest.mark.parametrize("kind", KINDS)
def test_a_query_too_far_for_float16_is_unknown(kind, in_float16, make_store, write):
    _, path, queries = clustered(kind, 1, make_store, write)
    assert in_float16(path)("classify", inputs=1000 * queries[:1])["unknown"]
