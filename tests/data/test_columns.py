"""Which columns become features, with what values, and how inputs with names are matched."""

import collections
import datetime
import json

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from tfboundary.data import Column, InputSpec, limits, load, prepare
from tfboundary.data.labels import class_indices, extend_classes
from tfboundary.errors import DataError

NAN = np.nan


def column(*cells, header="c"):
    return f"{header};label\n" + "".join(f"{cell};{'ab'[n % 2]}\n" for n, cell in enumerate(cells))


def query(read, train, *cells):
    spec = InputSpec.from_json(json.loads(json.dumps(train.spec.to_json())))
    return read(column(*cells), spec=spec).inputs


def names(examples):
    return list(map(str, examples.spec.columns))


@pytest.mark.parametrize(
    ("cells", "unit", "values"),
    [
        (["998 CC", "1197cc", "null CC", "", "1 461 CC"], "CC", [998, 1197, NAN, NAN, 1461]),
        (["71,5 kg", "1,250 kg", "80", "3 kg"], "kg", [71.5, 1.25, 80, 3]),
        (["1 year", "2 years", "10 years"], "years", [1, 2, 10]),
        (["-3.5°C", "12°C"], "°C", [-3.5, 12]),
        (["9.8 m/s^2", "1 m/s^2"], "m/s^2", [9.8, 1]),
    ],
)
def test_numbers_with_a_unit(read, cells, unit, values):
    train = read(column(*cells))
    assert train.spec.columns == (Column("c", unit=unit),)
    np.testing.assert_array_equal(train.inputs[:, 0], np.float32(values))
    assert query(read, train, f"7 {unit}", "8").tolist() == [[7], [8]]
    with pytest.raises(DataError, match=r"line 2.*'7 lb'.*takes numbers in"):
        query(read, train, "7 lb")


def test_each_of_a_few_units_is_a_feature_of_its_own(read):
    train = read(column(*(f"{n} g" for n in range(500, 512)), "1,5 kg"))
    assert names(train) == ["c (g)", "c (kg)"]
    np.testing.assert_array_equal(train.inputs[-2:], [[511, NAN], [NAN, 1.5]])
    with pytest.raises(DataError, match="numbers in g or kg"):
        query(read, train, "2")
    assert names(read(column(*(f"{n}k" for n in range(1, 13)), "300"))) == ["c", "c (k)"]


@pytest.mark.parametrize("cells", [["1st", "2nd", "3rd"], ["2 years", "3 years", "10+ years"]])
def test_codes_that_begin_with_a_figure_stay_categories(read, cells):
    assert read(column(*cells)).spec.columns == (Column("c", tuple(sorted(cells))),)


# Tuesday 13 February 2024 is day 19,766, and Sunday 3 March is 19 days later.
DAYS = [[19766, 2, 1], [19785, 3, 6]]


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%d-%b-%y",
        "%B %d, %Y",
        "%F 00:00",
    ],
)
def test_dates(read, form):
    cells = [datetime.date(2024, *day).strftime(form) for day in ((2, 13), (3, 3))]
    train = read(column(*cells, "never", cells[0]))
    assert names(train) == ["c", "c (month)", "c (weekday)"]
    np.testing.assert_array_equal(train.inputs[:3], [*DAYS, [NAN] * 3])
    assert query(read, train, cells[1], "2024-02-13").tolist() == DAYS[::-1]
    frame = pd.DataFrame({"c": pd.to_datetime(["2024-02-13", None])})
    np.testing.assert_array_equal(prepare(frame, train.spec).inputs, [DAYS[0], [NAN] * 3])


def test_times(read):
    train = read(column("2024-02-13T18:00:00+06:00", "3/3/2024 6:00 AM"))
    assert train.inputs.tolist() == [[19766.5, 2, 1, 18], [19785.25, 3, 6, 6]]
    assert read(column("9:30", "17:45")).inputs.tolist() == [[9.5], [17.75]]


def test_a_date_that_may_be_two_is_never_guessed(read, caplog):
    assert read(column("01/02/2024", "03/04/2024")).spec.columns[0].vocabulary
    assert "'01/02/2024' is no clear one" in caplog.text
    for trained, cell in ("2024-02-13", "01/02/2024"), ("13/02/2024", "02/13/2024"):
        with pytest.raises(DataError, match=f"{cell}.*takes dates such as"):
            query(read, read(column(trained, "2024-03-03")), cell)


def test_a_model_that_took_dates_and_units_for_words_still_does(read):
    columns = (Column("c", ("2024-02-13", "3 kg")),)
    spec = InputSpec("table", (1,), "float32", columns, "label")
    assert read(column("3 kg", "2024-02-13"), spec=spec).inputs.tolist() == [[1], [0]]


