"""One call of `fit`: its data, its batches and what it checks between epochs."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfboundary.data import InputSpec, streams
from tfboundary.errors import BoundaryError, DataError
from tfboundary.store.labels import as_labels, class_indices
from tfboundary.training.feeding import feeds, sampler, stream_data
from tfboundary.training.feeding.array_data import ArrayData
from tfboundary.training.feeding.generated import Generated
from tfboundary.training.feeding.parts import Part
from tfboundary.training.feeding.stream_data import StreamData
from tfboundary.training.objective import CosineDecay, Objective
from tfboundary.training.options import Options

_LOG = logging.getLogger("tfboundary")

Data = ArrayData | StreamData


def read_data(
    parts: streams.Batch,
    spec: InputSpec | Callable[[Any], InputSpec],
    batch_size: int | None = None,
    steps: int | None = None,
    steps_name: str = "steps",
) -> Data:
    """Checks what a caller passed. `spec` may be a function that infers it from some inputs."""
    x, y, weights, ids = parts
    if not streams.is_stream(x):
        return ArrayData(x, y, weights, ids, spec(x) if callable(spec) else spec)
    streams.refuse_beside(y, weights, ids)
    dataset = stream_data.as_dataset(x, batch_size)
    spec = spec(stream_data.first_inputs(dataset)) if callable(spec) else spec
    if steps and steps_name == "steps_per_epoch":
        # Later epochs go on to the rows that the first leaves out, so they too must be seen.
        steps = None if dataset.cardinality() > 0 else steps + 1
    return StreamData(dataset, steps, steps_name, spec)


class Run(keras.callbacks.Callback):
    """Feeds `keras.Model.fit`, and is its first callback, so that the others see what it logs.

    Attributes:
        dataset: The training batches.
        steps: How many of them make an epoch.
        objective: The loss for those batches.
        decay: The learning rate's schedule, if the model sets one.
        validation: The validation batches, if there are any.
    """

    def __init__(
        self,
        data: Data,
        classes: np.ndarray,
        make_objective: Callable[[int], Objective],
        options: Options,
        count_stored: Callable[[], int],
        *,
        batch_size: int | None,
        shuffle: bool,
        class_weight: Mapping[Any, float] | None,
        steps_per_epoch: int | None,
    ) -> None:
        super().__init__()
        if len(np.unique(data.pool.labels)) < 2:
            raise DataError(
                f"Every training row has the label {data.pool.labels[0].item()!r}. Training needs "
                "at least two classes."
            )
        self.classes, self._count_stored, self._epoch = classes, count_stored, 0
        self._has_budget = options.selection == "budget"
        self.decay: CosineDecay | None = None
        self.validation: tf.data.Dataset | None = None
        weights = _class_weights(class_weight, classes)
        if isinstance(data, StreamData):
            self.objective = make_objective(data.batch_size)
            self.dataset = data.training_batches(classes, weights)
            self.steps = steps_per_epoch or data.steps
            batch_size, by_class = data.batch_size, False
        else:
            indices = class_indices(data.pool.labels, classes)
            batch_size = _batch_size(batch_size, indices, options)
            self.objective = make_objective(batch_size)
            by_class = sampler.needs_class_groups(indices, self.objective.layer.boundary_size)
            order = sampler.Sampler(
                indices, batch_size, options.seed, shuffle, by_class, steps_per_epoch
            )
            looks = self.objective.likeness.of_all(data.pool.fed)
            self.dataset = data.training_batches(
                classes, weights, order, lambda: self._epoch, looks
            )
            self.steps = len(order)
        if batch_size < 2:
            raise DataError("A batch needs at least two rows, and does best with 64 or more.")
        _LOG.info(
            "An epoch is %d batches of %d rows%s; the first %d are boundary rows.",
            self.steps,
            batch_size,
            ", sampled by class" if by_class else "",
            self.objective.layer.boundary_size,
        )

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        # Counting from the optimiser, a loop of short fits does not repeat its batches.
        self._epoch = max(epoch, int(self.model.optimizer.iterations.numpy()) // self.steps)
        if self.decay is not None:
            self.decay.resume_at(epoch * self.steps)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        check_converging(self.model, epoch, logs["loss"])
        # The online rule's size takes a pass over the data, which validation has made already.
        if self._has_budget or "val_loss" in logs or epoch + 1 == self.params["epochs"]:
            logs["stored_examples"] = self._count_stored()


class DivergedError(BoundaryError):
    """Training has produced a NaN or an infinity."""


def check_converging(model: keras.Model, epoch: int, loss: float) -> None:
    """The weights are checked too, since an epoch's loss comes from before its last step."""
    if not (
        math.isfinite(loss) and all(np.isfinite(w.numpy()).all() for w in model.trainable_weights)
    ):
        raise DivergedError(
            f"Training diverged in epoch {epoch + 1}: the loss or a weight is no longer finite. "
            "Start from a new encoder, with a lower learning rate or scaled inputs."
        )


def test_batches(data: Data, classes: np.ndarray, batch_size: int) -> tf.data.Dataset:
    """Every row in order, as (inputs, class indices[, weights]). An unseen class's index is -1."""
    unseen = class_indices(np.unique(data.pool.labels), classes) < 0
    names = np.unique(data.pool.labels)[unseen][:5].tolist()
    if unseen.all():
        raise DataError(
            f"None of the labels, such as {names}, is among the model's classes, such as "
            f"{classes[:5].tolist()}."
        )
    if names:
        _LOG.warning("Rows of classes that the model lacks, such as %s, count as errors.", names)

    def element(part: Part) -> tuple[Any, ...]:
        weighted = () if part.weights is None else (part.weights,)
        return part.as_fed(part.fed[:]), class_indices(part.labels, classes), *weighted

    def batches() -> Iterator[tuple[Any, ...]]:
        for part in data.parts():
            for start in range(0, len(part), batch_size):
                yield element(part.take(np.arange(start, min(start + batch_size, len(part)))))

    signature = keras.tree.map_structure(
        lambda array: tf.TensorSpec((None, *array.shape[1:]), array.dtype),
        element(data.pool.take(np.arange(1))),
    )
    dataset = Generated(batches, signature).dataset
    if isinstance(data, ArrayData):
        steps = -(-len(data.pool) // batch_size)
        dataset = dataset.apply(tf.data.experimental.assert_cardinality(steps))
    return dataset.prefetch(1)


def _batch_size(asked: int | None, classes: np.ndarray, options: Options) -> int:
    if asked is None and options.boundary_size:
        asked = 2 * options.boundary_size
    if asked is None:
        asked = sampler.default_batch_size(len(classes), len(np.unique(classes)))
    return min(asked, len(classes))


def _class_weights(by_label: Mapping[Any, float] | None, classes: np.ndarray) -> np.ndarray | None:
    if not by_label:
        return None
    places = class_indices(as_labels(list(by_label)), classes)
    if (places < 0).any():
        stray = list(by_label)[places.argmin()]
        raise DataError(f"class_weight has the key {stray!r}, which is not one of the labels.")
    weights = np.ones(len(classes), np.float32)
    weights[places] = list(by_label.values())
    return feeds.as_weights(weights, len(classes))
