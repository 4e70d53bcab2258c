"""No write loses enrolled examples, another's edit or an input, whatever makes it."""

import errno
import os
import re
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest

import tfboundary as tfb
from tests.helpers import python
from tests.tools import pictures
from tfboundary.recipes.checkpoint import Checkpoint
from tfboundary.recipes.sources import keep_taught
from tfboundary.runtime import Classifier

KINDS = ["glass", "metal", "paper"]
X = np.array([pictures.picture(kind, seed) for seed in range(4) for kind in KINDS])
NEW = np.array([pictures.picture("pear", seed) for seed in range(3)])
OPEN = {"model.keras": tfb.load_model, "model.tflite": Classifier}
both_formats = pytest.mark.parametrize("name", OPEN)


def new_model():
    keras.utils.set_random_seed(0)
    stack = [keras.layers.Rescaling(1 / 255), keras.layers.Flatten(), keras.layers.Dense(16)]
    model = tfb.BoundaryModel(keras.Sequential([keras.Input((16, 16, 3)), *stack]), 6)
    model.select_examples(X, KINDS * 4)
    return model


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("originals"), new_model()
    model.save(folder / "model.keras")
    tfb.export_tflite(model, folder / "model.tflite")
    for kind in KINDS:
        pictures.write(folder / "photos" / kind, kind, range(8))
    pictures.write(folder / "pears", "pear", range(3))
    return folder


@pytest.fixture(autouse=True)
def here(originals, tmp_path, monkeypatch):
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def teach(name, path=None, **options):
    (model := OPEN[name](name)).enroll(NEW, "pear", **options)
    model.save(path or name)


def enrolled(model):
    return [example.label for example in model.examples if example.enrolled]


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_an_export_keeps_what_the_old_file_was_taught_and_has_forgotten(command):
    command("enroll --model=model.tflite --data=pears --label=pear --out=model.tflite")
    command("forget --model=model.tflite --label=metal --out=model.tflite")
    for flags in "", "--quantize=float16":
        said = command(f"export --model=model.keras --out=model.tflite {flags}")
        file = Classifier("model.tflite")
        assert enrolled(file) == ["pear"] * 3 and "Kept the 3 examples" in said.err
        assert [answer.label for answer in file.explain(NEW)] == ["pear"] * 3
        assert "metal" not in {example.label for example in file.examples}


def test_an_export_drops_what_the_model_itself_forgot():
    (model := new_model()).enroll(NEW, "pear")
    tfb.export_tflite(model, "model.tflite")
    model.forget(labels="pear")
    tfb.export_tflite(model, "model.tflite")
    assert enrolled(Classifier("model.tflite")) == []


def test_of_two_labels_for_an_input_an_export_keeps_the_later():
    (model := new_model()).enroll(NEW[0], "apple")
    tfb.export_tflite(model, "model.tflite")
    model.enroll(NEW[0], "pear")
    # What the model forgets for its wrong label, the file is taught under the right one.
    model.forget(ids=(wrong := model.examples[0]).id)
    (file := Classifier("model.tflite")).enroll(wrong.input, "plum")
    file.save("model.tflite")
    tfb.export_tflite(model, "model.tflite")
    assert sorted(enrolled(Classifier("model.tflite"))) == ["pear", "plum"]


def test_a_forgotten_class_is_neither_counted_nor_shown(command):
    assert "of 2 classes" in command("forget --model=model.tflite --label=glass --out=m.tflite").out
    command("report --model=m.tflite --data=photos --out=r.html")
    for text in command("inspect --model=m.tflite").out, Path("r.html").read_text("utf-8"):
        assert "2 classes" in text and not re.search(r"(?<![\w+/])None(?![\w+/])", text)


@pytest.mark.parametrize("cause", ["inputs were not kept", "store is full"])
def test_what_cannot_be_carried_over_stops_an_export(cause):
    teach("model.tflite", keep_inputs="inputs" not in cause)
    before = contents()
    with pytest.raises(tfb.BoundaryError, match=f"3 examples enrolled.*{cause}.*another name"):
        tfb.export_tflite(new_model(), "model.tflite", capacity=7)
    assert contents() == before


