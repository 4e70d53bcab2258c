import dataclasses

import keras
import numpy as np

from tfboundary.data import Examples, InputSpec
from tfboundary.lab.benchmarks import photos, teaching
from tfboundary.lab.benchmarks.inputs import Inputs
from tfboundary.recipes.settings import Settings


def test_every_method_solves_an_easy_task(tmp_path):
    keras.utils.set_random_seed(0)
    labels = np.arange(90) % 3
    noise = np.random.default_rng(0).integers(0, 99, (90, 8, 8, 3))
    pixels = 150 * np.eye(3)[labels, None, None] + noise
    examples = Examples(pixels.astype(np.uint8), labels, InputSpec.of((8, 8, 3), np.uint8))
    train, test = examples.take(np.arange(60)), examples.take(np.arange(60, 90))
    stages = [keras.layers.Conv2D(width, 2, 2, bias_initializer="ones") for width in (4, 6)]
    keras.Sequential([keras.Input((8, 8, 3)), *stages]).save(tmp_path / "network.keras")
    settings = Settings(encoder=str(tmp_path / "network.keras"))

    rows = photos.frozen_backbone(Inputs("colours", train, test, settings, 1))
    assert [row["Accuracy %"] for row in rows] == [100, 100]
    rows = list(teaching.curves(inputs := Inputs("colours", train, test, settings, 1)))
    assert [(row["Examples"], row["Method"]) for row in rows[:2]] == [
        (1, "Taught"),
        (1, "Trained again"),
    ]
    assert (
        len(rows) == 20 and min(row[name] for row in rows[5:] for name in ("Old %", "New %")) > 90
    )
    wrong = dataclasses.replace(test, labels=np.where(np.arange(30) < 6, 3, test.labels))
    (row,) = teaching.corrections(dataclasses.replace(inputs, test=wrong))
    assert row["That hold"] == row["Corrections"] > 0
