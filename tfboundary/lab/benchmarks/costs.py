"""A fit, its parts, a cold start and a large query, each against the least that it could cost."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from tfboundary.encoders import registry
from tfboundary.export import export_tflite
from tfboundary.lab.benchmarks.inputs import Inputs, Row, labels_of
from tfboundary.lab.benchmarks.large_query import large_queries
from tfboundary.lab.benchmarks.speed import Stopwatch
from tfboundary.lab.benchmarks.timing import command, medians, python, ratio_row
from tfboundary.training.model import BoundaryModel

_EPOCHS, _WIDTH, _MATMUL_SIDE = 8, 20, 2048
_FEW_EPOCHS, _BATCH, _STEPS_A_CALL = 3, 200, 50
_COLD_STARTS = 15
_LARGE_BATCH, _IDEAL = 1_000, "Its FLOPs at the matmul rate"
_BARE_SCRIPT = """
import sys, numpy
from ai_edge_litert.interpreter import Interpreter
classify = Interpreter(sys.argv[1]).get_signature_runner("classify")
print(classify(inputs=numpy.load(sys.argv[2]))["label"])
"""


def costs(inputs: Inputs) -> Iterator[Row]:
    """With the paper's encoder and the default loss."""
    train = inputs.train
    model, epoch, ideal = _epoch(inputs, None)
    yield ratio_row("An epoch", _IDEAL, epoch, ideal)
    _, wide_epoch, ideal = _epoch(inputs, _LARGE_BATCH)
    yield ratio_row(f"An epoch in batches of {_LARGE_BATCH:,}", _IDEAL, wide_epoch, ideal)
    (build,) = medians(lambda: model.select_examples(train))
    yield ratio_row("Building the stored set", "An epoch", build, epoch)
    yield _whole_fit(inputs)
    with tempfile.TemporaryDirectory() as folder:
        path, query = str(Path(folder, "model.tflite")), str(Path(folder, "query.npy"))
        export_tflite(model, path)
        np.save(query, inputs.test.inputs[:1])
        ours, bare = medians(
            lambda: python(*command("classify", model=path), query),
            lambda: python("-c", _BARE_SCRIPT, path, query),
            turns=_COLD_STARTS,
        )
        yield ratio_row("A cold start of classify", "A bare LiteRT script", ours, bare)
    yield from large_queries()


def _whole_fit(inputs: Inputs) -> Row:
    """From a new network to one that answers, with tracing and selection."""
    x, y = inputs.train.inputs[:], np.unique(labels_of(inputs.train), return_inverse=True)[1]
    architecture = registry.find("mlp", inputs.train)

    def fit(model: keras.Model, **options: object) -> None:
        model.compile("adam", metrics=["accuracy"], **options)
        model.fit(x, y, batch_size=_BATCH, epochs=_FEW_EPOCHS, verbose=0)

    def softmax(xla: bool) -> None:
        top = keras.layers.Dense(int(y.max()) + 1, "softmax")
        network, loss = (
            keras.Sequential([architecture.build(_WIDTH), top]),
            "sparse_categorical_crossentropy",
        )
        fit(network, loss=loss, steps_per_execution=_STEPS_A_CALL, jit_compile=xla)

    ours, *theirs = medians(
        lambda: fit(BoundaryModel(architecture.build(_WIDTH))),
        lambda: softmax(False),
        lambda: softmax(True),
    )
    return ratio_row(f"A whole fit of {_FEW_EPOCHS} epochs", "A softmax's", ours, min(theirs))


def _epoch(inputs: Inputs, batch_size: int | None) -> tuple[BoundaryModel, float, float]:
    """A trained model, the seconds of its epochs, and those of their FLOPs."""
    train, rates = inputs.train, list[float]()
    watch = Stopwatch(lambda: rates.append(_matmul_rate()))
    model = BoundaryModel(registry.find("mlp", train).build(_WIDTH), boundary_size=100)
    model.compile("adam", metrics=["accuracy"], jit_compile=True)
    epochs = inputs.settings.epochs or _EPOCHS
    model.fit(train, batch_size=batch_size, epochs=epochs, callbacks=[watch], verbose=0)
    # The first epoch includes tracing and compilation.
    seconds = float(np.median(watch.seconds[1:] or watch.seconds))
    return model, seconds, len(train) * flops_a_row(model.encoder) / float(np.median(rates))


def flops_a_row(encoder: keras.Model) -> int:
    """Three products a dense layer, less the first's gradient with respect to the inputs."""
    sizes = [int(np.prod(weight.shape)) for weight in encoder.trainable_weights if weight.ndim == 2]
    return 2 * (3 * sum(sizes) - sizes[0])


def _matmul_rate() -> float:
    square = tf.random.normal((_MATMUL_SIDE, _MATMUL_SIDE))
    (seconds,) = medians(lambda: float(tf.matmul(square, square)[0, 0]))
    return 2 * _MATMUL_SIDE**3 / seconds
