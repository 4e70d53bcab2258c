import contextlib
import gzip
import io
import struct
import tracemalloc
import zipfile

import numpy as np
import pytest

from tfboundary.data import InputSpec, load, splits
from tfboundary.data.arrays.idx import read_idx
from tfboundary.data.reading import from_paths
from tfboundary.errors import DataError

X = np.arange(6 * 4 * 5, dtype=np.uint8).reshape(6, 4, 5)
Y = np.array([2, 0, 1, 2, 0, 1], np.uint8)


def idx_bytes(array, code=0x08):
    return struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape) + array.tobytes()


def mutations(content, count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        mutant = bytearray(content)
        for _ in range(rng.integers(1, 4)):
            mutant[rng.integers(20 if rng.random() < 0.6 else len(mutant))] = rng.integers(256)
        yield bytes(mutant[: rng.integers(len(mutant))] if rng.random() < 0.3 else mutant)


@pytest.mark.parametrize(("ending", "pack"), [("", bytes), (".gz", gzip.compress)])
def test_idx_folder(tmp_path, ending, pack):
    for prefix, rows in [("train", slice(4)), ("t10k", slice(4, 6))]:
        (tmp_path / f"{prefix}-images-idx3-ubyte{ending}").write_bytes(pack(idx_bytes(X[rows])))
        (tmp_path / f"{prefix}-labels-idx1-ubyte{ending}").write_bytes(pack(idx_bytes(Y[rows])))
    assert splits(tmp_path) == ("train", "test")
    test = load(tmp_path, "test")
    np.testing.assert_array_equal(test.inputs, X[4:])
    assert (test.labels.tolist(), test.labels.dtype) == ([0, 1], np.int64)
    assert test.spec == InputSpec("image", (4, 5), "uint8")
    assert test.sources[1] == "t10k-images-idx3-ubyte:1"
    assert len(load(tmp_path)) == 4
    with pytest.raises(DataError, match=r"no 'validation' split.*train, test"):
        load(tmp_path, "validation")


def test_idx_is_big_endian(tmp_path):
    (tmp_path / "f").write_bytes(b"\0\0\x0b\x01\0\0\0\x02\x01\x02\xff\xfe")
    assert read_idx(*from_paths([tmp_path / "f"])).tolist() == [258, -2]


def test_idx_header_cannot_claim_memory(tmp_path):
    (tmp_path / "f").write_bytes(struct.pack(">HBB2I", 0, 8, 2, 2**16, 2**16) + b"abc")
    tracemalloc.start()
    with pytest.raises(DataError, match="truncated"):
        read_idx(*from_paths([tmp_path / "f"]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24


@pytest.mark.parametrize("pack", [bytes, lambda content: gzip.compress(content, mtime=0)])
def test_fuzzed_idx_gives_examples_or_our_error(tmp_path, pack):
    (tmp_path / "labels-idx1-ubyte").write_bytes(idx_bytes(Y))
    outcomes = set()
    for mutant in [*mutations(pack(idx_bytes(X)), 500), *map(pack, mutations(idx_bytes(X), 500))]:
        (tmp_path / "images-idx3-ubyte").write_bytes(mutant)
        try:
            outcomes.add(len(load(tmp_path)))
        except DataError:
            outcomes.add("refused")
    assert outcomes == {6, "refused"}


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_fuzzed_npz_gives_examples_or_our_error(tmp_path, save):
    save(content := io.BytesIO(), x=X, y=Y)
    for mutant in mutations(content.getvalue(), 400):
        (tmp_path / "d.npz").write_bytes(mutant)
        with contextlib.suppress(DataError):
            np.testing.assert_array_equal(load(tmp_path / "d.npz").inputs, X)


@pytest.mark.parametrize(
    ("x", "y", "expected"),
    [
        ("x", "y", ()),
        ("images", "labels", ()),
        ("arr_0", "arr_1", ()),
        ("X_train", "y_train", ("train",)),
        ("Xtrain", "ytrain", ("train",)),
        ("testImages", "testLabels", ("test",)),
        ("x_val", "y_val", ("validation",)),
    ],
)
def test_npz_spellings(tmp_path, x, y, expected):
    np.savez(tmp_path / "d.npz", **{x: X, y: Y})
    assert splits(tmp_path / "d.npz") == expected
    assert load(tmp_path / "d.npz").labels.tolist() == Y.tolist()


def test_source_without_splits_serves_any(tmp_path):
    np.savez(tmp_path / "d.npz", x=X, y=Y)
    assert load(tmp_path / "d.npz", "test").sources.tolist() == [f"d.npz:{n}" for n in range(6)]


@pytest.mark.parametrize("labels", [np.eye(3)[Y], Y[:, None], Y.astype(float)])
def test_labels_become_int64(tmp_path, labels):
    np.savez(tmp_path / "d.npz", x=X, y=labels)
    loaded = load(tmp_path / "d.npz").labels
    assert (loaded.tolist(), loaded.dtype) == (Y.tolist(), np.int64)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": X, "y": Y[:5]}, "6 inputs"),
        ({"x": X, "y": Y + 0.5}, "row 0 has 2.5"),
        ({"x": X, "y": np.ones((6, 3))}, "not one-hot"),
        ({"x": X, "y": Y.astype(object)}, "pickled"),
        ({"x": X}, "no labels"),
        ({"x": X[:0], "y": Y[:0]}, "empty"),
        ({"x": np.float32(1), "y": Y}, "1 inputs"),
        ({"x": np.full((6, 2), np.nan), "y": Y}, "d.npz: Row 0 holds NaN"),
        ({"foo": X, "bar": Y}, "holds foo, bar"),
    ],
)
def test_bad_npz(tmp_path, arrays, message):
    np.savez(tmp_path / "d.npz", **arrays)
    with pytest.raises(DataError, match=message):
        load(tmp_path / "d.npz")


def test_npz_header_cannot_claim_memory(tmp_path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    with zipfile.ZipFile(tmp_path / "d.npz", "w") as archive, archive.open("x.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(DataError, match="truncated"):
        load(tmp_path / "d.npz")


def test_npy_with_one_input_is_brought_to_the_spec(tmp_path):
    np.save(tmp_path / "one.npy", X[1])
    spec = InputSpec("image", (4, 5, 1), "uint8")
    examples = load(tmp_path / "one.npy", "test", spec=spec, require_labels=False)
    np.testing.assert_array_equal(examples.inputs, X[1:2, ..., None])
    assert examples.labels is None


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.xlsx", "as CSV"), ("a.csv.gz", "Unpack"), ("a.npz", "damaged"), ("a.bin", "not text")],
)
def test_foreign_files(tmp_path, name, message):
    with pytest.raises(DataError, match="does not exist"):
        load(tmp_path / name)
    (tmp_path / name).write_bytes(bytes(range(256)))
    with pytest.raises(DataError, match=message):
        load(tmp_path / name)


@pytest.mark.parametrize("order", [1, -1])
def test_the_whole_beside_its_splits_is_not_taken_for_the_training_rows(tmp_path, order):
    parts = {"_train": slice(4), "_test": slice(4, 6), "": slice(6)}
    arrays = [(n + part, a[rows]) for part, rows in parts.items() for n, a in [("x", X), ("y", Y)]]
    np.savez(tmp_path / "a.npz", **dict(arrays[::order]))
    for name, array in arrays:
        prefix = name[2:] or ("whole" if order > 0 else "all")
        kind = "images" if name[0] == "x" else "labels"
        (tmp_path / f"{prefix}-{kind}-idx-ubyte").write_bytes(idx_bytes(array))
    for train in map(load, [tmp_path / "a.npz", tmp_path]):
        assert (train.inputs.tolist(), train.labels.tolist()) == (X[:4].tolist(), Y[:4].tolist())
