import keras
import numpy as np
import pytest
import tensorflow as tf

import tfboundary as tfb
from tests.fakes import FakeClassifier, examples_of
from tfboundary.errors import DataError
from tfboundary.report import write_report

X = np.random.default_rng(0).normal(size=(50, 3)).astype(np.float32)
Y = np.where(X[:, 0] > 0, "cat", "猫")


def test_a_dataset_gives_the_same_page_as_its_arrays(tmp_path):
    examples = examples_of(X, Y)
    classifier = FakeClassifier(examples, np.arange(8))
    dataset = tf.data.Dataset.from_tensor_slices((X, Y)).batch(16)
    for name, rows in (("arrays.html", examples), ("dataset.html", dataset)):
        write_report(classifier, rows, tmp_path / name, train_data=rows)
    assert (tmp_path / "dataset.html").read_bytes() == (tmp_path / "arrays.html").read_bytes()


def test_unusable_datasets_are_named(tmp_path):
    classifier = FakeClassifier(examples_of(X, Y))
    rows = tf.data.Dataset.from_tensor_slices((X, Y))
    for dataset, message in (
        (rows.batch(8).repeat(), "repeats for ever"),
        (rows, r"Call \.batch"),
        (rows.take(0).batch(8), "is empty"),
    ):
        with pytest.raises(DataError, match=message):
            write_report(classifier, dataset, tmp_path / "page.html")


def test_a_frozen_network_sees_each_row_once(digits, tmp_path):
    seen = []

    class Counting(keras.layers.Layer):
        def call(self, x):
            tf.numpy_function(lambda x: seen.append(len(x)), [x], [])
            return x

    stack = [keras.Input((8, 8)), Counting(trainable=False), keras.layers.Flatten()]
    model = tfb.BoundaryModel(keras.Sequential([*stack, keras.layers.Dense(4)]))
    train, test = (digits.x[:100], digits.y[:100]), (digits.x[100:160], digits.y[100:160])
    model.select_examples(*train)
    seen.clear()
    write_report(model, test, tmp_path / "report.html", train_data=train)
    assert 160 <= sum(seen) <= 161  # One row is run alone, to learn the features' size.