@pytest.mark.parametrize(
    ("header", "cells", "is_kept"),
    [
        ("id", [*range(29), 3], False),
        ("Customer No", [*range(29), ""], False),
        ("patient_id", [n // 2 for n in range(30)], False),
        ("userid", [f"u{n % 12}" for n in range(30)], False),
        ("store_id", [n % 3 for n in range(30)], True),
        ("index", [1.3 + n / 100 for n in range(30)], True),
        ("paid", range(30), True),
        ("NO", [n % 20 for n in range(30)], True),
        ("SNR", range(30), True),
    ],
)
def test_identifiers(read, header, cells, is_kept):
    examples = read(column(*(f"{cell};1" for cell in cells), header=f"{header};size"))
    assert names(examples) == [header] * is_kept + ["size"]


@pytest.mark.parametrize(
    "last", ["Total;;7,5;10", ";Total;7,5;10", "Summe;;7,5;10", "Average;;1,88;2,5", "Total;;;"]
)
def test_a_row_of_totals_is_no_example(read, last):
    examples = read(f"label;lot;p;q\na;1;1,5;1\nb;1;2;2\na;2;1;3\nb;2;3;4\n{last}\n")
    assert examples.labels.tolist() == list("abab")
    assert examples.inputs.tolist() == [[1, 1.5, 1], [1, 2, 2], [2, 1, 3], [2, 3, 4]]


def test_subtotals_go_but_a_class_called_total_stays(read):
    rows = "label,p\na,1\na,2\na Total,3\nb,4\nb,5\nb Total,9\nGrand Total,12\n"
    assert read(rows).labels.tolist() == list("aabb")
    assert read("label,p\npartial,1\npartial,2\ntotal,9\n").labels[-1] == "total"


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["1.0000000e+00", "2.0"], ["1", "2"]),
        (["1,0", "2,0"], ["1", "2"]),
        (["5.0e-01", "1.0e+00"], ["0.5", "1"]),
        (["1", "1.0", "other"], ["1", "1", "other"]),
        (["007", "7"], ["007", "7"]),
        (["1.1", "1.10"], ["1.1", "1.10"]),
    ],
)
def test_a_numbers_spelling_in_labels_and_categories(read, cells, labels):
    assert read("p;label\n" + "".join(f"1;{cell}\n" for cell in cells)).labels.tolist() == labels
    assert extend_classes(np.array([], str), np.array(labels)).tolist() == sorted(set(labels))
    words = tuple(dict.fromkeys(labels))
    spec = InputSpec("table", (1,), "float32", (Column("c", words),))
    assert read(column(*cells), spec=spec).inputs[:, 0].tolist() == [*map(words.index, labels)]


def test_a_models_classes_are_found_in_any_spelling_and_never_merge():
    classes = np.array(["0.5", "1.1", "1.10", "2", "2.0", "007"])
    labels = np.array(["0.50", "1.10", "1.1", "1.100", "2.0", "2", "7"])
    assert class_indices(labels, classes).tolist() == [0, 2, 1, -1, 4, 3, -1]


@pytest.mark.parametrize("rows", ["13,5,21\n14,5,23", "13,5,21", "1,5,21\n1,25,22"])
def test_a_cell_too_many_shifts_nothing(read, rows):
    spec = read("p,q,label\n1.5,2,a").spec
    with pytest.raises(DataError, match="line 2, has 3 cells"):
        read(f"p,q\n{rows}", spec=spec, require_labels=False)


def test_a_file_has_one_decimal_mark(read):
    late = read("p\tq\tlabel\n" + "13,125\t2\ta\n" * 300 + "14,375\t2,5\tb\n")
    assert late.inputs[0].tolist() == [13.125, 2]
    with pytest.raises(DataError, match=r"'13,125'.*thousands"):
        read("p\tq\n13,125\t2\n1\t2,5", spec=read("p,q,label\n1.5,2,a").spec, require_labels=False)


def test_a_semicolon_after_each_row(read):
    assert read("1,a,0.5;\n2,b,1.5;\n3,a,2.5;\n", label_column="column 2").inputs[0].tolist() == [
        1,
        0.5,
    ]


ROW = {"city": "Oslo", "note": "x", "Mass": 2.5}
NAMED = {
    "a frame's row": lambda: pd.DataFrame([ROW]).iloc[0],
    "a dict": lambda: ROW,
    "dicts": lambda: [ROW],
    "columns": lambda: {key: [value] for key, value in ROW.items()},
    "a named tuple": lambda: collections.namedtuple("Row", ROW)(**ROW),
    "records": lambda: pd.DataFrame([ROW]).to_records(index=False),
    "Arrow": lambda: pa.Table.from_pylist([ROW]),
    "Polars": lambda: pytest.importorskip("polars").DataFrame([ROW]),
}


@pytest.mark.parametrize("form", NAMED)
def test_whatever_has_names_is_matched_by_them(form):
    spec = InputSpec("table", (2,), "float32", (Column("mass"), Column("city", ("Bern", "Oslo"))))
    assert prepare(NAMED[form](), spec).inputs.tolist() == [[2.5, 1]]


