"""The vote of the rows that join every batch."""

import keras
import numpy as np
import pytest

import tfboundary as tfb
from tests.fakes import examples_of

# Each label's middle row is its medoid.
X = np.array([[0.0], [1.0], [2.0], [10.0], [12.0], [14.0]], "f4")
Y = np.array(["z", "z", "z", "a", "a", "a"])


def first_loss(prototypes, weights=None, power=1):
    scale = keras.layers.Dense(1, use_bias=False, kernel_initializer="ones")
    encoder = keras.Sequential([keras.Input((1,)), scale])
    options = {"prototypes": prototypes, "squared": power == 2, "sigma": 8**power}
    model = tfb.BoundaryModel(encoder, 2, **options)
    model.compile(keras.optimizers.SGD(0.0))
    order = [0, 3, 1, 4, 2, 5]
    weights = None if weights is None else weights[order]
    history = model.fit(X[order], Y[order], 6, shuffle=False, sample_weight=weights, verbose=0)
    return history.history["loss"][0]


def by_hand(low, high, power=1):
    lead = (abs(X[:, 0] - high) ** power - abs(X[:, 0] - low) ** power) * np.where(Y == "z", 1, -1)
    # The only boundary row of a class has no voter, and is no query.
    return np.log1p(np.exp(-lead / 8**power))[[1, 2, 4, 5]]


@pytest.mark.parametrize("power", [1, 2])
def test_the_term_is_the_cross_entropy_of_the_medoids_vote(power):
    added = first_loss(3, power=power) - first_loss(0, power=power)
    assert added == pytest.approx(3 * by_hand(1, 12, power).mean(), rel=1e-3)


def test_a_row_of_no_weight_is_no_prototype():
    weights = np.array([1, 1, 1, 0, 0, 1], "f4")
    expected = (by_hand(1, 14) * weights[[1, 2, 4, 5]]).mean()
    assert first_loss(1, weights) - first_loss(0, weights) == pytest.approx(expected, rel=1e-3)


def test_invented_classes_have_no_prototypes():
    drawings = examples_of(np.zeros((200, 28, 28), "u1"), np.arange(200) % 2)
    with pytest.raises(tfb.BoundaryError, match="invents classes"):
        tfb.train(drawings, preset="few_shot", prototypes=1, verbose=False)
