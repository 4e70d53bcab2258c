"""The `tf.distribute` strategies that `train` knows by name."""

import functools
import json
import logging
import os
from typing import Any

from tfboundary.commands.console import start_tensorflow
from tfboundary.errors import BoundaryError

STRATEGIES = ("single", "mirrored", "multi_worker")
_LOG = logging.getLogger("tfboundary")
_EXAMPLE = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'


@functools.cache  # A process's second strategy would collide with its first.
def start_strategy(name: str) -> Any:
    """None for "single". Workers must be set up before TensorFlow does anything else."""
    if name == "single":
        return None
    if name == "multi_worker":
        _LOG.info("This is %s. Waiting for the other workers.", _own_address())
    start_tensorflow(devices=name != "multi_worker")
    import tensorflow as tf

    if name == "multi_worker":
        strategy = tf.distribute.MultiWorkerMirroredStrategy()
    else:
        devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        strategy = tf.distribute.MirroredStrategy(devices)
    _LOG.info("Replicas: %d.", strategy.num_replicas_in_sync)
    return strategy


def _own_address() -> str:
    try:
        config = json.loads(os.environ["TF_CONFIG"])
        return str(config["cluster"][config["task"]["type"]][config["task"]["index"]])
    except (LookupError, TypeError, ValueError):
        raise BoundaryError(
            f"multi_worker needs TF_CONFIG to list the workers and name this one, as in {_EXAMPLE}."
        ) from None
