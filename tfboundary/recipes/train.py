"""`tfboundary.train`: a source in, a tested model out."""

import dataclasses
import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tfboundary import declared, paths
from tfboundary.classifier.evaluation import figures_of
from tfboundary.data import Examples
from tfboundary.data.reading import UnlabelledError
from tfboundary.errors import DataError
from tfboundary.neighbors.selection import choose_budget
from tfboundary.recipes import devices, held_out, sources
from tfboundary.recipes.settings import VNET, Settings
from tfboundary.store.labels import as_labels

if TYPE_CHECKING:
    from tfboundary.training.model import BoundaryModel

_LOG = logging.getLogger("tfboundary")
_TEST_SHARE = 0.15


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
            split is used, and its other splits if it has them.
        out: A folder for `model.keras` and `metrics.json`. If a run is stopped, the same call
            resumes it from there.
        test_data: Rows to test on, in the same forms. Without any, 15% is held out.
        private: Keeps raw inputs and source names out of the model.
        strategy: "single", "mirrored" for this machine's GPUs, or "multi_worker".
        verbose: Whether to show progress bars. Messages go to the logger "tfboundary".
        **settings: The options below, and `tfboundary.data.load`'s `label_column`,
            `label_pattern` and `skip_unreadable`.

    >>> digits = tfb.data.Examples(x, y, tfb.data.InputSpec.of((8, 8), "uint8"))
    >>> run = tfb.train(digits, epochs=5, verbose=False)
    >>> run.metrics["error"] < 0.1, run.model.explain(x[:1])[0].label
    (True, 0)
    """
    reading = {name: settings.pop(name) for name in sources.READING if name in settings}
    reading["progress"], chosen = verbose, Settings.of(**settings)
    if folder := None if out is None else paths.local(out):
        paths.check_output(folder / "model.keras", ".keras")
        paths.check_output(folder / "metrics.json", ".json")
    devices.check_strategy(strategy)
    examples, validation, test = _read(data, test_data, chosen, reading)

    # Only now, so that a slip in the settings or the data is reported at once.
    started = devices.start_strategy(strategy)
    from tfboundary.recipes import recipe
    from tfboundary.recipes.checkpoint import Checkpoint
    from tfboundary.training import loop, replicas

    feed = recipe.feed_of(examples, chosen)
    if test is None:
        feed, held = feed.hold_out(_TEST_SHARE, chosen.seed)
        if held is None:
            raise DataError("There are too few rows to hold any out for a test. Pass --test_data.")
        test = held.pool.examples
        _LOG.info("There is no test data, so a stratified %d rows are held out.", len(test))
    writes = replicas.is_chief(started)
    checkpoint = Checkpoint(folder / "checkpoint.npz", writes) if folder else None
    try:
        trained = recipe.train(
            feed, chosen, validation, progress=verbose, checkpoint=checkpoint, strategy=started
        )
    except loop.DivergedError:
        if checkpoint:
            checkpoint.discard()  # Resuming would only diverge again.
        raise
    except KeyboardInterrupt:
        if checkpoint:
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
    if not (sources.splits_of(data) or private):
        metrics["held_out"] = held_out.note(examples, trained.ids)
    if private and chosen.method != VNET:
        trained.model.strip()
    if not (folder and checkpoint and writes):
        return Run(trained.model, metrics, None)
    trained.model.save(folder / "model.keras")
    paths.write_atomically(folder / "metrics.json", json.dumps(metrics, indent=1).encode())
    checkpoint.discard()
    return Run(trained.model, metrics, folder)


declared.spell_out(train, Settings)


def _read(
    data: object, test_data: object, settings: Settings, reading: dict[str, object]
) -> tuple[Examples, Examples | None, Examples | None]:
    """The training rows, and the validation and test rows where there are any."""
    examples = sources.read(data, sources.TRAIN, None, image_size=settings.image_size, **reading)
    choose_budget(settings.max_examples, len(np.unique(as_labels(examples.labels))))
    spec, splits = examples.spec, sources.splits_of(data)

    def own(split: str) -> Examples | None:
        try:
            return sources.read(data, (split,), spec, **reading) if split in splits else None
        except UnlabelledError:
            _LOG.info("The %s split has no labels, so it is not used.", split)
            return None

    if test_data is None:
        return examples, own("validation"), own("test")
    return examples, own("validation"), sources.read(test_data, sources.TEST, spec, **reading)
