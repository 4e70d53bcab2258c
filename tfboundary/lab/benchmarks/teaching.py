"""Classes that are taught, beside training again and beside other ways to learn on fixed features.

Half of the classes are trained. The others then get more and more examples, drawn at random.
"""

import contextlib
import dataclasses
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import keras
import numpy as np
from ai_edge_litert.interpreter import Interpreter
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import pairwise_distances_argmin

from tfboundary.auditing.bursts import bursts
from tfboundary.classifier.evaluation import Evaluation
from tfboundary.data import Examples, InputSpec
from tfboundary.data.split import stratified_folds
from tfboundary.encoders.frozen import Frozen, part_scales
from tfboundary.errors import BoundaryError
from tfboundary.export import export_tflite
from tfboundary.lab.benchmarks.inputs import Inputs, Row, labels_of
from tfboundary.recipes import choices, recipe
from tfboundary.recipes.settings import Settings
from tfboundary.runtime import Classifier
from tfboundary.store.centres import Centres, spectrum
from tfboundary.training.feeding.arrays import ArrayFeed
from tfboundary.training.model import BoundaryModel

_COUNTS, _INVERSE_PENALTIES = (1, 2, 5, 20, 50, 200), np.geomspace(1e-3, 10, 5)
_SHRINKAGES, _STORED, _TURNS = np.geomspace(0.01, 10, 7), 300, 30

Train = Callable[[Examples], BoundaryModel]


@contextlib.contextmanager
def on_features(inputs: Inputs) -> Iterator[tuple[Inputs, Train]]:
    """The inputs as their frozen features, which are computed once, and `train` for such rows."""
    encoder, _, architecture = choices.choose(inputs.train, inputs.settings)
    if not isinstance(architecture, Frozen):
        raise BoundaryError(f"This needs a frozen encoder, not {architecture.name}.")

    def features(examples: Examples) -> np.ndarray:
        feed = ArrayFeed.of(dataclasses.replace(examples, labels=np.zeros(len(examples), int)))
        pool = feed.with_features(encoder).pool
        return np.asarray((pool.examples.inputs if pool.features is None else pool.features)[:])

    train = features(inputs.train)
    scales = part_scales(train, architecture.part_widths()) * train.shape[1] ** 0.5
    spec = InputSpec.of(train.shape[1:], np.float32)
    groups = bursts(train * scales / len(scales) ** 0.5, labels_of(inputs.train), None)[0]
    scaled = dataclasses.replace(
        inputs,
        train=Examples(train * scales, inputs.train.labels, spec, groups=groups),
        test=Examples(features(inputs.test) * scales, inputs.test.labels, spec),
        unrelated=inputs.unrelated and Examples(features(inputs.unrelated) * scales, None, spec),
    )
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/identity.keras"
        keras.Sequential([keras.Input(spec.shape), keras.layers.Identity()]).save(path)
        settings = Settings(encoder=path, seed=inputs.settings.seed)
        yield scaled, lambda examples: recipe.train(examples, settings).model


def curves(inputs: Inputs) -> Iterator[Row]:
    """Mean recalls in percent, over `seeds` draws of the classes and their examples."""
    with on_features(inputs) as (inputs, fit):
        draws = [list(_drawn(inputs, fit, seed)) for seed in range(inputs.seeds)]
    for rows in zip(*draws, strict=False):
        figures = [name for name, value in rows[0].items() if isinstance(value, float)]
        yield rows[0] | {name: float(np.mean([row[name] for row in rows])) for name in figures}


def corrections(inputs: Inputs) -> Iterator[Row]:
    """Teaches the wrong answers on half of the test rows, and scores both halves."""
    with on_features(inputs) as (inputs, fit):
        model, test = fit(inputs.train), inputs.test
    before = Evaluation.of(model, test).right
    for seed in range(inputs.seeds):
        is_seen = np.random.default_rng(seed).permutation(len(test)) % 2 == 0
        wrong = np.flatnonzero(is_seen & ~before)
        ids = model.enroll(test.take(wrong)) if len(wrong) else []
        after = Evaluation.of(model, test).right
        model.forget(ids=ids)
        yield {
            "Corrections": len(wrong),
            "That hold": int(after[wrong].sum()),
            "Other half before %": 100 * float(before[~is_seen].mean()),
            "After %": 100 * float(after[~is_seen].mean()),
        }


