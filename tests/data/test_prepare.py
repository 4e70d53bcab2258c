import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tfboundary.data import Column, Examples, InputSpec, prepare
from tfboundary.data.examples import RowView
from tfboundary.errors import DataError

GREY = InputSpec("image", (6, 5), "uint8")
COLOUR = InputSpec("image", (8, 8, 3), "uint8")
SCALED = InputSpec("image", (6, 5), "float32")
VECTOR = InputSpec("array", (2,), "float32")
TABLE = InputSpec("table", (2,), "float32", (Column("Size"), Column("code", ("2", "x"))))
X = np.random.default_rng(0).integers(256, size=(3, 6, 5), dtype=np.uint8)


class Tensor:
    shape, dtype = X.shape, "uint8"

    def __array__(self, dtype=None, copy=None):
        return X


def test_a_correct_array_is_not_copied():
    assert np.shares_memory(prepare(X, GREY).inputs, X)


@pytest.mark.parametrize(
    "inputs",
    [
        X.tolist(),
        list(X),
        X.astype(float),
        X[..., None],
        X.reshape(3, 30),
        Tensor(),
        RowView(X.reshape(3, 30).astype(float), np.arange(3)),
        Examples(X[..., None], np.arange(3), InputSpec("image", (6, 5, 1), "uint8")),
        [Image.fromarray(x) for x in X],
    ],
)
def test_forms_of_one_batch(inputs):
    examples = prepare(inputs, GREY)
    np.testing.assert_array_equal(examples.inputs[:], X, strict=True)
    assert examples.labels is None


@pytest.mark.parametrize("one", [X[0], X[0].ravel(), X[0][..., None], Image.fromarray(X[0])])
def test_one_input_becomes_a_batch(one):
    np.testing.assert_array_equal(prepare(one, GREY).inputs, X[:1], strict=True)


def test_file_image_and_array_are_resized_alike(tmp_path):
    pixels = np.random.default_rng(1).integers(256, size=(48, 64, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    from_file = prepare(tmp_path / "a.png", COLOUR)
    assert from_file.sources.tolist() == ["a.png"]
    for same in [pixels, pixels[None], Image.fromarray(pixels), [pixels, pixels[:9, :, 0]]]:
        np.testing.assert_array_equal(prepare(same, COLOUR).inputs[0], from_file.inputs[0])


@pytest.mark.parametrize(
    ("inputs", "spec", "message"),
    [
        (X[:, :5], GREY, r"\(n, 6, 5\), but got \(3, 5, 5\)"),
        (np.zeros((40, 29), np.uint8), GREY, r"got \(40, 29\)"),
        (np.zeros((3, 8, 8), np.uint8), COLOUR, r"got \(3, 8, 8\)"),
        (X[:0], GREY, "empty"),
        ([], VECTOR, "empty"),
        (None, VECTOR, "NoneType"),
        ([[1, 2], [3]], VECTOR, "does not make"),
        ([["a", "b"]], TABLE, "got text"),
        (X / 255, GREY, "scaled pixels"),
        (X.astype(int) + 256, GREY, "0 to 255"),
        (-X.astype(int), GREY, "0 to 255"),
        ([[1, 2], [3, np.nan]], VECTOR, "Row 1 holds NaN"),
        (np.ma.masked_equal([[1, 2]], 2), VECTOR, "NaN"),
        ([[1, 0], [np.inf, 0]], TABLE, "Row 1, column 'Size', holds infinity"),
        ([[1e300, 0]], VECTOR, "too large for float32"),
        (np.ones((1, 2), complex), VECTOR, "complex"),
        (RowView(np.float32([[0, np.nan], [1, 2]]), np.array([1, 0])), VECTOR, "Row 1"),
        (X, SCALED, "how to scale"),
        ("a.png", SCALED, "how to scale"),
        ("a.png", VECTOR, "not photos"),
        ("absent.png", GREY, "absent.png cannot be opened"),
        (pd.DataFrame({"size": [1]}), TABLE, "lacks columns.*'code'"),
        (pd.DataFrame({"size": ["big"], "code": ["x"]}), TABLE, "'big'"),
    ],
)
def test_refusals(inputs, spec, message):
    with pytest.raises(DataError, match=message):
        prepare(inputs, spec)


def test_first_bad_row_is_counted_across_chunks():
    x = np.zeros((5000, 1000), np.float32)
    x[4500:, 3] = np.nan
    with pytest.raises(DataError, match="Row 4500 "):
        prepare(x, InputSpec("array", (1000,), "float32"))


def test_data_frame_is_matched_by_name():
    frame = pd.DataFrame({"extra": 0, "CODE": [2.0, None, 7.0], " size": ["1.5", None, "3"]})
    expected = np.float32([[1.5, 0], [np.nan, np.nan], [3, np.nan]])
    np.testing.assert_array_equal(prepare(frame, TABLE).inputs, expected, strict=True)


def test_examples_of_another_table_are_matched_by_name_and_word():
    columns = Column("code", ("x", "y", "2")), Column("extra"), Column("Size")
    rows = np.float32([[0, 9, 1.5], [1, 9, 2], [2, 9, np.nan], [np.nan, 9, 4]])
    other = Examples(rows, None, InputSpec("table", (3,), "float32", columns))
    expected = np.float32([[1.5, 1], [2, np.nan], [np.nan, 0], [4, np.nan]])
    np.testing.assert_array_equal(prepare(other, TABLE).inputs, expected, strict=True)
    with pytest.raises(DataError, match="no column 'extra' of numbers"):
        prepare(Examples(expected, None, TABLE), other.spec)


def test_hand_built_examples_are_brought_to_their_own_spec():
    rows = np.ones((2, 3))
    spec = InputSpec.of((3,), rows.dtype)
    assert prepare(Examples(rows, None, spec), spec).inputs.dtype == np.float32
    with pytest.raises(DataError, match="shape"):
        prepare(Examples(np.ones((2, 4), np.float32), None, spec), spec)


def test_arrays_and_csv_need_only_numpy(tmp_path):
    (tmp_path / "t.csv").write_text("a,label\n1,x\n")
    script = (
        "import sys\n"
        "from tfboundary.data import load, prepare\n"
        "prepare([[1]], load(sys.argv[1]).spec)\n"
        "print({'PIL', 'pandas', 'sklearn', 'tqdm', 'tensorflow'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, tmp_path / "t.csv"]
    assert subprocess.check_output(command, cwd=Path(__file__).parents[2]).strip() == b"set()"


@pytest.mark.parametrize("labels", [["a", "b", "c"], pd.Series(["a", "b", "c"], index=[2, 0, 1])])
def test_rows_are_taken_by_position_whatever_holds_their_labels(labels):
    taken = Examples(np.eye(3), labels, InputSpec.of((3,), float), labels).take([2, 0])
    assert taken.labels.tolist() == taken.sources.tolist() == ["c", "a"]
