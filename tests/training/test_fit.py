"""`fit` and `evaluate` as a Keras user expects them."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfboundary as tfb
from tests.helpers import small_encoder, small_model
from tfboundary.errors import BoundaryError, DataError, StoreError

NAMES = np.array(["cat", "10", "2", "猫", "007", "NA", "g", "h", "i", "j"])


def accuracy(model, x, y):
    return np.mean(model.classes[model.predict(x, verbose=0).argmax(axis=1)] == y)


def test_a_bare_fit_on_sorted_rows_trains_well_and_stores_real_rows(digits):
    order = np.argsort(digits.y)
    x, y = digits.x[order], NAMES[digits.y[order]]
    model = tfb.BoundaryModel(small_encoder(), max_examples=26)
    model.compile(optimizer="adam", metrics=["accuracy"])
    history = model.fit(x, y, epochs=60, verbose=0).history
    measured = accuracy(model, digits.x_test, NAMES[digits.y_test])
    assert measured > 0.93 and model.classes.tolist() == sorted(NAMES)
    assert model.evaluate(digits.x_test, NAMES[digits.y_test], verbose=0)[1] == pytest.approx(
        measured
    )
    assert history["stored_examples"] == [26] * 60 and len(model.examples) == 26
    for example in model.examples:
        assert (example.input == x[example.id]).all() and example.label == y[example.id]
    assert model.threshold is None and float(model.optimizer.learning_rate) == pytest.approx(1e-3)


def test_a_shuffled_dataset_with_text_labels_ids_and_validation(digits):
    ids = 1000 + 2 * np.arange(len(digits.x))
    rows = tf.data.Dataset.from_tensor_slices(({"inputs": digits.x, "ids": ids}, NAMES[digits.y]))
    held_out = tf.data.Dataset.from_tensor_slices((digits.x_test, NAMES[digits.y_test])).batch(100)
    model = small_model()
    history = model.fit(rows.shuffle(999).batch(64), epochs=8, validation_data=held_out, verbose=0)
    assert history.history["val_accuracy"][-1] > 0.9
    for example in model.examples:
        assert (example.input == digits.x[(example.id - 1000) // 2]).all()
    assert accuracy(model, held_out, NAMES[digits.y_test]) == pytest.approx(
        model.evaluate(held_out, verbose=0, return_dict=True)["accuracy"]
    )
    unknown = [answer.unknown for answer in model.explain(digits.x_test)]
    assert np.mean(unknown) == pytest.approx(0.05, abs=0.005)
    with pytest.raises(DataError, match=r"but got \(3, 5\)"):
        model.predict(tf.data.Dataset.from_tensors(np.ones((3, 5))), verbose=0)


def test_one_hot_labels_with_an_empty_class_and_a_repeating_dataset(digits):
    rows = tf.data.Dataset.from_tensor_slices((digits.x, np.eye(11)[digits.y])).repeat().batch(64)
    model = small_model(metrics=[keras.metrics.TopKCategoricalAccuracy(2, name="top2")])
    with pytest.raises(DataError, match="steps_per_epoch"):
        model.fit(rows)
    model.fit(rows, steps_per_epoch=13, epochs=6, verbose=0)
    assert int(model.optimizer.iterations) == 78
    assert model.predict(digits.x[:5], verbose=0).shape == (5, 11)
    assert model.evaluate(digits.x_test, np.eye(11)[digits.y_test], verbose=0)[1] > 0.95


def test_callbacks_see_a_store_that_suits_the_weights(digits, tmp_path):
    model = small_model()
    # Restoring the worst epoch makes a store left over from the last one easy to see.
    stopping = keras.callbacks.EarlyStopping(
        "val_accuracy", mode="min", patience=2, restore_best_weights=True
    )
    callbacks = [
        stopping,
        keras.callbacks.ModelCheckpoint(tmp_path / "{epoch}.keras"),
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
    ]
    held_out = digits.x_test, digits.y_test
    history = model.fit(
        digits.x, digits.y, epochs=9, validation_data=held_out, callbacks=callbacks, verbose=0
    ).history
    assert len(history["loss"]) == stopping.best_epoch + 3
    restored = tfb.load_model(tmp_path / f"{stopping.best_epoch + 1}.keras")
    expected = restored.encoder(np.array([example.input for example in model.examples]))
    np.testing.assert_allclose([e.embedding for e in model.examples], expected, atol=1e-5)
    assert model.threshold is not None
    last = tfb.load_model(tmp_path / "3.keras")
    assert accuracy(last, *held_out) == pytest.approx(history["val_accuracy"][2])
    assert last.threshold is not None
    assert "stored_examples" in (tmp_path / "log.csv").read_text()


def test_validation_split_is_stratified_and_never_stored(digits):
    order = np.argsort(digits.y)
    model = small_model(max_examples=len(order))
    model.fit(digits.x[order], digits.y[order], validation_split=0.2, verbose=0)
    stored = np.bincount([example.label for example in model.examples])
    np.testing.assert_allclose(stored / np.bincount(digits.y), 0.8, atol=0.02)


def test_weights_and_regularisers_enter_the_loss(digits):
    x, y = digits.x[:64], NAMES[digits.y[:64]]

    def first_loss(as_dataset=False, dense=None, **weights):
        model = tfb.BoundaryModel(small_encoder(**dense or {}), decoys=False)
        model.compile(keras.optimizers.SGD(0.0), run_eagerly=True)
        rows = [tf.data.Dataset.from_tensors((x, y))] if as_dataset else [x, y]
        return model.fit(*rows, shuffle=False, verbose=0, **weights).history["loss"][0], model

    plain, _ = first_loss()
    assert first_loss(sample_weight=np.full(64, 3))[0] == pytest.approx(3 * plain)
    by_row, model = first_loss(sample_weight=y != "猫")
    assert by_row < plain and "猫" not in [example.label for example in model.examples]
    assert first_loss(class_weight={"猫": 0})[0] == pytest.approx(by_row)
    assert first_loss(True, class_weight={"猫": 0})[0] == pytest.approx(by_row)
    penalised, model = first_loss(dense={"kernel_regularizer": keras.regularizers.L2(0.5)})
    penalty = 0.5 * np.sum(model.encoder.get_weights()[0] ** 2)
    assert penalised == pytest.approx(plain + penalty, rel=1e-5)


def test_the_whole_step_compiles_with_xla_and_has_no_python_in_it(digits):
    compiled, eager = small_model(), small_model()
    batch = tf.constant(digits.x[:128]), tf.constant(digits.y[:128])
    step = tf.function(compiled.train_step, jit_compile=True)
    np.testing.assert_allclose(step(batch)["loss"], eager.train_step(batch)["loss"], rtol=1e-4)
    assert "PyFunc" not in str(step.get_concrete_function(batch).graph.as_graph_def())
    compiled.compile(keras.optimizers.Adam(0.01), metrics=["accuracy"], jit_compile=True)
    compiled.fit(digits.x, digits.y, epochs=6, validation_split=0.1, verbose=0)
    assert accuracy(compiled, digits.x_test, digits.y_test) > 0.9


def test_decoys_make_blank_and_noisy_pictures_unknown(digits):
    model = small_model()
    model.fit(digits.x, digits.y, epochs=40, validation_split=0.1, validation_freq=99, verbose=0)
    noise = np.random.default_rng(0).integers(0, 17, (100, 8, 8))
    assert all(answer.unknown for answer in model.explain([np.zeros((8, 8)), np.full((8, 8), 16)]))
    assert np.mean([answer.unknown for answer in model.explain(noise)]) > 0.9


def test_relevance_makes_the_nearest_example_show_the_same_digit(digits):
    def same_digit(**options):
        model = small_model(**options)
        model.fit(digits.x, digits.y < 5, epochs=30, verbose=0)
        nearest = [answer.neighbors[0].id for answer in model.explain(digits.x_test)]
        return np.mean(digits.y[nearest] == digits.y_test)

    assert same_digit() > 0.85 > 0.75 > same_digit(relevance=0)


def test_a_frozen_stem_runs_once_a_row_however_many_epochs(digits):
    seen = tf.Variable(0)

    class Counting(keras.layers.Layer):
        def call(self, inputs):
            seen.assign_add(tf.shape(inputs)[0])
            return inputs

    encoder = keras.Sequential([keras.Input((8, 8)), Counting(trainable=False), small_encoder()])
    model = tfb.BoundaryModel(encoder, decoys=False)
    model.compile(keras.optimizers.Adam(0.01))
    model.fit(digits.x, digits.y, epochs=8, validation_split=0.1, verbose=0)
    assert seen.numpy() < len(digits.x) + 10
    assert accuracy(model, digits.x_test, digits.y_test) > 0.9


def test_the_published_form_with_one_query_a_batch(digits):
    model = tfb.BoundaryModel.as_published(small_encoder(), boundary_size=30, sigma=1.0)
    model.compile()
    history = model.fit(digits.x, digits.y, batch_size=31, epochs=2, verbose=0).history
    assert history["stored_examples"][-1] == len(model.examples)
    assert model.explain(digits.x[:1])[0].path == (0,)


def test_without_a_store_it_says_what_to_call(digits):
    model = small_model()
    for method in (model.predict, model.explain, model, lambda x: model.evaluate(x, digits.y)):
        with pytest.raises(StoreError, match=r"Call fit"):
            method(digits.x)
    with pytest.raises(StoreError, match=r"Call fit"):
        model.summary()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda x, y: (x[:, :7], y), r"shape \(n, 8, 8\)"),
        (lambda x, y: (np.where(x == 3, np.nan, x), y), "NaN"),
        (lambda x, y: (x[:0], y[:0]), "at least one row"),
        (lambda x, y: (x, y[1:]), "899 inputs but 898 labels"),
        (lambda x, y: (x, None), "no labels"),
        (lambda x, y: (x, y * 0), "two classes"),
        (lambda x, y: (x, np.arange(len(y)) % 13), "at least 13"),
        (lambda x, y: (iter([(x, y)]),), "only once"),
        (lambda x, y: (tf.data.Dataset.from_tensors((x, y)).take(0),), "empty"),
    ],
)
def test_bad_data_is_refused_before_any_step(digits, change, cause):
    model = small_model(max_examples=12)
    with pytest.raises(BoundaryError, match=cause):
        model.fit(*change(digits.x, digits.y), verbose=0)
    assert int(model.optimizer.iterations) == 0


def test_a_diverging_run_stops_and_says_so(digits):
    model = small_model()
    model.compile(keras.optimizers.SGD(1e38))
    with pytest.raises(BoundaryError, match="diverged in epoch 1"):
        model.fit(digits.x, digits.y, epochs=3, verbose=0)
