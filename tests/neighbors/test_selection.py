import tracemalloc
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from tfboundary.errors import BoundaryError
from tfboundary.neighbors import selection
from tfboundary.neighbors.refining import refined
from tfboundary.neighbors.selection import choose_budget, sample_by_class, select_examples


def nearest(points, rows):
    return rows[np.linalg.norm(points[:, None] - points[rows], axis=2).argmin(axis=1)]


def blobs(centres, size, spread=0.1):
    blob = np.repeat(np.arange(len(centres)), size)
    noise = np.random.default_rng(0).normal(0, spread, (len(blob), 2))
    return np.array(centres, float)[blob] + noise, blob


def test_it_covers_every_variety_even_where_nothing_is_misclassified():
    points, blob = blobs([(0, 0), (0, 3), (0, 6), (0, 9), (50, 0), (50, 5)], 100)
    chosen = select_examples(points, (blob >= 4).astype(int), 6)
    assert sorted(blob[chosen]) == [0, 1, 2, 3, 4, 5]


def test_it_spends_its_budget_on_errors_and_passes_over_outliers():
    points, blob = blobs([(0, 0), (2, 0), (4, 0)], [300, 300, 60])
    labels = blob % 2
    noisy = np.where(np.arange(len(blob)) % 40 == 0, 1 - labels, labels)
    chosen = select_examples(points, noisy, 3)
    assert (noisy[nearest(points, chosen)] == labels).all()


def test_running_gains_equal_gains_worked_out_afresh():
    random = np.random.default_rng(0)
    points, labels = random.normal(size=(200, 3)), random.integers(0, 3, 200)
    search = selection._Search(points, labels, np.arange(0, 200, 2))
    for step in (search.add_best, search.exchange_oldest):
        for _ in range(7):
            step()

    def aim(candidates):
        rows = search.candidates[candidates]
        squares = np.square(search.points[:, None] - search.points[rows]).sum(axis=2)
        uncovered = np.where(labels[:, None] == labels[rows], squares, np.inf).min(axis=1).sum()
        return (
            np.sum(labels[rows[squares.argmin(1)]] != labels) + search.coverage_weight * uncovered
        )

    others = np.setdiff1d(np.arange(100), search.chosen)
    gains = [aim(search.chosen) - aim([*search.chosen, other]) for other in others]
    np.testing.assert_allclose(search.gains[others], gains, atol=1e-3)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 5)), min_size=1), st.integers(0, 9))
def test_it_fills_the_budget_with_distinct_rows_of_every_class(rows, spare):
    points, labels = np.array(rows, float)[:, :1], np.array(rows)[:, 1]
    budget = len(set(labels)) + spare
    with mock.patch.multiple(selection, _MOST_CLASSES=1, _LARGEST_BUDGET=1):
        in_groups = select_examples(points, labels, budget)
    for chosen in (select_examples(points, labels, budget), in_groups):
        assert len(set(chosen)) == len(chosen) == min(budget, len(rows))
        assert set(labels[chosen]) == set(labels)


def test_classes_searched_in_groups_each_get_an_example_of_each_variety(monkeypatch):
    monkeypatch.setattr(selection, "_LARGEST_BUDGET", 100)
    points, blob = blobs([(10 * (n // 2), 3 * (n % 2)) for n in range(420)], 2)
    labels = np.random.default_rng(0).permutation(210)[blob // 2]
    assert sorted(blob[select_examples(points, labels, 420)]) == list(range(420))


def test_in_groups_a_large_class_does_not_take_the_small_ones_share(monkeypatch):
    monkeypatch.setattr(selection, "_LARGEST_BUDGET", 100)
    points, blob = blobs([(10 * (n // 2), 3 * (n % 2)) for n in range(200)], 2)
    rows = np.r_[np.arange(len(blob)), np.tile(np.flatnonzero(blob < 2), 300)]
    assert set(blob[rows][select_examples(points[rows], blob[rows] // 2, 200)]) == set(range(200))


def test_it_never_holds_a_matrix_of_all_pairs():
    points, blob = blobs([(0, 0), (1, 0)], 100_000, spread=1)
    tracemalloc.start()
    select_examples(points, blob, 4, judges=4000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * 4000 * 4 / 2


def test_a_sample_keeps_rare_classes():
    classes = np.repeat([0, 1, 2], [10_000, 1, 30])
    counts = np.bincount(classes[sample_by_class(classes, 500, np.random.default_rng(0))])
    assert counts.tolist() == [499, 1, 16]


def test_budgets():
    assert [choose_budget(None, 2), choose_budget(None, 81), choose_budget(10, 10)] == [30, 243, 10]
    with pytest.raises(BoundaryError, match="at least 10"):
        choose_budget(9, 10)


@pytest.mark.parametrize("seed", range(3))
def test_a_class_that_never_wins_is_ranked_as_well_as_by_its_true_risk(seed):
    random = np.random.default_rng(seed)
    risk = random.uniform(-5, -1.5, 3000)
    points, labels = risk[:, None], (random.logistic(size=3000) < risk).astype(int)
    chosen = select_examples(points, labels, 30, judges=3000)
    chosen = refined(points, labels, chosen, np.arange(3000), None)
    common, rare = (np.abs(points - risk[chosen[labels[chosen] == c]]).min(axis=1) for c in (0, 1))
    assert len(set(chosen)) == 30
    assert roc_auc_score(labels, common - rare) > roc_auc_score(labels, risk) - 0.005
    assert np.mean((rare < common) != labels) < labels.mean() + 0.01


def test_refining_keeps_to_the_offered_rows_where_all_embeddings_are_equal():
    labels, offered = np.arange(40) % 2, np.arange(10, 30)
    chosen = refined(np.ones((40, 3)), labels, offered[:6], offered, np.ones(40))
    assert len(set(chosen) & set(offered)) == 6 and set(labels[chosen]) == {0, 1}
