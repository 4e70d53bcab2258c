"""What a store holds, for people and for programs."""

from typing import Any

import numpy as np

from tfboundary.classifier.answer import text_field
from tfboundary.classifier.base import ExampleClassifier, engine_of
from tfboundary.data import class_names
from tfboundary.data.kinds import kind_of
from tfboundary.store.store import Store
from tfboundary.store.store_format import FORMAT_VERSION

_LISTED_CLASSES = 30
_LISTED_IDS = 8


def facts(classifier: ExampleClassifier) -> dict[str, Any]:
    """What a model holds, without the arrays, ready for JSON."""
    with engine_of(classifier).using_store() as store:
        own = engine_of(classifier).facts()
    return own | {
        "format_version": store.file_version or FORMAT_VERSION,
        "input": store.spec.to_json(),
        "classes": store.classes.tolist(),
        "index": store.rule.index,
        "embedding_width": store.embeddings.shape[1],
        "temperature": store.rule.temperature,
        "threshold": store.rule.threshold,
        "stored_examples": len(store),
        "stored": [
            {"id": e.id, "label": e.label, "source": e.source, "enrolled": e.enrolled}
            | text_field(e.input)
            for e in store.examples
        ],
    }


def describe(store: Store) -> str:
    """A few lines on the input, the rule and each class's examples."""
    rule, spec = store.rule, store.spec
    enrolled = sum(example.enrolled for example in store.examples)
    unknown = "unset, so nothing is unknown" if rule.threshold is None else f"{rule.threshold:.4g}"
    named = [pair for pair in enumerate(store.classes.tolist()) if pair[1] is not None]
    lines = [
        f"Input: {kind_of(spec)}",
        f"Stored examples: {len(store)} ({enrolled} enrolled) of {len(named)} classes, in "
        f"a {rule.index}, {store.embeddings.shape[1]} wide",
        f"Temperature: {rule.temperature:.4g}",
        f"Unknown threshold: {unknown}",
    ]
    for place, label in named[:_LISTED_CLASSES]:
        ids = store.ids[np.flatnonzero(store.class_indices == place)].tolist()
        listed = ", ".join(map(str, ids[:_LISTED_IDS])) + (", ..." * (len(ids) > _LISTED_IDS))
        name = "" if (shown := class_names.shown(label, spec)) == str(label) else f" ({shown!r})"
        lines.append(f"  {label!r}{name}: {len(ids)} stored" + (f", ids {listed}" if ids else ""))
    if len(named) > _LISTED_CLASSES:
        lines.append(f"  and {len(named) - _LISTED_CLASSES} more classes")
    return "\n".join(lines)
