"""The ES module, without the page."""

import io
import re
import zipfile

import numpy as np
import pytest
from PIL import Image

from tests.helpers import ROOT, python
from tests.web import colours, stand_ins
from tests.web.user import fetched
from tfboundary.runtime import Classifier

AWKWARD = [
    "../up",
    "a/b",
    "a_b",
    ".env",
    "train",
    "CON",
    "=1+1",
    "NA",
    "007",
    "猫 🐈",
    "x\ny",
    "é" * 300,
]


@pytest.mark.parametrize("kind", [{}, {"index": "tree"}, {"index": "forest"}, {"shape": (5, 7)}])
def test_it_explains_as_python_does(run, publish, kind):
    model = publish([(2**62 + n % 3, f"#{n * 1299709:06x}") for n in range(12)], **kind)
    queries = ["#102030", "#f0f0f0", "#803010", "#00ff00"]
    explain = "await open(); return Promise.all(argument.map((each) => c.explain(paint(each))))"
    expected = model.explain([colours.picture(each) for each in queries])
    for found, wanted in zip(run(explain, queries), expected, strict=True):
        assert (found["label"], found["unknown"]) == (str(wanted.label), wanted.unknown)
        assert found["confidence"] == pytest.approx(wanted.confidence, abs=1e-4)
        for voter, neighbor in zip(found["neighbors"], wanted.neighbors, strict=True):
            assert (voter["id"], voter["source"]) == (neighbor.id, neighbor.source)
            numbers = pytest.approx((neighbor.distance, neighbor.weight), rel=1e-4, abs=1e-4)
            assert (voter["distance"], voter["weight"]) == numbers


def test_a_file_of_the_last_release_answers_and_learns_as_it_is(run, publish, tmp_path):
    publish()
    released = ROOT / "tests/promises/version_2/photos_web.tflite"
    (tmp_path / "root/site/model.tflite").write_bytes(released.read_bytes())
    [expected] = Classifier(released).explain([colours.picture("#c04080")])
    before = run("await open(); return c.explain(paint('#c04080'))")
    assert before["classmates"][0]["id"] == expected.neighbors[0].id
    assert before["confidence"] == pytest.approx(expected.confidence, abs=1e-4)
    assert run("await c.enroll(paint('#c04080'), 'new'); return label('#c04080')") == "new"
    assert run("await c.undo(); return c.explain(paint('#c04080'))") == before
    assert "from an earlier release" in run("return fault(c.tflite())")


def test_a_model_from_a_keras_directory_takes_floats_and_shows_names(run, publish):
    spec = {"class_names": ("red", "blue"), "unscaled_pixels": True}
    publish([(0, "#e00000"), (1, "#0000e0")], dtype="float32", spec=spec)
    run("await open(); await c.enroll(paint('#0f0'), 'red')")
    assert run("return [c.classes, await label('#00d')]") == [["red", "blue"], "blue"]
    assert Image.open(io.BytesIO(fetched(run, "c.picture(1)"))).getpixel((0, 0))[:3] == (0, 0, 224)


def test_a_download_loses_the_name_of_a_forgotten_class(run, publish, tmp_path):
    publish([(0, "#e00000"), (1, "#0000e0")], spec={"class_names": ("private", "blue")})
    run("await open(); await c.forget({ labels: ['private'] })")
    (path := tmp_path / "taught.tflite").write_bytes(fetched(run, "c.tflite()"))
    assert Classifier(path).spec.class_names == ("0", "blue")


