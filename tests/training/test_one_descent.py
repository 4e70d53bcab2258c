"""NumPy, Numba, TensorFlow and LiteRT each descend the same trees, among many exact ties."""

import keras
import numpy as np
import pytest

import tfboundary as tfb
from tfboundary import neighbors
from tfboundary.classifier.base import engine_of
from tfboundary.runtime import Classifier

ESTIMATORS = {
    "tree": neighbors.BoundaryTreeClassifier(),
    # Two equal weights sum exactly, so a tie is a tie in every precision.
    "forest": neighbors.BoundaryForestClassifier(2, max_children=None, random_state=0),
}


@pytest.mark.parametrize("index", ESTIMATORS)
def test_every_runtime_stops_and_breaks_ties_alike(index, tmp_path):
    random = np.random.default_rng(0)
    x, y = random.integers(0, 5, (150, 2)).astype("f4"), random.integers(0, 4, 150)
    queries = random.integers(0, 9, (300, 2)).astype("f4") / 2
    encoder = keras.Sequential([keras.Input((2,)), keras.layers.Rescaling(2.0)])
    model = tfb.BoundaryModel(encoder, index=index, selection="online", trees=2, seed=0)
    model.select_examples(x, y)
    tfb.export_tflite(model, tmp_path / "model.tflite")
    estimator = ESTIMATORS[index].fit(2 * x, y)

    store = engine_of(model).store
    links, ends = store.links, []
    for tree, root in enumerate(links.roots):
        stops = links.descend(store.embeddings, 2 * queries, root)
        paths = [store.ids[links.path(stop)].tolist() for stop in stops]
        assert paths == [path.tolist() for path in estimator.paths(2 * queries, tree)]
        ends.append(links.examples[stops])
    probabilities = estimator.predict_proba(2 * queries)
    assert (np.diff(np.sort(probabilities)[:, -2:]) < 1e-9).sum() > 20
    for classifier in (model, Classifier(tmp_path / "model.tflite")):
        votes = engine_of(classifier).poll(queries)[1]
        if index == "tree":
            assert votes.stops.tolist() == stops.tolist()
        else:
            assert np.sort(votes.voters).tolist() == np.sort(np.transpose(ends)).tolist()
        assert store.classes[votes.winners].tolist() == estimator.predict(2 * queries).tolist()
        np.testing.assert_allclose(classifier.predict(queries, verbose=0), probabilities, atol=1e-5)
