"""`tfboundary.train`: a source in, a tested model out."""

import dataclasses
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tfboundary import declared, paths
from tfboundary.classifier.base import ExampleClassifier, engine_of
from tfboundary.classifier.evaluation import scores_of, warn_if_no_better
from tfboundary.data.labels import as_labels
from tfboundary.neighbors.selection import choose_budget
from tfboundary.recipes import devices, preflight, run_folder, sources
from tfboundary.recipes.settings import Settings

if TYPE_CHECKING:
    from tfboundary.training.model import BoundaryModel

_LOG = logging.getLogger("tfboundary")


@dataclasses.dataclass(frozen=True)
class Run:
    """What `train` gives.

    Attributes:
        model: Trained and calibrated. With the method vnet, a plain softmax network.
        metrics: The content of `metrics.json`.
        out: The folder that was written, if any. Of several workers, only the chief writes.
    """

    model: "BoundaryModel"
    metrics: dict[str, Any] = dataclasses.field(repr=False)
    out: Path | None


def train(
    data: object,
    *,
    out: paths.PathLike | None = None,
    test_data: object = None,
    private: bool = False,
    strategy: str = "single",
    verbose: bool = True,
    **settings: object,
) -> Run:
    """Does all that the `train` command does. What is not given is chosen from the data.

    Args:
        data: A source as for `tfboundary.data.load`, a DataFrame, or `Examples`. Its training
            split is used, and its other splits if it has them. In a list of sources, a model file
            gives its enrolled examples, and keeps out what it has forgotten.
        out: A folder for `model.keras` and `metrics.json`. If a run is stopped, the same call
            resumes it from there.
        test_data: Rows to test on, in the same forms. Without any, 15% is held out, or
            small data and a frozen network's model are cross-validated.
        private: Keeps raw inputs and source names out of the model.
        strategy: "single", "mirrored" for this machine's GPUs, or "multi_worker".
        verbose: Whether to show progress bars. Messages go to the logger "tfboundary".
        **settings: The options below, and `tfboundary.data.load`'s `label_column`,
            `label_pattern`, `text_column` and `skip_unreadable`.

    >>> digits = tfb.data.Examples(x, y, tfb.data.InputSpec.of((8, 8), "uint8"))
    >>> run = tfb.train(digits, epochs=5, verbose=False)
    >>> run.metrics["error"] < 0.1, run.model.explain(x[:1])[0].label
    (True, 0)
    """
    reading: dict[str, Any] = {
        name: settings.pop(name) for name in sources.READING if name in settings
    }
    reading["progress"], chosen = verbose, Settings.of(**settings)
    folder = None if out is None else run_folder.checked(out, data, test_data, chosen.encoder)
    devices.check_strategy(strategy)
    splits = sources.read_splits(data, test_data, chosen, **reading)
    examples, validation, test = splits["train"], splits.get("validation"), splits.get("test")
    preflight.look_over(splits)
    choose_budget(chosen.max_examples, len(np.unique(as_labels(examples.labels))))

    # Only now, so that a slip in the settings or the data is reported at once.
    started = devices.start_strategy(strategy)
    from tfboundary.recipes import recipe
    from tfboundary.recipes.checkpoint import Checkpoint
    from tfboundary.training import loop, replicas

    if folder:
        run_folder.check_enrolled(folder, examples)
    writes = replicas.is_chief(started)
    checkpoint = Checkpoint(folder / "checkpoint.npz", writes) if folder else None
    try:
        trained = recipe.train(
            *(examples, chosen, validation),
            progress=verbose,
            checkpoint=checkpoint,
            strategy=started,
            needs_score=test is None,
        )
    except loop.DivergedError:
        if checkpoint:
            checkpoint.discard()  # Resuming would only diverge again.
        raise
    except KeyboardInterrupt:
        if checkpoint:
            _LOG.info("\nThe same command will resume this run.")
        raise
    if trained.test:
        _LOG.info(
            "There is no test data, so a stratified %d rows were held out.", len(trained.test)
        )
    test, crossed = test or trained.test, trained.cross_validation
    figures = scores_of(trained.model, test).to_json() if test else dict(crossed or {})
    if not chosen.class_weight:
        warn_if_no_better(figures)
    metrics = {
        **figures,
        **({"cross_validation": crossed} if crossed else {}),
        "training_examples": len(trained.training),
        "validation_examples": len(trained.validation or ()),
        "kept_epoch": trained.kept_epoch,
        "seconds": trained.seconds,
        "settings": dataclasses.asdict(trained.settings),
        "history": trained.history,
    }
    if private:
        metrics["settings"] = run_folder.without_local_paths(metrics["settings"])
    if isinstance(model := trained.model, ExampleClassifier):
        with engine_of(model).using_store() as store:
            history = store.history.with_curves(trained.history)
            engine_of(model).install(store.replace(history=history))
        sources.keep_taught(model, data)
        if private:
            model.strip()
    if not (folder and checkpoint and writes):
        return Run(trained.model, metrics, None)
    run_folder.write(folder, trained.model, metrics)
    checkpoint.discard()
    return Run(trained.model, metrics, folder)


declared.spell_out(train, Settings)
