"""The commands, each in a process of its own."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from tests.helpers import ROOT, python
from tools.main import COMMANDS

HEAVY = ["tensorflow", "keras", "numba"]


def run(*arguments, cwd=None, blocked=HEAVY):
    return python("-m", "tools.main", *arguments, cwd=cwd, blocked=blocked)


def succeed(*arguments, **options):
    result = run(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result


@pytest.fixture(scope="module")
def folder(digits, tmp_path_factory):
    """Holds the digits, a model trained on 0 to 8 and its export, and a folder of nines."""
    folder = tmp_path_factory.mktemp("commands")
    train, test = digits.y < 9, digits.y_test < 9
    np.savez(
        folder / "digits.npz",
        x_train=digits.x[train],
        y_train=digits.y[train],
        x_test=digits.x_test[test],
        y_test=digits.y_test[test],
    )
    (folder / "new" / "九").mkdir(parents=True)
    for row, picture in enumerate(digits.x[~train][:3]):
        Image.fromarray(picture).save(folder / "new" / "九" / f"private{row}.png")
    here = {"cwd": folder, "blocked": []}
    flags = ["--data=digits.npz", "--out=run", "--epochs=10", "--max_examples=20", "--accept=0.9"]
    trained = succeed("train", *flags, **here)
    exported = succeed("export", "--model=run/model.keras", "--out=run/model.tflite", **here)
    assert "encoder mlp" in trained.stderr and "Training: 100%" in trained.stderr
    assert not any(noise in trained.stderr for noise in ("I0000", "E0000", "WARNING"))
    assert exported.stderr == "" and "100.00% of labels" in exported.stdout
    return folder


def test_both_formats_give_the_error_that_training_reported(folder):
    metrics = json.loads((folder / "run/metrics.json").read_text())
    assert metrics["error"] < 0.06 and metrics["stored_examples"] == 20
    assert metrics["coverage"] == pytest.approx(0.9, abs=0.07)
    for model, blocked in (("model.keras", []), ("model.tflite", HEAVY)):
        flags = [f"--model=run/{model}", "--data=digits.npz", "--json"]
        figures = json.loads(succeed("evaluate", *flags, cwd=folder, blocked=blocked).stdout)
        assert (figures["error"], figures["examples"]) == (metrics["error"], metrics["examples"])


def test_classify_prints_a_line_an_input(folder):
    flags = ["--model=run/model.tflite", "--json", "--picture=why.png"]
    output = succeed("classify", *flags, "digits.npz", "new/九/private0.png", cwd=folder).stdout
    *rows, photo = map(json.loads, output.splitlines())
    truth = np.load(folder / "digits.npz")["y_test"]
    assert np.mean([row["label"] for row in rows] == truth) > 0.94
    assert photo["input"] == "new/九/private0.png" and isinstance(photo["unknown"], bool)
    assert {"id", "label", "distance", "weight"} <= set(photo["neighbors"][0])
    assert Image.open(folder / "why.png").format == "PNG"


def test_classify_names_each_input_as_typed_and_can_skip_broken_photos(folder):
    (folder / "broken.png").write_bytes(b"not a picture")
    flags = ["classify", "--model=run/model.tflite", "--json", "broken.png", "new"]
    assert run(*flags, cwd=folder).returncode == 1
    result = succeed(*flags, "--skip_unreadable", cwd=folder)
    names = [json.loads(line)["input"] for line in result.stdout.splitlines()]
    assert names == [f"new/九/private{n}.png" for n in range(3)] and "broken.png" in result.stderr


def test_a_file_learns_calibrates_and_forgets_without_tensorflow(folder):
    def inspect():
        return json.loads(succeed("inspect", "--model=e.tflite", "--json", cwd=folder).stdout)

    succeed("enroll", "--model=run/model.tflite", "--data=new", "--out=e.tflite", cwd=folder)
    assert inspect()["classes"] == [*"012345678", "九"] and inspect()["stored_examples"] == 23
    in_place = ["--model=e.tflite", "--out=e.tflite"]
    before = inspect()["threshold"]
    succeed("calibrate", *in_place, "--data=digits.npz", "--accept=0.5", cwd=folder)
    succeed("forget", *in_place, "--label=九", "--label=3", cwd=folder)
    after = inspect()
    assert after["classes"] == [*"012", None, *"45678", None] and after["threshold"] < before
    assert b"private0" not in (folder / "e.tflite").read_bytes()


@pytest.mark.parametrize(("ending", "blocked"), [("keras", []), ("tflite", HEAVY)])
def test_a_private_second_stage_leaves_no_picture_or_name(folder, ending, blocked):
    flags = [f"--model=run/model.{ending}", "--data=new", "--replace", "--private"]
    result = succeed("enroll", *flags, f"--out=mine.{ending}", cwd=folder, blocked=blocked)
    assert "3 stored examples of 1 class, unknown threshold unset" in result.stdout
    content = (folder / f"mine.{ending}").read_bytes()
    picture = np.asarray(Image.open(folder / "new/九/private0.png"))
    assert "九".encode() in content
    assert b"private0" not in content and picture.tobytes() not in content


def test_the_report_has_the_models_own_curves_whatever_lies_beside_it(folder, tmp_path):
    model = shutil.copy(folder / "run/model.tflite", tmp_path)
    (tmp_path / "metrics.json").write_text('{"history": {"loss": [7e5, 1]}}')

    def curves(*more):
        succeed(
            "report", f"--model={model}", "--data=digits.npz", "--out=r.html", *more, cwd=folder
        )
        page = (folder / "r.html").read_text(encoding="utf-8")
        assert "--history" not in page and "--train_data" not in page
        return page.partition('<section id="training">')[2]

    assert "Accuracy" in curves()
    assert "Accuracy" not in curves(f"--history={tmp_path / 'metrics.json'}")


def test_a_spreadsheet_needs_no_flag(tmp_path):
    random = np.random.default_rng(0)
    lines = ["Weight;Colour;Label"]
    for row in range(240):
        weight = f"{1000 + 50 * (row % 2) + random.normal():.2f}".replace(".", ",")
        colour, label = [("red", "007"), ("red", "NA"), ("blue", "猫"), ("blue", "猫")][row % 4]
        lines.append(f"{'' if row % 16 == 2 else weight};{colour};{label}")
    (tmp_path / "fruit.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")
    (tmp_path / "asked.csv").write_text("colour,weight\nred,1000.5\nred,1049\nblue,\n")
    here = {"cwd": tmp_path, "blocked": []}
    trained = succeed("train", "--data=fruit.csv", "--out=.", "--epochs=20", "--index=tree", **here)
    assert "stratified 36 rows were held out" in trained.stderr
    flags = ["--model=model.keras", "--out=m.tflite", "--quantize=float16", "--data=fruit.csv"]
    exported = json.loads(succeed("export", *flags, "--json", **here).stdout)
    held_out = 240 - json.loads((tmp_path / "metrics.json").read_text())["training_examples"]
    # Most of these rows were trained on, so they must not set the threshold.
    assert (exported["compared_rows"], exported["threshold_state"]) == (240, "adjusted")
    evaluated = succeed("evaluate", "--model=m.tflite", "--data=fruit.csv", cwd=tmp_path)
    assert f"trained on about {240 - held_out} of these 240 rows" in evaluated.stderr
    output = succeed("classify", "--model=m.tflite", "--json", "asked.csv", cwd=tmp_path).stdout
    answers = list(map(json.loads, output.splitlines()))
    assert [answer["label"] for answer in answers] == ["007", "NA", "猫"]
    nearest = answers[1]["neighbors"][0]
    assert nearest["source"] == f"fruit.csv:{nearest['id'] + 2}"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("trian", "Try train"),
        ("train --data=digits.npz", "--out"),
        ("train --data=digits.npz --out=x --epoch=3", "Did you mean: epochs"),
        ("train --data=digits.npz --out=x --epochs=0", "epochs must be an integer of at least 1"),
        ("train --data=nowhere --out=x", "nowhere does not exist"),
        ("train --data=digits.npz --out=run --max_examples=3", "at least 9"),
        ("train --data=digits.npz --out=digits.npz/x", "Cannot write"),
        ("evaluate --model=nowhere --data=digits.npz", "Cannot read the model"),
        ("inspect --model=new/九/private0.png", "neither a .keras nor a .tflite"),
        ("inspect --model=run", "like run/model.keras"),
        ("inspect --model=cut.tflite", "cut.tflite"),
        ("inspect --model=run/model.keras", "needs TensorFlow"),
        ("export --model=run/model.tflite --out=x.tflite", "exported already"),
        ("classify --model=run/model.tflite", "nothing to classify"),
        ("classify --model=run/model.tflite wrong.npy", "(n, 8, 8)"),
        ("forget --model=run/model.tflite --out=run/model.tflite --label=dog", "no class 'dog'"),
        ("forget --model=run/model.tflite --out=x.keras --id=1", "must end in .tflite"),
    ],
)
def test_a_mistake_gets_a_short_message_and_changes_nothing(folder, arguments, cause):
    before = {path: path.read_bytes() for path in (folder / "run").iterdir()}
    (folder / "cut.tflite").write_bytes(before[folder / "run/model.tflite"][:5000])
    np.save(folder / "wrong.npy", np.zeros((2, 5)))
    result = run(*arguments.split(), cwd=folder)
    assert result.returncode in (1, 2) and result.stdout == ""
    assert cause in result.stderr and "Traceback" not in result.stderr
    assert before == {path: path.read_bytes() for path in (folder / "run").iterdir()}


@pytest.mark.parametrize("command", COMMANDS)
def test_help_needs_no_tensorflow(command):
    text = succeed(command, "--help").stdout
    assert f"Usage: tfboundary {command}" in text and ".;" not in text


def test_a_binary_runs_as_a_script():
    assert "--max_examples" in python(ROOT / "tools/train.py", "--help").stdout
