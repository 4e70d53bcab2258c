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
_NCA_SHARES = 0.0, 0.75, 1.0


def unseen_classes(inputs: Inputs) -> Iterator[Row]:
    """Trains without the last two classes, flags them, and then enrolls five examples of each."""
    new = _new_classes(inputs)
    for seed in range(inputs.seeds):
        trained = _without(new, inputs).trained(seed=seed)
        doubt = -softmax_twin(trained).probabilities(inputs.test).max(axis=1)
        yield {
            "Seed": seed,
            **_flagged_and_enrolled(trained.model, inputs, new, seed),
            "Softmax AUROC": float(roc_auc_score(np.isin(labels_of(inputs.test), new), doubt)),
            **_flagged_junk(trained.model),
        }


def nca_shares(inputs: Inputs) -> Iterator[Row]:
    """The same as NCA takes the boundary loss's place: means over seeds, on held-out rows."""
    inputs = inputs.on_validation_rows()
    new = _new_classes(inputs)
    known = _without(new, inputs)
    for share in _NCA_SHARES:
        runs = [
            _flagged_and_enrolled(known.trained(seed=seed, nca=share).model, inputs, new, seed)
            for seed in range(inputs.seeds)
        ]
        means = {name: float(np.mean([run[name] for run in runs])) for name in runs[0]}
        yield {"NCA's share": share, **means}


def _new_classes(inputs: Inputs) -> np.ndarray:
    classes = np.unique(labels_of(inputs.train))
    if len(classes) < _NEW_CLASSES + 2:
        raise DataError(f"This suite needs at least {_NEW_CLASSES + 2} classes.")
    return classes[-_NEW_CLASSES:]


def _without(classes: np.ndarray, inputs: Inputs) -> Inputs:
    others = np.flatnonzero(~np.isin(labels_of(inputs.train), classes))
    return dataclasses.replace(inputs, train=inputs.train.take(others))


def _flagged_and_enrolled(
    model: BoundaryModel, inputs: Inputs, new: np.ndarray, seed: int
) -> dict[str, float]:
    train_labels, is_new = labels_of(inputs.train), np.isin(labels_of(inputs.test), new)
    before = Evaluation.of(model, inputs.test)
    distances = before.votes.nearest_distances
    random, draws = np.random.default_rng(seed), []
    for _ in range(_DRAWS):
        shots = [random.choice(np.flatnonzero(train_labels == c), _SHOTS, False) for c in new]
        ids = model.enroll(inputs.train.take(np.concatenate(shots)))
        draws.append(Evaluation.of(model, inputs.test).right)
        model.forget(ids=ids)
    right = np.mean(draws, axis=0)
    return {
        "AUROC": float(roc_auc_score(is_new, distances)),
        "Known accepted %": 100 * float(np.mean(~before.store.rule.is_beyond(distances[~is_new]))),
        "Old classes before %": 100 * float(before.right[~is_new].mean()),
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
