"""Every runtime follows the centre rule, and teaching by it is as good as training."""

import dataclasses

import numpy as np
import pytest

import tfboundary as tfb
from tests.helpers import small_encoder
from tests.teaching.vectors import TRAINED, answers, examples, oracle, vectors
from tfboundary.classifier.base import engine_of
from tfboundary.runtime import Classifier

ELMS = ["elm/red", "elm/white", "elm/wych"]
QUERIES = vectors(32, [*TRAINED, *ELMS, "fir"], seed=9)[0]


def teach(model):
    """New classes of several sizes, and corrections."""
    lessons = (9, ELMS[:2], 1), (1, ["fir"], 2), (3, ["ash", "cedar"], 3)
    return [n for count, names, seed in lessons for n in model.enroll(*vectors(count, names, seed))]


def recall(model, classes):
    x, y = vectors(200 * len(classes), classes, seed=8)
    return np.mean(answers(model, x) == y)


def test_each_runtime_gives_the_oracles_answers(model):
    for _ in "before", "after":
        probabilities, nearest = oracle(model, QUERIES)
        found = model.explain(QUERIES)
        assert model.predict(QUERIES, verbose=0) == pytest.approx(probabilities, abs=2e-3)
        assert [a.confidence for a in found] == pytest.approx(probabilities.max(axis=1), abs=2e-3)
        assert [a.neighbors[0].distance for a in found] == pytest.approx(nearest, rel=1e-3)
        if isinstance(model, Classifier):
            voters = model._engine.session.answer(QUERIES)["neighbor_ids"][:, 0]
        else:
            voters = model._engine.store.ids[model._engine.vote_rows(QUERIES).voters[:, 0]]
        assert [a.neighbors[0].id for a in found] == voters.tolist()
        assert [a.unknown for a in found] == (nearest > model.threshold).tolist()
        teach(model)


@pytest.mark.parametrize(
    "options", [{"static": True}, {"target": "web", "capacity": 30}, {"quantize": "dynamic"}]
)
def test_so_does_each_kind_of_file(folder, options):
    teach(model := tfb.load_model(folder / "model.keras"))
    file = Classifier(tfb.export_tflite(model, folder / "other.tflite", **options).path)
    assert file.predict(QUERIES) == pytest.approx(oracle(file, QUERIES)[0], abs=2e-3)
    assert file.predict(QUERIES) == pytest.approx(model.predict(QUERIES, verbose=0), abs=0.05)
    assert file.explain(model.examples[-1].input)[0].neighbors[0].distance < 0.05


def test_taught_classes_are_as_good_as_trained_ones(classifier):
    before, (x, y) = recall(classifier, TRAINED), vectors(60, ELMS, seed=1)
    classifier.enroll(x, y)
    old = examples(120, TRAINED)
    both = tfb.data.Examples(np.r_[old.inputs, x], np.r_[old.labels, y], old.spec)
    again = tfb.train(both, verbose=False).model
    assert recall(classifier, ELMS) > recall(again, ELMS) - 0.03 > 0.6
    assert recall(classifier, TRAINED) > min(before, recall(again, TRAINED)) - 0.03


@pytest.mark.parametrize("rows", [1, 2, 4])
def test_classes_of_few_training_rows_spare_the_others(classifier, rows):
    old, (x, y) = examples(120, TRAINED), vectors(3 * rows, ["elm", "fir", "oak"], seed=1)
    both = tfb.data.Examples(np.r_[old.inputs, x], np.r_[old.labels, y], old.spec)
    classifier.enroll(x, y)
    assert recall(tfb.train(both, verbose=False).model, TRAINED) > recall(classifier, TRAINED) - 0.1


def test_a_few_examples_hold_their_own_beside_many(classifier):
    classifier.enroll(*vectors(10, ELMS[:2], seed=1))
    even = min(recall(classifier, [name]) for name in ELMS[:2])
    classifier.enroll(*vectors(100, ELMS[1:2], seed=2))
    assert min(recall(classifier, [name]) for name in ELMS[:2]) > even - 0.1 > 0.3


def test_a_class_of_many_examples_spares_a_trained_one_that_stores_few():
    old, new = ["ash", "birch"], ["elm", "fir"]
    model = tfb.train(examples(400, old, noise=4), max_examples=4, verbose=False).model
    model.enroll(*vectors(400, new, seed=1, noise=4))
    x, y = vectors(1200, old + new, seed=2, noise=4)
    right = answers(model, x) == y
    assert right[np.isin(y, old)].mean() > right[np.isin(y, new)].mean() - 0.05 > 0.85


