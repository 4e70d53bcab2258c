import json
import shutil

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from sklearn.metrics import roc_auc_score

import tfboundary as tfb
from tests.helpers import python, small_encoder
from tests.inspection.parts import photos
from tfboundary.classifier.evaluation import figures_of
from tfboundary.commands.printing import evaluation_text
from tfboundary.data import Examples, InputSpec
from tfboundary.errors import DataError


def oracle(model, x):
    """[n, 2] distances to the good class and a taught one, in which no taught row whitens."""
    trained, queries, distances = model._engine.store.centres, model.embed(x), []
    for label, count, favour in ("good", trained.counts[0], 0.85), ("faint", 0, 1):
        own = [e for e in model.examples if e.label == label]
        rows = [*[trained.points[0]] * count, *(e.embedding for e in own if e.enrolled)]
        points = [e.embedding * (1 if e.enrolled else trained.lengths[0]) for e in own]
        central = np.square(queries - np.mean(rows, axis=0)).sum(axis=1)
        ward = central * len(rows) / (len(rows) + 1)
        nearest = np.square(queries[:, None] - points).sum(axis=2).min(axis=1)
        nearest -= 31 / 32 * np.maximum(nearest - central, 0)
        distances.append(np.sqrt((favour * ward) ** 0.75 * nearest**0.25))
    return np.transpose(distances)


def alarms(model, x):
    return np.array([each.unknown or each.label != "good" for each in model.explain(x)])


def test_good_photos_alone_catch_flaws_and_the_output_says_so(folder):
    figures = json.loads((folder / "run/metrics.json").read_text())
    found, model = figures["inspection"], tfb.runtime.Classifier(folder / "model.tflite")
    assert found["caught_by_label"] == {"bright": 1, "dark": 1} and figures["unknown_auc"] > 0.95
    assert found["false_alarms"] == pytest.approx(alarms(model, photos(40, 1)[0]).mean(), abs=0.03)
    assert alarms(model, photos(400, seed=4)[0]).mean() < 0.1
    text = evaluation_text(figures)
    assert "Flaws caught: 100.0% of 20" in text and "of 40 good rows" in text
    assert "rror" not in text and "not measured" in evaluation_text(figures["cross_validation"])


def test_a_folder_without_labels_is_one_class_and_may_be_tested_on_flaws_alone(folder, tmp_path):
    flat = shutil.copytree(folder / "parts/train/good", tmp_path / "shots")
    options = {"encoder": str(folder / "network.keras"), "verbose": False}
    test = Examples(photos(5, 2, spot=0)[0], np.full(5, "dark"), InputSpec.of((24, 32, 1), "uint8"))
    run = tfb.train(flat, test_data=test, **options)
    with pytest.raises(DataError, match="gradient steps need two classes"):
        tfb.train(flat, epochs=2, **options)
    assert run.model.classes.tolist() == ["good"]
    assert (run.metrics["unknown_recall"], run.metrics["unknown_auc"]) == (1, None)


def test_accepting_fewer_of_the_training_folder_raises_the_false_alarms(folder, tmp_path):
    data, out = folder / "parts/train/good", tmp_path / "strict.tflite"
    flags = f"--model={folder / 'model.tflite'}", f"--data={data}", f"--out={out}", "--accept=0.6"
    assert python("-m", "tools.calibrate", *flags).returncode == 0
    assert 0.15 < alarms(tfb.runtime.Classifier(out), photos(400, seed=4)[0]).mean() < 0.4


def test_a_false_alarm_that_is_enrolled_stops_alarming(model):
    good = photos(400, seed=4)[0]
    wrong = good[alarms(model, good)]
    done = model.enroll(wrong, "good", check_data=(wrong, ["good"] * len(wrong)))
    assert (done.mended, done.broken) == (len(wrong), 0)
    assert len(wrong) and not alarms(model, wrong).any()
    assert alarms(model, photos(20, seed=7, spot=0)[0]).all()


def test_five_faint_flaws_lose_no_catch_and_bring_few_false_alarms(model):
    good, flawed = photos(300, seed=4)[0], photos(305, seed=8, spot=145)[0]
    before, false_before = alarms(model, flawed[5:]), alarms(model, good).mean()
    model.enroll(flawed[:5], "faint")
    after = alarms(model, flawed[5:])
    assert 0.1 < before.mean() < after.mean() and after[before].all()
    assert alarms(model, good).mean() < false_before + 0.1


