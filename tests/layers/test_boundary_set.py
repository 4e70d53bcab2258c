import keras
import numpy as np
import pytest
import scipy.stats
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from tfboundary.errors import BoundaryError
from tfboundary.layers import DifferentiableBoundarySet
from tfboundary.training.losses.nca import nca_losses
from tfboundary.training.losses.relevance import relevance_losses
from tfboundary.training.losses.smoothing import smoothing_losses

RANDOM = np.random.default_rng(0)


def sequential_rule(points, labels):
    kept = [0]
    for row in range(1, len(points)):
        nearest = min(kept, key=lambda other: np.sum((points[row] - points[other]) ** 2))
        if labels[nearest] != labels[row]:
            kept.append(row)
    return kept


def naive_loss(points, labels, size, sigma, squared, query_all, members=None):
    members = members or sequential_rule(points[:size], labels)
    losses = []
    for row in range(0 if query_all else size, len(points)):
        others = [member for member in members if member != row]
        if labels[row] in labels[others]:
            distances = np.linalg.norm(points[others] - points[row], axis=1) ** (1 + squared)
            weights = np.exp(-distances / sigma)
            losses.append(-np.log(weights[labels[others] == labels[row]].sum() / weights.sum()))
    return np.mean(losses)


def loss_and_gradient(layer, points, labels):
    points = tf.constant(points, tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(points)
        loss = layer(points, tf.constant(labels))
    return loss.numpy(), tf.convert_to_tensor(tape.gradient(loss, points)).numpy()


@tf.function(input_signature=[tf.TensorSpec([None, 2]), tf.TensorSpec([None], tf.int64)])
def members_of_first_half(points, labels):
    return DifferentiableBoundarySet(100).vote(points, labels).members


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(*[st.integers(0, 3)] * 3), min_size=1, max_size=40),
    st.sampled_from([(0, 1), (1e6, 1), (0, 2.0**100), (0, 2.0**-20)]),
)
def test_members_equal_the_sequential_rule_on_a_grid_full_of_ties(rows, placement):
    rows = np.array(rows)
    points, labels = placement[0] + placement[1] * rows[:, :2].astype(float), rows[:, 2]
    members = members_of_first_half(np.tile(points, (2, 1)).astype("f4"), np.tile(labels, 2))
    assert np.flatnonzero(members).tolist() == sequential_rule(points, labels)


def test_the_longest_chain_of_dependent_rows_is_exact_under_xla():
    # Whether each row is kept hangs on the one before it.
    points, labels = np.arange(61.0)[:, None], np.arange(61) // 2 % 2
    vote = tf.function(DifferentiableBoundarySet(60).vote, jit_compile=True)(points, labels)
    assert np.flatnonzero(vote.members).tolist() == sequential_rule(points[:60], labels)


@pytest.mark.parametrize("query_all", [False, True])
@pytest.mark.parametrize(("sigma", "squared"), [(1.0, False), (0.5, False), (6.0, True)])
def test_loss_and_gradient_match_a_naive_version(sigma, squared, query_all):
    points, labels = RANDOM.normal(size=(16, 3)), RANDOM.integers(0, 3, 16)
    options = (10, sigma, squared, query_all)
    loss, gradient = loss_and_gradient(DifferentiableBoundarySet(*options), points, labels)
    assert loss == pytest.approx(naive_loss(points, labels, *options), rel=1e-4)
    members = sequential_rule(points[:10], labels)
    for place in np.ndindex(points.shape):
        nudge = np.zeros_like(points)
        nudge[place] = 1e-6
        up, down = (naive_loss(points + s * nudge, labels, *options, members) for s in (1, -1))
        assert gradient[place] == pytest.approx((up - down) / 2e-6, abs=1e-4)
    assert np.abs(gradient[members]).sum() > 0 and np.abs(gradient[10:]).sum() > 0


AWKWARD = {
    "identical rows": (np.ones((12, 4)), np.arange(12) % 3),
    "absent class": (RANDOM.normal(size=(12, 4)), np.array([0, 1] * 4 + [2, 2, 0, 1])),
    "one class": (RANDOM.normal(size=(12, 4)), np.zeros(12, int)),
    "all different": (RANDOM.normal(size=(12, 4)), np.arange(12)),
    "short batch": (RANDOM.normal(size=(5, 4)), np.arange(5) % 2),
    "one row": (np.ones((1, 4)), np.zeros(1, int)),
    "large": (RANDOM.normal(size=(12, 4)) * 1e6, np.arange(12) % 3),
    "huge": (RANDOM.normal(size=(12, 4)) * 1e37, np.arange(12) % 3),
}


@pytest.mark.parametrize("squared", [False, True])
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_batches_stay_finite(case, squared):
    points, labels = tf.constant(AWKWARD[case][0], tf.float32), AWKWARD[case][1]
    with tf.GradientTape() as tape:
        tape.watch(points)
        vote = DifferentiableBoundarySet(8, squared=squared).vote(points, labels)
        terms = nca_losses(vote) + smoothing_losses(vote) + relevance_losses(vote, points)
        loss = vote.mean(vote.losses + terms)
    assert np.isfinite(loss) and loss >= -1e-6
    assert np.isfinite(tf.convert_to_tensor(tape.gradient(loss, points))).all()


def test_a_short_batch_is_split_in_half():
    points, labels = RANDOM.normal(size=(6, 2)), np.array([0, 1, 0, 1, 0, 1])
    loss = DifferentiableBoundarySet(100)(points, labels)
    assert float(loss) == pytest.approx(naive_loss(points, labels, 3, 1.0, False, False), rel=1e-4)