def costs(inputs: Inputs) -> Iterator[Row]:
    """CPU times on one thread, in a quantised file that has been taught test rows up to 300."""
    model = inputs.trained().model
    count = min(_STORED - len(model.examples), len(inputs.test) - _TURNS)
    rows = np.random.default_rng(0).permutation(len(inputs.test))
    queries, taught = inputs.test.take(rows[:_TURNS]), inputs.test.take(rows[_TURNS:][:count])
    with tempfile.TemporaryDirectory() as folder:
        for capacity in None, _STORED + _TURNS:
            path = Path(folder, f"{capacity}.tflite")
            size = export_tflite(model, path, quantize="dynamic", capacity=capacity).bytes
            (file := Classifier(path)).enroll(taught)
            file.save(path)
            run = Interpreter(str(path), num_threads=1).get_signature_runner
            calls = {
                "Encoder ms": lambda x, run=run: run("embed")(inputs=x),
                "Answer ms": lambda x, run=run: run("classify")(inputs=x),
                "Enrolment ms": lambda x, file=file: file.enroll(x, model.classes[:1]),
            }
            if capacity:
                calls["Enrolment ms"] = lambda x, run=run: run("enroll")(
                    inputs=x, label=np.zeros(1, np.int32)
                )
            times = [[_ms(call, x[None]) for call in calls.values()] for x in queries.inputs[:]]
            yield {
                "Capacity": capacity or 0,
                "MB as trained": size / 1e6,
                **dict(zip(calls, np.median(times, axis=0).tolist(), strict=True)),
            }


def tuned_logistic(train: Examples) -> LogisticRegression:
    """With balanced classes, and a penalty that is chosen on folds which keep any groups whole."""
    x, labels = train.inputs[:], labels_of(train)
    search = LogisticRegressionCV(
        Cs=_INVERSE_PENALTIES,
        cv=stratified_folds(labels, 5, 0, train.groups),
        class_weight="balanced",
        scoring="accuracy",
    )
    penalty = np.ravel(search.fit(x, labels).C_)[0]
    return LogisticRegression(C=penalty, class_weight="balanced", max_iter=1000).fit(x, labels)


def _drawn(inputs: Inputs, fit: Train, seed: int) -> Iterator[Row]:
    random, labels, test = np.random.default_rng(seed), labels_of(inputs.train), inputs.test
    classes = random.permutation(np.unique(labels))
    new = classes[: len(classes) // 2]
    base = inputs.train.take(old_rows := np.flatnonzero(~np.isin(labels, new)))
    offered = [random.permutation(np.flatnonzero(labels == each)) for each in new]
    model, logistic, shrinkage = fit(base), tuned_logistic(base), _tuned_shrinkage(base)

    def row(method: str, count: int, right: np.ndarray) -> Row:
        names, places = np.unique(labels_of(test), return_inverse=True)
        recalls, is_new = (
            100 * np.bincount(places, right) / np.bincount(places),
            np.isin(names, new),
        )
        return {
            "Examples": count,
            "Method": method,
            "Old %": float(recalls[~is_new].mean()),
            "New %": float(recalls[is_new].mean()),
            "All %": float(recalls.mean()),
        }

    for count in (count for count in _COUNTS if count <= np.median(list(map(len, offered)))):
        shots = np.concatenate([rows[:count] for rows in offered])
        both, x = inputs.train.take(np.r_[old_rows, shots]), test.inputs[:]
        ids = model.enroll(inputs.train.take(shots))
        scores = Evaluation.of(model, test)
        accepted = ~scores.store.rule.is_beyond(scores.votes.nearest_distances)
        ours = row("Taught", count, scores.right) | {
            "New accepted %": 100 * float(accepted[np.isin(labels_of(test), new)].mean()),
            "ECE %": 100 * scores.calibration_error,
        }
        if inputs.unrelated:
            flags = [each.unknown for each in model.explain(inputs.unrelated)]
            ours["Unrelated flagged %"] = 100 * float(np.mean(flags))
        yield ours
        model.forget(ids=ids)
        yield row("Trained again", count, Evaluation.of(fit(both), test).right)
        for method, answers in {
            "Nearest class mean": _discriminated(both, x, [np.inf])[0],
            "Streaming LDA": _discriminated(both, x, [shrinkage])[0],
            "Logistic regression": logistic.fit(both.inputs[:], both.labels).predict(x),
        }.items():
            yield row(method, count, answers == test.labels)


def _discriminated(train: Examples, x: np.ndarray, shrinkages: list[float]) -> list[np.ndarray]:
    """Streaming LDA's answers: running means and one running covariance, with a shrinkage."""
    names, classes = np.unique(labels_of(train), return_inverse=True)
    means = Centres.of(rows := train.inputs[:], classes, len(names), 0).means
    variances, axes = spectrum(rows - means[classes])
    answers = []
    for shrinkage in shrinkages:
        cuts = 1 - (1 + variances / len(rows) / shrinkage) ** -0.5
        queries, centres = (each - (each @ axes.T * cuts) @ axes for each in (x, means))
        answers.append(names[pairwise_distances_argmin(queries, centres)])
    return answers


def _tuned_shrinkage(train: Examples) -> float:
    labels, hits = labels_of(train), np.zeros(len(_SHRINKAGES))
    for kept, held in stratified_folds(labels, 5, 0, train.groups):
        tries = _discriminated(train.take(kept), train.inputs[held], _SHRINKAGES.tolist())
        hits += [np.sum(answers == labels[held]) for answers in tries]
    return float(_SHRINKAGES[hits.argmax()])


def _ms(call: Callable[[np.ndarray], object], x: np.ndarray) -> float:
    started = time.process_time()
    call(x)
    return 1e3 * (time.process_time() - started)
