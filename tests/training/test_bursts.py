"""Shots of one scene, which share no pixels' places and so are no copies, under gradient steps."""

import keras
import numpy as np
import pytest

import tfboundary as tfb
from tfboundary.data import Examples, InputSpec
from tfboundary.recipes import held_out

SCENES = np.arange(240) % 60


@pytest.fixture(scope="module")
def shots():
    random = np.random.default_rng(0)
    scenes = random.integers(0, 256, (60, 8, 3), np.uint8).repeat(8, axis=1)
    pixels = np.stack([random.permutation(scenes[scene]) for scene in SCENES])
    return Examples(pixels.reshape(-1, 8, 8, 3), SCENES % 3, InputSpec.of((8, 8, 3), np.uint8))


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    keras.utils.set_random_seed(0)
    colors = keras.layers.Conv2D(64, 1, activation="tanh", bias_initializer="ones")
    path = tmp_path_factory.mktemp("network") / "network.keras"
    keras.Sequential([keras.Input((8, 8, 3)), colors]).save(path)
    return str(path)


@pytest.mark.parametrize("settings", [{"epochs": 1}, {"epochs": 1, "fine_tune": True}])
def test_no_scene_is_on_both_sides_and_calibrating_keeps_the_margin(
    shots, network, settings, tmp_path
):
    run = tfb.train(shots, encoder=network, out=tmp_path, verbose=False, **settings)
    held = np.isin(np.arange(len(shots)), run.metrics["held_out"]["rows"])
    assert held.any() and not set(SCENES[held]) & set(SCENES[~held])

    path, margin = tmp_path / "model.keras", 1 + 0.22 * 3 / 4
    run.model.calibrate(shots.take(held))
    held_out.calibrate(model := tfb.load_model(path), shots, path)
    assert model.threshold == pytest.approx(margin * run.model.threshold, rel=0.02)
    assert held_out.for_export(shots, path).labels is None


def test_training_widens_the_threshold_that_its_held_out_bursts_give(shots, network):
    run = tfb.train(shots, test_data=shots, encoder=network, epochs=1, verbose=False)
    widened = run.model.threshold
    run.model.calibrate(shots.take(run.metrics["held_out"]["rows"]))
    assert widened == pytest.approx((1 + 0.22 * 3 / 4) * run.model.threshold, rel=0.02)
