import json
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from PIL import Image

import tfboundary as tfb
from tfboundary.data import Examples, InputSpec
from tfboundary.data.spec import Column
from tfboundary.encoders import pretrained
from tfboundary.encoders.pretrained_graph import feature_models, part_widths
from tfboundary.errors import BoundaryError
from tfboundary.recipes import choices, recipe
from tfboundary.recipes.settings import Settings
from tfboundary.runtime import Classifier
from tfboundary.training import stages

COLORS = np.array([[200, 60, 60], [60, 200, 60], [60, 60, 200]])


def pictures(count=36, side=32, seed=0):
    labels = np.arange(count) % 3
    noise = np.random.default_rng(seed).integers(-50, 50, (count, side, side, 3))
    pixels = (COLORS[labels][:, None, None] + noise).astype(np.uint8)
    return Examples(pixels, labels, InputSpec.of(pixels.shape[1:], np.uint8))


def residual_network(shape=(None, None, 3), bias="random_normal"):
    """Three stages, whose ends are named."""
    keras.utils.set_random_seed(0)
    start = keras.Input(shape)
    x = layers.Rescaling(1 / 255)(start)
    for stage, filters in enumerate((8, 16, 24)):
        x = layers.ZeroPadding2D()(x)
        x = layers.Conv2D(filters, 3, 2, bias_initializer=bias, name=f"down{stage}")(x)
        branch = layers.BatchNormalization()(layers.Conv2D(filters, 3, padding="same")(x))
        x = layers.ReLU(name=f"end{stage}")(x + branch)
    return keras.Model(start, x)


def saved(model, folder):
    model.save(folder / "network.keras")
    return str(folder / "network.keras")


def features_of(models, inputs):
    for model in models:
        inputs = model(np.asarray(inputs, np.float32))
    return np.asarray(inputs)


@pytest.mark.parametrize("trains", [False, True])
def test_features_are_the_means_of_the_stages(trains):
    network, examples = residual_network(), pictures(4)
    names = [f"{part}{stage}" for stage in range(3) for part in ("down", "end")]
    ends = keras.Model(network.input, [network.get_layer(name).output for name in names])
    expected = np.hstack([np.mean(end, axis=(1, 2)) for end in ends(examples.inputs)])
    models = feature_models(pretrained.Network(network, []), examples.spec, trains)
    assert len(models) == 1 + trains
    assert part_widths(models[-1]) == [8, 8, 16, 16, 24, 24]
    np.testing.assert_allclose(features_of(models, examples.inputs), expected, atol=1e-6)
    short = feature_models(pretrained.Network(network, []), examples.spec, trains, drop_stages=1)
    np.testing.assert_allclose(features_of(short, examples.inputs), expected[:, :48], atol=1e-6)
    assert "down2" not in [layer.name for model in short for layer in model.layers]


@pytest.mark.parametrize("trains", [False, True])
def test_the_wide_maps_before_bottlenecks_are_features_too(trains):
    stack, examples = [keras.Input((32, 32, 3))], pictures(4)
    for filters, stride in (20, 2), (21, 2), (4, 1), (22, 1), (23, 2), (5, 1), (24, 1):
        stack.append(layers.Conv2D(filters, 1, stride, bias_initializer="ones"))
    network = keras.Sequential(stack)
    maps = keras.Model(network.inputs[0], [network.layers[at].output for at in (0, 1, 3, 4, 6)])
    expected = np.hstack([np.mean(each, axis=(1, 2)) for each in maps(examples.inputs)])
    models = feature_models(pretrained.Network(network, []), examples.spec, trains)
    assert part_widths(models[-1]) == [20, 21, 22, 23, 24]
    np.testing.assert_allclose(features_of(models, examples.inputs), expected, atol=1e-3)


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    """A trained model, and how many pictures went through its backbone."""
    path = saved(residual_network(), tmp_path_factory.mktemp("frozen"))
    seen, features = [], stages.features

    def counting(encoder, x):
        if not isinstance(x, stages.Features):
            tf.numpy_function(lambda rows: seen.append(len(rows)), [x], [])
        return features(encoder, x)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stages, "features", counting)
        settings = Settings(encoder=path, epochs=3, validation_split=0, decoys=False)
        trained = recipe.train(pictures(), settings)
    return trained.model, sum(seen)


