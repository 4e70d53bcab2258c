import keras
import numpy as np
import pytest

from tfboundary.data import Examples, InputSpec
from tfboundary.encoders import built_in
from tfboundary.errors import BoundaryError
from tfboundary.training.feeding.augmentation import AnyCopy, Augmented


def examples_of(inputs):
    return Examples(
        inputs, np.arange(len(inputs)) % 2, InputSpec.of(inputs.shape[1:], inputs.dtype)
    )


def test_mlp_is_the_papers():
    encoder = built_in.mlp(examples_of(np.ones((2, 28, 28), np.uint8)), 20)
    assert encoder.count_params() == 785 * 400 + 401 * 400 + 401 * 20
    assert not any(isinstance(layer, keras.layers.Dropout) for layer in encoder.layers)


@pytest.mark.parametrize("shape", [(1, 9), (28, 28), (105, 105, 1), (64, 300, 3), (224, 224, 3)])
@pytest.mark.parametrize("build", [built_in.cnn, built_in.deep_cnn])
def test_cnn_takes_any_picture(shape, build):
    encoder = build(examples_of(np.ones((2, *shape), np.uint8)), 7)
    assert encoder.output_shape == (None, 7)


def test_centring_takes_the_mean_picture_to_zero():
    pictures = np.random.default_rng(0).integers(0, 256, (50, 4, 3), np.uint8)
    encoder = built_in.mlp(examples_of(pictures), 5, center=True, dropout=0.5)
    # The biases start at zero.
    np.testing.assert_allclose(encoder(pictures.mean(axis=0, keepdims=True)), 0, atol=1e-3)


def test_cnn_refuses_rows():
    with pytest.raises(BoundaryError, match="takes pictures"):
        built_in.cnn(examples_of(np.ones((2, 5), np.float32)), 7)


def test_a_columns_units_do_not_matter():
    rows = np.random.default_rng(0).normal(size=(50, 3)).astype(np.float32)
    outputs = []
    for inputs in (rows, rows * np.float32([1e4, 1, 1e-3]) + np.float32([5, -20, 0])):
        keras.utils.set_random_seed(0)
        outputs.append(built_in.table(examples_of(inputs), 4)(inputs))
    np.testing.assert_allclose(*outputs, atol=1e-4)


@pytest.mark.parametrize(
    ("shape", "dtype"), [((28, 28), np.uint8), ((20, 40, 1), np.float32), ((64, 96, 3), np.uint8)]
)
def test_augmentation_varies_pictures_and_never_mirrors_them(shape, dtype):
    pictures = np.zeros((40, *shape), dtype)
    pictures[:, :, : shape[1] // 2] = 200
    augmented = Augmented(examples_of(pictures), seed=0)
    first, second = augmented[:], augmented[np.arange(40)]
    assert (first.shape, first.dtype) == (pictures.shape, dtype)
    assert not np.array_equal(first, second)
    assert first[:, :, 0].min() > 140
    assert first[:, :, -1].max() == 0
    np.testing.assert_array_equal(first, Augmented(examples_of(pictures), seed=0)[:])


def test_about_half_of_small_pictures_are_left_as_they_are():
    pictures = np.random.default_rng(0).integers(0, 256, (400, 28, 28), np.uint8)
    varied = Augmented(examples_of(pictures), 0)[:]
    assert 160 < (varied == pictures).all(axis=(1, 2)).sum() < 240


def test_any_copy_keeps_each_row_in_its_place():
    rows = np.random.default_rng(0).integers(0, 50, 200)
    drawn = AnyCopy([np.arange(50), np.arange(50) + 100], seed=0)[rows]
    assert set(drawn - rows) == {0, 100}