def test_training_again_keeps_what_was_enrolled_unless_it_is_for_other_classes(command):
    teach("model.keras", "run/model.keras")
    for kind in "cat", "dog":
        pictures.write(f"pets/{kind}", kind, range(8))
    before = contents()
    assert "other classes" in command("train --data=pets --out=run", status=1).err
    assert contents() == before
    command("train --data=photos --out=run --encoder=linear")
    model = tfb.load_model("run/model.keras")
    assert enrolled(model) == ["pear"] * 3 == [answer.label for answer in model.explain(NEW)]


@both_formats
def test_a_save_refuses_to_drop_what_only_its_target_holds(name, command):
    teach(name, target := f"field/{name}")
    before = contents()
    for edit in "forget --label=metal", "calibrate --data=photos", "enroll --data=photos":
        said = command(f"{edit} --model={name} --out={target}", status=1).err
        assert "would lose the 3 examples" in said and f"--carry_over={target}" in said
    assert contents() == before
    (model := OPEN[name](name)).carry_over(OPEN[name](target))
    model.save(target)
    command(f"enroll --model={target} --data=photos --replace --out={target}")
    assert "pear" not in OPEN[name](target).classes


@pytest.mark.parametrize(
    ("method", "path", "options"),
    [
        ("save", "folder", {"zipped": False}),
        ("save_weights", "a.weights.h5", {}),
        ("save_weights", "a.weights.json", {"max_shard_size": 5e-5}),
    ],
)
def test_every_form_of_save_is_guarded_and_survives_a_full_disk(method, path, options, monkeypatch):
    (taught := new_model()).enroll(NEW, "pear")
    getattr(taught, method)(path, **options)
    before = contents()
    with pytest.raises(tfb.BoundaryError, match="would lose the 3 examples"):
        getattr(new_model(), method)(path, **options)
    taught.forget(labels="pear")

    def fills_the_disk(model, scratch, *_, **given):
        whole(model, scratch, **given)
        min(file for file in scratch.parent.rglob("*.h5")).write_bytes(b"cut short")
        raise OSError(errno.ENOSPC, "No space left on device")

    whole = getattr(keras.Model, method)
    with monkeypatch.context() as patch, pytest.raises(tfb.BoundaryError, match="No space"):
        patch.setattr(keras.Model, method, fills_the_disk)
        getattr(taught, method)(path, **options)
    assert contents() == before
    getattr(taught, method)(path, **options)
    assert not any(NEW[0].tobytes() in content for content in contents().values())


@pytest.mark.parametrize("way", ["tfboundary", "keras", "weights", "saved", "tflite saved"])
def test_a_stale_save_is_refused_however_the_model_came_to_know_the_file(way):
    name = "model.tflite" if "tflite" in way else "model.keras"
    mine = keras.saving.load_model(name) if way == "keras" else OPEN[name](name)
    if way == "weights":
        (mine := new_model()).load_weights(name)
    path = f"copy/{name}" if "saved" in way else name
    if "saved" in way:
        mine.save(path)
    (theirs := OPEN[name](path)).forget(labels="metal")
    theirs.save(path)
    with pytest.raises(tfb.BoundaryError, match="has changed since"):
        mine.save(path)
    assert "metal" not in {example.label for example in OPEN[name](path).examples}


def test_a_model_from_keras_own_loader_edits_its_file():
    teach("model.keras")
    (model := keras.saving.load_model("model.keras")).enroll(X, KINDS * 4, replace=True)
    model.save("model.keras")
    assert "pear" not in tfb.load_model("model.keras").classes


@pytest.mark.parametrize(
    "line",
    [
        "classify --model=model.tflite --picture=pears/0.png pears/0.png",
        "classify --model=model.tflite --picture=pears/../pears/0.png pears/*.png",
        "classify --model=model.tflite --picture=photos/glass/0.png photos",
        "classify --model=model.tflite --picture=link.png pears",
        "classify --model=model.tflite --picture=pears/0.png list.csv",
        "classify --model=model.tflite --csv=list.csv list.csv",
        "report --model=model.tflite --data=photos --out=photos/notes.html",
        "enroll --model=model.tflite --carry_over=photos/old.tflite --out=photos/old.tflite",
        "export --model=model.keras --data=photos --out=photos/old.tflite",
        "train --data=photos --encoder=model.keras --out=.",
        "train --data=photos --data=model.keras --out=.",
    ],
)
def test_no_command_writes_over_an_input(line, command):
    Path("link.png").symlink_to("pears/0.png")
    Path("list.csv").write_text("path,label\npears/0.png,pear\npears/1.png,pear\n")
    Path("photos/notes.html").write_text("mine")
    shutil.copy("model.tflite", "photos/old.tflite")
    before = contents()
    assert "one of the inputs" in command(line, status=1).err
    assert contents() == before


