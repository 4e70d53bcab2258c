"""Photos and tables as users bring them, trained as `tfboundary train` does, beside baselines."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.cluster import AgglomerativeClustering
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import Normalizer, StandardScaler, normalize

from tfboundary import lazy
from tfboundary.classifier.evaluation import Evaluation, figures_of
from tfboundary.data import Examples
from tfboundary.data.examples import chunks
from tfboundary.encoders import built_in, pretrained, pretrained_head
from tfboundary.encoders.pretrained_graph import part_widths
from tfboundary.errors import BoundaryError
from tfboundary.lab.benchmarks.inputs import Row, labels_of, softmax_twin
from tfboundary.recipes import recipe
from tfboundary.recipes.settings import Settings
from tfboundary.training import stages
from tfboundary.training.traced import Traced

_FOLDS, _GROUPS_A_CLASS = 3, 4
_SHRINKAGES = [0.01, 0.03, 0.1, 0.3]


def frozen_backbone(train: Examples, test: Examples, settings: Settings) -> list[Row]:
    """Test accuracy on a frozen network's features, beside classical methods on the same rows.

    The baselines run on the features that our head gets, and on the last stage's alone, which is
    the usual practice. Each is tuned on folds of the training rows that keep look-alikes together.
    """
    trained = recipe.train(train, _with_backbone(settings, fine_tune=False))
    encoder, y_train = trained.model.encoder, labels_of(trained.training)
    stem = Traced(lambda inputs: encoder.layers[1](stages.features(encoder, inputs)))
    x_train, x_test = (
        np.concatenate([stem(chunk) for chunk in chunks(split.inputs)])
        for split in (trained.training, test)
    )
    widths, folds = part_widths(encoder.layers[0]), grouped_folds(x_train, y_train)
    rows = [{**_our_row(trained, test), "Features": sum(widths), "Tuned": ""}]
    for width in dict.fromkeys([sum(widths), widths[-1]]):
        for name, steps, grid in _feature_baselines():
            search = GridSearchCV(Pipeline(steps), grid, cv=PredefinedSplit(folds))
            score = search.fit(x_train[:, -width:], y_train).score(x_test[:, -width:], test.labels)
            tuned = (f"{key.split('__')[-1]}={value}" for key, value in search.best_params_.items())
            row = _row(name, 1 - score, len(y_train) if name == "1-NN" else 0)
            rows.append({**row, "Features": width, "Tuned": ", ".join(tuned)})
    return rows


def fine_tuned(train: Examples, test: Examples, settings: Settings) -> list[Row]:
    """Test accuracy after fine-tuning, beside a softmax with the same start, rows and schedule."""
    trained = recipe.train(train, _with_backbone(settings, fine_tune=True))
    error = figures_of(softmax_twin(trained), test)["error"]
    return [_our_row(trained, test), _row("Softmax head", error, 0)]


def table(train: Examples, test: Examples, settings: Settings) -> list[Row]:
    """Test error on a table, beside exact 1-NN and gradient boosting on every training row."""
    x_train, y_train, x_test = train.inputs[:], labels_of(train), test.inputs[:]
    steps = [("impute", SimpleImputer()), ("scale", None), ("vote", KNeighborsClassifier(1))]
    nearest = GridSearchCV(Pipeline(steps), {"scale": [None, StandardScaler()]}, cv=_FOLDS)
    boosting = HistGradientBoostingClassifier(
        max_iter=1000, l2_regularization=1, early_stopping=True, random_state=settings.seed
    )
    rows = [_our_row(recipe.train(train, settings), test)]
    for name, baseline, stored in (
        ("1-NN", nearest, len(train)),
        ("Gradient boosting", boosting, 0),
    ):
        rows.append(
            _row(name, 1 - baseline.fit(x_train, y_train).score(x_test, test.labels), stored)
        )
    return rows


def grouped_folds(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """[n] fold numbers. Near-duplicates on both sides of a split would reward memorising."""
    folds, directions = np.zeros(len(labels), int), normalize(features)
    for turn, label in enumerate(np.unique(labels)):
        rows = np.flatnonzero(labels == label)
        groups = np.arange(len(rows))
        if len(rows) > _GROUPS_A_CLASS:
            groups = AgglomerativeClustering(_GROUPS_A_CLASS).fit_predict(directions[rows])
        sizes = np.zeros(_FOLDS)
        for group in np.argsort(-np.bincount(groups)):
            smallest = sizes.argmin()
            sizes[smallest] += np.sum(groups == group)
            folds[rows[groups == group]] = (smallest + turn) % _FOLDS
    return folds


def _feature_baselines() -> Iterator[tuple[str, list[tuple[str, Any]], dict[str, Any]]]:
    """Each one's name, pipeline and grid."""
    yield "1-NN", [("vote", KNeighborsClassifier(1))], {"vote__metric": ["euclidean", "cosine"]}
    logistic = LogisticRegression(max_iter=1000)
    yield "Logistic regression", [("fit", logistic)], {"fit__C": [0.01, 0.1, 1, 10]}
    lda = LinearDiscriminantAnalysis(solver="lsqr")
    yield "Shrinkage LDA", [("lda", lda)], {"lda__shrinkage": _SHRINKAGES}
    # Our head's starting point, with averages in place of real examples.
    steps = [("lda", _Discriminants()), ("sphere", Normalizer()), ("vote", NearestCentroid())]
    yield "Shrinkage LDA, nearest mean on a sphere", steps, {"lda__shrinkage": _SHRINKAGES}


class _Discriminants(TransformerMixin, BaseEstimator):
    """Scikit-learn's own LDA leaves its projection uncentred once it shrinks."""

    def __init__(self, shrinkage: float = 0.03) -> None:
        self.shrinkage = shrinkage

    def fit(self, x: np.ndarray, y: np.ndarray) -> "_Discriminants":
        self.weights_ = pretrained_head.discriminants(x, y, len(np.unique(y)) - 1, self.shrinkage)
        return self

    def transform(self, x: np.ndarray) -> np.ndarray:
        return x @ self.weights_[0] + self.weights_[1]


def _with_backbone(settings: Settings, fine_tune: bool) -> Settings:
    """Names the encoder, so that there is no falling back to the small CNN."""
    if settings.encoder in lazy.module_names(built_in):
        raise BoundaryError(f"This needs a pretrained encoder, not {settings.encoder}.")
    encoder = settings.encoder or pretrained.DEFAULT
    return settings.but(encoder=encoder, fine_tune=fine_tune)


def _our_row(trained: recipe.Trained, test: Examples) -> Row:
    return _row("DBS", Evaluation.of(trained.model, test).error, len(trained.model.examples))


def _row(method: str, error: float, stored: int) -> Row:
    percent = 100 * float(error)
    return {
        "Method": method,
        "Accuracy %": 100 - percent,
        "Error %": percent,
        "Stored examples": stored,
    }
