"""A pretrained network, trained and exported as a user would, beside baselines.

The network is the cost, so it sees a training photo once and a test photo twice: in the exported
file, and in an export of its features alone. What needs further models runs on those features.
"""

import dataclasses
import tempfile
from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV

from tfboundary.classifier.base import engine_of
from tfboundary.classifier.evaluation import Evaluation, figures_of
from tfboundary.data import Examples, InputSpec
from tfboundary.data.split import stratified_folds
from tfboundary.export import export_tflite
from tfboundary.lab.benchmarks.inputs import Inputs, Row, labels_of, softmax_twin, with_backbone
from tfboundary.linear.bursts import bursts
from tfboundary.recipes import recipe
from tfboundary.recipes.settings import Settings
from tfboundary.runtime import Classifier
from tfboundary.training.model import BoundaryModel

_UNRELATED_ROWS, _MOST_CLASSES_TO_ADAPT = 300, 10
_SHOTS, _CORRECTIONS, _DRAWS = 5, 10, 10
_INVERSE_PENALTIES = np.geomspace(1e-3, 10, 5)

Train = Callable[[Examples], BoundaryModel]


def frozen_backbone(inputs: Inputs) -> list[Row]:
    """The figures of a `dynamic` export. With few classes, also those of adapting the model."""
    trained = recipe.train(inputs.train, with_backbone(inputs.settings, fine_tune=False))
    with tempfile.TemporaryDirectory() as folder:
        ours = _exported(trained, inputs.test, inputs.unrelated, Path(folder))
        train, test = _features(trained, inputs.test, Path(folder))
        logistic = tuned_logistic(train)
        theirs: Row = {
            "Method": "Logistic regression",
            "Accuracy %": 100 * logistic.score(test.inputs, test.labels),
        }
        if len(trained.model.classes) > _MOST_CLASSES_TO_ADAPT:
            return [ours, theirs]
        identity = keras.Sequential([keras.Input(train.spec.shape), keras.layers.Identity()])
        identity.save(path := f"{folder}/identity.keras")

        def fit(examples: Examples) -> BoundaryModel:
            return recipe.train(examples, Settings(encoder=path, seed=inputs.settings.seed)).model

        our_enrolled, their_enrolled = _enrolled(fit, logistic, train, test)
        ours |= our_enrolled | _corrected(fit(train), test) | _merged(fit, train, test)
    return [ours, theirs | their_enrolled]


def fine_tuned(inputs: Inputs) -> list[Row]:
    """The network trains too, beside a softmax with the same start, rows and schedule."""
    trained = recipe.train(inputs.train, with_backbone(inputs.settings, fine_tune=True))
    models = {"DBS": trained.model, "Softmax head": softmax_twin(trained)}
    return [
        {"Method": name, "Accuracy %": 100 - 100 * figures_of(model, inputs.test)["error"]}
        for name, model in models.items()
    ]


def _exported(
    trained: recipe.Trained, test: Examples, unrelated: Examples | None, folder: Path
) -> Row:
    report = export_tflite(trained.model, folder / "model.tflite", quantize="dynamic")
    file = Classifier(report.path)
    figures = Evaluation.of(file, test).to_json()
    row: Row = {
        "Method": "DBS",
        "Accuracy %": 100 - 100 * figures["error"],
        "Accepted %": 100 * figures["coverage"],
        "ECE %": 100 * figures["calibration_error"],
        "Stored examples": report.stored_examples,
        "MB": report.bytes / 1e6,
        "Latency ms": report.latency_us / 1e3,
        "Training s": trained.seconds,
    }
    if unrelated is not None:
        rows = np.random.default_rng(0).permutation(len(unrelated))[:_UNRELATED_ROWS]
        answers = file.explain(unrelated.take(np.sort(rows)))
        row["Unrelated flagged %"] = 100 * float(np.mean([each.unknown for each in answers]))
    return row


