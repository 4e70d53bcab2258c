"""Whole commands on photos, each against the least that it could cost. All are fresh processes."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tfboundary.errors import BoundaryError
from tfboundary.lab.benchmarks.inputs import Inputs, Row
from tfboundary.lab.benchmarks.timing import command, medians, python, ratio_row
from tfboundary.training import stages
from tfboundary.training.loading import load_keras_file

_ONE_PASS = """
import sys, keras, tfboundary
network = keras.saving.load_model(sys.argv[1])
for split in ("train", "test"):
    photos = tfboundary.data.load(sys.argv[2], split, image_size=network.input_shape[1]).inputs
    network.predict(photos[:], verbose=0)
"""
_KERAS_EXPORT = """
import sys, keras, tensorflow as tf
network = keras.saving.load_model(sys.argv[1])
network.export(sys.argv[2], format="litert", optimizations=[tf.lite.Optimize.DEFAULT])
"""


def whole_commands(inputs: Inputs) -> Iterator[Row]:
    """`train` scores the test split too, so the one pass covers both."""
    source, settings = inputs.name, inputs.settings
    with tempfile.TemporaryDirectory() as folder:
        model, network = Path(folder, "model.keras"), Path(folder, "network.keras")

        def train() -> None:
            chosen = {"preset": settings.preset, "encoder": settings.encoder}
            with tempfile.TemporaryDirectory(dir=folder) as out:
                python(*command("train", data=source, out=out, **chosen))
                Path(out, model.name).replace(model)

        train()
        if not stages.stem(encoder := load_keras_file(model).encoder):
            raise BoundaryError("This needs photos and a pretrained network, which train lacked.")
        encoder.save(network)
        one_pass = partial(python, "-c", _ONE_PASS, network, source)
        yield ratio_row("train", "One pass of the network", *medians(train, one_pass))
        file = Path(folder, "model.tflite")
        export = partial(python, *command("export", model=model, out=file, quantize="dynamic"))
        bare = partial(python, "-c", _KERAS_EXPORT, network, file)
        yield ratio_row("export", "Keras's export of the encoder", *medians(export, bare))
        page = Path(folder, "report.html")
        report = partial(python, *command("report", model=model, data=source, out=page))
        evaluate = partial(python, *command("evaluate", model=model, data=source))
        yield ratio_row("report", "evaluate", *medians(report, evaluate))
