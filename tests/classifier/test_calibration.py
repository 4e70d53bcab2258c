import numpy as np
import pytest

from tfboundary.classifier.calibration import calibrated
from tfboundary.classifier.evaluation import Evaluation
from tfboundary.classifier.votes import Votes
from tfboundary.data import InputSpec
from tfboundary.errors import BoundaryError
from tfboundary.store.store import Store, StoredExample

EXAMPLES = tuple(StoredExample(n, n, np.full(1, n, "f4")) for n in range(2))
STORE = Store(InputSpec.of((1,), "f4"), np.arange(2), EXAMPLES, "", next_id=2)


def votes_for_class_zero(nearest, gaps=1.0, confidences=1.0):
    nearest = np.asarray(nearest, np.float32)
    zeros = np.zeros(len(nearest), int)
    distances = np.stack([nearest, nearest + gaps], axis=1)
    voters = np.stack([zeros, zeros + 1], axis=1)
    return Votes(voters, distances, distances * 0, zeros, zeros + np.array(confidences), zeros - 1)


def test_it_recovers_the_temperature_that_made_the_labels():
    random = np.random.default_rng(0)
    gaps = random.exponential(6, 20_000)
    truth = (random.random(len(gaps)) > 1 / (1 + np.exp(-gaps / 3))).astype(int)
    rule = calibrated(STORE, votes_for_class_zero(np.ones(len(gaps)), gaps), truth).rule
    assert rule.temperature == pytest.approx(3, rel=0.05)


def test_the_threshold_accepts_the_share_of_known_rows_asked_for():
    truth = np.array([0] * 99 + [-1] * 50)
    rule = calibrated(STORE, votes_for_class_zero(np.arange(1, 150)), truth, accept=0.9).rule
    assert (rule.threshold, rule.is_beyond(90), rule.is_beyond(91)) == (90, False, True)


def test_precision_takes_the_widest_threshold_that_meets_it():
    votes, truth = votes_for_class_zero(np.arange(1, 101)), np.array([1] + [0] * 45 + [1] * 54)
    assert calibrated(STORE, votes, truth, precision=0.9).rule.threshold == 50
    with pytest.raises(BoundaryError, match=r"The best is 97\.83%"):
        calibrated(STORE, votes, truth, precision=0.99)
    with pytest.raises(BoundaryError, match="either accept or precision"):
        calibrated(STORE, votes, truth, 0.9, 0.9)


def test_the_last_target_holds_and_gives_way_if_it_is_out_of_reach(caplog):
    votes, truth = votes_for_class_zero(np.arange(1, 101)), np.array([0] * 45 + [1] * 55)
    store = calibrated(STORE, votes, truth, precision=0.9)
    assert calibrated(store, votes_for_class_zero(np.arange(2, 102)), truth).rule.threshold == 51
    assert calibrated(store, votes, np.ones(100, int)).rule.threshold == 96
    assert "accepts 95% instead" in caplog.text
    assert (
        calibrated(calibrated(store, votes, truth, accept=0.7), votes, truth).rule.threshold == 71
    )


def test_hand_worked_figures():
    votes = votes_for_class_zero([1, 2, 3, 4], confidences=[0.9, 0.9, 0.5, 0.5])
    figures = Evaluation.of_votes(STORE.with_rule(threshold=2.5), votes, [0, 0, 1, 7]).to_json()
    assert figures["error"] == 0.5 and figures["examples_of_other_classes"] == 1
    assert figures["calibration_error"] == pytest.approx((0.1 + 0.5) / 2)
    assert (figures["coverage"], figures["accepted_accuracy"]) == (0.5, 1.0)
    assert figures["recall"] == {"0": 1.0, "1": 0.0, "7": 0.0}
    assert [point["accuracy"] for point in figures["coverage_curve"]] == [1, 1, 2 / 3, 0.5]