def test_a_frozen_backbone_runs_once_and_stays_as_it_was(frozen):
    model, seen = frozen
    assert seen == 36 + 1  # One row tells how large the features are.
    kernel = model.encoder.layers[0].get_layer("down2").kernel
    np.testing.assert_array_equal(kernel, residual_network().get_layer("down2").kernel)
    test = pictures(seed=1)
    assert [each.label for each in model.explain(test.inputs)] == test.labels.tolist()


def test_fine_tuning_moves_only_the_last_stage_and_exports(tmp_path):
    network = residual_network()
    for layer in network.layers:
        layer.trainable = False
    settings = Settings(
        encoder=saved(network, tmp_path), fine_tune=True, augment=True, epochs=1, validation_split=0
    )
    cuts, watch = [], keras.callbacks.Callback()
    watch.on_epoch_end = lambda *_: cuts.append(watch.model.encoder.layers[-1].cuts.numpy().max())
    recipe.train(pictures(), settings, callbacks=[watch]).model.save(tmp_path / "model.keras")
    model = tfb.load_model(tmp_path / "model.keras")
    assert cuts == [0] and model.encoder.layers[-1].cuts.numpy().max() > 0.1
    tuned = {layer.name: layer for part in model.encoder.layers[:2] for layer in part.layers}
    for name, moves in (("down0", False), ("down1", False), ("down2", True)):
        assert np.array_equal(tuned[name].kernel, network.get_layer(name).kernel) != moves
        assert tuned[name].trainable == moves
    for layer in tuned.values():
        if isinstance(layer, layers.BatchNormalization):
            assert not layer.trainable and not np.any(layer.moving_mean)

    photo = tmp_path / "photo.jpg"
    Image.fromarray(pictures(seed=2).inputs[1]).resize((640, 480)).save(photo)
    tfb.export_tflite(model, tmp_path / "model.tflite", quantize="dynamic")
    ours, theirs = (m.explain([photo])[0] for m in (model, Classifier(tmp_path / "model.tflite")))
    assert ours.label == theirs.label == 1
    assert theirs.neighbors[0].distance == pytest.approx(ours.neighbors[0].distance, abs=0.1)


def test_a_boundary_models_file_gives_its_encoder(frozen, tmp_path):
    model, examples = frozen[0], pictures(4)
    network = pretrained.find(saved(model, tmp_path), examples.spec)
    found = features_of(feature_models(network, examples.spec, False), examples.inputs)
    np.testing.assert_allclose(found, features_of([model.encoder], examples.inputs), atol=1e-4)
    with pytest.raises(BoundaryError, match="another type"):
        pretrained.find(saved(model, tmp_path), InputSpec("table", (1,), "float32", (Column("a"),)))


def test_a_classifier_loses_its_softmax_and_pictures_are_brought_to_its_shape(tmp_path):
    hidden = layers.Dense(7, bias_initializer="ones")
    stack = [keras.Input((8, 8)), layers.Flatten(), hidden, layers.Dense(3, "softmax")]
    spec = InputSpec.of((20, 20, 3), np.uint8)
    network = pretrained.find(saved(keras.Sequential(stack), tmp_path), spec)
    red = np.broadcast_to([100, 0, 0], (1, *spec.shape))
    found = features_of(feature_models(network, spec, False), red)
    np.testing.assert_allclose(found, hidden(np.full((1, 64), 29.9)), atol=1e-3)


def test_an_untrained_file_trains_whole(tmp_path):
    path = saved(residual_network(bias="zeros"), tmp_path)
    encoder, settings, _ = choices.choose(pictures(), Settings(encoder=path))
    assert len(encoder.trainable_weights) == len(residual_network().trainable_weights)
    assert settings.width == 48


def test_a_file_with_code_or_another_shape_is_refused(tmp_path):
    spec = pictures(1).spec
    with_code = keras.Sequential([keras.Input(spec.shape), layers.Lambda(lambda x: x)])
    with pytest.raises(BoundaryError, match="Lambda"):
        pretrained.find(saved(with_code, tmp_path), spec)
    with pytest.raises(BoundaryError, match=r"takes inputs of shape \(5,\)"):
        pretrained.find(
            saved(keras.Sequential([keras.Input((5,)), layers.Dense(2)]), tmp_path), spec
        )


