import logging

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from tfboundary.linear import projection, tuning
from tfboundary.linear.bursts import bursts


def scaled(rows):
    means, variances = projection.scaling(rows, [rows.shape[1]])
    return ((rows - means) / np.sqrt(variances)).astype(np.float32)


def tuned(rows, classes, groups=None):
    return tuning.tune(
        scaled(rows)[None], classes, groups, (classes.max(), 8), tuning.Trial(5, 6, 0)
    )


def accuracy(result, classes):
    return np.mean(result.distances.argmin(axis=1) == classes[result.rows])


@pytest.mark.parametrize("count", [30, 600])
def test_discriminants_are_those_of_scikit_learn(count):
    random, classes = np.random.default_rng(0), np.arange(count) % 3
    rows = scaled((random.normal(size=(count, 40)) + np.eye(40)[classes]) * np.arange(5, 45))
    (kernel,) = projection.discriminants(rows, classes, 2, [0.5])
    within = np.mean([rows[classes == each].var(axis=0).sum() for each in range(3)])
    lda = LinearDiscriminantAnalysis("eigen", shrinkage=0.5 / (0.5 + within)).fit(rows, classes)
    centres = projection.class_centres(rows @ kernel, classes)[0]
    queries = random.normal(size=(200, 40)) / 6
    distances = np.linalg.norm((queries @ kernel)[:, None] - centres, axis=2)
    assert distances.argmin(axis=1).tolist() == lda.predict(queries).tolist()


@pytest.mark.parametrize("rows", [np.eye(3), np.zeros((3, 3))])
def test_one_row_a_class_gives_a_finite_projection_and_no_answers(rows):
    result = tuned(rows, np.arange(3))
    assert np.isfinite(result.projection(scaled(rows))).all() and not len(result.rows)


def test_rows_are_answered_by_folds_that_never_saw_them_or_their_group():
    random, scenes = np.random.default_rng(0), np.arange(240) % 60
    rows = random.normal(size=(60, 300))[scenes] + 0.1 * random.normal(size=(240, 300))
    classes = scenes % 3
    assert accuracy(tuned(rows, classes), classes) > 0.95
    assert accuracy(tuned(rows, classes, scenes), classes) < 0.55


def test_the_shrinkage_follows_the_data(monkeypatch):
    random, classes = np.random.default_rng(0), np.arange(150) % 2
    isotropic = random.normal(size=(150, 120)) + 0.3 * classes[:, None]
    hidden = random.normal(size=(150, 20)) * np.r_[0.05, np.ones(19)]
    hidden[:, 0] += 0.3 * classes
    chosen = [accuracy(tuned(rows, classes), classes) for rows in (isotropic, hidden)]
    for fixed, rows, found in zip((0.03, 10.0), (isotropic, hidden), chosen, strict=True):
        monkeypatch.setattr(tuning, "_SHRINKAGES", (fixed,))
        assert found > accuracy(tuned(rows, classes), classes) + 0.05


def test_what_the_classes_ignore_still_makes_an_input_strange():
    random, classes = np.random.default_rng(0), np.arange(200) % 2
    rows = np.c_[random.normal(size=(200, 6)) + 4 * classes[:, None], np.zeros((200, 20))]
    fitted, usual = tuned(rows, classes).projection, scaled(rows)[:5]
    strange = usual + 0.5 * np.eye(26)[-1]
    np.testing.assert_allclose(fitted(strange)[:, 0], fitted(usual)[:, 0], atol=1e-3)
    assert fitted(usual)[:, 1].max() == 0 and fitted(strange)[:, 1].min() == projection.STRANGEST


def test_bursts_are_grouped_and_independent_photos_are_not(caplog):
    random, scenes = np.random.default_rng(0), np.arange(120) % 24
    shots = random.normal(size=(24, 200))[scenes] + 0.3 * random.normal(size=(120, 200))
    with caplog.at_level(logging.INFO, "tfboundary"):
        alone, no_margin = bursts(scaled(random.normal(size=(120, 200))), scenes % 3, None)
        assert (len(set(alone)), no_margin, caplog.text) == (120, 1, "")
        groups, margin = bursts(scaled(shots), scenes % 3, None)
    assert len(set(groups)) == len(set(zip(groups, scenes, strict=True))) == 24
    assert margin > 1 and "about 24 bursts" in caplog.text


def test_among_many_classes_a_faint_input_keeps_its_class():
    random, classes = np.random.default_rng(0), np.arange(400) % 10
    # The first class lies near the middle, where faint inputs of every class would end up.
    centres = np.diag([0.2, *[4] * 9])
    rows = scaled(np.c_[centres[classes], np.zeros((400, 20))] + random.normal(0, 0.1, (400, 30)))
    fitted = tuning.tune(rows[None], classes, None, (9, 0), tuning.Trial(2, 10, 0)).projection
    distances = np.linalg.norm(fitted(0.3 * rows[10:20])[:, None] - fitted(rows[:10]), axis=2)
    assert distances.argmin(axis=1).tolist() == list(range(10))


def test_with_many_classes_new_rows_lie_no_farther_out_than_those_held_out():
    random, classes = np.random.default_rng(0), np.arange(3_000) % 20
    centres = random.normal(size=(5, 300))[np.arange(20) % 5] + 0.4 * random.normal(size=(20, 300))
    rows = scaled(0.3 * centres[classes] + random.normal(size=(3_000, 300)))
    result = tuning.tune(rows[None, :200], classes[:200], None, (19, 8), tuning.Trial(5, 200, 0))
    known, new = result.projection(rows[:200]), result.projection(rows[200:])
    fresh = np.linalg.norm(new[:, None] - known, axis=2).min(axis=1)
    # A fold stores a fifth fewer rows, so its nearest is a little farther.
    assert 1 < np.median(result.distances.min(axis=1)) / np.median(fresh) < 1.06
