"""Every format of a table gives what the clean CSV gives, and a row's answer is its own."""

import contextlib
import dataclasses
import gzip
import itertools
import pickle

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image

from tests.helpers import python
from tfboundary.data import Column, InputSpec, limits, load, prepare, reading, splits
from tfboundary.data.tables import delimited, grids
from tfboundary.errors import DataError

FRAME = pd.DataFrame(
    {
        "mass": [1.125, None, -2000.0, 4.0],
        "city": ["Zürich", "New York", None, "Zürich"],
        "ripe": [True, False, True, None],
        "label": ["007", "b", "007", "café"],
    }
)
INPUTS = np.float32([[1.125, 1, 1], [np.nan, 0, 0], [-2000, np.nan, 1], [4, 1, np.nan]])
COLUMNS = Column("mass"), Column("city", ("New York", "Zürich")), Column("ripe", ("False", "True"))
ARFF = """% Fruit
@RELATION fruit
@attribute mass REAL
@attribute 'city' string
@attribute ripe {True, False}
@attribute label {007,b,café}
@data
1.125,Zürich,True,007
?, 'New York', False, b
-2000,?,True,007
{0 4, 1 Zürich, 2 ?, 3 café}
"""


def titled_workbook(path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Fruit")
    for row in [["Harvest"], [], list(FRAME), *FRAME.to_numpy(object, na_value=None).tolist()]:
        sheet.append(row)
    book.save(path)


WRITERS = {
    "t.xlsx": FRAME.to_excel,
    "titled.xlsx": titled_workbook,
    "t.parquet": FRAME.astype({"city": "category"}).set_axis([7, 3, 5, 1]).to_parquet,
    "t.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "t.arff": lambda path: path.write_text(ARFF, "cp1252"),
    "t.csv.gz": lambda path: path.write_bytes(gzip.compress(FRAME.to_csv().encode())),
    "spaces.data": lambda path: FRAME.to_csv(path, sep=" ", na_rep="?", index=False),
    "wrapped.csv": lambda path: pd.Series(FRAME.to_csv().splitlines()).to_csv(
        path, index=False, header=False
    ),
}


def assert_is_the_table(examples):
    np.testing.assert_array_equal(examples.inputs, INPUTS, strict=True)
    assert (examples.spec.columns, examples.labels.tolist()) == (COLUMNS, FRAME.label.tolist())


@pytest.mark.parametrize("name", WRITERS)
def test_formats(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert_is_the_table(load(tmp_path / name))
    # A typed 1.125 is no thousand, whatever training wrote.
    european = (Column("mass", None, "1.234,5"), *COLUMNS[1:])
    if name.endswith(("xlsx", "parquet", "jsonl", "arff")):
        spec = InputSpec("table", (3,), "float32", european)
        assert_is_the_table(load(tmp_path / name, spec=spec))


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.arff", "t.jsonl"])
def test_damaged_and_oversized_files_are_refused(tmp_path, monkeypatch, name):
    WRITERS[name](path := tmp_path / name)
    with monkeypatch.context() as patch, pytest.raises(DataError, match="limits are"):
        patch.setattr(limits, "MAX_COLUMNS", 3)
        load(path)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(DataError, match=f"{name} is damaged"):
        load(path)


@pytest.mark.parametrize("frame", [FRAME, FRAME.convert_dtypes(), FRAME.astype("category")])
def test_data_frames(frame):
    frame = frame.assign(mass=FRAME.convert_dtypes().mass)
    assert splits(frame) == ()
    assert_is_the_table(examples := load(frame))
    np.testing.assert_array_equal(prepare(frame, examples.spec).inputs, INPUTS)
    unlabelled = load(frame, require_labels=False)
    assert (unlabelled.labels, unlabelled.spec.columns[:-1]) == (None, COLUMNS)
    assert unlabelled.spec.columns[-1] == Column("label", ("007", "b", "café"))


def test_a_frames_integer_labels_stay_integers():
    examples = load(pd.DataFrame({"a": [0.5, 1.5], "sold": [1, 0]}), label_column="sold")
    np.testing.assert_array_equal(examples.labels, np.int64([1, 0]), strict=True)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    "word", ["x", "é", "café", "€5", "Ångström", "25°C", "œuf", "Straße", "“x”"]
)
def test_short_files_in_each_encoding(read, caplog, encoding, word):
    for end in "", "\n", "\n\x1a":  # An even number of bytes might pass for UTF-16.
        assert read(f"a,label\n1,{word}{end}".encode(encoding)).labels.tolist() == [word]
    assert ("Windows-1252" in caplog.text) == (encoding == "cp1252" and not word.isascii())


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_long_file_whose_only_accent_comes_last(read, encoding):
    examples = read(("a,label\n" + f"1,{'x' * 60}\n" * 3000 + "2,é\n").encode(encoding))
    assert examples.labels[-1] == "é"
    assert examples.sources.tolist() == [f"t.csv:{line}" for line in range(2, 3003)]


def test_past_the_bytes_that_are_judged_utf_8_is_read_and_nothing_is_misread(read, monkeypatch):
    monkeypatch.setattr(reading, "_JUDGED_BYTES", 100)
    text = "a,label\n" + "1,x\n" * 100 + "2,é\n"
    assert read(text.encode()).labels[-1] == "é"
    with pytest.raises(DataError, match="tables in UTF-8"):
        read(text.encode("cp1252"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig", "utf-16"])
def test_json_comes_in_the_encodings_that_csv_does(tmp_path, encoding):
    (tmp_path / "t.json").write_text('[{"a": 1, "label": "café"}]', encoding)
    assert load(tmp_path / "t.json").labels.tolist() == ["café"]


@pytest.mark.parametrize(
    ("text", "first", "label"),
    [
        ("  1.5    2   a\n 10.5   30   b\n", [1.5, 2], "a"),
        ("1.5\t2\ta\n3\t\t4\tb\n5\t6\tb\n", [1.5, 2], "a"),
        ('1.5   2\t"a b"\n3   4\t"c d e"\n', [1.5, 2], "a b"),
        ("1.5\tclass 1\n2.5\tclass 2\n", [1.5], "class 1"),
        ("Sales report\np\tlabel\n1.5\ta\n2.5\tb\n", [1.5], "a"),
        ("p q kind\n1.5 2 a \n3 4 b \n", [1.5, 2], "a"),
        ("P,Q\na,1.5,2\nb,3,4\na,5,6\nb,7,8\n", [1.5, 2], "a"),
        ("P,Q\n1.5,2,a\n3,4,b\n", [1.5, 2], "a"),
        (",900,902,904\na,1,3,2\nb,4,5,6\na,1,3,2\nb,4,5,6\n", [1, 3, 2], "a"),
        ("9.5,9.0,8.5,\n1,3,2,a\n4,5,6,b\n", [1, 3, 2], "a"),
        ('p,label\n"$1,250",a\n', [1250], "a"),
        ("p;label\n£1,250;a\n", [1250], "a"),
        ("p;label\n1,459 €;a\n", [1.459], "a"),
        ("p,label\n1,9.0\n2,8\n", [1], "9"),
        ("p,label\n1,9.0\n2,8.5\n", [1], "9.0"),
        ("p,label\n1,normal.\n2,smurf.\n", [1], "normal."),
    ],
)
def test_published_tables(read, text, first, label):
    examples = read(text)
    assert (examples.inputs[0].tolist(), examples.labels[0]) == (pytest.approx(first), label)


@pytest.mark.parametrize("header", ["label,p,q\n", "kind,p,q\n", ""])
@pytest.mark.parametrize("label", ["a", "c", "great white shark", "Cavalier King Charles Spaniel"])
def test_a_last_row_with_only_a_label_is_no_note(read, header, label):
    examples = read(f"{header}a,1,2\nb,3,4\na,5,6\n{label},,\n\nSource: the shop,,\n")
    assert examples.labels.tolist() == ["a", "b", "a", label]
    np.testing.assert_array_equal(examples.inputs, [[1, 2], [3, 4], [5, 6], [np.nan, np.nan]])
    assert examples.sources[-1] == f"t.csv:{4 + bool(header)}"


@pytest.mark.parametrize("note", ["Source: us,,", "Exported by the till,,", "\nDraft,,", "Draft"])
def test_a_note_below_the_labels_is_no_class(read, caplog, note):
    assert read(f"label,p,q\na,1,2\nb,3,4\n{note}\n").labels.tolist() == ["a", "b"]
    assert "ignored the notes" in caplog.text


@pytest.mark.parametrize(("trained", "tested"), [("", "."), (".", "")])
def test_a_full_stop_after_every_label_makes_no_new_classes(read, trained, tested):
    train = read(f"1, <5{trained}\n2, >5{trained}\n")
    assert read(f"3, >5{tested}\n", spec=train.spec).labels.tolist() == [train.labels[1]]


@pytest.mark.parametrize(
    ("training", "delimiter", "cell", "value"),
    [
        ("g\tn\tlabel\n1.200,5\t1\ta", "\t", "1.234", 1234),
        ("g\tn\tlabel\n1.200,5\t1\ta", ",", "1.234", 1234),
        ("g\tn\tlabel\n12,5\t1\ta", "\t", "1,234", 1.234),
        ("g\tn\tlabel\n1200\t0,5\ta", "\t", "1.234", 1234),
        ("g;n;label\n1,200.5;1;a", ";", "1,234", 1234),
        ("g;n;label\n12.5;1;a", ";", "1.234", 1.234),
        ("g,n,label\n12.5,1,a", ";", "1,234", 1.234),
        ("g;n;label\n12,5;1;a", ",", "1.234", 1.234),
    ],
)
def test_a_row_is_read_the_same_whatever_is_beside_it(read, training, delimiter, cell, value):
    spec = InputSpec.from_json(read(training).spec.to_json())
    refused = []
    for others in "", "\n7|0.5", '\n7|"0,5"', "\n2.5|1", '\n"2,5"|1':
        query = f"g|n\n{cell}|3{others}".replace("|", delimiter)
        try:
            assert read(query, spec=spec, require_labels=False).inputs[0, 0] == np.float32(value)
        except DataError as error:
            assert "thousands" in str(error)
            refused.append(others)
    # Only a cell with the other decimal mark gets the file refused.
    mark = cell[1] if value < 1000 else ",."[cell[1] == ","]
    assert refused and all(others and mark not in others for others in refused)


BARE_SPECS = [
    InputSpec.of((2,), "float32"),
    InputSpec("table", (2,), "float32", (Column("g"), Column("n"))),
    InputSpec("table", (2,), "float32", (Column("g", None, "1234.5"), Column("n", None, "1234,5"))),
]


@pytest.mark.parametrize("spec", BARE_SPECS)
@pytest.mark.parametrize("delimiter", ",;\t")
def test_other_rows_never_change_an_answer_without_a_stored_format(read, spec, delimiter):
    def line(cells):
        return delimiter.join(f'"{cell}"' for cell in cells)

    for row in itertools.product(["1.234", "1,234", "$1,234"], ["3", "0.5", "0,5"]):
        answers = set()
        for other in [("7", "1"), ("2.5", "1"), ("2,5", "1"), ("7", "0.5"), ("7", "0,5")]:
            with contextlib.suppress(DataError):
                text = "\n".join(map(line, ["gn", row, other]))
                answers.add(read(text, spec=spec, require_labels=False).inputs[0, 0])
        assert len(answers) <= 1, row


@pytest.mark.parametrize("spec", BARE_SPECS[:2])
@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("g,n\n1.234,3\n2.5,1", [1.234, 2.5]),
        ('g,n\n"1,234",3\n2.5,1', [1234, 2.5]),
        ("g;n\n1,234;3\n2,5;1", [1.234, 2.5]),
        ("g;n\n1.234;3\n2,5;1", [1234, 2.5]),
        ("g;n\n1.234;0.7\n2.5;1", [1.234, 2.5]),
        ("g\tn\n1,234\t0,7\n2,5\t1", [1.234, 2.5]),
        ("g;n\n12.5;3\n2.5;1", [12.5, 2.5]),
        ("g;n\n$1,234;3\n$2;1", [1234, 2]),
    ],
)
def test_plain_files_need_no_stored_format(read, spec, text, column):
    assert read(text, spec=spec, require_labels=False).inputs[:, 0] == pytest.approx(column)


def test_a_released_column_reads_numbers_as_it_did(read):
    column = Column("g")
    del vars(column)["number_format"]
    spec = InputSpec("table", (1,), "float32", (pickle.loads(pickle.dumps(column)),))
    assert read("g;n\n1.234;0,5\n", spec=spec, require_labels=False).inputs.tolist() == [[1234]]
    stored = {**spec.to_json(), "columns": [{"name": "g", "vocabulary": None}]}
    del stored["label_form"]
    assert dataclasses.astuple(InputSpec.from_json(stored)) == dataclasses.astuple(spec)


@pytest.mark.parametrize(("trained", "tested"), [(0, 1), (1, 0)])
def test_libsvm_counted_from_elsewhere_is_refused(read, trained, tested):
    lines = ["1 " + " ".join(f"{first + n}:1" for n in range(40)) for first in (trained, tested)]
    with pytest.raises(DataError, match="counts from zero"):
        read(lines[1], spec=read(lines[0]).spec)


def test_cells_are_kept_as_typed(read):
    examples = read(
        'id,p,label\n007,"$1,250.0",a\n008,2,\n9,3,b\n', skip_unreadable=True, keep_cells=True
    )
    cells = {header: column.tolist() for header, column in examples.take(np.array([1, 0])).cells}
    assert cells == {"id": ["9", "007"], "p": ["3", "$1,250.0"], "label": ["b", "a"]}


def test_one_long_label_does_not_pad_the_others(read):
    labels = read("p,label\n" + "1,a\n" * 1000 + "2," + "b" * 10_000).labels
    assert labels.nbytes < 10_000 and labels[-1] == "b" * 10_000


ODD_ROWS = [
    "1,2.5,NA,007", "1,,x,1.0", "1,NA,,3", '1,2,"a, b",3', "1, 2 , x ,3", "1,2,é,3",
    "", ",,,", "note,,,", "# note", "n,p,w,label", "1,$2,x,3", '1,2,"a\nb",3', '1,2, "x",3',
    "1,2,x", "1,1e39,x,3", "1,2,x,", "1,2,\0,3",
]  # fmt: skip


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_the_quick_parser_agrees_with_the_careful_one(read, monkeypatch, encoding):
    rows = [f"{n},{n / 7},w{n % 3},{n % 2}" for n in range(220)]
    quick, taken = delimited.read_even_csv, []
    monkeypatch.setattr(delimited, "read_even_csv", lambda *a: taken.append(quick(*a)) or taken[-1])
    for after, odd in itertools.product([rows[:3], []], ODD_ROWS):
        text = "\r\n".join(["Title", "", "n,p,w,label", *rows, odd, *after, "", ""])
        results = []
        for threshold in 0, 10**9:
            monkeypatch.setattr(delimited, "_LARGE_BYTES", threshold)
            try:
                found = read(text.encode(encoding))
                results.append((found.inputs, found.labels, found.sources, found.spec.to_json()))
            except DataError as error:
                results.append(str(error))
        np.testing.assert_equal(*results, err_msg=odd)
    assert encoding == "utf-16" or all(taken[:7])


@pytest.mark.parametrize("end", ["", "\n\nExported by us\n", '\n"A, note",,\n,,'])
def test_a_large_table_stays_quick_with_gaps_a_footer_and_identifiers(read, monkeypatch, end):
    monkeypatch.setattr(delimited, "_LARGE_BYTES", 0)
    gathered, gather = [], grids.gather
    monkeypatch.setattr(grids, "gather", lambda *a: gathered.append(gather(*a)) or gathered[-1])
    rows = [f"u{n},{n / 4},c{n % 3}" for n in range(5000)]
    examples = read("\n".join(["who,p,label", *rows[:900], "", *rows[900:]]) + end, keep_cells=True)
    assert list(map(len, gathered)) == [grids.SAMPLE_ROWS - 1]
    assert examples.inputs.tolist() == [[n / 4] for n in range(5000)]
    assert examples.sources[[899, 900, -1]].tolist() == ["t.csv:901", "t.csv:903", "t.csv:5002"]
    assert examples.cells[0][1].tolist() == [f"u{n}" for n in range(5000)]


DEVICE = """
import sys
from tfboundary import data
from tfboundary.data.tables import delimited
data.load("a.png", require_labels=False)
assert "chardet" not in sys.modules
delimited._LARGE_BYTES = 0
assert len(data.load("t.csv")) == 300
data.load("t.parquet")
"""


def test_a_device_reads_photos_and_csv_and_is_told_what_else_to_install(tmp_path):
    Image.new("L", (2, 2)).save(tmp_path / "a.png")
    (tmp_path / "t.csv").write_text("p,label\n" + "1,a\n" * 300)
    FRAME.to_parquet(tmp_path / "t.parquet")
    blocked = ["pandas", "pyarrow", "openpyxl", "arff", "sklearn", "scipy"]
    assert "pip install pyarrow" in python("-c", DEVICE, blocked=blocked, cwd=tmp_path).stderr


def test_a_first_row_with_only_a_label_is_no_title(read):
    assert "".join(read("a,,\nb,1,2\na,3,4\nb,5,6\n").labels) == "abab"
    assert "".join(read("Fruit,,\nFruit,p,q\na,3,4\nb,5,6\n").labels) == "ab"
