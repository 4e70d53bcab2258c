"""A query of a large file, and an export, each beside the least that it could cost.

Run it as `python -m tfboundary.lab.benchmarks.exporting [MODEL.keras]`. The queries make their own
data. The export needs a model.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfboundary.data.spec import InputSpec
from tfboundary.litert import assembly
from tfboundary.litert.flatbuffer import ModelBuilder, unpack
from tfboundary.litert.graph import BATCH, Graph
from tfboundary.litert.layout import Layout
from tfboundary.litert.session import open_interpreter
from tfboundary.store.store import Store, StoredExample

_STORED, _QUERIES, _TURNS = 10_000, 200, 3
_LOAD = "import sys, time, tensorflow as tf, tfboundary as tfb; model = tfb.load_model(sys.argv[1])"
_EXPORTS = (
    "tfb.export_tflite(model, sys.argv[2], quantize='dynamic')",
    "model.encoder.export(sys.argv[2], format='litert', optimizations=[tf.lite.Optimize.DEFAULT])",
)


def _bare_file(stored: np.ndarray, searches: bool) -> bytes:
    """An encoder of one operator, and perhaps a matrix product and a top five after it."""
    model = ModelBuilder(schema.ModelT(buffers=[schema.BufferT()]), Layout())
    graph = Graph(model, "classify")
    result = graph.each("NEG", graph.input("inputs", (BATCH, stored.shape[1]), "float32"))
    if searches:
        factors, options = (
            [result, 2 * stored, -np.square(stored).sum(axis=1)],
            schema.FullyConnectedOptionsT(),
        )
        scores = graph.op("FULLY_CONNECTED", factors, (BATCH, len(stored)), "float32", options)
        result = graph.top(scores, 5)[1]
    graph.sign({"result": result})
    return bytes(model.pack({}))


def query_microseconds(width: int, classes: int) -> np.ndarray:
    """The mean of ours and of the bare search, so that a query that needs the scan counts."""
    random = np.random.default_rng(0)
    labels = random.integers(classes, size=_STORED + _QUERIES)
    rows = random.normal(random.normal(size=(classes, width))[labels], 0.3).astype(np.float32)
    stored, queries = rows[:_STORED], -rows[_STORED:, None]
    examples = tuple(StoredExample(n, int(labels[n]), row) for n, row in enumerate(stored))
    store = Store(
        InputSpec.of((width,), "float32"), np.arange(classes), examples, "", next_id=_STORED
    )
    ours = assembly.assemble(unpack(_bare_file(stored, False)), Layout(), store)
    runners = [
        open_interpreter(each, 1).get_signature_runner("classify")
        for each in (ours, _bare_file(stored, True))
    ]
    seconds = np.zeros((10 * _TURNS, len(runners)))
    for turn, number in np.ndindex(seconds.shape):
        started = time.process_time()
        for query in queries:
            runners[number](inputs=query)
        seconds[turn, number] = time.process_time() - started
    return 1e6 * np.median(seconds, axis=0) / _QUERIES


def export_seconds(model: str) -> np.ndarray:
    """[the call or the whole process, ours or Keras's], each in a fresh process."""
    seconds = np.zeros((_TURNS, len(_EXPORTS), 2))
    for turn, number in np.ndindex(seconds.shape[:2]):
        code = (
            f"{_LOAD}; t = time.perf_counter(); {_EXPORTS[number]}; print(time.perf_counter() - t)"
        )
        with tempfile.TemporaryDirectory() as folder:
            command, started = (
                [sys.executable, "-c", code, model, f"{folder}/m.tflite"],
                time.perf_counter(),
            )
            printed = subprocess.run(command, check=True, capture_output=True).stdout
            seconds[turn, number] = float(printed.split()[-1]), time.perf_counter() - started
    return np.median(seconds, axis=0).T


def _rows(models: list[str]) -> Iterator[tuple[str, np.ndarray]]:
    for width, classes in (20, 10), (64, 10), (256, 10), (64, 100), (64, 1000):
        name = f"Query of {_STORED:,} examples, {width} wide, {classes:,} classes, µs"
        yield name, query_microseconds(width, classes)
    for model in models:
        yield from zip(("Export, s", "With import and load, s"), export_seconds(model), strict=True)


if __name__ == "__main__":
    print("| What | Ours | Baseline | Ratio |\n|---|---|---|---|")
    for what, (ours, baseline) in _rows(sys.argv[1:]):
        print(f"| {what} | {ours:.1f} | {baseline:.1f} | {ours / baseline:.2f} |", flush=True)
