"""Less common things that Keras users do."""

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from keras import layers

import tfboundary as tfb
from tests.helpers import small_encoder, small_model
from tfboundary.errors import BoundaryError, StoreError


def test_a_frozen_layer_that_masks_keeps_its_mask():
    tokens = np.random.default_rng(0).integers(0, 4, (40, 6), np.int32) | np.eye(6, dtype="i4")[0]
    frozen = layers.Embedding(4, 3, mask_zero=True, trainable=False)
    stack = [keras.Input((6,), dtype="int32"), frozen, layers.GlobalAveragePooling1D()]
    model = tfb.BoundaryModel(keras.Sequential([*stack, layers.Dense(2)]), relevance=0)
    model.compile(run_eagerly=True)
    model.fit(tokens, np.arange(40) % 2, verbose=0)
    example = model.examples[0]
    np.testing.assert_allclose(example.embedding, model.encoder(example.input[None])[0], atol=1e-6)


def test_a_mixed_precision_call_keeps_the_calibration(digits):
    keras.mixed_precision.set_global_policy("mixed_float16")
    try:
        model = small_model()
        model.select_examples(digits.x, digits.y)
        model.calibrate(digits.x_test, digits.y_test)
        model(digits.x[:2])
    finally:
        keras.mixed_precision.set_global_policy("float32")
    assert model.threshold is not None


def test_a_loop_of_short_fits_draws_new_batches(digits):
    model = small_model()
    model.compile(keras.optimizers.SGD(0.0), run_eagerly=True)
    fits = (model.fit(digits.x, digits.y, steps_per_epoch=1, verbose=0) for _ in range(2))
    first, second = (history.history["loss"] for history in fits)
    assert first != second


def test_data_frames_are_matched_by_column_name():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)), columns=[*"abc"])
    model = tfb.BoundaryModel(keras.Sequential([layers.Dense(2)]))
    model.select_examples(frame, pd.Series(np.arange(20) % 2))
    np.testing.assert_array_equal(model.embed(frame[[*"cba"]]), model.embed(frame.to_numpy()))


def test_a_stripped_model_neither_drops_classes_nor_recalls_the_forgotten(digits, caplog):
    model = small_model()
    model.select_examples(digits.x, digits.y)
    model.calibrate(digits.x_test, digits.y_test)
    forgotten = model.forget(ids=[example.id for example in model.examples[:5]])
    model.strip()
    with pytest.raises(StoreError, match="classes that the data lacks"):
        model.select_examples(digits.x[digits.y < 2], digits.y[digits.y < 2])
    model.select_examples(digits.x, digits.y)
    assert all(e.id < len(digits.x) and e.id not in forgotten for e in model.examples)
    assert model.threshold is None and "threshold is unset" in caplog.text


def test_a_repeating_dataset_may_cut_its_last_rows_off_and_repeat_ids(digits):
    labels = np.append(digits.y[:69], 99)
    rows = ({"inputs": digits.x[:70], "ids": np.arange(70)}, labels)
    model = small_model()
    dataset = tf.data.Dataset.from_tensor_slices(rows).repeat().batch(32)
    model.fit(dataset, steps_per_epoch=2, epochs=2, verbose=0)
    assert (model.examples[-1].id, model.examples[-1].label) == (69, 99)


def test_unseen_one_hot_classes_count_as_errors(digits):
    model = small_model()
    model.select_examples(digits.x, digits.y)
    zeros = np.repeat(next(e.input for e in model.examples if e.label == 0)[None], 4, axis=0)
    assert model.evaluate(zeros, np.eye(11)[[0, 10, 10, 10]], verbose=0)[1] == 0.25


def test_a_frozen_encoder_is_validated_on_this_fit_s_classes(digits):
    encoder = small_encoder()
    encoder.trainable = False
    model = tfb.BoundaryModel(encoder, max_examples=200)
    model.compile(metrics=["accuracy"], run_eagerly=True)
    model.select_examples(digits.x[digits.y < 2], digits.y[digits.y < 2])
    x, y = digits.x[:200], digits.y[:200]
    assert model.fit(x, y, validation_data=(x, y), verbose=0).history["val_accuracy"] == [1.0]


def test_a_metric_that_does_not_suit_the_labels_is_named(digits):
    with pytest.raises(BoundaryError, match="need one-hot rows"):
        small_model(metrics=["AUC"]).fit(digits.x, digits.y % 2, verbose=0)


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision_trains(policy, digits):
    keras.mixed_precision.set_global_policy(policy)
    try:
        model = small_model()
    finally:
        keras.mixed_precision.set_global_policy("float32")
    assert isinstance(model.optimizer, keras.optimizers.LossScaleOptimizer) == ("_f" in policy)
    assert model.encoder.layers[-1].compute_dtype == policy.removeprefix("mixed_")
    losses = model.fit(digits.x, digits.y, epochs=6, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 2 and model.embed(digits.x).dtype == np.float32
    assert model.evaluate(digits.x_test, digits.y_test, verbose=0)[1] > 0.88


def test_a_frame_with_text_and_gaps_trains_with_its_labels_inside_or_beside():
    frame = pd.DataFrame({"skin": ["red", "yellow"] * 20, "grams": [np.nan, *range(100, 139)]})
    labels = frame.skin.map({"red": "apple", "yellow": "lemon"})
    with pytest.raises(BoundaryError, match=r"missing values.*TableFeatures"):
        tfb.BoundaryModel(keras.Sequential([layers.Dense(2)])).select_examples(frame, labels)
    for given in ((frame, labels), (frame.assign(label=labels),)):
        model = tfb.BoundaryModel(keras.Sequential([tfb.layers.TableFeatures.learned_from(frame)]))
        model.compile(metrics=["accuracy"], run_eagerly=True)
        model.fit(*given, verbose=0)
        assert model.evaluate(*given, verbose=0)[1] == 1
        assert model.explain(frame[["grams", "skin"]][1:2])[0].label == "lemon"
