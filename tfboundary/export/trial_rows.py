"""The rows on which a new file is compared with its model."""

import dataclasses
import logging
from typing import NamedTuple

import numpy as np

from tfboundary.classifier.calibration import held_out_part
from tfboundary.data.examples import Rows
from tfboundary.data.inputs import with_labels
from tfboundary.data.kind import Kind
from tfboundary.data.kinds import kind_of
from tfboundary.data.labels import as_labels
from tfboundary.store.store import Store

_LOG = logging.getLogger("tfboundary")
_ALTERED_ROWS, _RANDOM_ROWS = 100, 16


class TrialRows(NamedTuple):
    """Inputs, their labels if they are fit to calibrate on, and what to call them."""

    inputs: Rows
    labels: np.ndarray | None
    name: str


def trial_rows(store: Store, data: object) -> TrialRows:
    """`data` if there is any. Stored examples would not do, as each always finds itself."""
    if data is not None:
        x, y = data if isinstance(data, tuple) and len(data) == 2 else (data, None)
        rows = with_labels(x, y, store.spec)[0]
        labels = None if rows.labels is None else as_labels(rows.labels, len(rows))
        if labels is None:
            return TrialRows(rows.inputs, None, "data")
        if held_out := held_out_part(store, dataclasses.replace(rows, labels=labels)):
            return TrialRows(held_out.inputs, held_out.labels, "data")
        _LOG.info("The model was trained on these rows, so they do not set the threshold.")
        return TrialRows(rows.inputs, None, "data")
    kind, random = kind_of(store.spec), np.random.default_rng(0)
    if kept := [example.input for example in store.examples if example.input is not None]:
        return TrialRows(
            _altered(kept, kind, random), None, "altered copies of the stored examples"
        )
    if kind.is_text:
        return TrialRows(
            np.array(list(map(str, store.classes)) or ["none"], object), None, "class names"
        )
    # Zero and one are valid as pixels, numbers, category codes and token ids alike.
    bits = random.integers(0, 2, (_RANDOM_ROWS, *store.spec.shape))
    return TrialRows(bits.astype(store.spec.dtype), None, "random inputs")


def _altered(inputs: list[np.ndarray], kind: Kind, random: np.random.Generator) -> np.ndarray:
    """Splicing leaves only values which the encoder can take, and puts many near a boundary."""
    copies = []
    for row in np.resize(random.permutation(len(inputs)), _ALTERED_ROWS).tolist():
        other = (row + random.integers(1, max(2, len(inputs)))) % len(inputs)
        copies.append(kind.spliced(inputs[row], inputs[other], random))
    return np.array(copies, kind.spec.dtype)
