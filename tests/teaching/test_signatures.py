"""The file's own signatures teach and forget as Python does, in the real interpreter."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from tests.teaching.vectors import CAPACITY, TRAINED, oracle, vectors
from tfboundary.runtime import Classifier

NAMES = [*TRAINED, "elm/red", "elm/white", "fir"]
QUERIES = vectors(28, NAMES, seed=9)[0]


class App:
    def __init__(self, path):
        self.run = Interpreter(model_content=path.read_bytes()).get_signature_runner

    def enroll(self, row, name):
        done = self.run("enroll")(inputs=row[None], label=np.int32([NAMES.index(name)]))
        return int(done["id"][0])

    def forget(self, ids):
        assert self.run("forget")(ids=np.int64(ids))["forgotten"].all()

    def state(self):
        return self.run("get_state")(unused=np.int32([0]))

    def assert_answers_as(self, model):
        found, (probabilities, nearest) = (
            self.run("classify")(inputs=QUERIES),
            oracle(model, QUERIES),
        )
        named = [(n, NAMES.index(name)) for n, name in enumerate(model.classes) if name]
        theirs, ours = map(list, zip(*named, strict=True))
        assert found["probabilities"][:, ours] == pytest.approx(probabilities[:, theirs], abs=2e-3)
        assert found["neighbor_distances"][:, 0] == pytest.approx(nearest, rel=1e-3)


def test_a_thousand_random_edits_leave_only_what_is_stored(folder):
    app, random, held = App(folder / "slots.tflite"), np.random.default_rng(0), {}
    start, (x, y) = app.state(), vectors(1_000, NAMES, seed=1)
    for row in random.permutation(1_000):
        if len(held) == CAPACITY - 12 or (held and random.random() < 0.25):
            app.forget(gone := random.choice(list(held), random.integers(1, 4)))
            held = {n: row for n, row in held.items() if n not in gone}
        held[app.enroll(x[row], y[row])] = row
    model, rows = Classifier(folder / "model.tflite"), list(held.values())
    model.enroll(x[rows], y[rows])
    app.assert_answers_as(model)

    app.forget(list(held))
    app.assert_answers_as(Classifier(folder / "model.tflite"))
    for name in "embeddings", "weights", "gram", "inverse":
        assert np.array_equal(app.state()[name], start[name])
    assert app.state()["products"] == pytest.approx(start["products"], abs=1e-5)


def test_a_file_goes_on_from_what_python_taught_it_and_from_a_saved_state(folder):
    model, (x, y) = Classifier(path := folder / "slots.tflite"), vectors(21, NAMES, seed=1)
    ids = model.enroll(x[:14], y[:14])
    model.save(path)
    app, birches = App(path), [each.id for each in model.examples if each.label == "birch"]
    app.forget(gone := [*birches, ids[0], ids[4], model.examples[0].id])
    model.forget(ids=gone)
    for row, name in zip(x[14:], y[14:], strict=True):
        app.enroll(row, name)
    model.enroll(x[14:], y[14:])
    restarted = App(path)
    assert restarted.run("set_state")(**app.state())["accepted"]
    restarted.assert_answers_as(model)


def test_a_refused_enrolment_changes_nothing(folder):
    app, (x, y) = App(folder / "slots.tflite"), vectors(CAPACITY, NAMES, seed=1)
    app.enroll(x[0], "ash")
    before = app.state()
    assert app.enroll(np.inf * x[1], "ash") == -1
    assert all(np.array_equal(app.state()[name], value) for name, value in before.items())
    ids = [app.enroll(row, name) for row, name in zip(x[1:], y[1:], strict=True)]
    before = app.state()
    assert ids.count(-1) == 12 and app.enroll(x[0], "fir") == -1
    assert all(np.array_equal(app.state()[name], value) for name, value in before.items())


def test_embeddings_stand_in_for_inputs(folder):
    app, model = App(folder / "slots.tflite"), Classifier(folder / "slots.tflite")
    x, y = vectors(5, ["elm/red"], seed=1)
    for embedding in model.embed(x):
        app.run("enroll_embedded")(embeddings=embedding[None], label=np.int32([4]))
    model.enroll(x, y)
    for answer, embedding in zip(model.explain(QUERIES), model.embed(QUERIES), strict=True):
        found = app.run("classify_embedded")(embeddings=embedding[None])
        assert NAMES[found["label"][0]] == answer.label
        assert [n for n in found["classmate_ids"][0] if n >= 0] == [n.id for n in answer.neighbors]


def test_an_app_changes_an_inputs_label_by_forgetting_it_first(folder):
    app, model = App(path := folder / "slots.tflite"), Classifier(path)
    first = app.enroll(row := QUERIES[0], NAMES[0])
    app.forget([app.enroll(row, NAMES[1]), first])  # The second did not take the first's place.
    app.enroll(row, NAMES[1])
    model.enroll(QUERIES[:1], NAMES[0])
    model.enroll(QUERIES[:1], NAMES[1])
    app.assert_answers_as(model)
