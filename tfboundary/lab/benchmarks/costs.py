"""An epoch, building the stored set and a cold start, each against the least that it could cost."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from tfboundary.encoders import registry
from tfboundary.export import export_tflite
from tfboundary.lab.benchmarks.inputs import Inputs, Row
from tfboundary.lab.benchmarks.speed import Stopwatch
from tfboundary.training.model import BoundaryModel

_EPOCHS, _TURNS, _WIDTH, _MATMUL_SIDE = 8, 5, 20, 2048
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
    yield _row("An epoch", epoch, _IDEAL, ideal)
    _, wide_epoch, ideal = _epoch(inputs, _LARGE_BATCH)
    yield _row(f"An epoch in batches of {_LARGE_BATCH:,}", wide_epoch, _IDEAL, ideal)
    (build,) = _medians(lambda: model.select_examples(train))
    yield _row("Building the stored set", build, "An epoch", epoch)
    with tempfile.TemporaryDirectory() as folder:
        path, query = str(Path(folder, "model.tflite")), str(Path(folder, "query.npy"))
        export_tflite(model, path)
        np.save(query, inputs.test.inputs[:1])
        ours, bare = _medians(
            lambda: _python(_classify_script(), f"--model={path}", query),
            lambda: _python("-c", _BARE_SCRIPT, path, query),
        )
    yield _row("A cold start of classify", ours, "A bare LiteRT script", bare)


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
    (seconds,) = _medians(lambda: float(tf.matmul(square, square)[0, 0]))
    return 2 * _MATMUL_SIDE**3 / seconds


def _classify_script() -> str:
    """`tools` is inside the package once installed, and beside it in a checkout."""
    package = Path(__file__).parents[2]
    scripts = (folder / "tools" / "classify.py" for folder in (package, package.parent))
    return str(next(filter(Path.exists, scripts)))


def _python(*arguments: str) -> None:
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True, env=environment)


def _medians(*calls: Callable[[], object]) -> list[float]:
    seconds = np.zeros((_TURNS, len(calls)))
    for turn, number in np.ndindex(seconds.shape):
        started = time.perf_counter()
        calls[number]()
        seconds[turn, number] = time.perf_counter() - started
    return np.median(seconds, axis=0).tolist()


def _row(what: str, seconds: float, against: str, baseline: float) -> Row:
    return {
        "What": what,
        "Seconds": seconds,
        "Against": against,
        "Its seconds": baseline,
        "Ratio": seconds / baseline,
    }
