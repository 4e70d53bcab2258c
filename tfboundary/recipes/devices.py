"""Starts TensorFlow, and the `tf.distribute` strategies that `train` knows by name."""

import functools
import json
import logging
import os
import sys
from typing import TYPE_CHECKING

from tfboundary.errors import BoundaryError

if TYPE_CHECKING:
    import tensorflow as tf

STRATEGIES = ("single", "mirrored", "multi_worker")
_LOG = logging.getLogger("tfboundary")
_EXAMPLE = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'


def start_tensorflow(devices: bool = True) -> None:
    """Imports TensorFlow and starts its devices, dropping what no log level silences."""
    # Otherwise TensorFlow takes all of a GPU's memory at once.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    if sys.modules.get("tensorflow"):
        return
    from tfboundary.litert.quiet import diverted

    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    try:
        with diverted(2, lambda _: None):
            import tensorflow as tf

            if devices:
                tf.config.list_logical_devices()
    except ImportError as error:
        raise BoundaryError(
            f"This needs TensorFlow, which cannot be imported ({error}). Install tfboundary with "
            "its dependencies, or use a .tflite file."
        ) from None
    tf.get_logger().setLevel(logging.ERROR)


def check_strategy(name: str) -> None:
    if name not in STRATEGIES:
        raise BoundaryError(f"strategy must be one of {', '.join(STRATEGIES)}, found {name!r}.")
    # Workers must be set up before TensorFlow does anything else, such as reading a data set.
    if name == "multi_worker":
        start_strategy(name)


@functools.cache  # A process's second strategy would collide with its first.
def start_strategy(name: str) -> "tf.distribute.Strategy":
    if name == "multi_worker":
        _LOG.info("This is %s. Waiting for the other workers.", _own_address())
    start_tensorflow(devices=name != "multi_worker")
    import tensorflow as tf

    if name == "single":
        return tf.distribute.get_strategy()
    if name == "multi_worker":
        strategy = tf.distribute.MultiWorkerMirroredStrategy()
    else:
        devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        strategy = tf.distribute.MirroredStrategy(devices)
    _LOG.info("Replicas: %d.", strategy.num_replicas_in_sync)
    return strategy


def device_in_use() -> str:
    """Where TensorFlow puts a new weight, such as "CPU:0" or "GPU:0, NVIDIA T4"."""
    import tensorflow as tf

    device = tf.DeviceSpec.from_string(tf.Variable(0.0).device)
    name, gpus = f"{device.device_type}:{device.device_index}", tf.config.get_visible_devices("GPU")
    if device.device_type != "GPU" or device.device_index >= len(gpus):
        return name
    details = tf.config.experimental.get_device_details(gpus[device.device_index])
    return f"{name}, {details.get('device_name', 'unnamed')}"


def _own_address() -> str:
    try:
        config = json.loads(os.environ["TF_CONFIG"])
        return str(config["cluster"][config["task"]["type"]][config["task"]["index"]])
    except (LookupError, TypeError, ValueError):
        raise BoundaryError(
            f"multi_worker needs TF_CONFIG to list the workers and name this one, as in {_EXAMPLE}."
        ) from None
