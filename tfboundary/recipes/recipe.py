"""From labelled examples to a trained and calibrated model, as `tfboundary train` does it."""

import dataclasses
import logging
import time
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfboundary.classifier.digest import digest_of
from tfboundary.data import Examples
from tfboundary.data.split import stratified_split
from tfboundary.encoders import pretrained_head
from tfboundary.errors import BoundaryError
from tfboundary.recipes import choices, few_shot
from tfboundary.recipes.bfloat16 import InBfloat16
from tfboundary.recipes.checkpoint import Checkpoint
from tfboundary.recipes.progress import FullHistory, Progress
from tfboundary.recipes.schedule import published_adam
from tfboundary.recipes.settings import VNET, Settings
from tfboundary.recipes.softmax import SoftmaxNetwork
from tfboundary.store.labels import as_labels, class_indices
from tfboundary.training import replicas
from tfboundary.training.model import BoundaryModel

_LOG = logging.getLogger("tfboundary")
_VALIDATION_SHARE, _VALIDATION_ROWS = 0.1, 2_000
_VALIDATIONS = 10


@dataclasses.dataclass(frozen=True)
class Trained:
    """A model, with the complete settings, the history and the seconds that it took."""

    model: BoundaryModel | SoftmaxNetwork
    settings: Settings
    history: dict[str, list[float | None]]
    seconds: float
    training: Examples
    validation: Examples | None
    ids: np.ndarray


def train(
    examples: Examples,
    settings: Settings,
    validation: Examples | None = None,
    ids: np.ndarray | None = None,
    progress: bool = False,
    checkpoint: Checkpoint | None = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    strategy: tf.distribute.Strategy | None = None,
) -> Trained:
    """Trains on `examples`, holding some out to calibrate on unless `validation` is given."""
    started = time.perf_counter()
    keras.utils.set_random_seed(settings.seed)
    if settings.preset == "few_shot" and settings.image_size is None:
        examples = few_shot.shrunk(examples)
    ids = np.arange(len(examples)) if ids is None else ids
    if validation is not None and not _share_a_class(examples, validation):
        _LOG.warning("The validation rows are all of other classes, so they cannot calibrate.")
        validation = None
    if validation is None:
        kept, held = _validation_rows(examples, settings)
        if len(held):
            _LOG.info("Holding out %d training rows to calibrate on.", len(held))
            examples, validation, ids = examples.take(kept), examples.take(held), ids[kept]
    if settings.method == VNET:
        _LOG.info("vnet stores no examples and has no threshold, so settings for those are unused.")
    elif validation is None and (settings.accept or settings.precision):
        raise BoundaryError("accept and precision need validation rows, and there are none.")

    strategy = strategy or tf.distribute.get_strategy()
    if settings.method == VNET and replicas.spans_workers(strategy):
        raise BoundaryError("vnet trains on one machine. Use strategy=mirrored, or another method.")
    with strategy.scope():
        encoder, settings = choices.choose(examples, settings)
    _LOG.info(
        "Training on %d rows: encoder %s, %d wide, %d epochs, learning rate %g.",
        *(len(examples), settings.encoder, settings.width, settings.epochs, settings.learning_rate),
    )
    if checkpoint is None:
        checkpoint = Checkpoint()
    else:
        facts = {
            "training rows": digest_of(examples),
            "validation rows": validation and digest_of(validation),
            **dataclasses.asdict(settings),
        }
        replicas.check_workers_agree(strategy, [facts, checkpoint.epoch])
        checkpoint.claim(facts)
    # This checks its options, so it comes before a pretrained encoder's long pass over the rows.
    with strategy.scope():
        if settings.method == VNET:
            model = SoftmaxNetwork(encoder, np.unique(as_labels(examples.labels)), examples.spec)
        else:
            model = BoundaryModel(encoder, **settings.model_options())
    prepared = choices.prepare(encoder, examples, settings)
    history = FullHistory(checkpoint.notes.setdefault("history", []))
    bar = [Progress(checkpoint.epoch)] if progress else []
    mixing = [InBfloat16(encoder, examples.spec)] if settings.bfloat16 else []
    callbacks = [history, *bar, *mixing, *callbacks, checkpoint]
    if settings.method == VNET:
        if encoder.name == pretrained_head.NAME:
            model.start_at_class_means(prepared)
        model.fit_examples(prepared, settings, callbacks, checkpoint.epoch)
    else:
        _fit(model, prepared, settings, validation, ids, callbacks, checkpoint.epoch)
    seconds = time.perf_counter() - started
    return Trained(model, settings, history.history, seconds, examples, validation, ids)


def _fit(
    model: BoundaryModel,
    examples: Examples,
    settings: Settings,
    validation: Examples | None,
    ids: np.ndarray,
    callbacks: list[Any],
    first_epoch: int,
) -> None:
    rate, epochs, decay = settings.learning_rate, settings.epochs, settings.weight_decay or None
    assert rate is not None and epochs is not None
    with model.distribute_strategy.scope():
        if settings.preset == "paper":
            optimizer, drops = published_adam(rate, epochs, decay)
            model.compile(optimizer, metrics=["accuracy"])
            callbacks = [drops, *callbacks]
        else:
            optimizer = keras.optimizers.Adam(rate, weight_decay=decay)
            model.compile(optimizer, metrics=["accuracy"], cosine_decay=True)
    model.fit(
        examples,
        ids=ids,
        batch_size=settings.batch_size,
        epochs=epochs,
        initial_epoch=first_epoch,
        validation_data=validation and (validation, validation.labels),
        validation_freq=list(range(epochs, 0, -max(1, epochs // _VALIDATIONS))),
        callbacks=callbacks,
        verbose=0,
    )
    if validation is not None and (settings.accept or settings.precision):
        try:
            model.calibrate(validation, accept=settings.accept, precision=settings.precision)
        except BoundaryError as error:
            # The training is worth keeping even if its target is missed.
            _LOG.warning("%s The threshold accepts 95%% of known inputs instead.", error)


def _share_a_class(examples: Examples, others: Examples) -> bool:
    classes = np.unique(as_labels(examples.labels))
    return bool((class_indices(as_labels(others.labels), classes) >= 0).any())


def _validation_rows(examples: Examples, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    share = settings.validation_split
    if share is None and settings.method != VNET:
        share = min(_VALIDATION_SHARE, _VALIDATION_ROWS / len(examples))
    if not share:
        return np.arange(len(examples)), np.arange(0)
    assert examples.labels is not None
    return stratified_split(examples.labels, share, settings.seed)
