"""Saving and loading, and files that are damaged by chance or on purpose."""

import json
import re
import struct
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from tfboundary.errors import BoundaryError, FileFormatError
from tfboundary.neighbors import (
    BoundaryForestClassifier,
    BoundaryForestRegressor,
    BoundaryForestRetriever,
    BoundarySetClassifier,
    BoundaryTreeClassifier,
    load_index,
)

ESTIMATORS = [
    BoundarySetClassifier(metric="cosine", temperature=np.float32(0.5)),
    BoundaryTreeClassifier(max_children=np.int64(3)),
    BoundaryForestClassifier(4, max_children=3, random_state=0),
    BoundaryForestRegressor(4, epsilon=0.5, random_state=1),
    BoundaryForestRetriever(4, metric="cosine", random_state=2),
]
X = np.random.default_rng(0).normal(size=(60, 3))
Y = np.arange(60) % 3
ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1,
    2,
    2**31 - 2,
    10**30,
    1e308,
    float("nan"),
    "",
    "|O",
    "<U1",
    [],
    {},
]


@pytest.fixture(params=ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def estimator(request):
    return clone(request.param)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.index"


def unpack(path):
    """Reads a file as docs/indexes.md describes it."""
    data = path.read_bytes()
    offset = 16 + struct.unpack_from("<I", data, 12)[0]
    header, arrays = json.loads(data[16:offset]), {}
    for name, dtype, count in [
        ("ids", "<i8", header["examples"]),
        ("targets", "<f8", header["examples"] * header["outputs"]),
        ("points", "<f4", header["examples"] * header["width"]),
        ("node_examples", "<i4", header["nodes"]),
        ("node_parents", "<i4", header["nodes"]),
        ("classes", header["class_dtype"], header["classes"]),
    ]:
        arrays[name] = np.frombuffer(data, dtype, count, offset).copy()
        offset += arrays[name].nbytes
    return header, arrays


def pack(header, arrays, version=1):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    body = b"".join(array.tobytes() for array in arrays.values())
    return sealed(b"TFBINDEX" + struct.pack("<II", version, len(text)) + text + body)


def sealed(data):
    return bytes(data) + struct.pack("<I", zlib.crc32(data))


def assert_same(left, right, queries=X):
    assert type(left) is type(right)
    np.testing.assert_array_equal(left.ids_, right.ids_)
    np.testing.assert_array_equal(left.kneighbors(queries, 2), right.kneighbors(queries, 2))
    for method, arguments in [("predict", [queries]), ("predict_proba", [queries]), ("links", [])]:
        if hasattr(left, method):
            results = (getattr(side, method)(*arguments) for side in (left, right))
            np.testing.assert_array_equal(*results, strict=True)


@pytest.mark.parametrize(("rows", "removed"), [(2, []), (3, [1]), (30, []), (30, [0, 2])])
def test_a_loaded_index_answers_and_learns_as_the_original(estimator, path, rows, removed):
    estimator.fit(X[:rows], Y[:rows]).remove(removed).save(path)
    loaded = load_index(path)
    assert loaded.get_params() == estimator.get_params()
    assert_same(loaded, estimator)
    assert_same(loaded.partial_fit(X, Y - 1), estimator.partial_fit(X, Y - 1))


def test_an_emptied_index(estimator, path):
    estimator.fit(X, Y).remove(estimator.ids_).save(path)
    assert_same(load_index(path).partial_fit(X, Y), estimator.partial_fit(X, Y))


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["é", "猫", ""]),
        np.array(["a", "bb", "c"], object),
        np.arange(3.0),
        np.arange(3) > 0,
    ],
)
def test_labels_and_column_names_survive(path, labels):
    frame = pd.DataFrame(X, columns=["a", "b", "ü"])
    forest = BoundaryForestClassifier(3, random_state=np.random.RandomState(0)).fit(
        frame, labels[Y]
    )
    forest.save(path)
    assert load_index(path).feature_names_in_.tolist() == ["a", "b", "ü"]
    assert_same(load_index(path), forest, frame)