def test_an_edit_is_whole_or_nothing_and_can_be_undone(run, publish):
    publish(capacity=6)
    run("await open()")
    three = "['#ff0', '#ee0', '#dd0'].map(paint)"
    assert run(f"return fault(c.enroll({three}, 'yellow'))").startswith(
        "full: The store has room for"
    )
    assert run("return fault(c.enroll([paint('#ff0'), new Blob(['?'])], 'x'))")[:8] == "picture:"
    assert run("return fault(c.enroll(paint('#ff0'), ' '))").startswith("label:")
    assert run("return fault(c.forget({ ids: [0, 77] }))").startswith("example:")
    assert run("return [c.examples.length, c.canUndo, c.edited]") == [4, False, False]

    # Calls take effect in the order made, though only the first has a picture to prepare.
    calls = "c.enroll(paint('#ff0'), 'yellow'), c.forget({ labels: ['yellow'] }), c.undo()"
    assert run(f"return Promise.all([{calls}, label('#ff0')])") == [[4], [4], True, "yellow"]
    # A stored picture that is taught under another name loses the old one.
    assert run("await c.enroll(paint('#0000e0'), 'navy'); return label('#0000e0')") == "navy"
    assert run("await c.enroll(paint('#0000e0'), 'azure'); return label('#0000e0')") == "azure"
    assert run("return c.classes") == ["red", "green", "yellow", "azure"]
    run("await c.forget({ labels: c.classes })")
    empty = {"label": None, "confidence": 0, "unknown": True}
    assert run("return c.classify(paint('#f00'))") == empty
    run("for (const n of [0, 1, 2, 3, 4, 5]) await c.enroll(paint(`#${n}${n}${n}`), n)")
    assert run("return Promise.all(['#000', '#333', '#555'].map(label))") == ["0", "3", "5"]
    assert run("await c.reset(); return [await label('#00e'), c.edited]") == ["blue", False]
    assert run("c.close(); return fault(c.undo())") == "model: The classifier is closed."


def test_a_new_model_learns_and_forgets_the_same_again(run, publish):
    publish()
    run("""await open();
        await c.enroll([paint("#ff0"), paint("#ee0")], "yellow");
        await c.forget({ ids: [1], labels: ["green"] });
        await c.save()""")
    later = [*colours.STORED, ("green", "#008000")]
    publish(later, shape=(9, 5, 3), first_id=100)
    assert run("await open(); return [c.updated, await label('#f0f000')]") == [True, "yellow"]
    kept = run("return c.examples.filter((each) => !each.taught).map((each) => each.source)")
    assert kept == ["red/#e00000.png", "blue/#0000e0.png"]

    # A model that cannot take the pictures must not cost them.
    publish(index="tree")
    assert run("await open(); await c.save(); return c.waiting") == 2
    assert run("return fault(c.enroll(paint('#ff0'), 'x'))").startswith("fixed:")
    publish([("white", "#fff"), ("black", "#000")], capacity=3)
    assert run("await open(); return [c.waiting, c.examples.length]") == [1, 3]
    assert run("await c.forget({ ids: [0] }); return [c.waiting, c.examples.length]") == [0, 3]