def test_every_runtime_keeps_the_rule_for_one_class(folder, tmp_path):
    model = tfb.load_model(folder / "run/model.keras")
    path = tfb.export_tflite(model, tmp_path / "slots.tflite", quantize="none", capacity=16).path
    run = Interpreter(path).get_signature_runner
    x = np.concatenate([photos(4, seed=8, spot=145)[0], photos(2, seed=9)[0]])
    for photo, label in zip(x, [1] * 4 + [0] * 2, strict=True):
        run("enroll")(inputs=photo[None], label=np.int32([label]))
    file = tfb.runtime.Classifier(
        tfb.export_tflite(model, tmp_path / "m.tflite", quantize="none").path
    )
    for each in model, file:
        each.enroll(x, ["faint"] * 4 + ["good"] * 2)
    queries = np.concatenate([photos(8, seed=10, spot=145)[0], photos(8, seed=11)[0]])
    distances, found = oracle(model, queries), run("classify")(inputs=queries)
    winners, nearest = distances.argmin(axis=1), found["neighbor_distances"][:, 0]
    assert set(winners) == {0, 1} and found["label"].tolist() == winners.tolist()
    unit = np.sqrt(0.85**0.75 * model._engine.store.centres.spread)
    assert nearest[winners == 0] == pytest.approx(distances[winners == 0, 0] / unit, rel=0.02)
    assert [a.neighbors[0].distance for a in file.explain(queries)] == pytest.approx(nearest, 5e-3)
    for given in model.predict(queries, verbose=0), file.predict(queries):
        assert given == pytest.approx(found["probabilities"][:, :2], abs=0.02)


def test_a_table_flags_what_is_far_out_in_any_column_or_breaks_a_relation(tmp_path):
    def rows(count, seed):
        load, noise = np.random.default_rng(seed).normal(size=(2, count))
        return np.c_[500 + 40 * load, 3 + 0.2 * load + 0.02 * noise, np.full(count, 7)]

    lines = (f"{a},{b},{c},{'AB'[n % 2]}\n" for n, (a, b, c) in enumerate(rows(300, 0)))
    (tmp_path / "good.csv").write_text("load,current,valve,line\n" + "".join(lines))
    model = tfb.train(tmp_path / "good.csv", label_column="none", verbose=False).model
    model = tfb.runtime.Classifier(tfb.export_tflite(model, tmp_path / "model.tflite").path)
    assert alarms(model, np.c_[rows(300, 1), np.arange(300) % 2]).mean() < 0.1
    odd = [[900, 5, 7, 0], [560, 2.7, 7, 0], [500, 3, 30, 0], [5e6, 3, 7, 0], [np.nan] * 4]
    assert alarms(model, np.array(odd)).all()


def test_a_series_flags_another_rhythm_a_greater_swing_and_a_knock(tmp_path):
    def windows(count, seed, period=16):
        random = np.random.default_rng(seed)
        phases = 2 * np.pi * (np.arange(64) / period + random.random((count, 1)))
        waves = np.stack([np.sin(phases), np.cos(phases)], axis=-1)
        return (waves + random.normal(0, 0.1, waves.shape)).astype(np.float32)

    spec = InputSpec("series", (64, 2), "float32")
    model = tfb.train(Examples(windows(150, 0), np.full(150, "good"), spec), verbose=False).model
    model = tfb.runtime.Classifier(tfb.export_tflite(model, tmp_path / "model.tflite").path)
    assert alarms(model, windows(200, 1)).mean() < 0.1
    knocked = windows(10, 4)
    knocked[:, 30, 0] += 4
    assert alarms(model, np.r_[windows(10, 2, period=11), 1.5 * windows(10, 3), knocked]).all()


def test_any_model_says_how_well_it_tells_the_classes_that_it_lacks(digits):
    model, known = tfb.BoundaryModel(small_encoder()), digits.y < 7
    x, y = digits.x[known], digits.y[known]
    model.select_examples(x[:300], y[:300])
    model.calibrate(x[300:500], y[300:500], accept=0.8)
    figures = figures_of(model, Examples(x[-200:], y[-200:], model.spec))
    assert (
        figures["unknown_auc"] is figures["unknown_recall"] is None and "inspection" not in figures
    )
    figures = figures_of(model, Examples(digits.x[-300:], digits.y[-300:], model.spec))
    answers, is_other = model.explain(digits.x[-300:]), ~known[-300:]
    area = roc_auc_score(is_other, [each.neighbors[0].distance for each in answers])
    assert figures["unknown_auc"] == pytest.approx(area, abs=1e-3)
    assert 0 < figures["unknown_recall"] == np.array([a.unknown for a in answers])[is_other].mean()
    assert f"AUC against the known rows: {area:.2f}"[:-1] in evaluation_text(figures)


def test_the_report_counts_alarms_and_shows_where(model, folder, tmp_path):
    test = tfb.data.load(folder / "parts", "test", spec=model.spec)
    tfb.report.write_report(model, test, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "<dt>Flaws caught</dt><dd>100%" in page and "<dt>Error" not in page
    assert page.count("Where unlike") == 12 and "Missed flaw" not in page
