"""Flagging and then enrolling classes that were never trained on."""

import dataclasses
from collections.abc import Iterator

import numpy as np
from sklearn.metrics import roc_auc_score

from tfboundary.classifier.evaluation import Evaluation
from tfboundary.errors import DataError
from tfboundary.lab.benchmarks.inputs import Inputs, Row, labels_of, softmax_twin
from tfboundary.training.model import BoundaryModel

_NEW_CLASSES, _SHOTS, _DRAWS = 2, 5, 10
_NOISE_PICTURES = 1_000


def unseen_classes(inputs: Inputs) -> Iterator[Row]:
    """Trains without the last two classes, flags them, and then enrolls five examples of each."""
    train_labels, test_labels = labels_of(inputs.train), labels_of(inputs.test)
    classes = np.unique(train_labels)
    if len(classes) < _NEW_CLASSES + 2:
        raise DataError(f"This suite needs at least {_NEW_CLASSES + 2} classes.")
    new = classes[-_NEW_CLASSES:]
    known = inputs.train.take(np.flatnonzero(~np.isin(train_labels, new)))
    is_new = np.isin(test_labels, new)
    for seed in range(inputs.seeds):
        trained = dataclasses.replace(inputs, train=known).trained(seed=seed)
        model = trained.model
        before = Evaluation.of(model, inputs.test)
        distances = before.votes.nearest_distances
        doubt = -softmax_twin(trained).probabilities(inputs.test).max(axis=1)
        row: Row = {
            "Seed": seed,
            "AUROC": float(roc_auc_score(is_new, distances)),
            "Softmax AUROC": float(roc_auc_score(is_new, doubt)),
            "Known accepted %": 100
            * float(np.mean(~before.store.rule.is_beyond(distances[~is_new]))),
            **_flagged_junk(model),
            "Old classes before %": 100 * float(before.right[~is_new].mean()),
        }
        random, draws = np.random.default_rng(seed), []
        for _ in range(_DRAWS):
            shots = [random.choice(np.flatnonzero(train_labels == c), _SHOTS, False) for c in new]
            ids = model.enroll(inputs.train.take(np.concatenate(shots)))
            draws.append(Evaluation.of(model, inputs.test).right)
            model.forget(ids=ids)
        right = np.mean(draws, axis=0)
        yield row | {
            "Old classes after %": 100 * float(right[~is_new].mean()),
            "New classes %": 100 * float(right[is_new].mean()),
        }


def _flagged_junk(model: BoundaryModel) -> Row:
    spec = model.spec
    if (spec.kind, spec.dtype) != ("image", "uint8"):
        return {}
    pictures = {
        "Black": np.zeros((1, *spec.shape), np.uint8),
        "White": np.full((1, *spec.shape), 255, np.uint8),
        "Noise": np.random.default_rng(1).integers(0, 256, (_NOISE_PICTURES, *spec.shape), "u1"),
    }
    return {
        f"{name} flagged %": 100 * float(np.mean([answer.unknown for answer in model.explain(x)]))
        for name, x in pictures.items()
    }
