"""Which rows of a source without splits `train` kept back, as noted in `metrics.json`.

Calibrating on rows that were trained on gives too tight a threshold and too much confidence.
"""

import json
import logging
from typing import Any

import numpy as np

from tfboundary.classifier.digest import digest_of
from tfboundary.data import Examples
from tfboundary.paths import PathLike, local

_LOG = logging.getLogger("tfboundary")


def note(source: Examples, trained_rows: np.ndarray) -> dict[str, Any]:
    """The value of `held_out` in `metrics.json`."""
    rows = np.setdiff1d(np.arange(len(source)), trained_rows)
    return {"source_rows": len(source), "digest": digest_of(source), "rows": rows.tolist()}


def for_calibration(examples: Examples, model_path: PathLike) -> Examples:
    """`examples`, less the rows trained on if they are the model's own training source."""
    rows = _rows(examples, model_path)
    if rows is None:
        return examples
    if not len(rows):
        _LOG.warning("The model was trained on all of these rows, so they calibrate it badly.")
        return examples
    _LOG.info("Using the %d of them that were held out from training.", len(rows))
    return examples.take(rows)


def warn_if_trained_on(examples: Examples, model_path: PathLike) -> None:
    if (rows := _rows(examples, model_path)) is not None:
        _LOG.warning(
            "The model was trained on %d of these rows, so the figures flatter it. Its test "
            "figures are in metrics.json.",
            len(examples) - len(rows),
        )


def _rows(examples: Examples, model_path: PathLike) -> np.ndarray | None:
    try:
        noted = json.loads(local(model_path).with_name("metrics.json").read_bytes())["held_out"]
        if noted["source_rows"] == len(examples) and noted["digest"] == digest_of(examples):
            return np.arange(len(examples))[np.array(noted["rows"], int)].ravel()
    except (OSError, ValueError, LookupError, TypeError, OverflowError, RecursionError):
        pass  # The file is only a hint, and may be absent or another program's.
    return None
