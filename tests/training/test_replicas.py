"""Two logical devices train as one does. They must be set up in a fresh process."""

from tests.helpers import python

SCRIPT = """
import keras, numpy as np, tensorflow as tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
import tfboundary as tfb
from tests.helpers import digits, small_encoder
from tfboundary.recipes.devices import start_strategy

mirrored = start_strategy("mirrored")
assert mirrored.num_replicas_in_sync == 2
d = digits()
x, y, weights = d.x[:193], d.y[:193], np.linspace(0.5, 1.5, 193)

def fit(strategy, **data):
    with strategy.scope():
        model = tfb.BoundaryModel(small_encoder(kernel_regularizer="l2"), seed=0)
        model.compile(keras.optimizers.SGD(0.05), metrics=["accuracy"], cosine_decay=True)
    return model, model.fit(**data, epochs=2, verbose=0).history

for data in (
    dict(x=x, y=y, sample_weight=weights, batch_size=65, validation_data=(d.x_test, d.y_test)),
    dict(x=tf.data.Dataset.from_tensor_slices((x, y)).batch(64)),  # Its last batch is one row.
):
    one, expected = fit(tf.distribute.get_strategy(), **data)
    two, history = fit(mirrored, **data)
    assert np.abs(one.encoder.get_weights()[0] - small_encoder().get_weights()[0]).max() > 0.005
    for ours, theirs in zip(two.encoder.get_weights(), one.encoder.get_weights()):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
    for name in expected:
        np.testing.assert_allclose(history[name], expected[name], rtol=2e-3, err_msg=name)
    two.save("two.keras")
    answers = tfb.load_model("two.keras").predict(x, verbose=0)
    np.testing.assert_allclose(two.predict(x, verbose=0), answers, atol=1e-5)
    np.testing.assert_allclose(two.predict_on_batch(x), answers, atol=1e-5)

np.savez("digits.npz", x=d.x, y=d.y)
for method in ("dbt_v2", "vnet"):
    run = tfb.train("digits.npz", method=method, epochs=4, validation_split=0, strategy="mirrored")
    assert run.metrics["error"] < 0.25
"""


def test_mirrored_replicas_match_one_device(tmp_path):
    result = python("-c", SCRIPT, cwd=tmp_path)
    assert result.returncode == 0, result.stderr[-4000:]
