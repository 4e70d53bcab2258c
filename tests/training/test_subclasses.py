"""What Keras lets a subclass, a callback or a dataset of one's own do."""

import itertools
import random

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import tfboundary as tfb
from tests.fakes import examples_of
from tests.helpers import small_encoder, small_model
from tfboundary.errors import DataError


class Talkative(tfb.BoundaryModel):
    def train_step(self, data):
        return {**super().train_step(data), "loss": tf.constant(7.0), "mine": tf.constant(2.0)}

    def test_step(self, data):
        self.was_eager = tf.executing_eagerly()
        return super().test_step(data)

    def predict_step(self, data):
        return self(data), self.encoder(data)


def test_a_subclass_s_steps_give_its_logs_and_outputs(digits):
    model = Talkative(small_encoder())
    model.compile("adam")
    history = model.fit(digits.x, digits.y, verbose=0).history
    assert (history["loss"], history["mine"]) == ([7.0], [2.0])
    probabilities, embeddings = model.predict(digits.x[:9], batch_size=4, verbose=0)
    assert probabilities.shape == (9, 10)
    np.testing.assert_allclose(embeddings, model.embed(digits.x[:9]), atol=1e-4)
    model.run_eagerly = True
    model.evaluate(digits.x[:9], digits.y[:9], verbose=0)
    assert model.was_eager


def test_a_callback_may_freeze_a_layer_and_ask_for_a_new_trace(digits):
    model, kernels = small_model(), []

    def freeze(epoch, logs):
        model.encoder.layers[-1].trainable = False
        model.make_train_function(force=True)
        kernels.append([layer.kernel.numpy() for layer in model.encoder.layers[-2:]])

    callback = keras.callbacks.LambdaCallback(on_epoch_end=freeze)
    model.fit(digits.x, digits.y, epochs=2, callbacks=[callback], verbose=0)
    assert list(map(np.array_equal, *kernels)) == [False, True]


def test_a_dataset_may_fill_one_buffer_again_and_again(digits):
    class Refilled(keras.utils.PyDataset):
        num_batches, x, y = 8, digits.x[:100].copy(), digits.y[:100].copy()

        def __getitem__(self, number):
            rows = slice(100 * number, 100 * number + 100)
            self.x[:], self.y[:] = digits.x[rows], digits.y[rows]
            return self.x, self.y

    model = small_model()
    model.fit(Refilled(), verbose=0)
    for example in model.examples:
        assert np.array_equal(example.input, digits.x[example.id])
        assert example.label == digits.y[example.id]


def test_a_dataset_that_runs_dry_is_an_error_rather_than_a_hang(digits):
    passes = itertools.count()

    def batches():
        if next(passes) < 4:
            yield digits.x[:100], digits.y[:100]

    specs = tf.TensorSpec((None, 8, 8), tf.uint8), tf.TensorSpec((None,), tf.int64)
    dataset = tf.data.Dataset.from_generator(batches, output_signature=specs)
    with pytest.raises(DataError, match="empty on a second pass or a later one"):
        small_model().fit(dataset, steps_per_epoch=3, verbose=0)


def test_numbers_in_a_categorical_column_reach_the_encoder_as_they_are():
    frame = pd.DataFrame({"size": pd.Categorical([10, 30, 20, 30]), "mass": [0.5, 1, 2, 3]})
    model = tfb.BoundaryModel(keras.Sequential([keras.Input((2,)), keras.layers.Identity()]))
    model.select_examples(frame, [0, 1, 0, 1])
    assert model.embed(frame).tolist() == [[10, 0.5], [30, 1], [20, 2], [30, 3]]


def test_train_leaves_the_caller_s_random_numbers_alone(digits):
    def draws(between):
        random.seed(5), np.random.seed(5)  # noqa: NPY002
        between()
        return random.random(), np.random.random()  # noqa: NPY002

    examples = examples_of(digits.x, digits.y)
    assert draws(lambda: tfb.train(examples, epochs=1)) == draws(lambda: None)
