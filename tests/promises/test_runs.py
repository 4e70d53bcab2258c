"""A run that version 1 left unfinished ends as it would have, though today's defaults differ.

Its rows have copies, which are now kept together, and its network would now take no steps.
"""

import json
import shutil
from pathlib import Path

import pytest

import tfboundary as tfb


def test_an_unfinished_run_ends_as_version_1_ended_it(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("version_1_run"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(tfb.BoundaryError, match="epochs was 30, not 5"):
        tfb.train("rows.npz", out=".", encoder="network.keras", width=4, epochs=5, verbose=False)
    run = tfb.train("rows.npz", out=".", encoder="network.keras", width=4, verbose=False)
    expected = json.loads(Path("losses.json").read_text())
    assert run.metrics["history"]["loss"] == pytest.approx(expected, rel=1e-3)
