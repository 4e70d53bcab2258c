"""Text through the exported file, beside logistic regression and SetFit on the same network."""

import dataclasses
import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from sklearn.linear_model import LogisticRegressionCV

from tfboundary.data import Examples
from tfboundary.data.examples import chunks
from tfboundary.data.text.kind import Text
from tfboundary.encoders import sentences
from tfboundary.errors import BoundaryError
from tfboundary.export import export_tflite
from tfboundary.lab.benchmarks import setfit_rival
from tfboundary.lab.benchmarks.inputs import Inputs, Row, labels_of, percent
from tfboundary.layers.sentence_embedding import SentenceEmbedding
from tfboundary.litert.session import open_interpreter
from tfboundary.runtime import Classifier
from tfboundary.training.traced import Traced

_TAUGHT_SHARE, _TAUGHT_ROWS = 0.25, 10
_TIMED_TURNS, _TIMED_CALLS = 20, 5


class SetFit(NamedTuple):
    """A Python that has it, and how many pairs of each sort it makes of a text."""

    python: str
    rounds: int


def against_rivals(inputs: Inputs, setfit: SetFit | None) -> Iterator[Row]:
    """Times are of the CPU, from the network's files to a trained model."""
    if not Text.describes(inputs.train.spec):
        raise BoundaryError("This suite needs text.")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.tflite")
        seconds, name = _exported(inputs, path)
        yield {"Case": "Ours", **_scores(Classifier(path), inputs), "Training s": seconds}
        if not inputs.settings.fine_tune:
            started = time.process_time()
            layer = sentences.architecture_for(name, inputs.train, False, 0).layer
            yield _logistic(layer, inputs, started)
            yield _speed(layer, path, inputs.test)
            yield from _taught(inputs, path)
    if setfit:
        yield _setfit(setfit, name, inputs)


def _exported(inputs: Inputs, path: Path) -> tuple[float, str]:
    started = time.process_time()
    trained = inputs.trained()
    seconds = time.process_time() - started
    export_tflite(trained.model, path)
    return seconds, str(trained.settings.encoder)


def _scores(file: Classifier, inputs: Inputs, new: np.ndarray | None = None) -> Row:
    """Rows of the `new` classes, which the file lacks, are to be flagged."""
    answers, labels = file.explain(inputs.test), labels_of(inputs.test)
    is_right = np.array([answer.label for answer in answers]) == labels
    is_flagged = np.array([answer.unknown for answer in answers])
    is_known = ~np.isin(labels, [] if new is None else new)
    row: Row = {"Accuracy %": percent(is_right[is_known])}
    row["Accepted %"] = percent(~is_flagged[is_known])
    if new is not None:
        row["Flagged %"] = percent(is_flagged[~is_known])
    elif inputs.unrelated is not None:
        row["Flagged %"] = percent([each.unknown for each in file.explain(inputs.unrelated)])
    return row


def _taught(inputs: Inputs, path: Path) -> Iterator[Row]:
    labels, random = labels_of(inputs.train), np.random.default_rng(inputs.settings.seed)
    classes = random.permutation(np.unique(labels))
    new = classes[: max(1, round(_TAUGHT_SHARE * len(classes)))]
    of_new = inputs.test.take(np.isin(labels_of(inputs.test), new))
    on_new = dataclasses.replace(inputs, test=of_new, unrelated=None)
    yield {"Case": "A quarter of the classes, trained", **_scores(Classifier(path), on_new)}
    _exported(dataclasses.replace(inputs, train=inputs.train.take(~np.isin(labels, new))), path)
    file = Classifier(path)
    yield {"Case": "The others, with those left out", **_scores(file, inputs, new)}
    rows = [random.permutation(np.flatnonzero(labels == each))[:_TAUGHT_ROWS] for each in new]
    file.enroll(inputs.train.take(np.concatenate(rows)))
    yield {"Case": f"That quarter, taught from {_TAUGHT_ROWS}", **_scores(file, on_new)}
    yield {"Case": "All, after teaching", **_scores(file, inputs)}


def _logistic(layer: SentenceEmbedding, inputs: Inputs, started: float) -> Row:
    embed = Traced(layer)

    def features(examples: Examples) -> np.ndarray:
        return np.concatenate([embed(chunk) for chunk in chunks(examples.inputs)])

    model = LogisticRegressionCV(Cs=setfit_rival.INVERSE_PENALTIES, cv=3, max_iter=1000)
    model.fit(features(inputs.train), labels_of(inputs.train))
    seconds = time.process_time() - started
    is_right = model.predict(features(inputs.test)) == labels_of(inputs.test)
    return {"Case": "Logistic regression", "Accuracy %": percent(is_right), "Training s": seconds}


def _setfit(setfit: SetFit, encoder: str, inputs: Inputs) -> Row:
    job = {
        "encoder": encoder.removeprefix("hf://"),
        "rounds": setfit.rounds,
        "seed": inputs.settings.seed,
        "texts": inputs.train.inputs[:].tolist(),
        "labels": labels_of(inputs.train).tolist(),
        "queries": inputs.test.inputs[:].tolist(),
    }
    line = [setfit.python, "-P", setfit_rival.__file__]
    run = subprocess.run(line, input=json.dumps(job), capture_output=True, text=True)
    if run.returncode:
        raise BoundaryError(f"SetFit failed: {run.stderr[-500:]}")
    result = json.loads(run.stdout.splitlines()[-1])
    accuracy = percent(np.array(result["answers"]) == labels_of(inputs.test))
    name = f"SetFit, {setfit.rounds} rounds"
    return {"Case": name, "Accuracy %": accuracy, "Training s": result["seconds"]}


def _speed(layer: SentenceEmbedding, path: Path, test: Examples) -> Row:
    """A text of the median length, against the network alone, converted for just that length."""
    texts = sorted(test.inputs[:], key=len)
    text, (before, after) = texts[len(texts) // 2], layer.tokenizer.ends
    ids = np.array([[*before, *layer.tokenizer.encode(text), *after]], np.int32)
    network = tf.function(lambda window: layer.pooled(window), autograph=False)
    traced = network.get_concrete_function(tf.TensorSpec(ids.shape, "int32"))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced])
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    bare = open_interpreter(converter.convert())
    bare.set_tensor(bare.get_input_details()[0]["index"], ids)
    classify = open_interpreter(path.read_bytes()).get_signature_runner("classify")
    padded = layer.tokenizer.padded([text])
    ours, alone = _milliseconds(lambda: classify(inputs=padded), bare.invoke)
    return {
        "Case": f"The file, on {ids.size} tokens",
        "MB": path.stat().st_size / 1e6,
        "ms": ours,
        "Times the bare network": ours / alone,
    }


def _milliseconds(*jobs: Callable[[], object]) -> list[float]:
    """Of the CPU, in turns."""
    seconds = np.zeros((_TIMED_TURNS, len(jobs), _TIMED_CALLS))
    for place in np.ndindex(seconds.shape):
        started = time.process_time()
        jobs[place[1]]()
        seconds[place] = time.process_time() - started
    return (1000 * np.median(seconds, axis=(0, 2))).tolist()
