"""Callbacks and other code change the weights under the store."""

import keras
import numpy as np
import pytest

import tfboundary as tfb
from tests.helpers import small_encoder, small_model
from tfboundary.errors import StoreError


def test_averaged_weights_are_validated_by_their_own_examples(digits):
    model, held_out = tfb.BoundaryModel(small_encoder()), (digits.x_test, digits.y_test)
    model.compile(keras.optimizers.Adam(0.03, use_ema=True), metrics=["accuracy"])
    swap = [keras.callbacks.SwapEMAWeights()]
    history = model.fit(
        digits.x, digits.y, epochs=3, validation_data=held_out, callbacks=swap, verbose=0
    ).history
    # `fit` leaves the averaged weights in the model, and selects once more, with more care.
    truth = model.evaluate(*held_out, verbose=0)[1]
    assert history["val_accuracy"][-1] == pytest.approx(truth, abs=0.01)


def test_weights_swapped_for_one_call_are_followed_and_cost_no_threshold(digits):
    model, other = small_model(), small_encoder(seed=1).get_weights()
    model.select_examples(digits.x, digits.y)
    model.calibrate(digits.x_test, digits.y_test)
    own, threshold, stored = model.encoder.get_weights(), model.threshold, model.examples

    class Swap(keras.callbacks.Callback):
        on_test_begin = on_predict_begin = lambda *_: model.encoder.set_weights(other)
        on_test_end = on_predict_end = lambda *_: model.encoder.set_weights(own)

    # Under any weights, a stored example is nearest to itself.
    x, y = np.array([e.input for e in stored]), [e.label for e in stored]
    assert model.evaluate(x, y, callbacks=[Swap()], verbose=0)[1] == 1
    assert model.predict(x, callbacks=[Swap()], verbose=0).argmax(axis=1).tolist() == y
    assert model.threshold == threshold


def test_an_encoder_that_gets_new_variables_is_traced_anew(digits):
    model = small_model()
    model.select_examples(digits.x, digits.y)
    last = model.encoder.layers[-1]
    last.enable_lora(2)
    last.lora_kernel_b.assign(np.ones((2, 12)))
    np.testing.assert_allclose(model.embed(digits.x[:5]), model.encoder(digits.x[:5]), atol=1e-5)


def test_a_cached_stem_that_changes_during_fit_is_refused(digits):
    stem = keras.layers.Dense(8, trainable=False)
    model = tfb.BoundaryModel(keras.Sequential([keras.Input((8, 8)), stem, small_encoder()]))
    model.compile(run_eagerly=True)
    change = keras.callbacks.LambdaCallback(on_train_end=lambda _: stem.bias.assign(np.ones(8)))
    with pytest.raises(StoreError, match="frozen first layers changed"):
        model.fit(digits.x[:64], digits.y[:64], callbacks=[change], verbose=0)


def test_any_number_of_batch_sizes_takes_one_trace(digits):
    traced = []

    class Spy(keras.layers.Layer):
        def call(self, rows):
            traced.append(rows.shape)
            return rows

    model = tfb.BoundaryModel(keras.Sequential([small_encoder(), Spy()]))
    model.compile(jit_compile=True)
    model.select_examples(digits.x, digits.y)
    traced.clear()
    for size in range(1, 20):
        model.predict(digits.x[:size], verbose=0)
    assert traced == [(None, 12)]


def test_backup_and_restore_goes_on_from_its_epoch(digits, tmp_path):
    def fit(*callbacks):
        backup = keras.callbacks.BackupAndRestore(tmp_path)
        model = small_model(relevance=0, decoys=False)
        return model.fit(digits.x, digits.y, epochs=3, callbacks=[backup, *callbacks], verbose=0)

    with pytest.raises(ZeroDivisionError):
        fit(keras.callbacks.LambdaCallback(lambda epoch, _: 1 / (2 - epoch)))
    assert fit().epoch == [2]
