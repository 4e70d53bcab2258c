"""One-shot error on classes that the encoder has never seen."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from tfboundary import data
from tfboundary.data import Examples
from tfboundary.data.examples import chunks
from tfboundary.encoders import invented_classes
from tfboundary.encoders.augmentation import SHAPES, vary_pictures
from tfboundary.errors import DataError
from tfboundary.lab.benchmarks.inputs import Inputs, Row, labels_of, softmax_twin
from tfboundary.recipes import recipe
from tfboundary.training.feeding.arrays import ArrayFeed
from tfboundary.training.softmax import SoftmaxNetwork

_WAYS, _EPISODES = 20, 500


def one_shot(inputs: Inputs) -> Iterator[Row]:
    """Error within each family of unseen classes, beside an encoder trained under a softmax.

    A family is the folder above a class's own, such as an alphabet. An episode stores one example
    of each of 20 of its classes, or of all if it has fewer, and asks for another of each.
    """
    seen = {_family(label) for label in labels_of(inputs.train)} - {""}
    labels = labels_of(inputs.test)
    families = np.array([_family(label) for label in labels])
    unseen = ~np.isin(families, list(seen)) & ~np.isin(labels, labels_of(inputs.train))
    if not unseen.any():
        raise DataError("Every class of the test data, or its family, is in the training data.")
    trained = inputs.trained()
    baseline = _softmax_over_turns(trained).encoder
    x = data.prepare(inputs.test, trained.model.spec).inputs
    ours = trained.model.embed(inputs.test)
    theirs = np.concatenate([baseline.predict_on_batch(chunk) for chunk in chunks(x)])
    embeddings = {
        "Error %": ours,
        "Softmax error %": theirs,
        "Softmax, by cosine, error %": theirs / np.linalg.norm(theirs, axis=1, keepdims=True),
    }
    errors = []
    for family in np.unique(families[unseen]):
        rows = unseen & (families == family)
        errors.append({name: _error(e[rows], labels[rows]) for name, e in embeddings.items()})
        yield {"Family": str(family), **errors[-1]}
    yield {"Family": "mean", **{n: float(np.mean([e[n] for e in errors])) for n in embeddings}}


def _family(label: object) -> str:
    return "".join(str(label).split("/")[-2:-1])


def _error(embeddings: np.ndarray, labels: np.ndarray) -> float:
    random, wrong = np.random.default_rng(0), []
    classes = [rows for c in np.unique(labels) if len(rows := np.flatnonzero(labels == c)) > 1]
    for _ in range(_EPISODES):
        chosen = random.permutation(len(classes))[:_WAYS]
        stored, asked = np.transpose([random.choice(classes[c], 2, replace=False) for c in chosen])
        distances = np.linalg.norm(embeddings[asked, None] - embeddings[stored], axis=2)
        wrong.append(distances.argmin(axis=1) != np.arange(len(chosen)))
    return 100 * float(np.mean(wrong))


def _softmax_over_turns(trained: recipe.Trained) -> SoftmaxNetwork:
    """The same rows, variations and number of steps, in the form that a softmax can use.

    A softmax needs a fixed list of classes, so each turn is one and is bent once, not each batch.
    """
    examples, settings = trained.training, trained.settings
    if not invented_classes.is_drawing(examples.spec):
        return softmax_twin(trained)
    turns = invented_classes.turn_count(examples.spec.shape)
    classes = np.unique(labels_of(examples), return_inverse=True)[1]
    pictures = np.concatenate(
        [invented_classes.turned(examples.inputs[:], turn) for turn in range(turns)]
    )
    classes = np.concatenate([classes * turns + turn for turn in range(turns)])
    pictures = invented_classes.bent(pictures, classes, np.random.default_rng(settings.seed))
    every = ArrayFeed.of(Examples(pictures, classes, examples.spec))
    every = dataclasses.replace(every, variation=vary_pictures(examples.spec, SHAPES))
    epochs = -(-(settings.epochs or 1) // turns)
    settings = settings.but(method="vnet", validation_split=0.0, epochs=epochs)
    return recipe.train(every, settings).model
