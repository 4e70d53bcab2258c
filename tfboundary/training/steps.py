"""The half of `BoundaryModel` that Keras compiles: its training and test steps."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf

from tfboundary.errors import BoundaryError
from tfboundary.layers.distances import masked_softmax
from tfboundary.training import replicas, stages, worker_loop
from tfboundary.training.objective import Judged, Objective
from tfboundary.training.options import Options
from tfboundary.training.per_example import step_for_each_query
from tfboundary.training.run import Run
from tfboundary.training.stored_model import StoredModel

_MOST_STEPS_AT_ONCE = 64
# In a shorter run, compiling with XLA takes longer than it saves.
_STEPS_WORTH_XLA = 2_000
_RATE_CALLBACKS = (keras.callbacks.LearningRateScheduler, keras.callbacks.ReduceLROnPlateau)
_BATCH_HOOKS = ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end")


class StepsModel(StoredModel):
    """Adds `compile`, `train_step` and `test_step` to a model with a store."""

    steps_per_execution: int
    jit_compile: bool

    def __init__(self, encoder: keras.Layer, options: Options, **kwargs: Any) -> None:
        super().__init__(encoder, **kwargs)
        self._options = options
        self._objective = Objective(options)
        self._run: Run | None = None
        self._one_hot_targets: bool | None = None

    def compile(
        self,
        optimizer: Any = "adam",
        loss: Any = None,
        *,
        metrics: Any = None,
        weighted_metrics: Any = None,
        cosine_decay: bool | None = None,
        steps_per_execution: int | None = None,
        jit_compile: Any = "auto",
        **kwargs: Any,
    ) -> None:
        """As in Keras, with no loss to choose.

        Args:
            optimizer: Any Keras optimiser, or its name.
            loss: Leave it out. The loss is always a cross-entropy, so naming that is harmless.
            metrics: In training they score a vote within each batch; in validation and
                `evaluate`, the stored examples.
            weighted_metrics: The same, with sample weights.
            cosine_decay: Whether each `fit` takes the learning rate down to zero. By default it
                does if the optimiser is given by name and no callback sets the rate.
            steps_per_execution: By default many, where steps are short and no callback needs each.
            jit_compile: "auto" follows Keras on a GPU. On a CPU it uses XLA for long runs of
                dense layers, the only case in which that is faster.
            **kwargs: Keras's `run_eagerly` and `auto_scale_loss`.
        """
        if loss is not None and "categorical_crossentropy" not in _loss_name(loss):
            raise BoundaryError("A BoundaryModel has its own loss. Call compile() without one.")
        asked = steps_per_execution, jit_compile
        if self._options.per_example:
            if jit_compile is True:
                raise BoundaryError("per_example steps vary in shape. Drop jit_compile.")
            if self.distribute_strategy.num_replicas_in_sync > 1:
                raise BoundaryError("per_example takes one query a step, so it needs one device.")
            jit_compile = False
        if self.distribute_strategy.num_replicas_in_sync > 1 and jit_compile == "auto":
            jit_compile = False  # XLA cannot compile the exchange of embeddings between devices.
        super().compile(
            optimizer,
            metrics=metrics,
            weighted_metrics=weighted_metrics,
            steps_per_execution=steps_per_execution or 1,
            jit_compile=jit_compile,
            **kwargs,
        )
        if cosine_decay and not hasattr(self.optimizer.learning_rate, "assign"):
            raise BoundaryError("The optimiser has a schedule already. Drop it, or cosine_decay.")
        self._cosine_decay, self._named_optimizer = cosine_decay, isinstance(optimizer, str)
        self._steps_asked, self._jit_asked = asked
        self._one_hot_targets = None

    def get_compile_config(self) -> dict[str, Any]:
        if not self.compiled:
            return {}
        config = super().get_compile_config()
        return {
            **{key: config[key] for key in ("optimizer", "metrics", "weighted_metrics")},
            "run_eagerly": config["run_eagerly"],
            "cosine_decay": self._cosine_decay,
            "named_optimizer": self._named_optimizer,
            "steps_per_execution": self._steps_asked,
            "jit_compile": self._jit_asked,
        }

    def compile_from_config(self, config: dict[str, Any]) -> None:
        arguments = keras.saving.deserialize_keras_object(config)
        named_optimizer = arguments.pop("named_optimizer")
        self.compile(**arguments)
        self._named_optimizer = named_optimizer
        if self.built:
            self.optimizer.build(self.trainable_variables)

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        """Takes one step on a batch of (inputs, integer labels[, weights])."""
        x, labels, weights = keras.utils.unpack_x_y_sample_weight(data)
        labels, looks = labels if isinstance(labels, tuple) else (labels, None)
        run = self._run
        objective = self._objective if run is None else run.objective
        batch, step = (x, labels, looks, weights), functools.partial(self._step, objective)
        with run.decay.applied() if run and run.decay else contextlib.nullcontext():
            if self._options.per_example:
                embeddings = stages.encode(self.encoder, x, training=True)[0]
                parents = objective.layer.grow(embeddings, labels)
                vote = objective.layer.vote(embeddings, labels, parents)
                loss = vote.mean(vote.losses, weights)
                step_for_each_query(parents, batch, step)
            else:
                loss, vote, labels, weights = step(*batch)
        self._track_loss(loss, vote.losses)
        if run is None:
            # Outside `fit` the classes are not known, so only the loss can be scored.
            return {"loss": self.metrics[0].result()}
        # A boundary set is made of a batch's oddest rows, so all candidates forecast better.
        shares = masked_softmax(vote.logits, vote.others)
        ballots = tf.one_hot(labels[: tf.shape(shares)[1]], len(run.classes))
        return self._score(labels, tf.matmul(shares, ballots), weights)

    def _step(self, objective: Objective, *batch: Any, **tree: Any) -> Judged:
        with tf.GradientTape() as tape:
            judged = objective(self.encoder, *batch, **tree)
            loss = judged.loss + self._penalties()
            scaled = self.optimizer.scale_loss(loss / self.distribute_strategy.num_replicas_in_sync)
        if variables := self.trainable_variables:
            gradients = tape.gradient(scaled, variables)
            self.optimizer.apply_gradients(zip(gradients, variables, strict=True))
        return judged._replace(loss=loss)

    def test_step(self, data: Any) -> dict[str, tf.Tensor]:
        """Scores a batch of (inputs, class indices[, weights]) by the stored examples."""
        x, labels, weights = keras.utils.unpack_x_y_sample_weight(data)
        assert self._engine.head is not None
        probabilities = self._engine.head(self._engine.embed_tensor(x)).probabilities
        on_truth = tf.reduce_sum(probabilities * tf.one_hot(labels, probabilities.shape[1]), axis=1)
        losses = -tf.math.log(tf.maximum(on_truth, keras.config.epsilon()))
        loss = tf.reduce_mean(losses if weights is None else losses * weights)
        self._track_loss(loss + self._penalties(), probabilities)
        return self._score(labels, probabilities, weights)

    def _penalties(self) -> tf.Tensor | float:
        """What the encoder's regularisers and `add_loss` calls add."""
        return sum(tf.reduce_sum(tf.cast(loss, tf.float32)) for loss in self.encoder.losses)

    def _track_loss(self, loss: tf.Tensor, rows: tf.Tensor) -> None:
        self.metrics[0].update_state(loss, sample_weight=tf.shape(rows)[0])

    def _score(self, labels: tf.Tensor, probabilities: tf.Tensor, weights: Any) -> dict[str, Any]:
        if self._one_hot_targets:
            # An unseen class has no column, so the least likely one stands in as a sure error.
            least_likely = tf.argmin(probabilities, axis=1, output_type=labels.dtype)
            labels = tf.one_hot(tf.where(labels < 0, least_likely, labels), probabilities.shape[1])
        return self.compute_metrics(None, labels, probabilities, weights)

    def _note_label_form(self, one_hot: bool) -> None:
        """Metrics are built for the first labels that they see, one-hot or not."""
        if self._one_hot_targets is None:
            self._one_hot_targets = one_hot

    def _loop(
        self,
        run: Run,
        callbacks: list[Any],
        epochs: range,
        steps: int | None,
        validation_freq: Any,
        verbose: Any,
    ) -> keras.callbacks.History:
        callbacks = [run, *callbacks]
        if replicas.spans_workers(self.distribute_strategy):
            return worker_loop.fit(self, run, callbacks, epochs, steps, validation_freq, verbose)
        return super().fit(
            run.dataset,
            epochs=epochs.stop,
            verbose=verbose,
            callbacks=callbacks,
            validation_data=run.validation,
            shuffle=False,
            initial_epoch=epochs.start,
            steps_per_epoch=steps,
            validation_freq=validation_freq,
        )

    def _decays(self, callbacks: list[Any]) -> bool:
        if self._cosine_decay is not None:
            return self._cosine_decay
        return self._named_optimizer and not any(isinstance(c, _RATE_CALLBACKS) for c in callbacks)

    @contextlib.contextmanager
    def _running(
        self, run: Run, one_hot: bool, epochs: int, callbacks: list[Any], step_limit: int | None
    ) -> Iterator[None]:
        """Sets up the training function for one `fit`."""
        self._note_label_form(one_hot)
        # A step that makes no variables is traced once rather than twice.
        with self.distribute_strategy.scope():
            if not self.optimizer.built:
                self.optimizer.build(self.trainable_variables)
            try:
                self._score(tf.zeros(3, tf.int32), tf.one_hot([0] * 3, len(run.classes)), None)
            except (ValueError, tf.errors.InvalidArgumentError) as error:
                raise BoundaryError(
                    "A metric does not suit these labels and a probability for each class. Sparse "
                    "metrics need integers or strings; AUC and Precision need one-hot rows."
                ) from error
        steps, jit_compile = self.steps_per_execution, self.jit_compile
        short_steps = takes_short_steps(self) and not self._options.per_example
        # Keras would run past a limit that is not a multiple of the steps per execution.
        if short_steps and not (
            self._steps_asked or step_limit or any(map(_wants_each, callbacks))
        ):
            self.steps_per_execution = steps_at_once(run.steps)
        if self._jit_asked == "auto" and short_steps and not jit_compile:
            self.jit_compile = epochs * run.steps >= _STEPS_WORTH_XLA
        self._run = run
        try:
            self.make_train_function(force=True)
            self.jit_compile, self.test_function = jit_compile, None
            yield
        finally:
            self._run = self.train_function = self.test_function = None
            self.steps_per_execution, self.jit_compile = steps, jit_compile


def takes_short_steps(model: keras.Model) -> bool:
    """Whether to run many steps a call, which Keras cannot do across devices, and to use XLA."""
    on_one_device = model.distribute_strategy.num_replicas_in_sync == 1
    is_dense = stages.trains_only_dense_layers(model.encoder)
    return on_one_device and is_dense and not model.run_eagerly


def steps_at_once(steps: int) -> int:
    """Many, dividing the epoch as evenly as can be so that progress bars do not overshoot."""
    most = min(steps, _MOST_STEPS_AT_ONCE)
    return min(range(most, most // 4, -1), key=lambda count: -steps % count)


def _wants_each(callback: Any) -> bool:
    """Whether a callback acts on single batches, other than to show progress."""
    if isinstance(callback, keras.callbacks.ModelCheckpoint | keras.callbacks.BackupAndRestore):
        return callback.save_freq != "epoch"
    return not isinstance(callback, keras.callbacks.ProgbarLogger) and any(
        getattr(getattr(callback, hook), "__func__", None)
        is not getattr(keras.callbacks.Callback, hook)
        for hook in _BATCH_HOOKS
    )


def _loss_name(loss: Any) -> str:
    return str(getattr(loss, "name", getattr(loss, "__name__", loss)))