@pytest.mark.parametrize(
    ("array", "place", "value", "message"),
    [
        ("node_parents", 0, 1, "parent"),
        ("node_parents", 2, 2, "parent"),
        ("node_parents", 2, 10**6, "parent"),
        ("node_parents", 2, -2, "parent"),
        ("node_parents", -1, 0, "parent"),
        ("node_parents", -1, -1, "number of trees"),
        ("node_parents", slice(1, 6), 0, "too many children"),
        ("node_examples", 1, 10**6, "example is out of range"),
        ("node_examples", 1, -1, "example is out of range"),
        ("node_examples", 1, 0, "twice"),
        ("targets", 0, 3, "label is out of range"),
        ("targets", 0, 0.5, "label is out of range"),
        ("points", 0, np.nan, "point is out of range"),
        ("ids", 1, 0, "ids are out of order"),
        ("ids", -1, 60, "id is out of range"),
        ("classes", 0, 9, "classes are out of order"),
    ],
)
def test_unsound_contents_are_refused_despite_a_good_checksum(path, array, place, value, message):
    BoundaryForestClassifier(4, max_children=3, random_state=0).fit(X, Y).save(path)
    header, arrays = unpack(path)
    assert pack(header, arrays) == path.read_bytes()
    arrays[array][place] = value
    path.write_bytes(pack(header, arrays))
    with pytest.raises(FileFormatError, match=message):
        load_index(path)


def test_unreadable_files(path):
    with pytest.raises(BoundaryError, match="Cannot read"):
        load_index(path)
    BoundarySetClassifier().fit(X, Y).save(path)
    good, (header, arrays) = path.read_bytes(), unpack(path)
    for data, message in [
        (pack(header, arrays, version=2), "newer.*Upgrade"),
        (b"", "not a tfboundary index"),
        (good[:20], "cut short"),
        (good[:-9] + b"x" + good[-8:], "checksum"),
        (pack(b"[" * 100_000, arrays), "not JSON"),
        (pack(header | {"examples": 2**31 - 2}, arrays), "past the end"),
    ]:
        path.write_bytes(data)
        with pytest.raises(FileFormatError, match=message):
            load_index(path)


def mutants(path):
    good, (header, arrays) = path.read_bytes()[:-4], unpack(path)
    for value in ODD_VALUES:
        for key in header:
            yield pack(header | {key: value}, arrays)
        for key in header["settings"]:
            yield pack(header | {"settings": header["settings"] | {key: value}}, arrays)
    for key in header:
        yield pack({name: value for name, value in header.items() if name != key}, arrays)
    for kind in ("set_classifier", "tree_classifier", "forest_classifier", "forest_regressor"):
        yield pack(header | {"kind": kind}, arrays)
    random = np.random.default_rng(0)
    for _ in range(400):
        data = bytearray(good)
        for place in random.integers(len(data), size=random.integers(1, 3)):
            data[place] = random.choice([0, 1, 2, 255, random.integers(256)])
        yield sealed(data if random.random() < 0.9 else data[: random.integers(len(data))])


def test_any_mutant_works_or_is_refused(estimator, path):
    estimator.fit(X[:30], Y[:30]).save(path)
    outcomes = set()
    for data in list(mutants(path)):
        path.write_bytes(data)
        try:
            loaded = load_index(path)
        except FileFormatError:
            outcomes.add("refused")
            continue
        outcomes.add("loaded")
        assert np.isin(loaded.kneighbors(X[:4], 3)[1], loaded.ids_).all()
        if hasattr(loaded, "predict_proba"):
            np.testing.assert_allclose(loaded.predict_proba(X[:4]).sum(axis=1), 1)
        loaded.partial_fit(X[30:34], Y[30:34]).remove(loaded.ids_[0])
    assert outcomes == {"loaded", "refused"}


def test_a_failed_save_keeps_the_old_file(path):
    index = BoundarySetClassifier().fit(X, Y)
    index.save(path)
    with pytest.raises(BoundaryError, match="temperature"):
        index.set_params(temperature=0).save(path)
    assert load_index(path).temperature == 1


def test_the_manual_runs(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "indexes.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    monkeypatch.chdir(tmp_path)
    assert examples
    for example in examples:
        exec(example, {})


def test_an_index_stored_without_the_tie_rule_keeps_its_own(path):
    forest = BoundaryForestClassifier(2, random_state=0).fit([[0], [2]], ["b", "a"])
    # Half-way between the two, each tree stays at its root.
    assert forest.predict_proba([[1]]).tolist() == [[0.5, 0.5]]
    assert forest.predict([[1]]).tolist() == ["a"]
    del forest._first_class_wins
    forest.save(path)
    assert forest.predict([[1]]).tolist() == load_index(path).predict([[1]]).tolist() == ["b"]


def test_a_save_does_not_drop_another_edit(estimator, path, monkeypatch):
    monkeypatch.setenv("HOME", str(path.parent))
    estimator.fit(X, Y).save(f"~/{path.name}")
    mine, theirs = load_index(f"~/{path.name}"), load_index(path)
    for _ in range(2):
        theirs.partial_fit(X, Y).save(path)
    with pytest.raises(BoundaryError, match="has changed since it was loaded"):
        mine.save(path)
    assert load_index(path).n_samples_seen_ == 3 * len(X)
