"""Error, calibration and relevance, each beside a baseline trained alike."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tfboundary.classifier.evaluation import Evaluation, figures_of
from tfboundary.export import export_tflite
from tfboundary.lab.benchmarks.inputs import Inputs, Row, labels_of, peak_megabytes, softmax_twin

# The published loss, under our selection, so that only the training differs.
PLAIN_DBS = {"nca": 0.0, "relevance": 0.0, "query_all": False, "decoys": False}
_ABLATIONS: dict[str, dict[str, Any]] = {
    "Default": {},
    "No NCA term": {"nca": 0.0},
    "No boundary set: NCA alone": {"nca": 1.0},
    "No centring": {"center": False},
    "No dropout": {"dropout": 0.0},
    "No weight decay": {"weight_decay": 0.0},
    "No relevance term": {"relevance": 0.0},
    "None of them": {**PLAIN_DBS, "center": False, "dropout": 0.0, "weight_decay": 0.0},
    "Softmax": {"method": "vnet"},
}


def against_softmax(inputs: Inputs) -> Iterator[Row]:
    """Test error beside a softmax network, and the float `.tflite` file's agreement."""
    for seed in range(inputs.seeds):
        trained = inputs.trained(seed=seed)
        # The process's peak so far: on the first row, that of loading and training alone.
        peak = peak_megabytes()
        evaluation = Evaluation.of(trained.model, inputs.test)
        with tempfile.TemporaryDirectory() as folder:
            exported = export_tflite(trained.model, Path(folder, "m.tflite"), data=inputs.test)
        yield {
            "Seed": seed,
            "Epochs": trained.settings.epochs or 0,
            "Stored": len(evaluation.store),
            "Error %": 100 * evaluation.error,
            "Softmax error %": 100 * figures_of(softmax_twin(trained), inputs.test)["error"],
            "ECE %": 100 * evaluation.calibration_error,
            "TFLite agreement %": 100 * exported.agreement,
            "Peak memory MB": peak,
        }


def relevance(inputs: Inputs, groups: int) -> Iterator[Row]:
    """The default training beside plain DBS, seed by seed, with the classes merged into groups.

    The groups are runs of the sorted classes, or the classes themselves if `groups` is zero.
    "Same class" is the share of right answers whose nearest example has the query's own class.
    """
    fine_train, fine_test = labels_of(inputs.train), labels_of(inputs.test)
    classes = np.unique(fine_train)
    if groups:
        merged = (
            np.searchsorted(classes, y) * groups // len(classes) for y in (fine_train, fine_test)
        )
        inputs = inputs.with_labels(*merged)
    for seed in range(inputs.seeds):
        row: Row = {"Seed": seed}
        for name, changes in (("Default", {}), ("Plain DBS", PLAIN_DBS)):
            evaluation = Evaluation.of(inputs.trained(seed=seed, **changes).model, inputs.test)
            row[f"{name} error %"] = 100 * evaluation.error
            if groups:
                votes = evaluation.votes
                nearest = votes.voters[np.arange(len(fine_test)), votes.distances.argmin(axis=1)]
                alike = fine_train[evaluation.store.ids[nearest]] == fine_test
                row[f"{name} same class %"] = 100 * float(alike[evaluation.right].mean())
        yield row


def ablation(inputs: Inputs) -> Iterator[Row]:
    """The default recipe less each of its parts, on rows held out from the training split."""
    inputs = inputs.on_validation_rows()
    for name, changes in _ABLATIONS.items():
        models = (
            inputs.trained(seed=seed, validation_split=0.0, **changes).model
            for seed in range(inputs.seeds)
        )
        errors = [figures_of(model, inputs.test)["error"] for model in models]
        yield {"Recipe": name, "Validation error %": 100 * float(np.mean(errors))}
