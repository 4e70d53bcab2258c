"""`tfboundary.compare`: two models and a source in, what changed out."""

from typing import Any

from tfboundary.classifier.base import ExampleClassifier
from tfboundary.classifier.comparison import Comparison
from tfboundary.classifier.evaluation import Scores, judged
from tfboundary.data import Examples, InputSpec
from tfboundary.data.inputs import labelled
from tfboundary.errors import DataError
from tfboundary.recipes import sources


def compare(
    model: ExampleClassifier, old: ExampleClassifier, data: object, **reading: Any
) -> Comparison:
    """Says which answers a model mends and breaks beside an older one, and if that could be chance.

    Args:
        model: The new one: a `BoundaryModel` or a `runtime.Classifier`.
        old: The one that it would replace.
        data: Labelled rows that neither was trained on: a source as for `train`, whose test split
            is used if it has splits, or a tuple `(x, y)`.
        **reading: `tfboundary.data.load`'s `label_column`, `label_pattern`, `text_column` and
            `skip_unreadable`.

    >>> print(tfb.compare(model, model, (x[:100], y[:100])).p_value)
    1.0
    """
    examples = _read(data, model.spec, reading)
    return against(old, examples, judged(model, examples), data, reading)


def against(
    old: ExampleClassifier, examples: Examples, new: Scores, data: object, reading: dict[str, Any]
) -> Comparison:
    """Where `examples` were read from `data` for the new model, and got the scores `new`."""
    is_alike = (old.spec, old.spec.class_names) == (examples.spec, examples.spec.class_names)
    its_own = examples if is_alike else _read(data, old.spec, reading)
    if len(its_own) != len(examples):
        raise DataError(
            f"The models cut these recordings into {len(examples)} and {len(its_own)} windows, so "
            "their answers cannot be paired. Train both with one --window."
        )
    before = judged(old, its_own, "The older model")
    return Comparison(examples, ~before.is_mistake, ~new.is_mistake, before.classes[before.winners])


def _read(data: object, spec: InputSpec, reading: dict[str, Any]) -> Examples:
    if isinstance(data, tuple) and len(data) == 2:
        return labelled(data, spec)
    return sources.read(data, sources.TEST, spec, **reading)