@pytest.mark.parametrize("shape", [(128, 128, 3), (32, 32)])
def test_an_application_gets_its_own_preprocessing(shape, monkeypatch):
    real = keras.applications.ResNet50

    def stand_in(include_top, weights, input_shape):
        assert (include_top, weights, input_shape) == (False, "imagenet", (128, 128, 3))
        return residual_network(input_shape)

    stand_in.__module__ = real.__module__
    monkeypatch.setattr(keras.applications, "ResNet50", stand_in)
    network = pretrained.find("resnet50", InputSpec.of(shape, np.uint8))
    pixels = np.random.default_rng(0).integers(0, 256, (2, *shape))
    rgb = (
        pixels
        if len(shape) == 3
        else keras.ops.image.resize(1.0 * np.stack([pixels] * 3, -1), (128, 128))
    )
    expected = keras.applications.resnet50.preprocess_input(np.array(rgb, np.float32))
    np.testing.assert_allclose(features_of(network.preprocessing, pixels), expected, atol=1e-3)


def test_a_real_application_is_cut_at_its_stages(monkeypatch, capsys):
    monkeypatch.setattr(
        sys.modules[keras.applications.MobileNet.__module__].file_utils,
        "get_file",
        lambda *_, **__: print("Downloading"),
    )
    monkeypatch.setattr(keras.Model, "load_weights", lambda *_: None)
    spec = InputSpec.of((128, 128, 3), np.uint8)
    (model,) = feature_models(pretrained.find("MobileNet", spec), spec, False)
    assert part_widths(model) == [128, 256, 512, 1024]
    assert capsys.readouterr().out == ""


def test_a_failed_download_is_explained(monkeypatch):
    def offline(**_):
        raise OSError("no route")

    monkeypatch.setattr(keras.applications, "ResNet50", offline)
    with pytest.raises(BoundaryError, match=r"no route\. Check its name and the network"):
        pretrained.find("ResNet50", pictures(1).spec)


@pytest.mark.parametrize(
    ("name", "dtype", "message"),
    [
        ("Resnet5O", "uint8", "such as ResNet50,"),
        ("absent.keras", "uint8", "There is no file"),
        ("ResNet50", "float32", "uint8 pixels"),
        (pretrained.DEFAULT, "uint8", r"pip install .*\[pretrained\]"),
    ],
)
def test_bad_names_are_explained(name, dtype, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "keras_hub", None)
    with pytest.raises(BoundaryError, match=message):
        pretrained.find(name, InputSpec.of((64, 64, 3), dtype))


def test_photos_without_their_network_stop_and_say_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "keras_hub", None)
    with pytest.raises(BoundaryError, match=r"(?s)pip install .*huggingface.*--encoder=cnn"):
        tfb.train(pictures(12, 64), verbose=False)


def test_a_hub_preset_is_the_default_and_leaves_only_plain_layers(tmp_path, monkeypatch):
    keras_hub = pytest.importorskip("keras_hub", exc_type=ImportError)
    backbone = keras_hub.models.ResNetBackbone([64], [3], [64, 16], [1, 1], [1, 2], "basic_block")
    backbone.save_to_preset(str(tmp_path))
    converter = keras_hub.layers.ResNetImageConverter((128, 128), [0.01, 0.02, 0.03], [-1, -2, -3])
    converter.save_to_preset(str(tmp_path))
    monkeypatch.setattr(pretrained, "DEFAULT", str(tmp_path))
    examples = pictures(3, 128)
    encoder, settings, _ = choices.choose(examples, Settings())
    assert settings.encoder == str(tmp_path)
    assert "keras_hub" not in json.dumps(keras.saving.serialize_keras_object(encoder))
    expected = np.mean(backbone(converter(examples.inputs)), axis=(1, 2))
    found = features_of(encoder.layers[:1], examples.inputs)
    np.testing.assert_allclose(found[:, -16:], expected, atol=1e-4)
