"""Rows like a network's embeddings, and the centre rule worked out the slow way."""

import numpy as np

import tfboundary as tfb
from tfboundary.classifier.base import engine_of

WIDTH, CAPACITY = 160, 40
TRAINED = ["ash", "birch", "cedar", "damson"]


def _drawn(name, *shape):
    return np.random.default_rng(list(name.encode())).normal(size=shape)


def vectors(count, classes, seed=0, noise=2.2):
    """A class such as "elm/red" is like its family, and varies most along the family's own axes."""
    labels, random = np.resize(classes, count), np.random.default_rng(seed)
    rows = random.normal(0, noise, (count, WIDTH))
    for row, label in zip(rows, labels, strict=True):
        family = label.split("/")[0]
        row += _drawn(family, WIDTH) + random.normal(size=3) @ _drawn(family + "axes", 3, WIDTH)
        row += 0.7 * _drawn(label, WIDTH) * (label != family)
    return rows.astype(np.float32), labels


def examples(*arguments, **options):
    spec = tfb.data.InputSpec.of((WIDTH,), "float32")
    return tfb.data.Examples(*vectors(*arguments, **options), spec)


def answers(model, x):
    return np.array([answer.label for answer in model.explain(x)])


def oracle(model, x):
    """[n, classes] probabilities and [n] nearest distances, as docs/method.md states them."""
    with engine_of(model).using_store() as store:
        trained, rule, count = store.centres, store.rule, len(store.classes)
    stored = [(e, model.classes.tolist().index(e.label)) for e in model.examples]
    taught = [(e.embedding.astype(float), c) for e, c in stored if e.enrolled]
    spread, ridge = trained.spread, 300 * trained.spread / (width := trained.means.shape[1])

    lengths = [trained.length ** ((1 - 1 / max(n, 1)) ** 2) for n in trained.counts]
    means = trained.means * np.c_[lengths]

    def fitted(taught):
        rows = [(*each, 1) for each in taught] + [
            *zip(means, range(count), trained.counts, strict=True)
        ]
        sizes = np.array([sum(w for _, own, w in rows if own == c) for c in range(count)])
        sums = [sum(w * z.astype(float) for z, own, w in rows if own == c) for c in range(count)]
        centres = np.array(sums) / np.maximum(sizes, 1)[:, None]
        scatter = sum(w * np.outer(z - centres[c], z - centres[c]) for z, c, w in rows)
        metric = np.linalg.inv(np.eye(width) + scatter / ridge)
        return centres, sizes, lambda gap: np.trace(np.atleast_2d(gap @ metric @ gap.T))

    left_out = [[] for _ in range(count)]
    for n, (z, c) in enumerate(taught):
        centres, sizes, square = fitted(taught[:n] + taught[n + 1 :])
        left_out[c] += [square(z - centres[c]) * sizes[c] / (sizes[c] + 1)] if sizes[c] else []
    centres, sizes, square = fitted(taught)
    gaps = np.array([lengths[c] * e.embedding - centres[c] for e, c in stored if not e.enrolled])
    spread *= ((square(gaps) + spread) / (np.square(gaps).sum() + spread)) ** (4 / 3)
    pooled = np.mean([spread, *(each for own in left_out for each in own)])
    spreads = [
        max(
            spread * (0.75 + 0.4 / max(sizes[c], 1)),
            np.mean([*([spread] * trained.counts[c] or [pooled] * 8), *left_out[c]]),
        )
        for c in range(count)
    ]

    probabilities, nearest = [], []
    for query in model.embed(x).astype(float):
        distances = np.full(count, np.inf)
        for example, c in stored:
            widening = square(query - centres[c]) * sizes[c] / (sizes[c] + 1)
            point = example.embedding * (1 if example.enrolled else lengths[c])
            own = square(query - point)
            own -= 31 / 32 * max(own - square(query - centres[c]), 0)
            distance = np.sqrt(widening**0.75 * own**0.25)
            distances[c] = min(distances[c], distance)
        best, least = distances.argmin(), distances.min()
        lags = (distances - least) * sizes[best] / (sizes[best] + 8) / np.sqrt(spreads[best])
        weights = np.exp(-lags / rule.temperature) * (lags <= np.sort(lags)[min(5, count) - 1])
        probabilities.append(weights / weights.sum())
        nearest.append(least / np.sqrt(spreads[best]))
    return np.array(probabilities), np.array(nearest)
