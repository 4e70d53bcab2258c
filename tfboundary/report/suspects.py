"""Finds training rows whose label is probably wrong.

Asking the model is not enough: a wrong label may be stored, and so answer for its own row, and
an encoder that trains for long learns to put such a row among the class that it claims. So each
row is judged by other training rows, both in the embedding and in the raw inputs, which no
training has touched.
"""

import dataclasses

import numpy as np

from tfboundary.classifier.base import ExampleClassifier
from tfboundary.data.examples import Examples, Rows, chunks
from tfboundary.report.cards import Case, Illustrator, row_card
from tfboundary.store.store import Store, input_digest

_MAX_CASES, _MAX_MORE_STORED = 24, 12
# Doubt is near 2 for a plainly wrong label, and near 1 for one that the encoder has memorised.
_LEAST_DOUBT = 0.7
_NEIGHBORS, _AMPLE_SKILL = 10, 0.4
# Rows are compared with a sample of this size, so the work grows in step with their number.
_JURY = 8000
_MAX_FEATURES, _COMPONENTS = 1024, 48


@dataclasses.dataclass(frozen=True)
class Suspect:
    """A row, the nearest row of the class that it resembles, and a typical one of its own."""

    row: int
    lookalike: int
    classmate: int
    evidence: str


@dataclasses.dataclass(frozen=True)
class Suspects:
    cases: list[Case]
    found: int
    searched: int


@dataclasses.dataclass(frozen=True)
class _View:
    """Each row's [n, k] nearest jurors in one space, and their shares of the vote on it."""

    jurors: np.ndarray
    shares: np.ndarray


def suspect_cases(
    classifier: ExampleClassifier, training: Examples, store: Store, illustrator: Illustrator
) -> Suspects:
    """The most doubtful rows, and then any less doubtful ones that are stored."""
    labels = training.labels
    assert labels is not None
    suspects, found = find_suspects(training, classifier.embed(training), 10 * _MAX_CASES)
    # An id need not be a row number, so a stored row is known by its input or its source.
    stored = {
        (e.source if e.input is None else input_digest(e.input), str(e.label)): e.id
        for e in store.examples
        if e.input is not None or e.source is not None
    }
    cases: list[Case] = []
    for suspect in suspects:
        row, lookalike = suspect.row, suspect.lookalike
        card = row_card("Labelled", training, row, labels[row], "bad")
        keys = [(m, str(card.label)) for m in (input_digest(np.asarray(card.content)), card.source)]
        flag = next((f"stored as #{stored[key]}" for key in keys if key in stored), None)
        if len(cases) < _MAX_CASES + (_MAX_MORE_STORED if flag else 0):
            cards = [
                card,
                row_card("Looks like", training, lookalike, labels[lookalike], "good"),
                row_card("Typical", training, suspect.classmate, labels[row]),
            ]
            cases.append(illustrator.case(cards, suspect.evidence, flag))
    return Suspects(cases, found, len(training))


def find_suspects(
    training: Examples, embeddings: np.ndarray, limit: int
) -> tuple[list[Suspect], int]:
    """The most doubtful rows, worst first, and how many are doubtful in all."""
    assert training.labels is not None
    classes = np.unique(training.labels, return_inverse=True)[1]
    jury = _jury(classes)
    if classes.max() == 0 or len(jury) < 3:
        return [], 0
    views = [_view(points, classes, jury) for points in (embeddings, _raw_points(training, jury))]
    margins, guesses = _margins(views, classes)
    doubts = margins + _surprise(views[1], classes)
    rows = np.flatnonzero(doubts > _LEAST_DOUBT)
    rows = rows[np.argsort(-doubts[rows], kind="stable")]
    suspects = []
    for row in rows[:limit].tolist():
        guess = guesses[row]
        view = max(views, key=lambda v: v.shares[row] @ (classes[v.jurors[row]] == guess))
        asked = view.jurors[row][view.shares[row] > 0]
        lookalike = asked[classes[asked] == guess][0]
        classmates = jury[(classes[jury] == classes[row]) & (jury != row)]
        offsets = embeddings[classmates] - np.median(embeddings[classmates], axis=0)
        trusted = np.lexsort((np.linalg.norm(offsets, axis=1), doubts[classmates] > 0))[0]
        evidence = f"{np.sum(classes[asked] != classes[row])} of {len(asked)} neighbours disagree"
        suspects.append(Suspect(row, int(lookalike), int(classmates[trusted]), evidence))
    return suspects, len(rows)


