import numpy as np
import pytest
from sklearn import metrics

from tests.fakes import FakeClassifier, examples_of
from tfboundary.classifier.evaluation import Scores, figures_of
from tfboundary.commands.printing import evaluation_text


@pytest.mark.parametrize(("classes", "index"), [(2, "set"), (9, "set"), (4, "forest")])
def test_figures_match_scikit_learn(classes, index):
    random = np.random.default_rng(0)
    y = np.r_[np.arange(classes), random.integers(0, classes, 300) * (random.random(300) < 0.7)]
    x = (np.eye(classes)[y] + random.normal(0, 0.6, (len(y), classes))).astype(np.float32)
    model = FakeClassifier(examples_of(x, y), np.arange(40), index=index, trees=5)
    x, y = x[40:], y[40:]
    shares, answers = np.zeros((len(y), classes)), []
    for row, explanation in enumerate(model.explain(x)):
        answers.append(explanation.label)
        for neighbor in explanation.neighbors:
            shares[row, neighbor.label] += neighbor.weight
    figures = figures_of(model, examples_of(x, y))
    assert figures["auc"] == pytest.approx(
        metrics.roc_auc_score(np.eye(classes)[y], shares), abs=1e-3
    )
    assert figures["macro_f1"] == pytest.approx(metrics.f1_score(y, answers, average="macro"))
    expected = metrics.precision_score(y, answers, average=None)
    assert list(figures["precision"].values()) == pytest.approx(expected)
    assert figures["baseline_error"] == pytest.approx(np.mean(y != 0))


def test_hand_worked_figures_with_classes_on_one_side_only():
    shares = np.array([[0.6, 0.4, 0], [0.6, 0.1, 0.3], [0.1, 0.2, 0.7], [0.7, 0.3, 0]])
    labels, classes = np.array(["a", "a", "b", "new"]), np.array(["a", "b", "c"])
    figures = Scores.of_probabilities(labels, classes, shares).to_json()
    assert figures["precision"] == {"a": 2 / 3, "b": None, "new": None}
    assert figures["macro_f1"] == pytest.approx(0.8 / 4)
    assert figures["auc"] == pytest.approx((1 / 2 + 1 / 3) / 2)
    assert figures["error_interval"] == pytest.approx([0.15, 0.85], abs=1e-3)
    text = evaluation_text(figures)
    assert "95% interval: 15.0% to 85.0%" in text and "100.00%     66.67%  'a'" in text


@pytest.mark.parametrize(("bad_at", "warns"), [(9.0, True), (1.0, False)])
def test_a_model_that_gives_one_answer_is_called_out(bad_at, warns, caplog):
    model = FakeClassifier(examples_of(np.float32([[0], [bad_at]]), ["good", "bad"]))
    rows = np.float32([[0]] * 95 + [[1]] * 5)
    figures_of(model, examples_of(rows, ["good"] * 95 + ["bad"] * 5))
    assert ("no better than always answering 'good'" in caplog.text) == warns
