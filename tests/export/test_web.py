"""Files for the web, in LiteRT.js and against the Keras model."""

import json
import subprocess
from pathlib import Path

import keras
import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from keras import layers

import tfboundary as tfb
from tests import clients
from tests.helpers import small_encoder
from tfboundary.errors import DataError, StoreError
from tfboundary.litert import shortlist
from tfboundary.runtime import Classifier


@pytest.fixture
def litertjs(tmp_path):
    command = [clients.node(), Path(__file__).with_name("run_litertjs.mjs"), tmp_path / "out.json"]

    def run(path, calls):
        calls = json.dumps({str(path): calls}, default=lambda array: array.ravel().tolist())
        done = subprocess.run(command, input=calls, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-2000:]
        (answers,) = json.loads(command[-1].read_text()).values()
        return [{name: np.array(each[name], float) for name in each} for each in answers]

    return run


def fitted(digits, index="set"):
    model = tfb.BoundaryModel(small_encoder(), index=index)
    model.select_examples(digits.x[:300], digits.y[:300])
    model.calibrate(digits.x[300:], digits.y[300:], accept=0.7)
    return model


@pytest.mark.parametrize(
    ("index", "quantize"),
    [("set", "int8"), ("tree", "none"), ("tree", "dynamic"), ("forest", "float16")],
)
def test_litertjs_answers_as_keras_does(index, quantize, digits, litertjs, tmp_path):
    model, path, x = fitted(digits, index), tmp_path / "web.tflite", digits.x_test[:60]
    held_out = digits.x[300:], digits.y[300:]
    tfb.export_tflite(model, path, target="web", quantize=quantize, data=held_out)
    found = litertjs(path, [["classify", {"inputs": row}] for row in x])
    same = [
        (a["label"], a["neighbor_ids"][0], a["unknown"]) == (b.label, b.neighbors[0].id, b.unknown)
        for a, b in zip(found, model.explain(x), strict=True)
    ]
    assert np.mean(same) >= (1 if quantize == "none" else 0.85)
    assert 0 < sum(answer["unknown"] for answer in found) < len(x)
    if quantize in ("none", "float16"):
        probabilities = [answer["probabilities"] for answer in found]
        np.testing.assert_allclose(probabilities, Classifier(path).predict(x), atol=1e-4)


def test_litertjs_runs_both_branches_of_a_large_sets_head(digits, litertjs, tmp_path, monkeypatch):
    monkeypatch.setattr(shortlist, "suits", lambda store: True)
    model, path, x = fitted(digits), tmp_path / "web.tflite", digits.x_test[:20]
    model.enroll(x[[0, 0]], [3, 2])
    tfb.export_tflite(model, path, target="web")
    found = litertjs(path, [["classify", {"inputs": row}] for row in x])
    for answer, expected in zip(found, model.explain(x), strict=True):
        assert answer["neighbor_ids"].tolist() == [each.id for each in expected.neighbors]


def test_litertjs_learns_forgets_and_restores_in_an_edited_file(digits, litertjs, tmp_path):
    model, path = fitted(digits), tmp_path / "web.tflite"
    tfb.export_tflite(model, path, target="web", capacity=99)
    classifier, new = Classifier(path), 16 - digits.x[0]
    (last,) = classifier.enroll(digits.x[0].T, [10])
    classifier.save(path)
    assert Classifier(path).target == "web"
    state = dict.fromkeys(["embeddings", "labels", "ids", "next_id", "fingerprint"], 2)
    calls = [
        ["classify", {"inputs": digits.x[0].T}],
        ["enroll", {"inputs": new, "label": [11]}],
        ["get_state", {"unused": [0]}],
        ["forget", {"ids": [last + 1]}],
        ["classify", {"inputs": new}],
        ["set_state", state],
        ["classify", {"inputs": new}],
        ["set_state", {**state, "fingerprint": [0]}],
        ["embed", {"inputs": new}],
    ]
    edited, enrolled, _, forgot, before, accepted, after, refused, embedded = litertjs(path, calls)
    assert (edited["label"], enrolled["id"], enrolled["status"]) == (10, last + 1, 0)
    assert (forgot["forgotten"], accepted["accepted"], refused["accepted"]) == (1, 1, 0)
    assert before["label"] < 11 == after["label"] and after["neighbor_distances"][0] == 0
    np.testing.assert_allclose(embedded["embeddings"], model.embed(new)[0], atol=1e-5)


def test_every_edge_is_fixed_and_portable_and_what_does_not_fit_is_refused(tmp_path):
    keras.utils.set_random_seed(0)
    stack = [keras.Input((3,), dtype="int64"), layers.Embedding(9, 4), layers.Flatten()]
    model, path = tfb.BoundaryModel(keras.Sequential(stack)), tmp_path / "web.tflite"
    tokens = np.arange(9).reshape(3, 3)
    model.select_examples(tokens[:2], ["a", "b"])
    tfb.export_tflite(model, path, target="web", capacity=4)
    classifier = Classifier(path)
    classifier.enroll(tokens[2], ["c"])
    classifier.save(path)
    assert [answer.label for answer in Classifier(path).explain(tokens)] == ["a", "b", "c"]

    interpreter = Interpreter(str(path))
    for run in map(interpreter.get_signature_runner, interpreter.get_signature_list()):
        for edge in (*run.get_input_details().values(), *run.get_output_details().values()):
            assert edge["dtype"] in (np.int32, np.float32) and min(edge["shape_signature"]) > 0
    with pytest.raises(DataError, match="32 bits"):
        classifier.predict(tokens + 2**32)
    with pytest.raises(StoreError, match=r"below 2\*\*31"):
        classifier.enroll(tokens[0], ["a"], ids=[2**31])
