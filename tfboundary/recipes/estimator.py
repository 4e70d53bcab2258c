"""`train`'s recipe as a scikit-learn estimator."""

import dataclasses
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from tfboundary import data, declared
from tfboundary.classifier.base import engine_of
from tfboundary.classifier.explanation import Explanations
from tfboundary.data.labels import as_labels, class_indices
from tfboundary.data.tables import frames
from tfboundary.errors import BoundaryError, DataError
from tfboundary.recipes.devices import start_tensorflow
from tfboundary.recipes.settings import VNET, Settings


class BoundaryClassifier(ClassifierMixin, BaseEstimator):
    """Trains as `tfboundary.train` does, for pipelines, `cross_val_score` and grid search.

    It takes a DataFrame, with text and gaps if need be, an array with one input a row, or a list of
    texts.
    `class_weight` may also be a dictionary, as elsewhere in scikit-learn.

    Attributes:
        model_: The fitted `BoundaryModel`, to save, export or enroll into.
        classes_: Its labels, in the order of `predict_proba`'s columns.

    >>> classifier = tfb.BoundaryClassifier(epochs=5).fit(x, y)
    >>> classifier.predict(x[:3]).tolist(), classifier.explain(x[:1])[0].label
    ([0, 2, 4], 0)
    >>> report = tfb.export_tflite(classifier.model_, "digits.tflite")
    """

    def __init__(self, **settings: object) -> None:
        """Whatever is left as None is chosen from the data."""
        for field in dataclasses.fields(Settings):
            setattr(self, field.name, settings.pop(field.name, field.default))
        if settings:
            raise TypeError(f"BoundaryClassifier has no parameter {min(settings)}.")

    declared.spell_out(__init__, Settings, takes_others=False)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Trains, selects the stored examples and calibrates, on rows that it holds out."""
        given = self.get_params()
        by_class = given.pop("class_weight") if isinstance(given["class_weight"], dict) else None
        settings = Settings.of(**given)
        if settings.method == VNET:
            raise BoundaryError("vnet stores no examples. For that baseline, call train.")
        y, rows = validate_data(self, y=y), self._checked(X, reset=True)
        check_classification_targets(y)
        check_consistent_length(rows, y)
        if len(np.unique(y)) < 2:
            raise DataError("Every row is of one class, and training needs at least two.")
        if frames.is_frame(rows):
            spec = frames.spec_of(rows)
        elif _is_text(rows):
            spec = data.InputSpec.of((), str)
        elif rows.ndim == 2:
            spec = data.InputSpec("table", rows.shape[1:], "float32")
        else:
            dtype = "uint8" if rows.dtype == np.uint8 else "float32"
            spec = data.InputSpec.of(rows.shape[1:], dtype)
        start_tensorflow()
        from tfboundary.recipes import recipe

        examples = dataclasses.replace(data.prepare(rows, spec), labels=as_labels(y))
        feed = recipe.feed_of(examples, settings)
        if by_class:
            weights = compute_sample_weight(by_class, y)
            feed = feed.weighted(weights / weights.mean())
        self.model_, self._given_classes = recipe.train(feed, settings).model, np.unique(y)
        return self

    @property
    def classes_(self) -> np.ndarray:
        """As they were given, unless classes have since been enrolled or forgotten."""
        classes, given = self.model_.classes, self._given_classes
        is_same = np.array_equal(class_indices(as_labels(given), classes), range(len(classes)))
        return given if is_same else classes

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """[n, classes] probabilities."""
        X = self._checked(X, reset=False)
        rows = np.ascontiguousarray(data.prepare(X, self.model_.spec).inputs[:])
        # A row's place in a batch can move its last bit, and scikit-learn allows no such thing.
        keys = (
            rows if _is_text(rows) else rows.reshape(len(rows), -1).view(f"V{rows[0].nbytes}")[:, 0]
        )
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        return self.model_.predict(rows[firsts], verbose=0)[places]

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The label of each row's nearest stored example."""
        X = self._checked(X, reset=False)
        return self.classes_[engine_of(self.model_).poll(X)[1].winners]

    def explain(self, X: ArrayLike) -> Explanations:
        """Each answer, with the stored examples behind it."""
        X = self._checked(X, reset=False)
        return self.model_.explain(X)

    def _checked(self, X: ArrayLike, reset: bool) -> Any:
        if not reset:
            check_is_fitted(self, "model_")
        if _is_text(X):
            return np.asarray(X, object)
        if frames.is_frame(X):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        return validate_data(self, X, reset=reset, allow_nd=True, ensure_all_finite="allow-nan")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags


def _is_text(X: Any) -> bool:
    is_flat = isinstance(X, list | tuple) or getattr(X, "ndim", 0) == 1
    return is_flat and any(isinstance(item, str) for item in X)