def test_a_trained_encoder_can_have_the_rule_too(digits, tmp_path):
    def old_recall(**options):
        model, is_old = tfb.BoundaryModel(small_encoder(), seed=0, **options), digits.y < 8
        model.compile("adam")
        model.fit(digits.x[is_old], digits.y[is_old], epochs=10, validation_split=0.2, verbose=0)
        model.enroll(digits.x[~is_old], digits.y[~is_old])
        return model, np.mean((answers(model, digits.x_test) == digits.y_test)[digits.y_test < 8])

    (model, spared), x = old_recall(centres=True), digits.x_test[:20]
    assert spared > old_recall()[1] + 0.03
    file = Classifier(tfb.export_tflite(model, tmp_path / "a.tflite", capacity=250).path)
    for each in model, file:
        assert each.predict(x, verbose=0) == pytest.approx(oracle(model, x)[0], abs=5e-3)


def test_a_correction_holds_on_its_own_input(model):
    x = vectors(4, ["ash"], seed=4)[0]
    model.enroll(x, ["birch", "birch", "cedar", "oak"])
    assert (
        model.classes[model.predict(x, verbose=0).argmax(axis=1)].tolist()
        == answers(model, x).tolist()
        == ["birch", "birch", "cedar", "oak"]
    )


def test_a_correction_holds_on_a_selected_example_too(classifier):
    selected = classifier.examples[0]
    classifier.enroll(selected.input + vectors(5, ["ash"], noise=1)[0] / 9, "other")
    assert answers(classifier, selected.input) == ["other"]
    classifier.enroll(selected.input, selected.label)
    assert (
        answers(classifier, selected.input) == [selected.label] and len(classifier.examples) == 17
    )


@pytest.mark.parametrize("private", [False, True])
def test_rows_that_were_taught_do_not_calibrate(classifier, private):
    x, y = vectors(40, ELMS[:2], seed=1)
    classifier.enroll(x, y)
    before = classifier.threshold
    if private:
        classifier.strip()
    classifier.calibrate(x, y)
    assert classifier.threshold == pytest.approx(before)


def test_replacing_counts_an_input_once(classifier):
    x = vectors(5, ["elm"])[0][[0, 0, 0, 1, 2, 3, 4]]
    classifier.enroll(x, list("aacbbbb"), replace=True, max_examples=3)
    assert classifier.classes.tolist() == ["b", "c"]


def test_the_order_of_teaching_does_not_matter(classifier, folder):
    x, y = vectors(20, [*ELMS, "ash"], seed=1)
    classifier.enroll(x, y)
    other = Classifier(folder / "model.tflite")
    for row in np.random.default_rng(0).permutation(20):
        other.enroll(x[row], y[row])
    columns = [other.classes.tolist().index(name) for name in classifier.classes]
    assert other.predict(QUERIES)[:, columns] == pytest.approx(
        classifier.predict(QUERIES), abs=1e-4
    )


def test_what_is_forgotten_leaves_no_trace(classifier, folder):
    before, kept = classifier.predict(QUERIES), Classifier(folder / "model.tflite")
    classifier.forget(ids=teach(classifier))
    assert classifier.classes.tolist() == [*TRAINED, None, None, None]
    assert np.array_equal(classifier.predict(QUERIES)[:, :4], before)
    classifier.save(folder / "model.tflite")
    assert np.array_equal(
        oracle(Classifier(folder / "model.tflite"), QUERIES)[1], oracle(kept, QUERIES)[1]
    )


def test_a_forgotten_trained_class_takes_its_centre_along(classifier):
    classifier.forget(labels=["birch"])
    classifier.enroll(*vectors(5, ["birch"], seed=1))
    assert classifier.classes.tolist() == ["ash", None, "cedar", "damson", "birch"]
    assert classifier.predict(QUERIES) == pytest.approx(oracle(classifier, QUERIES)[0], abs=2e-3)
    assert not classifier._engine.store.centres.means[1].any()


def test_taught_classes_are_accepted_and_strange_inputs_are_not(classifier):
    def accepted(x):
        return np.mean([not answer.unknown for answer in classifier.explain(x)])

    classifier.enroll(*vectors(40, ELMS[:2], seed=1))
    assert 0.9 < accepted(vectors(400, TRAINED, seed=5)[0]) < 1
    assert accepted(vectors(400, ELMS[:2], seed=5)[0]) > 0.9
    assert accepted(30 * QUERIES) == 0
    classifier.enroll(*vectors(100, ["fir", "oak"]), replace=True)
    assert accepted(vectors(400, ["fir", "oak"], seed=5)[0]) > 0.85
    assert accepted(30 * QUERIES) == 0


