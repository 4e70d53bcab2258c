"""Trains one of the paper's models, and returns what the table and the figures need."""

from typing import Any

import numpy as np

from tfboundary.classifier.evaluation import figures_of
from tfboundary.data import Examples
from tfboundary.lab.benchmarks.suites import machine
from tfboundary.lab.reproduction.clock import BatchClock, Clock
from tfboundary.lab.reproduction.plan import Experiment
from tfboundary.recipes import recipe
from tfboundary.recipes.checkpoint import Checkpoint
from tfboundary.recipes.settings import Settings

_PLANE_POINTS = 4_000


def run(
    experiment: Experiment,
    settings: Settings,
    train: Examples,
    test: Examples,
    budget: float | None,
    checkpoint: Checkpoint,
) -> dict[str, Any]:
    """Stops after `budget` seconds of training, if there is one."""
    notes = checkpoint.notes
    clock = Clock(train, notes) if budget is None else BatchClock(train, notes, budget)
    model = recipe.train(
        train, settings, progress=True, checkpoint=checkpoint, callbacks=[clock]
    ).model
    figures = figures_of(model, test)
    result = {
        "error": figures["error"],
        "nodes": figures["stored_examples"],
        "machine": machine(),
        **{name: notes[name] for name in ("epochs", "seconds", "curve")},
    }
    if experiment.is_plane:
        shown = test.take(np.random.default_rng(0).permutation(len(test))[:_PLANE_POINTS])
        result["points"] = model.embed(shown).astype(float).round(3).tolist()
        result["labels"] = np.asarray(shown.labels).tolist()
    return result