def _features(trained: recipe.Trained, test: Examples, folder: Path) -> tuple[Examples, Examples]:
    """Both splits as the head sees them, scaled."""
    network, head = trained.model.encoder.layers
    bare = BoundaryModel(network)
    bare.select_examples(test.take(np.arange(1)))
    file = Classifier(export_tflite(bare, folder / "features.tflite", quantize="dynamic").path)
    assert trained.pool.features is not None
    train_x, test_x = (
        np.asarray(head.get_layer("scaling")(x))
        for x in (trained.pool.features[:], file.embed(test))
    )
    spec = InputSpec.of(train_x.shape[1:], np.float32)
    return Examples(train_x, trained.training.labels, spec), Examples(test_x, test.labels, spec)


def tuned_logistic(train: Examples) -> LogisticRegression:
    """Its penalty is chosen on folds that keep bursts together, as our shrinkage is."""
    x, labels = train.inputs[:], labels_of(train)
    groups = bursts(x / np.sqrt(x.shape[1]), labels, None)[0]
    folds = stratified_folds(labels, 5, 0, groups)
    search = LogisticRegressionCV(
        Cs=_INVERSE_PENALTIES, cv=folds, class_weight="balanced", scoring="accuracy"
    )
    penalty = np.ravel(search.fit(x, labels).C_)[0]
    return LogisticRegression(C=penalty, class_weight="balanced", max_iter=1000).fit(x, labels)


def _enrolled(
    fit: Train, logistic: LogisticRegression, train: Examples, test: Examples
) -> list[Row]:
    """Each class in turn is left out, then enrolled from a few photos. The baseline is refitted."""
    random, scores = np.random.default_rng(0), []
    for label in np.unique(labels_of(train)):
        others, is_new = np.flatnonzero(train.labels != label), test.labels == label
        model = fit(train.take(others))
        for _ in range(_DRAWS):
            shots = random.choice(np.flatnonzero(train.labels == label), _SHOTS, replace=False)
            ids, both = model.enroll(train.take(shots)), train.take(np.r_[others, shots])
            theirs = logistic.fit(both.inputs[:], both.labels).predict(test.inputs) == test.labels
            rights = Evaluation.of(model, test).right, theirs
            scores.append([(right[~is_new].mean(), right[is_new].mean()) for right in rights])
            model.forget(ids=ids)
    return [{"Old classes %": old, "New class %": new} for old, new in 100 * np.mean(scores, 0)]


def _corrected(model: BoundaryModel, test: Examples) -> Row:
    """Enrolls some wrongly answered test photos, and scores the others before and after."""
    random, wrong, losses = np.random.default_rng(0), ~Evaluation.of(model, test).right, []
    for _ in range(_DRAWS if wrong.any() else 0):
        rows = random.permutation(np.flatnonzero(wrong))[:_CORRECTIONS]
        others = test.take(np.setdiff1d(np.arange(len(test)), rows))
        ids = model.enroll(test.take(rows), check_data=others)
        losses.append(100 * (ids.broken - ids.mended) / ids.checked)
        model.forget(ids=ids)
    return {"Lost to corrections %": float(np.mean(losses or [0]))}


def _merged(fit: Train, train: Examples, test: Examples) -> Row:
    """With the classes merged in two, how often a right answer shows the query's own class."""
    classes, shares = np.unique(labels_of(train)), []
    places = np.searchsorted(classes, labels_of(train)), np.searchsorted(classes, labels_of(test))
    for halves in (np.arange(len(classes)) % 2, 2 * np.arange(len(classes)) // len(classes)):
        model = fit(dataclasses.replace(train, labels=halves[places[0]]))
        store, votes = engine_of(model).poll(test)
        shown = places[0][store.ids[votes.voters[:, 0]]]
        shares.append(np.mean((shown == places[1])[halves[shown] == halves[places[1]]]))
    return {"Own class shown %": 100 * float(np.mean(shares))}
