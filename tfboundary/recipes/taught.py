"""A model file as a source: of the examples enrolled in it, and of what it has forgotten."""

import dataclasses
import os

import numpy as np

from tfboundary import data
from tfboundary.classifier.base import ExampleClassifier, engine_of
from tfboundary.classifier.enrolment import recoded
from tfboundary.classifier.overwriting import digests_of, note_forgotten
from tfboundary.data import Examples, InputSpec, class_names
from tfboundary.data.labels import as_labels
from tfboundary.errors import DataError
from tfboundary.paths import PathLike
from tfboundary.recipes.devices import start_tensorflow


def is_model(source: object) -> bool:
    is_path = isinstance(source, str | os.PathLike)
    return is_path and str(source).lower().endswith((".keras", ".tflite"))


class Taught:
    """What one model file was taught.

    Attributes:
        digests: For each enrolled example, those of its input.
        settled: The digests of the inputs on which it overrules other sources: those that it holds
            under a label of its own, and those that it has forgotten.
    """

    def __init__(self, path: PathLike) -> None:
        self.path, self.model = path, _opened(path)
        with engine_of(self.model).using_store() as store:
            self.spec, self._store = store.spec, store
            self.enrolled = [example for example in store.examples if example.enrolled]
        self.digests = list(map(digests_of, self.enrolled))
        self.settled = store.forgotten_inputs.union(*self.digests)

    def examples(self, spec: InputSpec) -> Examples:
        """The enrolled ones, of which there must be some, as inputs of `spec`."""
        if missing := sum(example.input is None for example in self.enrolled):
            raise DataError(
                f"{self.path} does not hold the inputs of {missing} of its {len(self.enrolled)} "
                "enrolled examples. Pass the source that they came from instead."
            )
        inputs = np.array([example.input for example in self.enrolled], self.spec.dtype)
        rows = data.prepare(Examples(inputs, None, self.spec), spec)
        if len(rows) != len(inputs):
            raise DataError(f"The examples in {self.path} have another length. Drop --window.")
        labels = as_labels([example.label for example in self.enrolled])
        if self.spec.class_names:
            labels = np.array([class_names.shown(label, self.spec) for label in labels.tolist()])
        name = os.path.basename(self.path)
        return dataclasses.replace(
            rows,
            labels=class_names.numbered(labels, spec, are_names=bool(self.spec.class_names)),
            sources=np.array([e.source or f"{name}#{e.id}" for e in self.enrolled], object),
        )

    def pass_on(self, model: ExampleClassifier) -> None:
        """Stores its examples in a new model, which may not have selected the odd ones."""
        old = recoded(self._store, model.spec)
        originals = {d: e.digest for e in old.examples if e.enrolled for d in digests_of(e)}
        with engine_of(model).using_store() as store:
            # Those that it did select count as enrolled too, for the next retraining.
            examples = tuple(
                dataclasses.replace(e, enrolled=True, digest=originals[e.digest] or e.digest)
                if e.digest in originals
                else e
                for e in store.examples
            )
            engine_of(model).install(store.replace(examples=examples))
        note_forgotten(model, but=originals.keys())
        model.carry_over(self.model)
        with engine_of(model).using_store() as store:
            held = recoded(store, self.spec).examples
        if gone := [each.id for each in held if each.digest in self._store.forgotten_inputs]:
            model.forget(gone)  # An earlier model among the sources still held them.
        note_forgotten(model, old.forgotten_inputs)


def _opened(path: PathLike) -> ExampleClassifier:
    if str(path).lower().endswith(".tflite"):
        from tfboundary.runtime import Classifier

        return Classifier(path)
    start_tensorflow()
    from tfboundary.training.loading import load_model

    return load_model(path, compile=False)