def test_no_call_writes_over_an_input():
    Path("list.csv").write_text("path,label\npears/0.png,pear\npears/1.png,pear\n")
    model, before = Classifier("model.tflite"), contents()
    for write in (
        lambda: model.explain("photos/glass/0.png").save("photos/glass/0.png"),
        lambda: model.explain(tfb.data.load("pears", require_labels=False)).save("pears/2.png"),
        lambda: tfb.report.write_csv(model, "list.csv", "list.csv"),
    ):
        with pytest.raises(tfb.BoundaryError, match="one of the inputs"):
            write()
    assert contents() == before


def test_a_private_run_names_no_folder_even_in_its_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(Checkpoint, "discard", lambda self: None)
    options = {"encoder": str(tmp_path / "model.keras"), "epochs": 1, "verbose": False}
    tfb.train(tmp_path / "photos", out="run", private=True, validation_split=0.25, **options)
    assert len(written := list(Path("run").iterdir())) == 3
    assert not any(tmp_path.name.encode() in each.read_bytes() for each in written)


def test_no_folder_is_made_with_the_mode_that_windows_turns_into_an_acl():
    code = """
import sys
from tfboundary import paths
sys.addaudithook(lambda event, arguments: event == "os.mkdir" and print(oct(arguments[1])))
paths.write_atomically("x", b"x")
"""
    modes = python("-c", code, cwd=os.getcwd()).stdout.split()
    assert set(modes) == {"0o777"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate --model=a --model=b --data=c", "--model is given more than once"),
        ("train --data=a --out=b --private --noprivate", "--private is given more than once"),
        ("train", "This command needs --data and --out."),
        ("enroll --model=a --out=b", "Pass --data, --text or --carry_over."),
        ("enroll --model=a --out=b --data=c --carry_over=d", "--data and --carry_over do not go"),
        ("enroll --model=a --out=b --replace --carry_over=d", "--replace does not go"),
    ],
)
def test_wrong_flags_get_one_sentence(line, message, command):
    said, _ = command(line, status=2).err.splitlines()
    assert said.startswith(f"Error: {message}") and len(said) < 80


def table_model(skins):
    columns = tfb.data.Column("size"), tfb.data.Column("skin", skins)
    spec = tfb.data.InputSpec("table", (2,), "float32", columns)
    rows = np.float32([[size, code] for size in (1, 9) for code in range(len(skins))])
    model = tfb.BoundaryModel(keras.Sequential([keras.Input((2,)), keras.layers.Dense(4)]))
    model.select_examples(tfb.data.Examples(rows, np.where(rows[:, 0] < 5, "small", "big"), spec))
    return model


@pytest.mark.parametrize("way", ["carry_over", "source"])
def test_a_taught_row_is_known_by_its_words_where_a_new_model_codes_them_otherwise(way):
    old, new = table_model(("red", "tan")), table_model(("blue", "red", "tan"))
    old.enroll([{"size": 5, "skin": "red"}, {"size": 9, "skin": "red"}], "big")
    old.save("old.keras")
    new.carry_over(old) if way == "carry_over" else keep_taught(new, ["old.keras"])
    new.save("old.keras")
    new.enroll([{"size": 5, "skin": "blue"}], "small")  # With the codes that the first had.
    new.enroll([{"size": 9, "skin": "red"}], "odd")
    taught = [(*each.input.tolist(), each.label) for each in new.examples if each.enrolled]
    assert taught == [(5, 1, "big"), (5, 0, "small"), (9, 1, "odd")]
    assert new.explain([{"size": 9, "skin": "red"}])[0].label == "odd"
