"""A flat map of a sample of the embedding, with the stored examples marked."""

import dataclasses

import numpy as np

from tfboundary.classifier.engine import EmbeddingsOf
from tfboundary.classifier.evaluation import Evaluation
from tfboundary.data.labels import Label
from tfboundary.store.store import StoredExample

SIZE = 640
_MAX_ROWS, _MAX_STORED, _COLORS = 1200, 200, 12
_FEWEST_FOR_TSNE = 30


@dataclasses.dataclass(frozen=True)
class Layer:
    """One class's rows and stored examples, in the view box's units."""

    label: Label
    dots: list[list[int]]
    marks: list[tuple[list[int], StoredExample]]


@dataclasses.dataclass(frozen=True)
class EmbeddingMap:
    method: str
    layers: list[Layer]
    rows: int
    stored: int


def embedding_map(embeddings_of: EmbeddingsOf, evaluation: Evaluation) -> EmbeddingMap:
    """Maps the classes with most mistakes, if there are more classes than colours."""
    store, truth = evaluation.store, evaluation.truth
    known_mistakes = ~evaluation.right & (truth >= 0)
    involved = np.concatenate([truth[known_mistakes], evaluation.votes.winners[known_mistakes]])
    trouble = np.bincount(involved, minlength=len(store.classes))
    tested = np.bincount(truth[truth >= 0], minlength=len(store.classes))
    classes = np.sort(np.lexsort((-tested, -trouble))[:_COLORS])
    rows = np.flatnonzero(np.isin(truth, classes))
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:_MAX_ROWS])
    busiest = np.argsort(-np.bincount(evaluation.deciders, minlength=len(store)), kind="stable")
    places = busiest[np.isin(store.class_indices[busiest], classes)][:_MAX_STORED]
    embeddings = store.embeddings[places]
    if len(rows):
        embeddings = np.concatenate([embeddings, embeddings_of(rows)])
    method, points = _flattened(embeddings.astype(np.float64))
    points = points - (points.min(axis=0) + points.max(axis=0)) / 2
    points = np.rint(SIZE * (0.5 + 0.47 * points / (np.abs(points).max() or 1))).astype(int)
    marks, dots = points[: len(places)], points[len(places) :]
    layers = [
        Layer(
            store.classes[each],
            dots[truth[rows] == each].tolist(),
            [
                (marks[at].tolist(), store.examples[places[at]])
                for at in np.flatnonzero(store.class_indices[places] == each)
            ],
        )
        for each in classes
        if store.classes[each] is not None
    ]
    return EmbeddingMap(method, layers, len(rows), len(places))


def _flattened(embeddings: np.ndarray) -> tuple[str, np.ndarray]:
    left, sizes, _ = np.linalg.svd(embeddings - embeddings.mean(axis=0), full_matrices=False)
    components = np.pad((left * sizes)[:, :50], ((0, 0), (0, 1)))
    if len(sizes) <= 2 or len(np.unique(embeddings, axis=0)) < _FEWEST_FOR_TSNE:
        return "PCA", components[:, :2]
    from sklearn.manifold import TSNE
    from threadpoolctl import threadpool_limits

    components /= components[:, 0].std()
    jitter = np.random.default_rng(0).normal(0, 1e-7, (len(components), 2))
    start = 1e-4 * components[:, :2] + jitter
    perplexity = min(30, len(components) / 4)
    tsne = TSNE(perplexity=perplexity, init=start, max_iter=400, angle=0.7, random_state=0)
    # Its threads meet at every step, which on a busy machine is many times slower than one thread.
    with threadpool_limits(1):
        return "t-SNE", tsne.fit_transform(components)
