"""The folder that `train` writes. A run there loses neither its sources nor what was enrolled."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tfboundary import data, paths
from tfboundary.classifier import overwriting
from tfboundary.classifier.base import ExampleClassifier
from tfboundary.data import Examples
from tfboundary.data.labels import as_labels
from tfboundary.store.store import Store

if TYPE_CHECKING:
    from tfboundary.training.model import BoundaryModel

_MODEL, _METRICS = "model.keras", "metrics.json"


def checked(out: paths.PathLike, *sources: object) -> Path:
    """Fails now if the run's files cannot be written, or are among the `sources` that it reads."""
    folder = paths.local(out)
    paths.check_output(folder / _MODEL, ".keras", sources)
    paths.check_output(folder / _METRICS, ".json", sources)
    return folder


def check_enrolled(folder: Path, examples: Examples) -> None:
    """Fails before training if the model there was taught what the new one could not keep."""
    if (old := _taught_store(folder)) is not None:
        with overwriting.carrying(old, np.unique(as_labels(examples.labels)), folder / _MODEL):
            inputs = np.array(
                [each.input for each in old.examples if each.enrolled], old.spec.dtype
            )
            data.prepare(Examples(inputs, None, old.spec), examples.spec)


def write(folder: Path, model: "BoundaryModel", metrics: dict[str, Any]) -> None:
    """Saves the run, with the examples that were enrolled in the model that it replaces."""
    from tfboundary.training.loading import load_model

    with paths.locked(path := folder / _MODEL):
        if isinstance(model, ExampleClassifier) and _taught_store(folder) is not None:
            model._origin = overwriting.take_over(model, load_model(path, compile=False), path)
        model.save(path)
        paths.write_atomically(folder / _METRICS, json.dumps(metrics, indent=1).encode())


def without_local_paths(settings: dict[str, Any]) -> dict[str, Any]:
    """For a private run, since a path may name its user."""
    is_local = paths.is_local(str(settings["encoder"]))
    return {**settings, "encoder": "a local network"} if is_local else settings


def _taught_store(folder: Path) -> Store | None:
    from tfboundary.training.keras_files import stored_in

    store = stored_in(folder / _MODEL)
    return store if store and any(example.enrolled for example in store.examples) else None