def test_a_row_of_missing_values_is_unknown(folder):
    rows = examples(60, TRAINED)
    table = tfb.data.Examples(
        rows.inputs, rows.labels, tfb.data.InputSpec("table", rows.spec.shape, "float32")
    )
    model, blank = tfb.train(table, verbose=False).model, np.full_like(QUERIES[:1], np.nan)
    file = Classifier(tfb.export_tflite(model, folder / "table.tflite").path)
    assert model.explain(blank)[0].unknown and file.explain(blank)[0].unknown


def test_an_explanation_shows_the_answered_class_and_then_its_rival(classifier):
    classifier.enroll(*vectors(9, ["elm"], seed=1))
    (answer,) = classifier.explain(vectors(1, ["elm"], seed=2, noise=1)[0])
    distances = [each.distance for each in answer.neighbors]
    assert [each.label for each in answer.neighbors] == ["elm"] * 4
    assert distances == sorted(distances) and answer.runner_up.label in TRAINED
    assert sum(each.weight for each in answer.neighbors) == pytest.approx(answer.confidence)
    assert str(answer).count("elm") == 5 and "runner-up" in str(answer)


def test_a_later_fit_keeps_what_was_taught_and_the_classes_that_it_lacks(folder):
    model = tfb.load_model(folder / "model.keras")
    model.enroll(*vectors(20, ["elm"], seed=1))
    before = [recall(model, [name]) for name in ("damson", "elm")]
    model.fit(*vectors(90, TRAINED[:3], seed=2), validation_split=0.3, verbose=0)
    assert [recall(model, [name]) for name in ("damson", "elm")] == pytest.approx(before, abs=0.1)
    assert model.predict(QUERIES, verbose=0) == pytest.approx(oracle(model, QUERIES)[0], abs=2e-3)


def test_balanced_weights_make_a_rare_classs_own_variation_count():
    def spread_of_the_rare(class_weight):
        rows = examples(200, ["elm"] * 19 + ["fir"])
        model = tfb.train(rows, class_weight=class_weight, verbose=False).model
        rare, usual = (model.embed(vectors(200, [name], seed=1)[0]) for name in ("fir", "elm"))
        return np.linalg.norm(np.cov(rare.T), 2) / np.linalg.norm(np.cov(usual.T), 2)

    assert spread_of_the_rare("balanced") < 0.8 * spread_of_the_rare(None)


def test_the_example_shown_is_of_the_inputs_own_variety():
    rows = examples(160, ["ash", "birch", "cedar", "damson"])
    merged = tfb.data.Examples(rows.inputs, np.arange(160) % 2, rows.spec)
    model, (x, y) = tfb.train(merged, verbose=False).model, vectors(200, TRAINED, seed=1)
    shown = [rows.labels[answer.neighbors[0].id] for answer in model.explain(x)]
    assert np.mean(shown == y) > 0.85


def test_a_correction_holds_on_an_input_that_only_embeds_as_a_taught_one_does(model):
    """As a sentence does that is typed again without its capital."""
    row = vectors(1, TRAINED, seed=7)[0]
    model.enroll(row, TRAINED[0])
    ids = model.enroll(alike := np.nextafter(row, np.inf), TRAINED[1])
    assert model.explain(alike)[0].label == TRAINED[1]
    assert [each.id for each in model.examples if each.enrolled] == ids


@pytest.mark.parametrize(("shots", "power"), [(1, 0), (2, 1), (5, 4 / 3)])
def test_centres_are_evened_only_as_far_as_rows_repeat_a_scene(shots, power):
    rows = examples(120, [*ELMS, "ash", "birch", "cedar"])
    scenes = np.arange(120) // (6 * shots) * 6 + np.arange(120) % 6
    model = tfb.train(dataclasses.replace(rows, groups=scenes), verbose=False).model
    means = np.array([model.embed(rows.inputs[rows.labels == c]).mean(0) for c in model.classes])
    offsets = means - means.mean(axis=0)
    lengths = np.linalg.norm(offsets, axis=1, keepdims=True)
    assert 1.1 < lengths.max() / lengths.min() < 1.5
    expected = means.mean(axis=0) + offsets * (np.median(lengths) / lengths) ** (power * 16 / 20)
    assert engine_of(model).store.centres.means == pytest.approx(expected, abs=1e-5)


def test_quantising_moves_all_centres_alike(folder):
    model = tfb.load_model(folder / "model.keras")
    file = Classifier(tfb.export_tflite(model, folder / "small.tflite", quantize="dynamic").path)
    shifts = [a.embedding - b.embedding for a, b in zip(file.examples, model.examples, strict=True)]
    expected = engine_of(model).store.centres.means + np.mean(shifts, axis=0)
    with engine_of(file).using_store() as store:
        # They are then rounded to eight bits.
        steps = np.abs(expected).max(axis=1, keepdims=True) / 127
        assert (np.abs(store.centres.means - expected) <= 0.501 * steps).all()
