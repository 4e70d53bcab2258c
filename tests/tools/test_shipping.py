"""The manual's page on shipping, command by command, and its server."""

import json
import re
import shutil
import threading
import urllib.error
import urllib.request
from pathlib import Path

import numpy as np
import pytest
import soundfile

import tfboundary as tfb
from tests.helpers import ROOT
from tests.tools import pictures
from tfboundary.runtime import Classifier

KEPT = ROOT / "tests/promises/version_2"
QUICK = " --encoder=linear"


def labels(path, files):
    return [answer.label for answer in Classifier(path).explain(list(files))]


def test_the_pages_commands_keep_what_the_field_taught(command):
    for kind in "glass", "metal", "paper":
        pictures.write(f"photos/train/{kind}", kind, range(10), "jpg")
        pictures.write(f"photos/test/{kind}", kind, range(10, 14), "jpg")
    avocados = pictures.write("avocados", "avocado", range(4), "jpg")
    pictures.write("photos/test/avocado", "avocado", range(10, 16), "jpg")
    shutil.copy("photos/train/paper/7.jpg", "misjudged.jpg")
    page = (ROOT / "docs/shipping.md").read_text("utf-8")
    said = {}
    for line in re.findall(r"^tfboundary (.*)", page, re.MULTILINE):
        if "--id=3" in line:
            gone = next(e for e in Classifier("field.tflite").examples if "metal" in e.source)
            line = line.replace("--id=3", f"--id={gone.id}")
        said[line.split()[0]] = command(line + QUICK * line.startswith("train"))
    assert command("classify --model=field.tflite avocados/*.jpg").out.count("avocados/") >= 4

    for path in "field.tflite", "next.tflite", "taught.tflite":
        assert labels(path, [*avocados, "misjudged.jpg"]) == ["avocado"] * 4 + ["glass"]
        assert sum(example.enrolled for example in Classifier(path).examples) == 5
    # Of 30 photos, one was corrected and one forgotten, and five examples were enrolled.
    assert "'glass' 11, 'metal' 9, 'paper' 9, 'avocado' 4" in said["train"].err
    again = command("train --data=next.tflite --data=photos --out=run3" + QUICK)
    assert "'glass' 11, 'metal' 9, 'paper' 9, 'avocado' 4" in again.err

    assert "Mended: test/avocado/10.jpg" in said["enroll"].out
    line = "evaluate --model=next.tflite --data=photos --against=model.tflite --json"
    tests = sorted(Path("photos/test").glob("*/*.jpg"))
    right = {
        path: {
            file.relative_to("photos").as_posix()
            for file, label in zip(tests, labels(path, tests), strict=True)
            if label == file.parent.name
        }
        for path in ("model.tflite", "next.tflite")
    }
    against = json.loads(command(line).out)["against"]
    assert set(against["mended"]) == right["next.tflite"] - right["model.tflite"]
    assert set(against["broken"]) == right["model.tflite"] - right["next.tflite"]
    assert against["error"] == pytest.approx(1 - len(right["model.tflite"]) / len(tests))
    assert against["by_class"]["avocado"] == {"mended": 6, "broken": 0}
    command("report --model=next.tflite --data=photos --against=model.tflite --out=changes.html")
    shown = Path("changes.html").read_text("utf-8")
    assert shown.count("Was answered") == len(against["mended"] + against["broken"])


def test_the_manuals_server_answers_a_photos_bytes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(KEPT / "photos_web.tflite", "model.tflite")
    (photo,) = pictures.write(".", "glass", [0], "jpg")
    code = re.search(r"```py\n(.*?)```", (ROOT / "docs/apps.md").read_text("utf-8"), re.DOTALL)[1]
    *setup, last = code.strip().splitlines()
    exec("\n".join(setup), scope := {})
    with eval(last.replace("8000", "0").removesuffix(".serve_forever()"), scope) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        post = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
        address = f"http://localhost:{server.server_port}/"
        (answer,) = json.load(post(address, photo.read_bytes()))
        with pytest.raises(urllib.error.HTTPError, match="400"):
            post(address, b"no photo")
        server.shutdown()
    assert answer == Classifier("model.tflite").explain(photo)[0].to_json() | {"input": "input 0"}


@pytest.mark.parametrize("name", ["sound.tflite", "table_int8.tflite"])
def test_other_files_bytes_answer_as_the_files_do(name, tmp_path):
    model = Classifier(KEPT / name)
    if columns := model.spec.columns:
        cells = [column.vocabulary[0] if column.vocabulary else "1.5" for column in columns]
        rows = [",".join(column.name for column in columns), ",".join(cells)]
        (path := tmp_path / "rows.csv").write_text("\n".join(rows), "utf-8")
    else:
        soundfile.write(path := tmp_path / "a.wav", np.sin(np.arange(30_000) / 3) / 2, 8000)
    wanted = model.predict(tfb.data.load(path, spec=model.spec, require_labels=False))
    np.testing.assert_array_equal(model.predict(path.read_bytes()), wanted)
