"""A model that the page starts from nothing or adds to, checks, and gives away as a file."""

import zipfile

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from playwright.sync_api import expect

import tfboundary as tfb
from tests.web import colours, stand_ins
from tests.web.user import choose, downloaded, fetched, press, teach, visit
from tfboundary.runtime import Classifier
from tfboundary.store.history import input_digest

TAUGHT = {"red": ["#f00", "#e10", "#d02", "#00d"], "blue": ["#00f", "#01e", "#20d"]}
QUERIES = ["#e00", "#11f", "#808", "#0f0", "#ff0"]
EXPLAIN = "return Promise.all(argument.map((each) => c.explain(paint(each))))"


def assert_alike(answers, model):
    expected = model.explain([colours.picture(each) for each in QUERIES])
    for found, wanted in zip(answers, expected, strict=True):
        assert (found["label"], found["unknown"]) == (str(wanted.label), wanted.unknown)
        assert found["confidence"] == pytest.approx(wanted.confidence, abs=1e-3)
        assert [each["id"] for each in found["classmates"]] == [e.id for e in wanted.neighbors]


def holds_a_multiple(content, colour):
    """Whether any three floats in a row are in the proportions of the colour."""
    for shift in range(4):
        floats = np.frombuffer(content, "<f4", (len(content) - shift) // 4, shift)
        with np.errstate(all="ignore"):
            ratios = np.lib.stride_tricks.sliding_window_view(floats, 3) / colour
            if (np.abs(ratios / ratios[:, :1] - 1) < 1e-5).all(axis=1).any():
                return True
    return False


def test_it_is_taught_from_nothing_checked_and_taken_away(page, url, rewrite, tmp_path):
    rewrite(stand_ins.photos(tmp_path / "model.tflite"))
    visit(page, url)
    choose(page, "#e00", "Unknown")
    for label, shades in TAUGHT.items():
        teach(page, label, *shades)
    expect(page.locator("#review")).to_contain_text("1 example may be mislabelled")
    expect(page.locator("#classes .hint")).to_have_text(
        ["100% recognised from the others", "75% recognised from the others"]
    )
    page.locator(".doubtful").click()
    press(page, "Move it there")
    expect(page.locator("#review")).to_contain_text("No example that you taught")
    expect(page.locator("#voters .thumb")).to_have_count(3)
    choose(page, "#0f0", "Unknown")

    press(page, "Download")
    path = tmp_path / "taught.tflite"
    path.write_bytes(downloaded(page, "The model").read_bytes())
    model = Classifier(path)
    assert [each.label for each in model.examples] == ["red"] * 3 + ["blue"] * 4
    assert model.examples[0].input[9, 9] == pytest.approx([255, 0, 0], abs=3)
    assert model.examples[0].digest == input_digest(np.asarray(colours.picture("#f00", (70, 70))))

    press(page, "Start over")
    press(page, "Yes, start over")
    expect(page.locator("#tally")).to_contain_text("0 examples")
    for news in ("Learned 7 pictures of 2 classes", "Skipped 7 pictures"):
        page.locator("#earlier").set_input_files(path)
        expect(page.locator("#notice-text")).to_contain_text(news)
    choose(page, "#11f", "blue")
    page.locator("#earlier").set_input_files({"name": "a.zip", "mimeType": "", "buffer": b"PK"})
    expect(page.locator("#notice-fault")).to_contain_text("not a download from a page")


@pytest.mark.parametrize("private", [False, True])
def test_the_downloaded_model_answers_as_the_page_anywhere(run, rewrite, tmp_path, private):
    trained = [(7, (0, 255, 0)), (8, (255, 128, 1)), (9, (3, 9, 255))]
    rewrite(stand_ins.photos(tmp_path / "model.tflite", trained), private=private)
    new = 12 if private else "red"
    run(
        """await open();
        await c.enroll(["#f00", "#d10", "#fcd", "#c03"].map(paint), argument);
        await c.enroll(paint("#22e"), 9);
        await c.forget({ labels: [8], ids: [5] })""",
        new,
    )
    answers, path = run(EXPLAIN, QUERIES), tmp_path / "taught.tflite"
    path.write_bytes(content := fetched(run, "c.tflite()"))
    model = Classifier(path)
    assert_alike(answers, model)
    assert model.classes.tolist() == ([7, None, 9, 12] if private else ["7", None, "9", "red"])
    assert all((each.input is None) == private for each in model.examples if each.enrolled)
    assert holds_a_multiple(content, trained[2][1]) and not holds_a_multiple(content, trained[1][1])
    assert b"8.gif" not in content

    # An app has only the graph and the label file.
    classify = Interpreter(str(path)).get_signature_runner("classify")
    names = zipfile.ZipFile(path).read("probabilities.txt").decode().splitlines()
    for colour, answer in zip(QUERIES, answers, strict=True):
        outputs = classify(inputs=np.asarray(colours.picture(colour, (70, 70)))[None])
        assert names[outputs["label"][0]] == answer["label"]
        assert outputs["probabilities"].max() == pytest.approx(answer["confidence"], abs=1e-4)

    # Python builds the graph anew from the store for any edit.
    model.forget(model.enroll([colours.picture("#0ff")], [new]))
    assert_alike(answers, model)


def test_a_trained_centre_goes_with_its_examples_whatever_was_taught(run, rewrite, tmp_path):
    trained = [("red", (255, 0, 0)), ("blue", (0, 0, 255))]
    rewrite(expected := stand_ins.photos(tmp_path / "model.tflite", trained))
    expected.forget([0])
    expected.enroll([colours.picture("#f80"), colours.picture("#d60")], ["red", "red"])
    wanted = expected.explain([colours.picture(each) for each in QUERIES])
    distances = pytest.approx([each.neighbors[0].distance for each in wanted], rel=1e-3)
    edit = """await c.enroll(["#f80", "#d60"].map(paint), "red");
      await c.forget({ ids: [0] });
      await c.save()"""
    for step in (f"await open(); {edit}", "await open()"):
        run(step)
        answers = run(EXPLAIN, QUERIES)
        assert [each["classmates"][0]["distance"] for each in answers] == distances
        (path := tmp_path / "taught.tflite").write_bytes(fetched(run, "c.tflite()"))
        assert_alike(answers, Classifier(path))


def test_hundreds_of_alike_examples_do_not_wear_out_the_file_s_sums(tmp_path):
    """As an untaught network's, these embeddings have cosines near one and few main directions."""
    model = stand_ins.wide_photos(path := tmp_path / "model.tflite", capacity=400)
    random, run = np.random.default_rng(0), Interpreter(str(path)).get_signature_runner
    causes = random.normal(size=(420, 300)) / np.arange(1, 301) ** 0.7
    pixels = np.uint8(200 + 14 * (causes @ random.normal(size=(300, 5043))).clip(-14, 3.9))
    pixels, labels = pixels.reshape(-1, 1, 41, 41, 3), np.arange(400, dtype=np.int32) % 8
    enroll, classify = run("enroll"), run("classify")
    for picture, label in zip(pixels, labels[:, None], strict=False):
        enroll(inputs=picture, label=label)
    model.enroll(pixels[:400, 0], labels)
    found = [classify(inputs=each)["neighbor_distances"][0, 0] for each in pixels[400:]]
    wanted = [answer.neighbors[0].distance for answer in model.explain(pixels[400:, 0])]
    assert found == pytest.approx(wanted, rel=0.01)


def test_an_untaught_site_s_model_is_enrolled_like_any_other(tmp_path, rewrite):
    rewrite(untaught := stand_ins.photos(tmp_path / "model.tflite"))
    model = Classifier(path := tmp_path / "root/site/model.tflite")
    model.enroll([colours.picture("#f00"), colours.picture("#00f")], ["red", "blue"])
    model.save(path)
    rewrite(untaught)
    assert Classifier(path).explain([colours.picture("#e00")])[0].label == "red"
    with pytest.raises(tfb.BoundaryError, match="give them or a model"):
        rewrite(untaught, kind="sound")
