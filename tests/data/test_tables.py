import contextlib

import numpy as np
import pandas as pd
import pytest

from tfboundary.data import Column, InputSpec, limits, load, prepare, splits
from tfboundary.errors import DataError

CLEAN = "mass,city,label\n1.5,Zürich,007\n-2000.25,Oslo,NA\n,Oslo,café\n"
INPUTS = np.float32([[1.5, 1], [-2000.25, 0], [np.nan, 0]])
SPEC = InputSpec(
    "table", (2,), "float32", (Column("mass"), Column("city", ("Oslo", "Zürich"))), "label"
)


def with_row_numbers(header):
    head, *rows = CLEAN.splitlines()
    return "\n".join([header + head, *(f"{n},{row}" for n, row in enumerate(rows))])


SAVED_FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("2000", "2.000"),
    "declared delimiter": "sep=;\n" + CLEAN.replace(",", ";"),
    "thousands and currency": CLEAN.replace("-2000.25", '"($2,000.25)"'),
    "per cent": CLEAN.replace("1.5", "150%"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-le"),
    "title": "Sales, by city\n\n" + CLEAN,
    "padded title": "Sales,,\nExported,2024-01-02,\n,,\n" + CLEAN,
    "footer": CLEAN + "\nExported by the till\n",
    "blank rows": CLEAN.replace("\n", "\n\n,,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "repeated header": CLEAN.replace("NA\n", "NA\nmass,city,label\n"),
    "missing marked": CLEAN.replace("\n,", "\n#N/A,"),
    "R": with_row_numbers('"",'),
    "R write.table": with_row_numbers(""),
    "pandas twice": with_row_numbers("Unnamed: 0,"),
    "id": with_row_numbers("Customer ID,"),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
@pytest.mark.parametrize("spec", [None, SPEC])
def test_saved_forms_equal_the_clean_file(read, form, spec):
    examples = read(SAVED_FORMS[form], spec=spec)
    np.testing.assert_array_equal(examples.inputs, INPUTS, strict=True)
    assert examples.labels.tolist() == ["007", "NA", "café"]
    assert examples.spec == SPEC


def test_sources_are_line_numbers(read):
    assert read("Title\n\n" + CLEAN).sources.tolist() == ["t.csv:4", "t.csv:5", "t.csv:6"]


def test_prediction_matches_columns_by_name(read, caplog):
    examples = read("note, CITY ,Mass\nx,oslo,3\ny,Rome,4\n", spec=SPEC, require_labels=False)
    np.testing.assert_array_equal(examples.inputs, [[3, 0], [4, np.nan]])
    assert examples.labels is None and "'Rome'" in caplog.text
    with pytest.raises(DataError, match="no column 'label'"):
        read("city,mass\nOslo,3\n", spec=SPEC)
    with pytest.raises(DataError, match=r"lacks columns.*'mass'"):
        read("city,label\nOslo,a\n", spec=SPEC)


@pytest.mark.parametrize(("text", "row"), [("3,Oslo", [3, 0]), ("city,mass\nOslo,\n", [np.nan, 0])])
def test_one_row_to_predict(read, text, row):
    np.testing.assert_array_equal(read(text, spec=SPEC, require_labels=False).inputs, [row])


def test_file_and_data_frame_agree(read, tmp_path):
    examples = read("a,ok,size,label\n1,TRUE,2,x\nNA,FALSE,XL,y\n3,TRUE,,x\n4,TRUE,XL,y\n")
    frame = pd.read_csv(tmp_path / "t.csv")
    np.testing.assert_array_equal(prepare(frame, examples.spec).inputs, examples.inputs)


@pytest.mark.parametrize(
    ("text", "label", "rows"),
    [
        ("Class,a,b\n1,2,x\n2,3,y\n", "Class", 2),
        ("a,b,y\n1,2,0\n2,3,1\n", "y", 2),
        ("x,y,species\n1,2,a\n2,3,b\n", "species", 2),
        ("0,1,label\n5,6,1\n", "label", 1),
        ("2019,2020,kind\n" + "1,2,a\n" * 3, "kind", 3),
        ("5.1,3.5,a\n4.9,3.0,b\n", "column 3", 2),
        ("1,2,target\n3,4,decoy\n5,6,target\n", "column 3", 3),
    ],
)
def test_header_and_label_are_inferred(read, text, label, rows):
    examples = read(text)
    assert (examples.spec.label_column, examples.inputs.shape) == (label, (rows, 2))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n", "label_column to one of: 'a', 'b'"),
        ("a,b,c\n1,x,y\n", "label_column"),
        ("age,sex,survived\n1.5,m,0\n2.5,f,1\n", "label_column"),
        ("a,class,target\n1,2,3\n", "several columns"),
        ("a,target\n" + "".join(f"1,{n}.5\n" for n in range(30)), "measurements"),
        ("a,a,label\n1,2,x\n", "'a' over columns 1, 2"),
        ("a;label\n1.234;x\n2.500;y\n", "line 2.*'1.234'.*thousands"),
        ('a,label\n"1,234",x\n', "thousands"),
        ('a,b,label\n1.234,"1,2",x\n', "thousands"),
        ("a;label\n1.5;x\n2,5;y\n", "line 3.*decimal mark"),
        ("a,label\n1,x\n2,x\n3o,y\n", "line 4, column 'a', has '3o'"),
        ("a,label\n1e39,x\n", "float32"),
        ("a,label\n1,x\n2,\n", "no label in 'label' on line 3"),
        ("a,b,label\n1,2,x\n1,y\n3,4,z\n", "line 3, has 2 cells"),
        ("a,b,label\n1,2,x\n1,5,2,y\n3,4,z\n", "line 3, has 4 cells"),
        ('a,label\n1,"x\n2,y\n', "line 2.*quote"),
        ("a,label\n", "no rows"),
        ("\n\n", "empty"),
        ("label\nx\n", "no column to learn from"),
    ],
)
def test_ambiguous_or_broken_files(read, text, message):
    with pytest.raises(DataError, match=message):
        read(text)


