"""Recognises labelled rows that have been seen before."""

import hashlib

from tfboundary.core.classifier import chunks
from tfboundary.core.labels import as_labels
from tfboundary.data import Examples


def digest_of(*splits: Examples) -> str:
    """Changes with any input or label, and with their order."""
    digest = hashlib.sha256()
    for examples in splits:
        digest.update(as_labels(examples.labels).tobytes())
        for chunk in chunks(examples.inputs):
            digest.update(chunk.tobytes())
    return digest.hexdigest()[:32]
