import concurrent.futures.thread
import threading

import keras
import numpy as np
import pytest
from keras import layers
from PIL import Image

import tfboundary as tfb
from tfboundary.training.stem import Stem

PICTURES = np.random.default_rng(0).integers(256, size=(12, 21, 26, 3), dtype=np.uint8)


def every_known_layer(start):
    x = layers.Resizing(17, 12)(layers.AveragePooling2D((1, 2))(start))
    plain = layers.Conv2D(4, (3, 2), (1, 2))(layers.ZeroPadding2D(((0, 1), (2, 1)))(x))
    x = layers.BatchNormalization(epsilon=0.1)(plain)
    x = layers.Add()([layers.ReLU()(x), plain, x])
    early = layers.MaxPooling2D((3, 2), (2, 1), "same")(x)
    x = layers.DepthwiseConv2D((2, 3), 2, "same", depth_multiplier=2, use_bias=False)(x)
    x = layers.BatchNormalization(center=False)(layers.BatchNormalization(scale=False)(x))
    x = layers.Conv2D(5, 2, dilation_rate=(2, 1), activation="relu")(layers.ReLU(6)(x))
    parts = layers.GlobalAveragePooling2D()(early), layers.Flatten()(layers.Activation("relu6")(x))
    return layers.Concatenate()(parts)


def encoder_over(network):
    keras.utils.set_random_seed(0)
    start, random = keras.Input(PICTURES.shape[1:]), np.random.default_rng(1)
    stem = keras.Model(start, layers.Flatten()(network(start)))
    stem.trainable = False
    for weight in stem.weights:
        values = random.normal(0, 0.05 if weight.ndim > 1 else 1, weight.shape)
        weight.assign(abs(values) if "variance" in weight.name else values)
    return keras.Sequential([keras.Input(PICTURES.shape[1:]), stem, layers.Dense(4)])


def assert_as_in_keras(found, network):
    wanted = np.asarray(network(PICTURES.astype(np.float32)))
    np.testing.assert_allclose(found, wanted, atol=1e-5 * abs(wanted).max())


def test_litert_gives_keras_s_features():
    encoder = encoder_over(every_known_layer)
    found = [*Stem(encoder).shortcuts(np.split(PICTURES, [5, 6]))]
    assert [len(batch.values) for batch in found] == [5, 1, 6]
    assert_as_in_keras(np.concatenate([batch.values for batch in found]), encoder.layers[0])


class Doubled(layers.Conv2D):
    def call(self, x):
        return 2 * super().call(x)


class DoubledModel(keras.Model):
    def __init__(self, shape):
        start = keras.Input(shape)
        super().__init__(start, layers.ReLU()(start))

    def call(self, x):
        return 2 * x


@pytest.mark.parametrize(
    "unknown",
    [
        lambda x: Doubled(2, 1)(x),
        lambda x: DoubledModel(x.shape[1:])(x),
        lambda x: layers.Conv2D(2, 1, activation="tanh")(x),
        lambda x: layers.Conv2D(2, 1, groups=2)(x),
        lambda x: layers.ReLU(negative_slope=0.1)(x),
        lambda x: layers.ReLU(3)(x),
        lambda x: layers.Resizing(5, 5, "nearest")(x),
        lambda x: layers.BatchNormalization(axis=1)(x),
        lambda x: layers.BatchNormalization()(layers.ReLU()(x)),
        lambda x: layers.ZeroPadding2D(data_format="channels_first")(x),
        lambda x: x + 1,
    ],
)
def test_any_other_layer_is_left_to_tensorflow(unknown):
    encoder = encoder_over(lambda start: unknown(layers.Conv2D(4, 3)(start)))
    assert_as_in_keras(*Stem(encoder).features([PICTURES]), encoder.layers[0])


def test_a_network_that_adds_the_channel_axis_itself_is_left_to_tensorflow():
    start, grey = keras.Input((*PICTURES.shape[1:3], 1)), PICTURES[..., 0]
    network = keras.Model(start, layers.Flatten()(layers.Conv2D(2, 3)(start)))
    network.trainable = False
    (found,) = Stem(keras.Sequential([network, layers.Dense(4)])).features([grey])
    np.testing.assert_allclose(found, network(np.float32(grey[..., None])), atol=1e-3)


def test_a_model_follows_a_change_to_its_frozen_weights():
    model = tfb.BoundaryModel(encoder := encoder_over(every_known_layer))
    model.select_examples(PICTURES, np.arange(len(PICTURES)) % 2)
    assert_as_in_keras(before := model.embed(PICTURES), encoder)
    encoder.weights[0].assign(2 * encoder.weights[0])
    assert_as_in_keras(after := model.embed(PICTURES), encoder)
    assert not np.allclose(before, after, rtol=0.01)


def test_a_thread_that_outlives_the_main_one_goes_on_answering(tmp_path, monkeypatch):
    stack = [layers.Conv2D(2, 3), layers.Flatten(), layers.Dense(4)]
    model = tfb.BoundaryModel(keras.Sequential([keras.Input(PICTURES.shape[1:]), *stack]))
    model.select_examples(PICTURES[:2], ["first", "second"])
    Image.fromarray(PICTURES[1]).save(photo := tmp_path / "photo.png")
    # What Python does to every pool as the main thread ends.
    monkeypatch.setattr(concurrent.futures.thread, "_shutdown", True)
    monkeypatch.setattr(threading.main_thread(), "is_alive", lambda: False)
    assert [model.explain(x)[0].label for x in (PICTURES[:1], photo)] == ["first", "second"]
