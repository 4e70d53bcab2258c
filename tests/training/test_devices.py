"""The compute runs on a device other than the host's: a GPU if there is one, else a second CPU.

Logical devices must be set up in a fresh process. `make test-gpu` insists on a real GPU.
"""

import os

from tests.helpers import python

SCRIPT = """
import gc, logging, sys
import keras, numpy as np, tensorflow as tf
if tf.config.list_physical_devices("GPU"):
    device = "GPU:0"
else:
    assert sys.argv[1] != "required", "TensorFlow finds no GPU. See docs/scale.md."
    device, cpu = "CPU:1", tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
import tfboundary as tfb
from tests.fakes import examples_of
from tests.helpers import digits, small_model
from tfboundary.runtime import Classifier

logging.basicConfig(level=logging.INFO, stream=sys.stdout)
d = digits()
with tf.device(device):
    for options in ({}, {"method": "dbt_v2", "index": "forest", "trees": 3}):
        model = small_model(**options)
        model.compile(model.optimizer, metrics=["accuracy"], cosine_decay=True, jit_compile=True)
        model.fit(d.x, d.y, epochs=6, validation_split=0.1, validation_freq=6, verbose=0)
        assert model.encoder.weights[0].value.device.endswith(device)
        answers = model.predict(d.x_test, verbose=0).argmax(axis=1)
        accuracy = model.evaluate(d.x_test, d.y_test, verbose=0)[1]
        assert accuracy > 0.8 and abs(np.mean(answers == d.y_test) - accuracy) < 0.005
    held = [v for v in gc.get_objects() if issubclass(type(v), tf.Variable)]
    assert held and not [v for v in held if v.dtype == tf.int32]
    # A user's own XLA function must reach the stored examples too.
    compiled = tf.function(model, jit_compile=True)(d.x_test)
    assert np.mean(np.argmax(compiled, axis=1) == answers) > 0.99

    run = tfb.train(examples_of(d.x, d.y), epochs=4, xla=True, verbose=False)
    assert run.metrics["error"] < 0.15
    tfb.export_tflite(run.model, "model.tflite")
    exported = Classifier("model.tflite").predict(d.x_test)
    own = run.model.predict(d.x_test, verbose=0)
    assert np.mean(exported.argmax(axis=1) == own.argmax(axis=1)) > 0.995
print(device)
"""


def test_fit_evaluate_predict_train_and_export_away_from_the_host(tmp_path):
    result = python("-c", SCRIPT, os.environ.get("TFBOUNDARY_GPU", "optional"), cwd=tmp_path)
    assert result.returncode == 0, result.stderr[-4000:]
    assert f"rows, on {result.stdout.split()[-1]}" in result.stdout
