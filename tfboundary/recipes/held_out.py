"""What `metrics.json` notes of the training rows: which were kept back, or the folds' answers.

Calibrating on rows that were trained on gives too tight a threshold and too much confidence.
"""

import dataclasses
import json
import logging
from typing import Any, NamedTuple

import numpy as np

from tfboundary.classifier.base import ExampleClassifier, engine_of
from tfboundary.classifier.calibration import Answers, with_threshold
from tfboundary.classifier.digest import digest_of
from tfboundary.data import Examples
from tfboundary.paths import PathLike, local

_LOG = logging.getLogger("tfboundary")


class _Noted(NamedTuple):
    rows: np.ndarray
    answers: Answers | None
    margin: float = 1.0


def note(
    source: Examples, trained_rows: np.ndarray, answers: Answers | None, margin: float | None = None
) -> dict[str, Any]:
    """The value of `held_out` in `metrics.json`."""
    rows = np.setdiff1d(np.arange(len(source)), trained_rows)
    noted = {"source_rows": len(source), "digest": digest_of(source), "rows": rows.tolist()}
    if answers and not len(rows):
        noted["out_of_fold"] = {k: np.asarray(v).tolist() for k, v in answers._asdict().items()}
    elif margin and margin > 1:
        noted["margin"] = margin
    return noted


def calibrate(
    model: ExampleClassifier,
    examples: Examples,
    model_path: PathLike,
    accept: float | None = None,
    precision: float | None = None,
) -> None:
    """As the model's own method, but by what training noted if these are its training source."""
    if (noted := _noted(examples, model_path)) is None or noted.answers is None:
        model.calibrate(for_calibration(examples, model_path), accept=accept, precision=precision)
        if noted:
            widen(model, noted.margin)
        return
    _LOG.info("The model was trained on these rows, so their answers out of fold are used.")
    with engine_of(model).using_store() as store:
        engine_of(model).install(with_threshold(store, noted.answers, accept, precision))


def widen(model: ExampleClassifier, margin: float) -> None:
    """As if the model's last calibration had been given that margin."""
    with engine_of(model).using_store() as store:
        if margin > 1 and store.rule.threshold is not None and store.rule.precision is None:
            engine_of(model).install(store.with_rule(threshold=margin * store.rule.threshold))


def for_export(examples: Examples, model_path: PathLike) -> Examples:
    """Without labels if they flatter the model, so that its own threshold is carried over."""
    if (noted := _noted(examples, model_path)) and (noted.answers or noted.margin > 1):
        _LOG.info(
            "The model was trained on these rows or their like, so they do not set the threshold."
        )
        return dataclasses.replace(examples, labels=None)
    return for_calibration(examples, model_path)


def for_calibration(examples: Examples, model_path: PathLike) -> Examples:
    """`examples`, less the rows trained on if they are the model's own training source."""
    if (noted := _noted(examples, model_path)) is None:
        return examples
    if not len(rows := noted.rows):
        _LOG.warning("The model was trained on all of these rows, so they calibrate it badly.")
        return examples
    _LOG.info("Using the %d of them that were held out from training.", len(rows))
    return examples.take(rows)


def warn_if_trained_on(examples: Examples, model_path: PathLike) -> None:
    if (noted := _noted(examples, model_path)) is not None:
        _LOG.warning(
            "The model was trained on %d of these rows, so the figures flatter it. Its test "
            "figures are in metrics.json.",
            len(examples) - len(noted.rows),
        )


def _noted(examples: Examples, model_path: PathLike) -> _Noted | None:
    try:
        noted = json.loads(local(model_path).with_name("metrics.json").read_bytes())["held_out"]
        if noted["source_rows"] == len(examples) and noted["digest"] == digest_of(examples):
            rows = np.arange(len(examples))[np.array(noted["rows"], int)].ravel()
            if (folds := noted.get("out_of_fold")) is None:
                return _Noted(rows, None, float(noted.get("margin", 1)))
            nearest, right, known = np.array([folds[name] for name in Answers._fields[:3]], float)
            return _Noted(rows, Answers(nearest, right > 0, known > 0, float(folds["margin"])))
    except (OSError, ValueError, LookupError, TypeError, OverflowError, RecursionError):
        pass  # The file is only a hint, and may be absent or another program's.
    return None
