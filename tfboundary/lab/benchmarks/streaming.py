"""Time and peak memory as a streamed data set grows tenfold, each size in a fresh process."""

import multiprocessing
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfboundary.data import Examples
from tfboundary.encoders import registry
from tfboundary.lab.benchmarks.inputs import Inputs, Row, labels_of, peak_megabytes
from tfboundary.report import write_report
from tfboundary.training.model import BoundaryModel

_BATCH, _WIDTH = 200, 20


def tenfold(inputs: Inputs) -> Iterator[Row]:
    """An epoch with its selection, `evaluate` and a report, over the rows and over ten copies."""
    train = inputs.train
    order = np.random.default_rng(0).permutation(len(train))
    examples = Examples(train.inputs[order], labels_of(train)[order], train.spec)
    for copies in (1, 10):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            yield process.submit(_measure, examples, copies).result()


def _measure(examples: Examples, copies: int) -> Row:
    rows = tf.data.Dataset.from_tensor_slices((examples.inputs, examples.labels))
    dataset = rows.repeat(copies).batch(_BATCH)
    model = BoundaryModel(registry.find("mlp", examples).build(_WIDTH))
    model.compile("adam", metrics=["accuracy"])
    row: Row = {"Rows": copies * len(examples)}
    with tempfile.TemporaryDirectory() as folder:
        for name, work in {
            "Fit": lambda: model.fit(dataset, verbose=0),
            "Evaluate": lambda: model.evaluate(dataset, verbose=0),
            "Report": lambda: write_report(model, dataset, Path(folder, "report.html")),
        }.items():
            started = time.perf_counter()
            work()
            row[f"{name} seconds"] = time.perf_counter() - started
    return {**row, "Peak memory MB": peak_megabytes()}