def _jury(classes: np.ndarray) -> np.ndarray:
    """A sample of the rows in which small classes are whole."""
    shuffled = np.random.default_rng(0).permutation(len(classes))
    grouped = shuffled[np.argsort(classes[shuffled], kind="stable")]
    ranks = np.arange(len(classes)) - np.searchsorted(classes[grouped], classes[grouped])
    return np.sort(grouped[np.argsort(ranks, kind="stable")[:_JURY]])


def _view(points: np.ndarray, classes: np.ndarray, jury: np.ndarray) -> _View:
    from sklearn.neighbors import NearestNeighbors

    count = min(_NEIGHBORS + 1, len(jury))
    index = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(points[jury])
    jurors = jury[index.kneighbors(points, return_distance=False)]
    is_other = jurors != np.arange(len(points))[:, None]
    # A row is asked for no more friends than its class could give it.
    classmates = np.bincount(classes[jury], minlength=classes.max() + 1)[classes] - 1
    asked = is_other & (is_other.cumsum(axis=1) <= np.minimum(classmates, _NEIGHBORS)[:, None])
    return _View(jurors, asked / asked.sum(axis=1, keepdims=True).clip(1))


def _margins(views: list[_View], classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, by how much its neighbours prefer another class to its own, and which."""
    named = classes[np.concatenate([view.jurors for view in views], axis=1)]
    # Useful views count alike, since an encoder that memorises would win a contest of skill.
    skills = np.clip([_skill(view, classes) for view in views], 1e-3, _AMPLE_SKILL)
    weights = skills / skills.sum()
    shares = np.concatenate([w * v.shares for w, v in zip(weights, views, strict=True)], axis=1)
    own = named == classes[:, None]
    support = np.stack([(shares * (named == each[:, None])).sum(axis=1) for each in named.T], 1)
    support[own] = 0
    guesses = named[np.arange(len(named)), support.argmax(axis=1)]
    return support.max(axis=1) - (shares * own).sum(axis=1), guesses


def _skill(view: _View, classes: np.ndarray) -> float:
    """How far the neighbours' agreement with the labels is above chance."""
    named = classes[view.jurors]
    agreement = (view.shares * (named == classes[:, None])).sum() / len(classes)
    chance = np.bincount(named.ravel(), view.shares.ravel(), classes.max() + 1)[classes].mean()
    return float(agreement - chance / len(classes))


def _surprise(view: _View, classes: np.ndarray) -> np.ndarray:
    """For each row, the share of its neighbours whose class seldom lies beside its own.

    A shirt among T-shirts is common, and a shirt among boots is not. Where the view mixes all
    the classes, as raw photos may, nothing is a surprise.
    """
    ours, theirs = np.broadcast_arrays(classes[:, None], classes[view.jurors])
    pairs = np.minimum(ours, theirs) * (classes.max() + 1) + np.maximum(ours, theirs)
    groups = np.unique(pairs.ravel(), return_inverse=True)[1]
    meetings = np.bincount(groups, view.shares.ravel())[groups].reshape(pairs.shape)
    at_home = np.bincount(classes, (view.shares * (ours == theirs)).sum(axis=1))[ours]
    rarity = 1 - meetings / np.maximum(2 * at_home, 1e-9)
    return (view.shares * rarity.clip(0) * (ours != theirs)).sum(axis=1)


def _raw_points(training: Examples, jury: np.ndarray) -> np.ndarray:
    """The inputs' main components, with a table's columns on one scale."""
    spec = training.spec
    sample = np.concatenate([_features(chunk) for chunk in chunks(training.take(jury).inputs)])
    masked = np.ma.masked_invalid(sample)
    center = masked.mean(axis=0).filled(0)
    spread = masked.std(axis=0).filled(0) if len(spec.shape) == 1 else masked.std()
    spread = np.where(spread > 0, spread, 1)

    def scaled(features: np.ndarray) -> np.ndarray:
        return np.nan_to_num((features - center) / spread, posinf=0, neginf=0)

    sample = scaled(sample)
    basis = np.linalg.eigh(sample.T @ sample)[1][:, -_COMPONENTS:]
    return np.concatenate([scaled(_features(c)) @ basis for c in chunks(training.inputs)])


def _features(inputs: Rows) -> np.ndarray:
    """Flat rows, with large inputs averaged down."""
    values = np.asarray(inputs)
    while values[0].size > _MAX_FEATURES:
        axis = 1 + int(np.argmax(values.shape[1:]))
        pairs = np.moveaxis(values, axis, 0)
        values = np.moveaxis(np.add(pairs[:-1:2], pairs[1::2], dtype="f4") / 2, 0, axis)
    return values.reshape(len(values), -1).astype(np.float64)
