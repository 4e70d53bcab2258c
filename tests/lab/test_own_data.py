import keras
import numpy as np

from tfboundary.data import Examples, InputSpec
from tfboundary.lab.benchmarks import own_data
from tfboundary.recipes.settings import Settings


def test_near_duplicates_share_a_fold():
    random = np.random.default_rng(0)
    scenes = np.arange(80) % 8
    features = random.normal(size=(8, 16))[scenes] + 0.01 * random.normal(size=(80, 16))
    folds = own_data.grouped_folds(features, scenes % 2)
    assert set(folds) == {0, 1, 2}
    assert all(len(set(folds[scenes == scene])) == 1 for scene in range(8))


def test_every_method_solves_an_easy_task(tmp_path):
    keras.utils.set_random_seed(0)
    labels = np.arange(90) % 3
    pixels = 150 * np.eye(3)[labels, None, None] + np.random.default_rng(0).integers(
        0, 99, (90, 8, 8, 3)
    )
    examples = Examples(pixels.astype(np.uint8), labels, InputSpec.of((8, 8, 3), np.uint8))
    train, test = examples.take(np.arange(60)), examples.take(np.arange(60, 90))
    stages = [keras.layers.Conv2D(width, 2, 2, bias_initializer="ones") for width in (4, 6)]
    keras.Sequential([keras.Input((8, 8, 3)), *stages]).save(tmp_path / "network.keras")
    settings = Settings(encoder=str(tmp_path / "network.keras"), epochs=1, validation_split=0)

    rows = own_data.frozen_backbone(train, test, settings)
    assert [row["Features"] for row in rows] == [10] * 5 + [6] * 4
    rows += own_data.fine_tuned(train, test, settings)
    assert [row["Error %"] for row in rows] == [0] * 11
