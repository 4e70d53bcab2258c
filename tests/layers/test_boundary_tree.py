"""The DBT loss against a hand-worked tree, the published formula and a per-row oracle."""

import numpy as np
import pytest
import tensorflow as tf
from scipy.optimize import approx_fprime
from scipy.special import log_softmax, logsumexp

from tfboundary.layers import DifferentiableBoundaryTree


def path_to(query, points, parents):
    """Each step's choices and the node chosen, the last step being the one that stays."""
    node, steps = 0, []
    while True:
        choices = [node, *(child for child, parent in enumerate(parents) if parent == node)]
        nearest = min(choices, key=lambda each: np.sum((points[each] - query) ** 2))
        steps.append((choices, nearest))
        if nearest == node:
            return steps
        node = nearest


def naive_tree(points, labels):
    parents = [-1]
    for point, label in zip(points[1:], labels[1:], strict=True):
        stop = path_to(point, points, parents)[-1][1]
        parents.append(-2 if labels[stop] == label else stop)
    return parents


def published_loss(query, label, points, labels, parents, sigma):
    """With the path term, and normalised over the classes. None if the class has no voter."""
    steps = path_to(query, points, parents)
    *before, (last, _) = steps[:-1] or steps

    def log_probabilities(choices):
        return log_softmax(-np.linalg.norm(points[choices] - query, axis=1) / sigma)

    path = sum(log_probabilities(choices)[choices.index(chosen)] for choices, chosen in before)
    scores = {
        each: path + logsumexp(log_probabilities(last)[labels[last] == each])
        for each in set(labels[last])
    }
    loss = logsumexp(list(scores.values())) - scores[label] if label in scores else None
    return loss, path


def test_a_hand_worked_tree():
    # 0 is the root. 10 and -10 hang below it, 14 below 10, and 1 is left out.
    points = np.array([[0.0], [10], [-10], [14], [1], [13], [6], [2], [15]], np.float32)
    labels = np.array([0, 1, 2, 0, 0, 1, 1, 0, 2])
    layer = DifferentiableBoundaryTree(boundary_size=5, sigma=2)
    assert layer.grow(points, labels).numpy().tolist() == [-1, 0, 0, 1, -2]
    expected = [
        np.log(1 + np.exp((3 - 1) / 2)),  # Stops at 14, so 10 and 14 vote.
        np.log(1 + np.exp((4 - 6) / 2) + np.exp((4 - 16) / 2)),  # Stops at 10: 0, 10 and -10.
        np.log(1 + np.exp((2 - 8) / 2) + np.exp((2 - 12) / 2)),  # Stays at the root.
    ]
    vote = layer.vote(points, labels)
    np.testing.assert_allclose(vote.losses[5:8], expected, rtol=1e-4)
    # The last query stops at 14 too, where its class has no voter.
    assert vote.counted.numpy().tolist() == [0, 0, 0, 0, 0, 1, 1, 1, 0]
    assert float(layer(points, labels)) == pytest.approx(np.mean(expected), rel=1e-4)


@pytest.mark.parametrize("jit_compile", [False, True])
def test_the_tree_is_the_sequential_one_even_with_ties(jit_compile):
    grow = tf.function(DifferentiableBoundaryTree(boundary_size=40).grow, jit_compile=jit_compile)
    for seed in range(40):
        random = np.random.default_rng(seed)
        points = random.integers(0, 2 + seed % 9, (41, 2)).astype(np.float32)
        labels = random.integers(0, 2 + seed % 4, 41)
        assert grow(points, labels).numpy().tolist() == naive_tree(points[:40], labels[:40])


def test_the_loss_is_the_published_formula_whose_path_term_cancels():
    random = np.random.default_rng(0)
    points, labels = random.normal(size=(120, 3)).astype(np.float32), random.integers(0, 4, 120)
    vote = DifferentiableBoundaryTree(boundary_size=60, sigma=0.7).vote(points, labels)
    parents = naive_tree(points[:60], labels[:60])
    losses, paths = zip(
        *(
            published_loss(points[r], labels[r], points, labels, parents, 0.7)
            for r in range(60, 120)
        ),
        strict=True,
    )
    assert min(paths) < -1 and None in losses
    assert vote.counted.numpy()[60:].tolist() == [loss is not None for loss in losses]
    np.testing.assert_allclose(vote.losses[60:], [loss or 0 for loss in losses], atol=1e-4)


def gradient(layer, points, labels):
    points = tf.constant(points)
    with tf.GradientTape() as tape:
        tape.watch(points)
        loss = layer(points, labels)
    return tf.convert_to_tensor(tape.gradient(loss, points)).numpy()


def test_the_gradient_is_the_published_formula_s_and_v1_keeps_only_the_queries_part():
    random = np.random.default_rng(1)
    points, labels = random.normal(size=(40, 2)).astype(np.float32), random.integers(0, 3, 40)
    parents = naive_tree(points[:20], labels[:20])

    def mean_loss(flat):
        moved = flat.reshape(points.shape)
        each = [
            published_loss(moved[r], labels[r], moved, labels, parents, 1) for r in range(20, 40)
        ]
        return np.mean([loss for loss, _ in each if loss is not None])

    slopes = approx_fprime(points.astype(float).ravel(), mean_loss).reshape(points.shape)
    v1, v2 = (DifferentiableBoundaryTree(20, node_gradients=both) for both in (False, True))
    assert np.abs(slopes[:20]).max() > 0.01
    np.testing.assert_allclose(gradient(v2, points, labels), slopes, atol=1e-4)
    slopes[:20] = 0
    np.testing.assert_allclose(gradient(v1, points, labels), slopes, atol=1e-4)


@pytest.mark.parametrize("query_all", [False, True])
@pytest.mark.parametrize("scale", [0, 1, 1e30])
@pytest.mark.parametrize("labels", [[0] * 6, list(range(6)), [0, 1, 0, 2, 2, 1]])
def test_awkward_batches_stay_finite(query_all, scale, labels):
    points = scale * np.random.default_rng(0).normal(size=(6, 3)).astype(np.float32)
    layer = DifferentiableBoundaryTree(squared=True, query_all=query_all)
    assert np.isfinite(float(layer(points, np.array(labels))))
    assert np.isfinite(gradient(layer, points, np.array(labels))).all()