def test_weights_and_one_hot_labels():
    points, labels = np.array([[0.0], [3.0], [1.0], [1.0]]), np.array([0, 1, 0, 1])
    loss = DifferentiableBoundarySet(2)(points, np.eye(2)[labels], np.array([9.0, 9.0, 2.0, 0.0]))
    assert float(loss) == pytest.approx(2 * np.log(1 + np.exp(-1)) / 2, rel=1e-5)


def test_relevance_is_least_when_the_embedding_orders_classmates_as_the_features_do():
    features, labels = RANDOM.normal(size=(40, 2)).astype("f4"), np.zeros(40, int)

    def loss(embeddings, scale=1.0):
        vote = DifferentiableBoundarySet(20).vote(5 * embeddings, labels)
        return float(vote.mean(relevance_losses(vote, scale * features)))

    assert loss(features) < 0.2 * loss(RANDOM.permutation(features))
    assert loss(features, scale=1e4) == pytest.approx(loss(features), rel=1e-3)


def test_nca_is_the_loss_with_every_candidate_a_member():
    points, labels = RANDOM.normal(size=(16, 3)), np.arange(16) % 3
    vote = DifferentiableBoundarySet(10, sigma=0.5).vote(points, labels)
    expected = naive_loss(points, labels, 10, 0.5, False, False, members=list(range(10)))
    assert float(vote.mean(nca_losses(vote))) == pytest.approx(expected, rel=1e-4)


def test_smoothing_is_the_cross_entropy_against_an_even_vote():
    points, labels = np.random.default_rng(0).normal(size=(16, 3)), np.arange(16) % 3
    vote = DifferentiableBoundarySet(10, sigma=0.5, query_all=True).vote(points, labels)
    for row, loss in enumerate(smoothing_losses(vote).numpy()):
        others = [other for other in range(10) if other != row]
        weights = np.exp(-2 * np.linalg.norm(points[others] - points[row], axis=1))
        expected = -np.log(weights / weights.sum()).mean() * float(vote.counted[row])
        assert loss == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("heavy_tail", [False, True])
def test_relevance_is_the_divergence_between_two_choices_of_classmate(heavy_tail):
    points, features = RANDOM.normal(size=(2, 16, 3)).astype("f4")
    labels = np.arange(16) % 2
    losses = relevance_losses(
        DifferentiableBoundarySet(10).vote(points, labels), features, heavy_tail
    )
    for row in range(10, 16):
        mates = np.flatnonzero(labels[:10] == labels[row])
        looks = np.square(features[mates] - features[row]).sum(axis=1)
        distances = np.linalg.norm(points[mates] - points[row], axis=1)
        actual = (1 + distances**2 / 4) ** -2 if heavy_tail else np.exp(-distances)
        expected = scipy.stats.entropy(np.exp(-10 * looks / looks.mean()), actual)
        assert float(losses[row]) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("weight", [0, 0.1])
def test_loss_weight_scales_what_is_added_and_not_what_is_returned(weight):
    layer = DifferentiableBoundarySet(2, loss_weight=weight)
    loss = layer(np.array([[0.0], [3.0], [1.0]]), np.array([0, 1, 0]))
    assert float(loss) == pytest.approx(np.log(1 + np.exp(-1)))
    assert float(sum(layer.losses)) == pytest.approx(weight * float(loss))


def test_it_trains_and_saves_inside_a_functional_model(digits, tmp_path):
    keras.utils.set_random_seed(0)
    pixels, labels = keras.Input((64,)), keras.Input((), dtype="int32")
    loss = DifferentiableBoundarySet(32, sigma=2.0)(keras.layers.Dense(8)(pixels), labels)
    model = keras.Model([pixels, labels], loss)
    model.compile(keras.optimizers.Adam(0.05))
    rows = [digits.x.reshape(-1, 64) / 16, digits.y]
    losses = model.fit(rows, batch_size=64, epochs=8, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 2
    model.save(tmp_path / "own.keras")
    loaded = keras.saving.load_model(tmp_path / "own.keras")
    batch = [rows[0][:64], rows[1][:64]]
    assert (loaded.layers[-1].sigma, float(loaded(batch))) == (2.0, float(model(batch)))


def test_bad_options_and_shapes_are_named():
    with pytest.raises(BoundaryError, match="sigma"):
        DifferentiableBoundarySet(sigma=0)
    with pytest.raises(BoundaryError, match="boundary_size"):
        DifferentiableBoundarySet(0)
    with pytest.raises(BoundaryError, match=r"\(4, 2\) and \(3,\)"):
        DifferentiableBoundarySet().vote(np.ones((4, 2)), np.ones(3))


@pytest.mark.parametrize("xla", [False, True])
def test_a_bound_on_a_classs_rows_changes_no_loss_or_gradient(xla):
    random = np.random.default_rng(1)
    points = tf.constant(random.normal(size=(48, 5)), tf.float32)
    # The first and the last class reach the bound among the candidates, and one has none there.
    labels = np.r_[random.permutation([0] * 4 + [12] * 4 + [*range(2, 10)] * 2), 0:12, 1:13]

    def losses_and_gradient(largest_class):
        layer = DifferentiableBoundarySet(24, query_all=True)
        layer.largest_class = largest_class
        with tf.GradientTape() as tape:
            tape.watch(points)
            vote = layer.vote(points, labels)
            losses = tf.stack([vote.losses, nca_losses(vote), relevance_losses(vote, points**2)])
        assert vote.classmates.shape[1] == (largest_class or 24)
        return losses, tape.gradient(losses, points)

    bounded = tf.function(lambda: losses_and_gradient(4), jit_compile=xla, autograph=False)()
    for found, wanted in zip(bounded, losses_and_gradient(None), strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-4)
