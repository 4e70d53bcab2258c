import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.kernel_ridge import KernelRidge

from tests.fakes import examples_of
from tfboundary.auditing import doubts
from tfboundary.auditing.doubts import SUSPECT, doubts_of
from tfboundary.auditing.features import features_of


def planted(labels, count):
    random = np.random.default_rng(0)
    flipped = random.permutation(len(labels))[:count]
    noisy = labels.copy()
    noisy[flipped] = (labels[flipped] + random.integers(1, 10, count)) % 10
    return noisy, flipped


def blobs(labels):
    return np.eye(10)[labels] + np.random.default_rng(1).normal(0, 0.05, (len(labels), 10))


def suspects(x, labels, groups=None):
    groups = np.arange(len(x)) if groups is None else groups
    scores = doubts_of(features_of([examples_of(x, labels)]), labels, groups).scores
    return set(np.flatnonzero(scores >= SUSPECT).tolist())


def test_the_closed_form_is_a_fit_without_the_group():
    random = np.random.default_rng(0)
    points, own, groups = random.normal(size=(30, 4)), np.arange(30) % 3, random.integers(0, 20, 30)
    kernel = np.exp(points @ points.T / 8)
    found = doubts._left_out(kernel, 0.5, own, groups)
    for group in np.unique(groups):
        out, kept = groups == group, groups != group
        oracle = KernelRidge(0.5, kernel="precomputed")
        oracle.fit(kernel[kept][:, kept], np.eye(3)[own[kept]])
        assert found[out] == pytest.approx(oracle.predict(kernel[out][:, kept]), abs=1e-5)


@pytest.mark.parametrize("cell_rows", [2000, 300])
def test_planted_flips_come_first_with_their_true_class(cell_rows, monkeypatch):
    monkeypatch.setattr(doubts, "_CELL_ROWS", cell_rows)
    x, y = load_digits(return_X_y=True)
    noisy, flipped = planted(y, 100)
    scores, lookalikes = doubts_of(x, noisy, np.arange(len(x)))
    assert np.isin(np.argsort(-scores)[:100], flipped).mean() > 0.88
    assert np.mean(noisy[lookalikes[flipped]] == y[flipped]) > 0.9
    assert np.sum(scores >= SUSPECT) < 125


def test_columns_count_alike_whatever_their_units():
    labels = np.arange(600) % 10
    noisy, flipped = planted(labels, 10)
    huge = np.exp(np.random.default_rng(2).normal(0, 9, (600, 1)))
    huge[::7] = np.nan
    rows = np.hstack([blobs(labels), huge, np.full((600, 1), np.nan)]).astype(np.float32)
    assert len(suspects(rows, noisy) ^ set(flipped.tolist())) <= 4


def test_copies_of_a_wrong_row_do_not_vouch_for_it():
    rows = np.r_[np.arange(200), [0] * 30]
    labels = np.where(rows == 0, 1, rows % 10)
    x = blobs(np.arange(200) % 10)[rows].reshape(-1, 2, 5)
    assert suspects(x, labels, groups=rows) >= {0, *range(200, 230)}
    assert 0 not in suspects(x, labels)


def test_nothing_is_doubted_without_evidence():
    random = np.random.default_rng(0)
    noise = random.normal(size=(500, 8)).astype(np.float32)
    assert not suspects(noise, (random.random(500) < 0.05).astype(int))
    assert not suspects(noise, np.arange(500) % 50)
    assert not suspects(np.zeros((9, 2), np.float32), np.arange(9) % 2)
    labels = np.repeat(np.arange(5), [1, 2, 3, 50, 50])
    assert not suspects(blobs(labels).reshape(-1, 2, 5), labels)
