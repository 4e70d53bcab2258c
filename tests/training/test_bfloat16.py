import keras
import numpy as np
import pytest
from keras import layers

from tfboundary.data import Examples, InputSpec
from tfboundary.recipes import recipe
from tfboundary.recipes.bfloat16 import InBfloat16
from tfboundary.recipes.settings import Settings


def dtypes(encoder):
    return [layer.compute_dtype for layer in encoder.layers if layer.trainable_weights]


@pytest.mark.parametrize("encoder", ["cnn", "mlp"])
def test_the_steps_are_mixed_and_the_model_is_float32(encoder, digits):
    examples, during = Examples(digits.x, digits.y, InputSpec.of((8, 8), np.uint8)), []
    spy = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: during.append(dtypes(spy.model.encoder))
    )
    settings = Settings(encoder=encoder, epochs=6, bfloat16=True)
    model = recipe.train(examples, settings, callbacks=[spy]).model
    assert during[-1] == ["bfloat16", "bfloat16", "float32"]
    assert set(dtypes(model.encoder)) == {"float32"}
    inputs = np.array([e.input for e in model.examples])
    embeddings = [e.embedding for e in model.examples]
    np.testing.assert_allclose(model.encoder(inputs), embeddings, atol=1e-4)
    assert max(answer.neighbors[0].distance for answer in model.explain(inputs)) < 1e-4
    assert np.mean(model.predict(digits.x_test, verbose=0).argmax(axis=1) == digits.y_test) > 0.9


def test_unscaled_columns_and_the_embedding_stay_float32(caplog):
    stack = [layers.BatchNormalization(), layers.Dense(8), layers.Dense(4), layers.ReLU()]
    encoder, spec = keras.Sequential([keras.Input((3,)), *stack]), InputSpec.of((3,), np.float32)
    InBfloat16(encoder, spec).on_train_begin()
    assert [layer.compute_dtype[0] for layer in stack] == ["f", "b", "f", "f"]
    stack[1].trainable = False
    InBfloat16(encoder, spec)
    assert "no effect" in caplog.text
