import json

import numpy as np
import pytest

import tfboundary as tfb
from tfboundary import data
from tfboundary.commands import files
from tfboundary.errors import BoundaryError, DataError
from tfboundary.paths import check_output
from tfboundary.recipes import held_out, sources


@pytest.fixture
def sheet(tmp_path):
    path = tmp_path / "sheet.csv"
    path.write_text("size,label\n1.5,a\n2.5,b\n3.5,a\n4.5,b\n")
    return path


def test_labels_are_given_up_only_with_a_reason(sheet, caplog):
    spec = data.load(sheet).spec
    sheet.write_text("size,label\n1.5,a\n2.5,\n3.5,b\n")

    def read(**options):
        return files.read_with_any_labels(str(sheet), sources.HELD_OUT, spec, **options)

    assert read(skip_unreadable=True).labels.tolist() == ["a", "b"]
    with pytest.raises(DataError, match="no column 'lable'"):
        read(label_column="lable")
    assert read().labels is None and "Going on without labels" in caplog.text


def test_an_ending_in_capitals_is_refused_only_where_keras_would_refuse_it(tmp_path):
    check_output(tmp_path / "MODEL.TFLITE", ".tflite")
    with pytest.raises(BoundaryError, match=r"must end in \.keras"):
        check_output(tmp_path / "MODEL.KERAS", ".keras")


def test_only_the_training_source_is_cut_to_its_held_out_rows(sheet):
    rows, model = data.load(sheet), sheet.with_name("model.keras")
    noted = held_out.note(rows, np.array([0, 3]), None)
    sheet.with_name("metrics.json").write_text(json.dumps({"held_out": noted}))
    assert held_out.for_calibration(rows, model).inputs[:].ravel().tolist() == [2.5, 3.5]
    assert len(held_out.for_calibration(rows.take(np.arange(4)[::-1]), model)) == 4
    for junk in ("{", "[]", json.dumps({"held_out": {**noted, "rows": [9]}})):
        sheet.with_name("metrics.json").write_text(junk)
        assert len(held_out.for_calibration(rows, model)) == 4


def test_a_training_split_is_known_by_its_own_path_too(tmp_path):
    lines = "".join(f"{row % 2 + row / 100},{'ab'[row % 2]}\n" for row in range(40))
    (tmp_path / "data").mkdir()
    (tmp_path / "data/train.csv").write_text(f"size,label\n{lines}")
    (tmp_path / "data/test.csv").write_text("size,label\n0.005,a\n1.005,b\n")
    run = tfb.train(tmp_path / "data", out=tmp_path, epochs=1, verbose=False)
    rows = data.load(tmp_path / "data/train.csv")
    kept = held_out.for_calibration(rows, tmp_path / "model.keras")
    assert len(kept) == run.metrics["validation_examples"] == 4
