import numpy as np
import pytest

from tfboundary.classifier.evaluation import Evaluation
from tfboundary.data import Examples, InputSpec
from tfboundary.errors import BoundaryError
from tfboundary.recipes import choices, recipe
from tfboundary.recipes.settings import Settings


def blank(shape, dtype=np.uint8, classes=2):
    inputs = np.ones(shape, dtype)
    return Examples(inputs, np.arange(shape[0]) % classes, InputSpec.of(shape[1:], dtype))


@pytest.mark.parametrize(
    ("shape", "dtype", "encoder"),
    [
        ((10, 28, 28), np.uint8, "cnn"),
        ((10, 105, 105, 1), np.uint8, "cnn"),
        ((10, 8, 8), np.float32, "mlp"),
        ((1000, 10), np.float32, "table"),
        ((1000, 11), np.float32, "mlp"),
    ],
)
def test_the_encoder_follows_the_data(shape, dtype, encoder):
    assert choices.choose(blank(shape, dtype), Settings(epochs=9))[1].encoder == encoder


def test_what_is_asked_for_is_kept():
    asked = Settings(
        encoder="mlp",
        width=3,
        epochs=2,
        batch_size=8,
        learning_rate=0.5,
        weight_decay=0.0,
        center=False,
        nca=0.1,
        relevance=0.0,
        dropout=0.0,
        augment=True,
        fine_tune=False,
        early_stopping=False,
    )
    encoder, settings, _ = choices.choose(blank((10, 28, 28)), asked)
    assert settings == asked
    assert encoder.output_shape == (None, 3)


@pytest.mark.parametrize(
    ("shape", "preset", "is_random"),
    [((10, 8, 8), "default", True), ((10, 64), "default", False), ((10, 8, 8), "paper", False)],
)
def test_the_mlp_drops_pixels_but_no_column_and_nothing_as_published(shape, preset, is_random):
    encoder = choices.choose(blank(shape), Settings(encoder="mlp", preset=preset)).encoder
    rows = np.random.default_rng(0).integers(2, 9, shape)
    assert np.array_equal(encoder(rows, training=True), encoder(rows)) != is_random


def test_more_rows_take_fewer_epochs_and_more_classes_a_wider_embedding():
    small = choices.choose(blank((500, 2), np.float32), Settings())[1]
    large = choices.choose(blank((100_000, 2), np.float32, classes=40), Settings())[1]
    assert small.epochs > large.epochs
    assert small.batch_size < large.batch_size
    assert small.width < large.width


@pytest.mark.parametrize("flag", ["augment", "fine_tune", "center"])
def test_a_flag_that_would_do_nothing_is_refused(flag):
    with pytest.raises(BoundaryError, match=flag):
        recipe.train(blank((1000, 4), np.float32), Settings(encoder="table", **{flag: True}))


def test_augmented_training_stores_the_real_pictures():
    pictures = np.random.default_rng(0).integers(0, 256, (40, 8, 8), np.uint8)
    examples = Examples(pictures, np.arange(40) % 2, InputSpec.of((8, 8), np.uint8))
    plain, varied = (
        recipe.train(examples, Settings(epochs=1, augment=augment, validation_split=0))
        for augment in (False, True)
    )
    assert plain.history["loss"] != varied.history["loss"]
    for stored in varied.model.examples:
        np.testing.assert_array_equal(stored.input, pictures[stored.id])


def test_one_large_class_beside_hundreds_of_small_ones_and_a_class_of_one():
    random = np.random.default_rng(0)
    centers = random.normal(size=(502, 12))

    def drawn(labels):
        telling = centers[labels] + 0.15 * random.normal(size=(len(labels), 12))
        # These hide the classes from an encoder that has learned nothing.
        rows = np.hstack([telling, random.normal(size=(len(labels), 12))]).astype(np.float32)
        return Examples(rows, labels, InputSpec.of((24,), np.float32))

    training = drawn(np.repeat(np.arange(502), [700, *[6] * 500, 1]))
    model = recipe.train(training, Settings(epochs=8, validation_split=0, max_examples=520)).model
    assert {stored.label for stored in model.examples} == set(range(502))
    recall = Evaluation.of(model, drawn(np.repeat(np.arange(502), [100, *[2] * 501]))).recall()
    assert len(recall) == 502
    assert recall["0"] > 0.9
    assert np.mean(list(recall.values())) > 0.9
