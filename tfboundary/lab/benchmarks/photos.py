"""A pretrained network, trained and exported as a user would, beside baselines."""

import dataclasses
import tempfile
from pathlib import Path

import numpy as np

from tfboundary.classifier.base import engine_of
from tfboundary.classifier.evaluation import Evaluation
from tfboundary.data import Examples
from tfboundary.export import export_tflite
from tfboundary.lab.benchmarks.inputs import Inputs, Row, labels_of
from tfboundary.lab.benchmarks.teaching import Train, on_features, tuned_logistic
from tfboundary.recipes import recipe
from tfboundary.runtime import Classifier

_UNRELATED_ROWS, _MOST_CLASSES_TO_MERGE = 300, 10


def frozen_backbone(inputs: Inputs) -> list[Row]:
    """The figures of a `dynamic` export, and of logistic regression on the same features."""
    inputs = dataclasses.replace(inputs, settings=inputs.settings.but(fine_tune=False))
    with on_features(dataclasses.replace(inputs, unrelated=None)) as (features, fit):
        trained, train, test = inputs.trained(), features.train, features.test
        with tempfile.TemporaryDirectory() as folder:
            ours = _exported(trained, inputs.test, inputs.unrelated, Path(folder))
        if len(trained.model.classes) <= _MOST_CLASSES_TO_MERGE:
            ours |= _merged(fit, train, test)
    accuracy = tuned_logistic(train).score(test.inputs, test.labels)
    return [ours, {"Method": "Logistic regression", "Accuracy %": 100 * accuracy}]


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
