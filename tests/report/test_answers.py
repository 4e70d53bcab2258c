import csv

import numpy as np
import pandas as pd

from tests.fakes import FakeClassifier, examples_of
from tfboundary import data
from tfboundary.report import write_csv


def read(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_a_table_keeps_its_columns_and_its_text_stays_text(tmp_path):
    (tmp_path / "+train.csv").write_text("size,label\n-1.5,=1+1\n9,猫\n", "utf-8")
    model = FakeClassifier(data.load(tmp_path / "+train.csv"), threshold=5.0)
    rows = 'id,size,@note,label\n007,-1.50,"=SUM(A1)\nx",猫\n008,99,-2+3,猫\n'
    (tmp_path / "new.csv").write_text(rows, "utf-8")
    out = tmp_path / "out.csv"
    assert write_csv(model, tmp_path / "new.csv", out) == 2
    header, first, second = read(out)
    assert header[:6] == ["input", "id", "size", "'@note", "label", "predicted_label"]
    assert header[6:] == ["confidence", "unknown", "nearest_source"]
    assert first[:6] == ["new.csv:2", "007", "-1.50", "'=SUM(A1)\nx", "猫", "'=1+1"]
    assert first[6:] == [f"{1 / (1 + np.exp(-10.5)):.6f}", "False", "'+train.csv:2"]
    assert (second[3], second[5], second[7]) == ("'-2+3", "猫", "True")
    write_csv(model, pd.DataFrame({"who": ["me"], "size": [8.5]}), out)
    assert [row[1:4] for row in read(out)] == [["who", "size", "label"], ["me", "8.5", "猫"]]


def test_arrays_get_a_row_each_over_several_batches(tmp_path):
    model = FakeClassifier(examples_of(np.float32([[0], [1]]), [4, 5]))
    write_csv(model, np.arange(1200, dtype="f4")[:, None] % 2, tmp_path / "out.csv")
    rows = [(row[0], row[1], row[4]) for row in read(tmp_path / "out.csv")[1:]]
    assert rows == [(f"row {n}", str(4 + n % 2), f"example {n % 2}") for n in range(1200)]
