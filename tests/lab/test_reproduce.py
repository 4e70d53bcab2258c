import json

import numpy as np
import pytest
from PIL import Image

from tests.helpers import ROOT
from tfboundary import BoundaryError
from tfboundary.lab.reproduction import reproduce, runs, table

OPTIONS = {"epochs": None, "dbt_minutes": None, "seed": 0, "quick": True}


def test_the_quick_mode_writes_everything_and_resumes(digits, tmp_path, monkeypatch):
    source, out = tmp_path / "digits.npz", tmp_path / "out"
    np.savez(source, x_train=digits.x, y_train=digits.y, x_test=digits.x_test, y_test=digits.y_test)
    sources = {"fashion_mnist": str(source), "mnist": ""}
    with pytest.raises(BoundaryError, match="Run fashion_mnist-dbs"):
        reproduce.run_missing(sources, out, ["fashion_mnist-dbt_v1"], **OPTIONS)
    reproduce.run_missing(sources, out, ["fashion_mnist-dbs"], **OPTIONS)
    started, run = [], runs.run
    monkeypatch.setattr(runs, "run", lambda e, *rest: started.append(e.name) or run(e, *rest))
    reproduce.run_missing(sources, out, [], **OPTIONS)
    names = "dbt_v2", "dbt_v2-batched", "dbt_v1", "vnet", "plane"
    assert started == [f"fashion_mnist-{name}" for name in names]

    printed = reproduce.write_summary(out)
    results = json.loads((out / "results.json").read_text())
    dbs, dbt = results["fashion_mnist-dbs"], results["fashion_mnist-dbt_v2"]
    assert dbs["error"] < 0.4 and dbs["nodes"] >= 10 and results["fashion_mnist-vnet"]["nodes"] == 0
    assert dbt["epochs"] == 2 or dbt["seconds"] >= dbs["seconds"]
    assert f"| {100 * dbs['error']:.2f} " in printed
    for name in ("training_time.png", "embedding.png"):
        assert len(Image.open(out / name).getcolors(1 << 24)) > 50
    assert not list(out.glob("runs/*.npz"))
    with pytest.raises(BoundaryError, match="was run with other seed"):
        reproduce.run_missing(sources, out, [], **{**OPTIONS, "seed": 1})

    reproduce.run_missing(sources, out / "whole", ["fashion_mnist-dbt_v2"], dbt_epochs=1, **OPTIONS)
    assert reproduce.finished_runs(out / "whole")["fashion_mnist-dbt_v2"]["epochs"] == 1


def test_the_race_is_to_the_trees_best_error():
    results = {
        "mnist-dbs": {"curve": [[2, 0.3], [5, 0.1], [9, 0.05]]},
        "mnist-dbt_v2": {"curve": [[10, 0.4], [120, 0.1], [200, 0.12]]},
    }
    assert list(table.race_rows(results)[0].values())[2:] == ["10.00", "120", "5", "24.0x"]
    results["mnist-dbs"]["curve"] = [[2, 0.3]]
    assert table.race_rows(results)[0]["DBS's seconds"] == "never"


def test_the_manuals_table_is_generated_from_its_results():
    results = json.loads((ROOT / "docs/paper.json").read_text())
    assert results and reproduce.markdown(results) in (ROOT / "docs/paper.md").read_text("utf-8")
