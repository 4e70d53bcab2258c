"""The suites by name, and what each needs before it runs."""

import os
import platform
from collections.abc import Iterable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfboundary.lab.benchmarks import (
    accuracy,
    commands,
    costs,
    enrolling,
    few_examples,
    few_shot,
    indexes,
    noisy_data,
    one_class,
    open_set,
    photos,
    race,
    signals,
    speed,
    streaming,
    takes,
    teaching,
    text,
)
from tfboundary.lab.benchmarks.inputs import Inputs, Row, labels_of


def run_suite(
    name: str,
    inputs: Inputs,
    groups: int = 2,
    target_error: float = 11.0,
    setfit: text.SetFit | None = None,
    masks: str | None = None,
) -> Iterable[Row]:
    train, test = inputs.train, inputs.test
    match name:
        case "accuracy":
            return accuracy.against_softmax(inputs)
        case "ablation":
            return accuracy.ablation(inputs)
        case "few_examples":
            return few_examples.against_metric_losses(inputs)
        case "relevance":
            return accuracy.relevance(inputs, groups)
        case "open_set":
            return open_set.unseen_classes(inputs)
        case "one_class":
            return one_class.good_rows_alone(inputs, masks)
        case "nca_share":
            return open_set.nca_shares(inputs)
        case "text":
            return text.against_rivals(inputs, setfit)
        case "few_shot":
            return few_shot.one_shot(inputs)
        case "frozen":
            return photos.frozen_backbone(inputs)
        case "teaching":
            return teaching.curves(inputs)
        case "corrections":
            return teaching.corrections(inputs)
        case "teaching_costs":
            return teaching.costs(inputs)
        case "table":
            return noisy_data.table(inputs)
        case "audit":
            return noisy_data.wrong_labels(inputs)
        case "audit_scale":
            return noisy_data.tenfold(inputs)
        case "signals":
            return signals.on_a_device(inputs)
        case "five_takes":
            return takes.five_takes(inputs)
        case "sound_encoders":
            return takes.both_encoders(inputs)
        case "training_speed":
            return speed.training_epoch(inputs)
        case "many_classes":
            return speed.many_classes(inputs)
        case "race":
            return race.time_to_error(inputs, target_error)
        case "costs":
            return costs.costs(inputs)
        case "commands":
            return commands.whole_commands(inputs)
        case "streaming":
            return streaming.tenfold(inputs)
        case "enrolling":
            return enrolling.tenfold(inputs)
        case "export":
            return speed.exported_files(inputs)
        case "forest":
            return indexes.forest_errors(inputs.name, *_arrays(inputs, train.inputs, test.inputs))
        case "raw_indexes":
            return indexes.compare_indexes(*_arrays(inputs, train.inputs, test.inputs))
    model = inputs.trained().model
    arrays = _arrays(inputs, model.embed(train), model.embed(test))
    if name == "indexes":
        return indexes.compare_indexes(*arrays, np.array([e.id for e in model.examples]))
    return [*indexes.tree_speed(*arrays[:3]), *indexes.tree_scaling(*arrays[:3])]


def machine() -> dict[str, Any]:
    """What the figures were measured on."""
    gpus = tf.config.list_physical_devices("GPU")
    names = [tf.config.experimental.get_device_details(gpu).get("device_name") for gpu in gpus]
    return {
        "device": ", ".join(map(str, names))
        or f"CPU, {platform.machine()}, {os.cpu_count()} cores",
        "tensorflow": tf.__version__,
        "keras": keras.__version__,
    }


def _arrays(inputs: Inputs, train: Any, test: Any) -> tuple[Any, Any, Any, Any]:
    both = np.concatenate([labels_of(inputs.train), labels_of(inputs.test)])
    y_train, y_test = np.split(np.unique(both, return_inverse=True)[1], [len(inputs.train)])
    return train[:], y_train, test[:], y_test