@pytest.mark.parametrize("labels", [["test", "train"], AWKWARD], ids=["splits", "awkward"])
def test_the_zip_is_enrolled_under_the_same_names(run, publish, rewrite, tmp_path, labels):
    publish()
    teach = (
        "for (const [n, name] of argument.entries()) await c.enroll(paint(`#ff${n + 10}80`), name)"
    )
    run(f"await open(); {teach}; await c.save()", labels)
    (tmp_path / "taught.zip").write_bytes(fetched(run, "c.zip()"))
    with zipfile.ZipFile(tmp_path / "taught.zip") as archive:
        assert archive.testzip() is None
        for name in archive.namelist()[1:]:
            assert re.fullmatch(r"photos/[\w-]{1,80}\.png", name)
    flags = ["--model=model.tflite", "--data=taught.zip", "--out=model.tflite"]
    result = python("-m", "tools.enroll", *flags, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    model = Classifier(tmp_path / "model.tflite")
    found = {each.label: each.input[0, 0].tolist() for each in model.examples if each.enrolled}
    assert found == {name: [255, int(str(n + 10), 16), 128] for n, name in enumerate(labels)}

    # The page then finds its pictures in the model, and does not store them twice.
    rewrite(model)
    counts = "return [c.examples.length, c.examples.filter((each) => each.taught).length]"
    assert run(f"await open(); {counts}") == [4 + len(labels), len(labels)]


def test_each_example_has_its_picture_and_a_large_one_is_kept_smaller(run, publish, rewrite):
    model = publish(shape=(70, 80, 3))
    model.enroll([colours.picture("#ff8000")], ["orange"])
    rewrite(model)
    run("await open(); await c.enroll(new ImageData(4000, 1000), 'blank')")
    for id, colour in {2: (0, 192, 0), 4: (255, 128, 0), 5: (255, 255, 255)}.items():
        shown = Image.open(io.BytesIO(fetched(run, f"c.picture({id})"))).convert("RGB")
        assert shown.getpixel((9, 9)) == pytest.approx(colour, abs=2)
    with zipfile.ZipFile(io.BytesIO(fetched(run, "c.zip()"))) as archive:
        kept = Image.open(archive.open(archive.namelist()[1]))
        assert kept.size == (1200, 300) and (np.asarray(kept.convert("RGB")) == 255).all()


def test_frames_leave_nothing_in_the_runtime_s_memory(page, url, run, publish):
    publish(shape=(48, 48, 3), capacity=8)
    frames = "for (let n = 0; n < 60; n++) await c.classify(paint('#123'))"
    # A block too large for any gap is given the first address past all that is in use.
    top = f"""async () => {{
      const {{ getGlobalLiteRt }} = await import("{url}tfboundary/litert/core.js");
      const wasm = getGlobalLiteRt().liteRtWasm, address = wasm._malloc(1 << 23);
      wasm._free(address);
      return address;
    }}"""
    run(f"await open(); {frames}")
    before = page.workers[0].evaluate(top)
    run(frames)
    assert page.workers[0].evaluate(top) == before


def test_inputs_stay_apart_once_the_runtime_s_memory_has_grown(run, rewrite, tmp_path):
    rewrite(stand_ins.wide_photos(tmp_path / "model.tflite"))
    # After several embeddings, LiteRT.js 2.5.3 puts its scratch space where the last one was.
    run("await open(); await c.enroll(['#f00', '#e00', '#d00'].map(paint), 'red')")
    run("await c.enroll(paint('#0f0'), 'green'); await c.enroll(paint('#00f'), 'blue')")
    labels = run("return Promise.all(['#f00', '#0f0', '#00f'].map(label))")
    assert labels == ["red", "green", "blue"]


def test_a_model_of_the_wrong_kind_is_refused_with_the_cause(run, publish, tmp_path):
    publish()
    path = tmp_path / "root/site/model.tflite"
    whole = path.read_bytes()
    for change, cause in [
        (lambda: colours.model(path, dtype="float32"), "takes image inputs of float32, not photos"),
        (lambda: colours.model(path, target="litert", static=True), "not exported for the web"),
        (lambda: path.write_bytes(whole[: len(whole) // 2]), "truncated or damaged"),
        (lambda: path.write_bytes(whole.replace(b"green", b"greed")), "truncated or damaged"),
        (lambda: path.write_bytes(b"<html></html>"), "not a .tflite file"),
        (path.unlink, "the server answered 404"),
    ]:
        change()
        run("await fetch('../model.tflite', { cache: 'reload' })")
        assert re.match(f"model: .*{cause}", run("return fault(open())"))


def test_the_manual_s_example_runs(page, url, publish, tmp_path):
    publish()
    [example] = re.findall(r"```html\n(.*?)```", (ROOT / "docs/web.md").read_text("utf-8"), re.S)
    (tmp_path / "root/site/app.html").write_text(example)
    page.context.grant_permissions(["camera"])
    with page.expect_console_message(lambda line: line.type == "log") as printed:
        page.goto(f"{url}app.html")
    assert printed.value.text.startswith("my mug false")
