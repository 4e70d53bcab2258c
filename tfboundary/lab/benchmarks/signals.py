"""Sound and motion on a device: accuracy and size, a new speaker, and new classes."""

import dataclasses
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

from tfboundary.classifier.base import ExampleClassifier
from tfboundary.classifier.evaluation import scores_of
from tfboundary.data import Examples
from tfboundary.data.examples import chunks
from tfboundary.data.signals.sound import Sound
from tfboundary.export import export_tflite
from tfboundary.lab.benchmarks.inputs import Inputs, Row, labels_of, softmax_twin
from tfboundary.litert import quiet
from tfboundary.neighbors.selection import select_examples
from tfboundary.recipes.recipe import Trained
from tfboundary.runtime import Classifier
from tfboundary.training.softmax import SoftmaxNetwork

_SPEAKER_TAKES, _CLASS_TAKES, _NEW_CLASSES, _DRAWS = 2, 5, 2, 10


def on_a_device(inputs: Inputs) -> Iterator[Row]:
    """Each seed leaves out another speaker and other classes, if files are CLASS_SPEAKER_TAKE."""
    if Sound.describes(inputs.train.spec):  # The encoder that fits a microcontroller.
        inputs = dataclasses.replace(inputs, settings=inputs.settings.but(encoder="sound"))
    for seed in range(inputs.seeds):
        yield from as_trained(inputs, seed)
        if all(speakers_of(inputs.train)):
            yield from new_speaker(inputs, seed)
            yield from new_classes(inputs, seed)


def as_trained(inputs: Inputs, seed: int) -> Iterator[Row]:
    trained, test = inputs.trained(seed=seed), inputs.test
    yield {
        "Case": f"seed {seed}",
        "Accuracy %": _accuracy(trained.model, test),
        "Softmax %": _accuracy(softmax_twin(trained), test),
        "Training s": trained.seconds,
    }
    with tempfile.TemporaryDirectory() as folder:
        path, model = Path(folder, "model.tflite"), trained.model
        export_tflite(model, path)
        yield {"Case": "float file", **_of_file(path, test)}
        export_tflite(model, path, data=trained.validation, quantize="int8", static=True)
        yield {"Case": "static int8 file", **_of_file(path, test), **_in_micro(path, test)}


def _of_file(path: Path, test: Examples) -> Row:
    return {"Accuracy %": _accuracy(Classifier(path), test), "kB": path.stat().st_size / 1000}


def new_speaker(inputs: Inputs, seed: int) -> Iterator[Row]:
    names = np.unique(speakers_of(inputs.train))
    name = names[seed % len(names)]
    is_new = speakers_of(inputs.train) == name
    trained, twin = _trained_without(inputs, is_new, seed)
    test = inputs.test.take(speakers_of(inputs.test) == name)
    before = {"Accuracy %": _accuracy(trained.model, test), "Softmax %": _accuracy(twin, test)}
    yield {"Case": f"{name} left out", **before}
    after = _enrolled(trained, twin, inputs.train.take(is_new), _SPEAKER_TAKES, test)
    yield {"Case": f"{name}, {_SPEAKER_TAKES} takes a class enrolled", **after}


def new_classes(inputs: Inputs, seed: int) -> Iterator[Row]:
    labels = labels_of(inputs.train)
    new = np.sort(np.random.default_rng(seed).permutation(np.unique(labels))[:_NEW_CLASSES])
    trained, twin = _trained_without(inputs, np.isin(labels, new), seed)
    test = inputs.test.take(np.isin(labels_of(inputs.test), new))
    found = _enrolled(trained, twin, inputs.train.take(np.isin(labels, new)), _CLASS_TAKES, test)
    yield {"Case": f"{' and '.join(map(str, new))} enrolled from {_CLASS_TAKES} takes", **found}


def speakers_of(examples: Examples) -> np.ndarray:
    parts = (Path(source).name.split("_") for source in np.array(examples.sources, str, ndmin=1))
    return np.array([words[1] if len(words) == 3 else "" for words in parts])


def _trained_without(inputs: Inputs, left: np.ndarray, seed: int) -> tuple[Trained, SoftmaxNetwork]:
    trained = dataclasses.replace(inputs, train=inputs.train.take(~left)).trained(seed=seed)
    return trained, softmax_twin(trained)


def _accuracy(model: ExampleClassifier | SoftmaxNetwork, test: Examples) -> float:
    return 100 * (1 - scores_of(model, test).error)


def _enrolled(
    trained: Trained, twin: SoftmaxNetwork, new: Examples, takes: int, test: Examples
) -> Row:
    """The mean over draws of the takes. A softmax cannot enrol, so its encoder stores as many."""
    model, random, labels = trained.model, np.random.default_rng(0), labels_of(new)
    old, arrivals, asked = (
        np.concatenate([twin.encoder.predict_on_batch(chunk) for chunk in chunks(each.inputs)])
        for each in (trained.training, new, test)
    )
    known, classes = np.unique(labels_of(trained.training), return_inverse=True)
    kept, ours, theirs = select_examples(old, classes, len(model.examples)), [], []
    for _ in range(_DRAWS):
        draws = (random.permutation(np.flatnonzero(labels == c))[:takes] for c in np.unique(labels))
        rows = np.concatenate(list(draws))
        ids = model.enroll(new.take(rows))
        ours.append(_accuracy(model, test))
        model.forget(ids)
        nearest = cdist(asked, np.concatenate([old[kept], arrivals[rows]])).argmin(axis=1)
        answers = np.concatenate([known[classes[kept]], labels[rows]])[nearest]
        theirs.append(100 * np.mean(answers == labels_of(test)))
    return {"Accuracy %": float(np.mean(ours)), "Softmax %": float(np.mean(theirs))}


def _in_micro(path: Path, test: Examples) -> Row:
    """How often the label is LiteRT's, and the arena used."""
    try:
        from tflite_micro.python.tflite_micro.runtime import Interpreter
    except ImportError:
        return {}
    interpreter, file, same = (
        Interpreter.from_file(str(path), arena_size=1 << 22),
        Classifier(path),
        [],
    )
    for answer in file.explain(test):
        interpreter.set_input(answer.input[None], 0)
        interpreter.invoke()
        same.append(file.classes[int(interpreter.get_output(0)[0])] == answer.label)
    printed: list[bytes] = []
    with quiet.diverted(2, printed.append):
        interpreter.print_allocations()
    arena = int(re.findall(rb"allocation total (\d+)", b"".join(printed))[0])
    return {"Same in tflite-micro %": 100 * float(np.mean(same)), "Arena kB": arena / 1000}