def test_other_columns_settle_a_thousands_separator(read):
    assert read("a;b;label\n1.234;0,5;x\n").inputs.tolist() == [[1234, 0.5]]
    assert read('a,b,label\n"1,234",0.5,x\n').inputs.tolist() == [[1234, 0.5]]


def test_label_column_and_skipping(read):
    examples = read("a,Sold As,label\n1,x,2\n2,,3\n", label_column="sold_as", skip_unreadable=True)
    assert (examples.inputs.tolist(), examples.labels.tolist()) == ([[1, 2]], ["x"])


def test_free_text_and_identifiers_are_dropped_by_name(read, caplog):
    rows = [f"{n},said {n},,{n},{['2', '4', 'more'][n % 3]},c{n % 2}" for n in range(30)]
    examples = read("\n".join(["userId,remark,blank,grid,doors,kind", *rows]), label_column="kind")
    assert examples.spec.columns == (Column("grid"), Column("doors", ("2", "4", "more")))
    assert all(name in caplog.text for name in ("'userId'", "'remark'", "'blank'"))


def test_many_rows_match_numpy(read):
    x = np.random.default_rng(0).normal(size=(3000, 100)).astype(np.float32).round(1)
    lines = [",".join([*map(str, row), "k"]) for row in x]
    np.testing.assert_array_equal(read("\n".join(lines)).inputs, x)


def test_too_many_columns(read):
    with pytest.raises(DataError, match="limit"):
        read("1," * limits.MAX_COLUMNS + "x\n")


def test_table_feeds_a_model_trained_on_arrays(read):
    examples = read("label,p,q,r,s\n7,0,1,2,255\n", spec=InputSpec("image", (2, 2), "uint8"))
    np.testing.assert_array_equal(examples.inputs, np.uint8([[[0, 1], [2, 255]]]), strict=True)


def test_folder_of_tables(tmp_path):
    (tmp_path / "train.csv").write_text(CLEAN, encoding="utf-8")
    (tmp_path / "shop_test.csv").write_text("city,mass,label\nOslo,1,x\n")
    assert splits(tmp_path) == ("train", "test")
    assert load(tmp_path, "test", spec=load(tmp_path).spec).inputs.tolist() == [[1, 0]]


def test_libsvm(read):
    train = read("\ufeff# made up\r\n+1 1:0.5 3:2 \r\n\r\n-1 2:7 # note\r\n3\r\n")
    assert train.inputs.tolist() == [[0.5, 0, 2], [0, 7, 0], [0, 0, 0]]
    assert (train.labels.tolist(), train.labels.dtype) == ([1, -1, 3], np.int64)
    assert train.sources.tolist() == ["t.csv:2", "t.csv:4", "t.csv:5"]
    assert read("1 2:4\n", spec=train.spec).inputs.tolist() == [[0, 4, 0]]
    assert read("2:4\n", spec=train.spec, require_labels=False).labels is None
    with pytest.raises(DataError, match="feature 9"):
        read("1 9:4\n", spec=train.spec)


def test_libsvm_from_zero_stays_aligned(read):
    assert read("1 1:4\n", spec=read("1 0:1 1:2\n").spec).inputs.tolist() == [[0, 4]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 1:1\n1 1:1\n2 1:x\n1 1:1", "line 3"),
        ("1 999999999:1", "limits"),
        ("0.5 1:1", "must be integers or strings"),
    ],
)
def test_bad_libsvm(read, text, message):
    with pytest.raises(DataError, match=message):
        read(text)


@pytest.mark.parametrize("text", [CLEAN, "1 1:0.5 3:2\n2 2:7\n", "path,label\na.png,x\n"])
def test_fuzzed_text_gives_examples_or_our_error(read, text):
    rng, marks = np.random.default_rng(0), list(',;\t"\n\r:#. -e19\0é²')
    for turn in range(400):
        letters = list(text)
        for _ in range(rng.integers(1, 6)):
            start = rng.integers(len(letters) + 1)
            letters[start : start + rng.integers(4)] = [marks[rng.integers(len(marks))]]
        with contextlib.suppress(DataError):
            examples = read("".join(letters), spec=[None, SPEC][turn % 2], require_labels=turn % 3)
            assert examples.inputs.shape == (len(examples.sources), *examples.spec.shape)
