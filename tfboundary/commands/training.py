"""The whole of `train`: sources in, a folder with the model and its figures out."""

import dataclasses
import json
import logging
from pathlib import Path
from typing import Any

import numpy as np

from tfboundary import data
from tfboundary.classifier.evaluation import figures_of
from tfboundary.commands import files, held_out
from tfboundary.commands.console import start_tensorflow
from tfboundary.commands.strategies import start_strategy
from tfboundary.data.split import stratified_split
from tfboundary.errors import DataError
from tfboundary.neighbors.selection import choose_budget
from tfboundary.paths import PathLike, write_atomically
from tfboundary.recipes.settings import VNET, Settings
from tfboundary.store.labels import as_labels

_LOG = logging.getLogger("tfboundary")
_TEST_SHARE = 0.15


def train_to_folder(
    source: str,
    out: PathLike,
    settings: Settings,
    *,
    test_source: str | None = None,
    private: bool = False,
    strategy_name: str = "single",
    **reading: Any,
) -> dict[str, Any] | None:
    """Writes `model.keras` and `metrics.json` in `out`, and returns the latter's content.

    Of several workers, only the chief does so.
    """
    model_path, metrics_path = Path(out, "model.keras"), Path(out, "metrics.json")
    files.check_output(model_path, ".keras")
    files.check_output(metrics_path, ".json")
    strategy = start_strategy(strategy_name)
    examples = whole = files.read(
        source, files.TRAIN, None, image_size=settings.image_size, **reading
    )
    labels = as_labels(examples.labels)
    choose_budget(settings.max_examples, len(np.unique(labels)))
    splits, ids, validation = data.splits(source), np.arange(len(examples)), None
    if "validation" in splits:
        validation = files.read(source, files.HELD_OUT, examples.spec, **reading)
    if test_source or "test" in splits:
        test = files.read(test_source or source, files.TEST, examples.spec, **reading)
    else:
        ids, held = stratified_split(labels, _TEST_SHARE, settings.seed)
        if not len(held):
            raise DataError("There are too few rows to hold any out for a test. Pass --test_data.")
        _LOG.info("There is no test data, so a stratified %d rows are held out.", len(held))
        examples, test = examples.take(ids), examples.take(held)

    start_tensorflow()
    from tfboundary.recipes import recipe
    from tfboundary.recipes.checkpoint import Checkpoint
    from tfboundary.training import replicas
    from tfboundary.training.run import DivergedError

    writes = replicas.is_chief(strategy)
    checkpoint = Checkpoint(Path(out, "checkpoint.npz"), writes)
    try:
        trained = recipe.train(
            examples, settings, validation, ids, True, checkpoint, strategy=strategy
        )
    except DivergedError:
        checkpoint.discard()  # Resuming would only diverge again.
        raise
    except KeyboardInterrupt:
        _LOG.info("\nThe same command will resume this run.")
        raise
    metrics = {
        **figures_of(trained.model, test),
        "training_examples": len(trained.training),
        "validation_examples": len(trained.validation or ()),
        "seconds": trained.seconds,
        "settings": dataclasses.asdict(trained.settings),
        "history": trained.history,
    }
    if not writes:
        return None
    if not (splits or private):
        metrics["held_out"] = held_out.note(whole, trained.ids)
    if private and settings.method != VNET:
        trained.model.strip()
    trained.model.save(model_path)
    write_atomically(metrics_path, json.dumps(metrics, indent=1).encode())
    checkpoint.discard()
    return metrics
