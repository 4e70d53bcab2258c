import dataclasses

import keras
import numpy as np
import pytest

from tfboundary.data import Examples, InputSpec
from tfboundary.encoders import registry
from tfboundary.encoders.augmentation import vary_pictures
from tfboundary.errors import BoundaryError
from tfboundary.training.feeding.arrays import ArrayFeed
from tfboundary.training.feeding.feed import Sampling


def examples_of(inputs):
    return Examples(
        inputs, np.arange(len(inputs)) % 2, InputSpec.of(inputs.shape[1:], inputs.dtype)
    )


def built(name, inputs, width, **own):
    return registry.find(name, examples_of(inputs)).build(width, **own)


def varied(pictures, seed=0):
    return vary_pictures(examples_of(pictures).spec)(pictures, None, np.random.default_rng(seed))


def test_mlp_is_the_papers():
    encoder = built("mlp", np.ones((2, 28, 28), np.uint8), 20)
    assert encoder.count_params() == 785 * 400 + 401 * 400 + 401 * 20
    rows, weights = np.random.default_rng(0).random((3, 28, 28)), encoder.get_weights()
    expected = (
        np.maximum(np.maximum(rows.reshape(3, -1) @ weights[0], 0) @ weights[2], 0) @ weights[4]
    )
    np.testing.assert_allclose(encoder(rows, training=True), expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(1, 9), (28, 28), (105, 105, 1), (64, 300, 3), (224, 224, 3)])
@pytest.mark.parametrize("name", ["cnn", "deep_cnn"])
def test_cnn_takes_any_picture(shape, name):
    encoder = built(name, np.ones((2, *shape), np.uint8), 7)
    assert encoder.output_shape == (None, 7)


def test_centring_takes_the_mean_picture_to_zero():
    pictures = np.random.default_rng(0).integers(0, 256, (50, 4, 3), np.uint8)
    encoder = built("mlp", pictures, 5, center=True, dropout=0.5)
    # The biases start at zero.
    np.testing.assert_allclose(encoder(pictures.mean(axis=0, keepdims=True)), 0, atol=1e-3)


def test_cnn_refuses_rows():
    with pytest.raises(BoundaryError, match="takes pictures"):
        built("cnn", np.ones((2, 5), np.float32), 7)


def test_a_columns_units_do_not_matter():
    rows = np.random.default_rng(0).normal(size=(50, 3)).astype(np.float32)
    outputs = []
    for inputs in (rows, rows * np.float32([1e4, 1, 1e-3]) + np.float32([5, -20, 0])):
        keras.utils.set_random_seed(0)
        outputs.append(built("table", inputs, 4)(inputs))
    np.testing.assert_allclose(*outputs, atol=1e-4)


@pytest.mark.parametrize(
    ("shape", "dtype"), [((28, 28), np.uint8), ((20, 40, 1), np.float32), ((64, 96, 3), np.uint8)]
)
def test_augmentation_varies_pictures_and_never_mirrors_them(shape, dtype):
    pictures = np.zeros((40, *shape), dtype)
    pictures[:, :, : shape[1] // 2] = 200
    first, second = varied(pictures), varied(pictures, seed=1)
    assert (first.shape, first.dtype) == (pictures.shape, dtype)
    assert not np.array_equal(first, second)
    assert first[:, :, 0].min() > 140
    assert first[:, :, -1].max() == 0
    np.testing.assert_array_equal(first, varied(pictures))


def test_about_half_of_small_pictures_are_left_as_they_are():
    pictures = np.random.default_rng(0).integers(0, 256, (400, 28, 28), np.uint8)
    assert 160 < (varied(pictures) == pictures).all(axis=(1, 2)).sum() < 240


def test_a_costly_stem_sees_a_few_varied_copies_and_each_row_keeps_its_label():
    stem = keras.layers.Dense(1, kernel_initializer="ones", trainable=False)
    encoder = keras.Sequential([keras.Input((1,)), stem, keras.layers.Dense(2)])
    feed = ArrayFeed.of(examples_of(np.arange(50, dtype=np.float32)[:, None]))
    feed = dataclasses.replace(feed, variation=lambda x, *_: x + 100).with_features(encoder)
    ((features, labels),) = feed.batches(np.arange(2), 50, None, Sampling(0, False)).of_epoch(0)
    assert set(features.values[:, 0] - np.arange(50)) == {0, 100}
    assert labels.tolist() == [0, 1] * 25
