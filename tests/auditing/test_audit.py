import io
import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import tfboundary as tfb
from tests.fakes import examples_of
from tests.helpers import python
from tfboundary.auditing.repeats import Repeats
from tfboundary.commands.printing import audit_text
from tfboundary.recipes.preflight import look_over


def test_the_command_finds_what_was_planted_in_a_table_without_tensorflow(tmp_path):
    random = np.random.default_rng(0)
    kinds = np.arange(150) % 3
    frame = pd.DataFrame(np.eye(3)[kinds] + random.normal(0, 0.1, (150, 3)), columns=list("abc"))
    frame["label"] = np.array(["ash", "elm", "oak"])[kinds]
    frame.loc[[3, 124], "label"] = "oak"
    training = pd.concat([frame[:120], frame[10:11], frame[20:21].assign(label="elm")])
    training.to_csv(tmp_path / "train.csv", index=False)
    pd.concat([frame[120:], frame[30:31]]).to_csv(tmp_path / "test.csv", index=False)
    result = python("-m", "tools.audit", f"--data={tmp_path}", "--json", blocked=["tensorflow"])
    found = json.loads(result.stdout or result.stderr)
    assert found == tfb.audit(tmp_path)
    verdicts = {(s["source"], s["label"], s["suggested"]) for s in found["suspects"]}
    assert verdicts == {("train.csv:5", "oak", "ash"), ("train.csv:123", "elm", "oak")}
    assert [s["source"] for s in found["held_out_suspects"]] == ["test.csv:6"]
    conflict = {"train.csv:22", "train.csv:123"}
    assert list(map(set, found["duplicates"])) == [{"train.csv:12", "train.csv:122"}, conflict]
    assert list(map(set, found["conflicts"])) == [conflict]
    assert found["leaks"] == [["train.csv:32", "test.csv:32"]]
    assert "train.csv:5: 'oak', but looks like 'ash'" in audit_text(found)


def test_a_resized_photo_is_a_leak_and_equal_names_are_told_apart(caplog):
    patches = np.random.default_rng(0).integers(0, 256, (9, 5, 5, 3), np.uint8)
    photos = [Image.fromarray(patch).resize((64, 64)) for patch in patches]
    photos[2].resize((40, 40)).save(saved := io.BytesIO(), "JPEG", quality=70)
    x = np.stack([*photos, Image.open(saved).resize((64, 64))])
    splits = {"train": examples_of(x[:8], [0, 1] * 4), "test": examples_of(x[8:], ["1", "0"])}
    repeats = Repeats.among(splits)
    assert [repeats.sources()[rows].tolist() for rows in repeats.leaks()] == [
        ["train/row 2", "test/row 1"]
    ]
    look_over(splits)
    assert "1 input is in more than one split" in caplog.text and "conflict" not in caplog.text


def test_unlabelled_photos_are_searched_for_copies_without_a_network(tmp_path):
    patches = np.random.default_rng(0).integers(0, 256, (5, 5, 5, 3), np.uint8)
    photos = [Image.fromarray(patch).resize((64, 64)) for patch in patches]
    for folder, names in {"old": (0, 1, 2), "new": (3, 4)}.items():
        (tmp_path / folder).mkdir()
        for n in names:
            photos[n].save(tmp_path / folder / f"IMG_{n}.png")
    photos[1].resize((40, 40)).save(tmp_path / "new/IMG_9.jpg")
    flags = (f"--data={tmp_path / folder}" for folder in ("old", "new"))
    result = python("-m", "tools.audit", *flags, blocked=["tensorflow"])
    assert "6 have no labels" in result.stdout and "class" not in result.stderr
    assert result.stdout.endswith("Duplicates within a split: 1\n  IMG_1.png = IMG_9.jpg\n")
    assert tfb.audit(tmp_path / "old", test_data=tmp_path / "new")["leaks"] == [
        ["IMG_1.png", "IMG_9.jpg"]
    ]


def test_a_file_of_sentences_is_read_line_by_line(tmp_path):
    lines = ["Help", '"Lost," he said, twice', "", "My card; it is gone", '"Open quote', "Help"]
    (tmp_path / "pile.txt").write_text("\r\n".join(lines), "utf-16")
    (tmp_path / "new.txt").write_text("Is it here\nMy card; it is gone\n")
    found = tfb.audit(tmp_path / "pile.txt", test_data=tmp_path / "new.txt")
    assert (found["examples"], found["labelled_examples"], found["suspects"]) == (7, 0, [])
    assert found["duplicates"] == [["pile.txt:1", "pile.txt:6"]]
    assert found["leaks"] == [["pile.txt:4", "new.txt:2"]]
    assert found["texts"]["new.txt:2"] == "My card; it is gone"


def test_a_split_without_labels_still_shows_its_leaks(tmp_path):
    frame = pd.DataFrame({"a": np.arange(40) + 0.5, "label": ["low"] * 20 + ["high"] * 20})
    frame.loc[3, "label"] = "high"
    frame[:36].to_csv(tmp_path / "train.csv", index=False)
    frame[35:][["a"]].to_csv(tmp_path / "test.csv", index=False)
    found = tfb.audit(tmp_path)
    assert (found["examples"], found["labelled_examples"]) == (41, 36)
    assert found["leaks"] == [["train.csv:37", "test.csv:2"]] and found["conflicts"] == []
    assert found["suspects"][0]["source"] == "train.csv:5"
    with pytest.raises(tfb.BoundaryError, match="no column 'lable'"):
        tfb.audit(tmp_path, label_column="lable")
    assert tfb.audit(frame[["a"]], label_column="none")["labelled_examples"] == 0


def test_test_labels_that_are_all_strangers_stop_training(digits):
    names = np.char.add("digit ", digits.y_test.astype(str))
    with pytest.raises(tfb.BoundaryError, match="No test label, such as"):
        tfb.train(examples_of(digits.x, digits.y), test_data=examples_of(digits.x_test, names))


@pytest.mark.parametrize(
    ("labels", "is_continuous"),
    [
        (lambda size: (1000 * size).astype(int), True),
        (lambda size: np.arange(len(size)) + 0.5, True),
        (lambda size: 7919 * np.arange(len(size)), False),
        (lambda size: size.astype(int), False),
    ],
)
def test_prices_look_continuous_and_codes_do_not(labels, is_continuous, caplog):
    size = np.random.default_rng(0).uniform(1, 9, 200)
    rows = tfb.data.load(pd.DataFrame({"size": size, "y": labels(size)}), label_column="y")
    look_over({"train": rows})
    assert ("continuous" in caplog.text and "Regressor" in caplog.text) == is_continuous