def test_another_librarys_table_is_a_source():
    examples = load(pa.table({"p": [0.5, 1.5], "label": [3, 4]}))
    assert (examples.inputs.tolist(), examples.labels.tolist()) == ([[0.5], [1.5]], [3, 4])


def test_a_named_index_is_no_feature_unless_a_model_has_it(tmp_path):
    frame = pd.DataFrame({"p": [0.5, 1.5], "label": ["a", "b"]}, pd.Index([70, 12], name="shop"))
    frame.to_parquet(path := tmp_path / "t.parquet")
    assert names(load(path)) == ["p"]
    spec = InputSpec("table", (1,), "float32", (Column("shop"),))
    assert load(path, spec=spec).inputs.tolist() == [[70], [12]]


@pytest.mark.parametrize("name", ["t.parquet", "t.jsonl", "t.json"])
def test_a_column_of_embeddings(tmp_path, name):
    frame = pd.DataFrame({"v": [[0.5, 1.0], None, [2.0, 3.0]], "tags": [["x"], [], []], "label": 1})
    if name.endswith("parquet"):
        frame.to_parquet(tmp_path / name)
    else:
        frame.to_json(tmp_path / name, orient="records", lines=name.endswith("l"))
    examples = load(tmp_path / name)
    assert names(examples) == ["v[0]", "v[1]"]
    for inputs in examples.inputs, prepare(frame, examples.spec).inputs:
        np.testing.assert_array_equal(inputs, [[0.5, 1], [NAN, NAN], [2, 3]])


@pytest.mark.parametrize("pattern", ["part-0000{n}-9f.snappy.parquet", "label={y}/9f{n}.parquet"])
def test_a_folder_of_parquet_parts(tmp_path, pattern):
    for n, y in enumerate("ab"):
        (path := tmp_path / pattern.format(n=n, y=y)).parent.mkdir(exist_ok=True)
        parquet.write_table(
            pa.table({"p": [n + 0.5]} | ({} if "=" in pattern else {"label": [y]})), path
        )
    (tmp_path / "_SUCCESS").touch()
    examples = load(tmp_path)
    assert (examples.inputs.tolist(), examples.labels.tolist()) == ([[0.5], [1.5]], ["a", "b"])


@pytest.mark.parametrize("states_sizes", [True, False])
def test_the_sheet_with_the_most_filled_rows_is_read(tmp_path, monkeypatch, states_sizes):
    monkeypatch.setattr(limits, "MAX_SHEET_CELLS", 100)
    book = openpyxl.Workbook(write_only=not states_sizes)
    for count in 2, 5:
        for row in [["p", "label"], *([n, "a"] for n in range(count))]:
            (sheet := book.create_sheet() if row[0] == "p" else book.worksheets[-1]).append(row)
        if states_sizes:
            sheet.cell(9000 // count, 900).font = openpyxl.styles.Font(bold=True)
    book.save(tmp_path / "t.xlsx")
    assert load(tmp_path / "t.xlsx").inputs.ravel().tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.jsonl", '{"p": 1, "label": "a"}\n' + "never parsed\n" * 60),
        (
            "t.arff",
            "@relation r\n@attribute p real\n@attribute q real\n@data\n" + "never,parsed\n" * 60,
        ),
    ],
)
def test_a_limit_is_met_before_the_rows_are_parsed(tmp_path, monkeypatch, name, text):
    monkeypatch.setattr(limits, "MAX_SHEET_CELLS", 100)
    (tmp_path / name).write_text(text)
    with pytest.raises(DataError, match="limits are"):
        load(tmp_path / name)


@pytest.mark.parametrize(
    "files",
    [
        {
            "X_train.txt": " 5.0e-01 1.0e+00\n 1.5e+00 2.0e+00",
            "y_train.txt": "1\n2",
            "who_train.txt": "7\n7",
        },
        {"X.csv": "p,q\n0.5,1\n1.5,2", "y.csv": "0\n1\n2"},
        {"train_values.csv": "id,p,q\n7,0.5,1\n9,1.5,2", "train_labels.csv": "id,grade\n9,2\n7,1"},
    ],
)
def test_labels_in_a_file_of_their_own(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    examples = load(tmp_path)
    assert (examples.inputs.tolist(), examples.labels.tolist()) == (
        [[0.5, 1], [1.5, 2]],
        ["1", "2"],
    )
    (tmp_path / list(files)[1]).write_text("kind\n1")
    with pytest.raises(DataError, match="one label for each of the 2 rows"):
        load(tmp_path)


def test_a_guess_is_no_label(read):
    text = "p,label,label_source\n1,a,person\n2,b,guess\n3,b,\n"
    assert (read(text).inputs.tolist(), read(text).labels.tolist()) == ([[1], [3]], ["a", "b"])
    assert read(text, require_labels=False).labels is None
