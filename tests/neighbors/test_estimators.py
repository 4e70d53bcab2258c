"""The estimators as a user meets them."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from tfboundary import neighbors
from tfboundary.errors import BoundaryError, DataError, StoreError
from tfboundary.neighbors import (
    BoundaryForestClassifier,
    BoundaryForestRegressor,
    BoundaryForestRetriever,
    BoundarySetClassifier,
    BoundaryTreeClassifier,
    flat_set,
    tree_kernels,
)

ROOT = Path(__file__).parents[2]
CLASSIFIERS = [
    BoundarySetClassifier(),
    BoundaryTreeClassifier(),
    BoundaryForestClassifier(5, random_state=0),
]
ESTIMATORS = [
    *CLASSIFIERS,
    BoundaryForestRegressor(5, random_state=0),
    BoundaryForestRetriever(5, random_state=0),
]
X, Y = load_digits(return_X_y=True)


@pytest.fixture(params=ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def estimator(request):
    return clone(request.param)


@pytest.fixture(params=CLASSIFIERS, ids=lambda estimator: type(estimator).__name__)
def classifier(request):
    return clone(request.param)


@parametrize_with_checks([*ESTIMATORS, BoundaryTreeClassifier(metric="cosine", max_children=5)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_grid_search_over_a_pipeline(classifier):
    pipeline = make_pipeline(StandardScaler(), classifier)
    grid = {f"{pipeline.steps[-1][0]}__metric": ["euclidean", "cosine"]}
    scores = GridSearchCV(pipeline, grid, cv=2).fit(X, Y).cv_results_["mean_test_score"]
    assert scores.min() > 0.7
    assert scores[0] != scores[1]


def test_a_large_class_cannot_outvote_a_small_one():
    x, y = [[1.5], [1.6], [1.7], [1.8], [1.0]], ["many"] * 4 + ["one"]
    index = BoundarySetClassifier(store_all=True).fit(x, y)
    odds = np.exp(0.5)
    np.testing.assert_allclose(index.predict_proba([[0]]), [[1 / (1 + odds), odds / (1 + odds)]])


def test_a_tie_goes_to_the_lower_id_but_a_forests_tied_sums_to_the_first_class(classifier):
    classifier.fit([[0], [2]], ["z", "a"])
    winner = "a" if isinstance(classifier, BoundaryForestClassifier) else "z"
    assert classifier.predict([[1]]).tolist() == [winner]
    assert classifier.classes_[classifier.predict_proba([[1]]).argmax()] == winner


def test_a_row_of_zeros_is_at_cosine_distance_one():
    index = BoundarySetClassifier(metric="cosine", store_all=True)
    distances, _ = index.fit([[0, 0], [1e-30, 0]], [0, 1]).kneighbors([[5, 0], [0, 0]], 2)
    assert distances.tolist() == [[0, 1], [0, 1]]


def test_results_do_not_depend_on_threads(estimator):
    one, three = (clone(estimator).set_params(n_jobs=n).fit(X[:900], Y[:900]) for n in (1, 3))
    for method in ("predict", "predict_proba", "kneighbors"):
        if hasattr(one, method):
            np.testing.assert_array_equal(getattr(one, method)(X), getattr(three, method)(X))
    np.testing.assert_array_equal(one.ids_, three.ids_)


def test_new_classes_arrive_at_any_time(classifier):
    classifier.partial_fit([[0]], ["m"], classes=["m", "x"]).partial_fit([[5]], ["a longer name"])
    assert classifier.classes_.tolist() == ["a longer name", "m", "x"]
    assert classifier.predict([[0], [5]]).tolist() == ["m", "a longer name"]
    assert classifier.predict_proba([[1]])[0, 2] == 0


def test_ids_are_not_reused_even_after_removing_everything(estimator):
    estimator.fit(X[:50], Y[:50])
    estimator.remove(estimator.ids_)
    with pytest.raises(StoreError, match="partial_fit"):
        estimator.kneighbors(X[:1], 1)
    fresh = clone(estimator).fit(X[50:99], Y[50:99])
    estimator.partial_fit(X[50:99], Y[50:99])
    np.testing.assert_array_equal(estimator.ids_, fresh.ids_ + 50)
    np.testing.assert_array_equal(estimator.kneighbors(X)[1], fresh.kneighbors(X)[1] + 50)


def test_removing_the_root_keeps_the_rest(estimator):
    before = estimator.fit(X, Y).ids_
    np.testing.assert_array_equal(estimator.remove(0).ids_, before[1:])
    distances, ids = estimator.kneighbors(X[:20])
    assert 0 not in ids
    np.testing.assert_allclose(distances, np.linalg.norm(X[ids] - X[:20, None], axis=2))


def test_an_interrupted_stream_leaves_a_sound_index(estimator, monkeypatch, tmp_path):
    def interrupted(grow):
        def run(*arguments):
            grow(*arguments)
            raise KeyboardInterrupt

        return run

    estimator.fit(X[:20], Y[:20])
    monkeypatch.setattr(flat_set, "_grow", interrupted(flat_set._grow))
    monkeypatch.setattr(tree_kernels, "grow", interrupted(tree_kernels.grow))
    with pytest.raises(KeyboardInterrupt):
        estimator.partial_fit(X[20:], Y[20:])
    distances, ids = estimator.kneighbors(X[:99], 1)
    if hasattr(estimator, "predict_proba"):
        likeliest = estimator.classes_[estimator.predict_proba(X).argmax(axis=1)]
        np.testing.assert_array_equal(estimator.predict(X), likeliest)
    np.testing.assert_allclose(distances, np.linalg.norm(X[ids] - X[:99, None], axis=2))
    estimator.save(tmp_path / "index")
    np.testing.assert_array_equal(neighbors.load_index(tmp_path / "index").ids_, estimator.ids_)


def test_a_very_deep_tree():
    line = np.arange(3000.0)[:, None]
    tree = BoundaryTreeClassifier().fit(line, np.arange(3000) % 2).remove(0)
    assert pickle.loads(pickle.dumps(tree)).paths([[3000]])[0].tolist() == list(range(1, 3000))


def test_memory_follows_the_nodes_not_the_stream(classifier):
    y = np.arange(100_000) % 2
    classifier.fit(y[:, None] * np.ones(20), y)
    assert len(pickle.dumps(classifier)) < 10_000
    assert 0 < classifier.nbytes_ < 10_000


def test_the_index_does_not_alias_its_input(estimator):
    x = X[:100].astype(np.float32)
    before = estimator.fit(x, Y[:100]).kneighbors(X)
    x[:] = 0
    estimator.ids_[:] = 0
    np.testing.assert_array_equal(estimator.kneighbors(X), before)


def test_any_memory_layout(estimator):
    expected = estimator.fit(X, Y).kneighbors(X[::2])
    for queries in (np.asfortranarray(X, np.float32)[::2], X.astype(">f4")[::2], X[::2].tolist()):
        np.testing.assert_array_equal(estimator.kneighbors(queries), expected)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda c: c.fit([[0, 1], [np.nan, 0]], [0, 1]), DataError, "Row 1 of X holds NaN"),
        (lambda c: c.fit([[0, 1]], [0.5]), DataError, "continuous"),
        (lambda c: c.fit([[0], [1]], np.array([1, "a"], object)), DataError, "mixed"),
        (lambda c: c.partial_fit(X[:2] * 1e300, [11, 12]), DataError, "beyond"),
        (lambda c: c.partial_fit(X[:2], [11]), DataError, "2 rows but y has 1"),
        (lambda c: c.partial_fit(X[:1], ["seven"]), DataError, "all integers or all strings"),
        (lambda c: c.partial_fit(X[:1], [11], classes=["a"]), DataError, "all integers"),
        (lambda c: c.predict(X[:, :5]), DataError, "expecting 64 features"),
        (lambda c: c.predict(X[:0]), DataError, "0 sample"),
        (lambda c: c.predict(np.full((1, 64), -np.inf)), DataError, "infinity"),
        (lambda c: c.kneighbors(X, 0), BoundaryError, "n_neighbors must be"),
        (lambda c: c.kneighbors(X, 101), StoreError, "Lower n_neighbors"),
        (lambda c: c.remove([0, 100]), StoreError, "id 100"),
        (lambda c: c.remove([True]), DataError, "Ids are integers"),
    ],
)
def test_bad_input_changes_nothing(classifier, call, error, message):
    before = pickle.dumps(classifier.fit(X[:100], Y[:100]))
    with pytest.raises(error, match=message):
        call(classifier)
    assert pickle.dumps(classifier) == before


@pytest.mark.parametrize(
    "setting",
    [
        {"n_estimators": 0},
        {"max_children": 0},
        {"max_children": 2.5},
        {"metric": "manhattan"},
        {"epsilon": float("nan")},
        {"n_jobs": 0},
        {"random_state": -1},
    ],
)
def test_bad_settings_are_named(setting):
    with pytest.raises(BoundaryError, match=f"{next(iter(setting))} must be"):
        BoundaryForestRegressor(**setting).fit(X, Y)


def test_the_metric_is_fixed_until_the_next_fit(estimator):
    before = estimator.fit(X, Y).kneighbors(X)
    estimator.set_params(metric="cosine")
    np.testing.assert_array_equal(estimator.kneighbors(X), before)
    with pytest.raises(BoundaryError, match="built with metric='euclidean'"):
        estimator.partial_fit(X, Y)


def test_other_refusals():
    with pytest.raises(NotFittedError):
        BoundaryTreeClassifier().links()
    regressor = BoundaryForestRegressor(2).fit(X[:9], Y[:9])
    with pytest.raises(BoundaryError, match="from 0 to 1"):
        regressor.paths(X, tree=2)
    with pytest.raises(DataError, match="2 outputs"):
        regressor.partial_fit(X[:1], [[1, 2]])
    frame = pd.DataFrame({"a": [0, 1], "b": [1, 0]})
    with pytest.raises(DataError, match="same order"):
        BoundarySetClassifier().fit(frame, [0, 1]).predict(frame[["b", "a"]])


def test_imports_are_lazy():
    code = (
        "import sys, tfboundary.neighbors as n\n"
        "assert not {'numba', 'sklearn'} & set(sys.modules)\n"
        "[getattr(n, name) for name in n.__all__]\n"
        "assert not {'tensorflow', 'keras'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


def test_works_where_no_cache_can_be_written(tmp_path):
    source = Path(neighbors.__file__).parents[1]
    shutil.copytree(source, tmp_path / "tfboundary", ignore=shutil.ignore_patterns("__pycache__"))
    # A file in the folder's place stops even a user to whom permissions do not apply.
    blocker = tmp_path / "tfboundary" / "neighbors" / "__pycache__"
    blocker.touch()
    blocked = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocker))
    code = (
        "from tfboundary.neighbors import BoundarySetClassifier, _set\n"
        "print(BoundarySetClassifier().fit([[0], [1]], [4, 7]).ids_, _set._grow.stats.cache_path)"
    )
    environment = os.environ | blocked | {"PYTHONPATH": str(tmp_path)}
    output = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True
    )
    assert output == "[0 1] None\n"
