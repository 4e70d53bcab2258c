"""The manual's recipe for an encoder and a loss term works, with one new file each."""

import importlib
import pickle
import re

import numpy as np
import pytest

import tfboundary as tfb
from tests.fakes import examples_of
from tests.helpers import ROOT
from tfboundary.encoders import built_in
from tfboundary.training import losses

IMPORTS = """
import keras
from keras.layers import Dense, Flatten
from tfboundary.encoders import parts
from tfboundary.encoders.architecture import Architecture, Schedule
"""
CONSTANT = """
from tfboundary.training.terms import Term
def term(setup):
    return Term(lambda batch: 100.0)
"""


def test_a_new_file_is_found_by_itself(digits, tmp_path, monkeypatch):
    manual = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    encoder = re.search(r"class Encoder.*?(?=```)", manual, re.DOTALL)[0]
    for package, name, text in (
        (built_in, "flat", IMPORTS + encoder),
        (losses, "toll", CONSTANT),
    ):
        (folder := tmp_path / name).mkdir()
        (folder / f"{name}.py").write_text(text)
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(folder)])
    importlib.invalidate_caches()
    run = tfb.train(examples_of(digits.x, digits.y), encoder="flat", epochs=2, verbose=False)
    assert run.metrics["settings"]["learning_rate"] == 1e-2
    assert run.model.encoder.count_params() == 65 * 20
    assert np.array(run.metrics["history"]["loss"]) == pytest.approx(101.5, abs=1.5)


@pytest.mark.parametrize(
    ("module", "name"),
    [("_classifiers", "BoundarySetClassifier"), ("_forests", "BoundaryForestRegressor")],
)
def test_a_pickle_of_the_first_release_still_finds_its_class(module, name):
    pickled = f"ctfboundary.neighbors.{module}\n{name}\n.".encode()
    assert pickle.loads(pickled) is getattr(tfb.neighbors, name)
