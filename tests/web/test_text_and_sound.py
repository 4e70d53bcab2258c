"""The page and the module on a model of text, and on one of sounds."""

import base64

import pytest
from playwright.sync_api import expect

import tfboundary as tfb
from tests.web import stand_ins
from tests.web.user import downloaded, fetched, press, teach, visit
from tfboundary.runtime import Classifier

MARKUP = "my cards is lost, card is <img src=x onerror=alert(1)>"


def file(name, content):
    return {"name": name, "mimeType": "", "buffer": content}


def encoded(content):
    return base64.b64encode(content).decode()


def answers_as_in_python(run, tmp_path, queries, expression, argument):
    """Both the downloaded model, and the site's own after enrolling the downloaded examples."""
    answers = run(f"return Promise.all(argument.map((each) => c.explain({expression})))", argument)
    for name, call in (("taught.tflite", "c.tflite()"), ("taught.zip", "c.zip()")):
        (tmp_path / name).write_bytes(fetched(run, call))
    enrolled = Classifier(tmp_path / "root/site/model.tflite")
    enrolled.enroll(tfb.data.load(tmp_path / "taught.zip", spec=enrolled.spec))
    for model in (Classifier(tmp_path / "taught.tflite"), enrolled):
        for found, wanted in zip(answers, model.explain(queries), strict=True):
            assert (found["label"], found["unknown"]) == (wanted.label, wanted.unknown)
            distance = pytest.approx(wanted.neighbors[0].distance, abs=0.01)
            assert found["classmates"][0]["distance"] == distance


def test_the_module_reads_text_as_python_does(run, rewrite, tmp_path):
    rewrite(stand_ins.texts(tmp_path / "model.tflite"))
    lessons = {"pets": ["猫 犬", "my 猫"], "bank": ["my card is lost", "cards,\r\nlate"]}
    run(
        "await open(); for (const [to, all] of argument) await c.enroll(all, to)",
        [*map(list, lessons.items())],
    )
    queries = ["MY CARDS", " Cafe\u0301,猫\r\n", "lost\0 card", "late " * 9]
    answers_as_in_python(run, tmp_path, queries, "each", queries)
    assert "reads no words" in run("return fault(c.enroll(' ', 'x'))")
    assert "longer than the limit" in run("return fault(c.classify('a'.repeat(50_001)))")


def test_the_module_hears_files_as_python_does(run, rewrite, tmp_path):
    rewrite(stand_ins.sounds(tmp_path / "model.tflite"))
    blob = "new Blob([Uint8Array.fromBase64(each)])"
    takes = [encoded(stand_ins.tones(*pitches)) for pitches in [(400, 401, 399), (1600, 1601)]]
    learn = f"for (const each of argument) await c.enroll(await c.split({blob}), `${{n++}}x`)"
    assert run(f"await open(); let n = 0; {learn}; return c.examples.length", takes) == 5
    queries = []
    for hertz, rate in [(400, 8000), (1600, 44_100), (2400, 16_000)]:
        queries.append(tmp_path / f"{hertz}.wav")
        queries[-1].write_bytes(stand_ins.tones(hertz, rate=rate))
    files = [encoded(path.read_bytes()) for path in queries]
    answers_as_in_python(run, tmp_path, queries, blob, files)
    assert "is not a sound" in run("return fault(c.classify(new Blob(['?'])))")


def test_text_is_typed_taught_and_sorted(page, url, rewrite, tmp_path):
    rewrite(model := stand_ins.texts(tmp_path / "model.tflite"))
    visit(page, url)
    teach(page, "pets", file("pets.txt", "\ufeff猫 猫\r\n\r\nmy 猫\r\n".encode()))
    table = b'Tickets\n\nid;text\n1;"my card; ""lost"",\nlate"\n2;card is late\n'
    teach(page, "bank", file("bank.csv", table), file("old.txt", "café".encode("cp1252")))
    expect(page.locator("#notice-fault")).to_contain_text("“old.txt” is not UTF-8")
    page.locator("#text").fill(MARKUP)
    press(page, "Add text")
    expect(page.locator("#voters .thumb").first).to_have_text(MARKUP)
    texts = [MARKUP, "card is late", 'my card; "lost", late', "my 猫", "猫 猫"]
    expect(page.locator("#classes .thumb")).to_have_text(texts)
    page.locator("#text").fill("猫")
    expect(page.locator("#label")).to_have_text("pets")

    # The model cannot tell the last two apart, so one answer must do for both.
    pile = "猫,猫\ncard is lost\nCard is LOST\n"
    page.locator("#pile-files").set_input_files(file("pile.txt", pile.encode()))
    expect(page.locator("#groups li")).to_contain_text(["card is lost", "猫,猫"])
    press(page, "Select these")
    press(page, "Confirm 1 guess")
    path = tmp_path / "sorted.zip"
    path.write_bytes(downloaded(page, "Download the pile").read_bytes())
    examples = tfb.data.load(path, spec=model.spec)
    assert list(examples.inputs) == ["card is lost", "Card is LOST"]
    assert list(examples.labels) == ["bank", "bank"]


def test_sound_is_recorded_and_each_word_is_heard_once(page, url, rewrite, tmp_path, devices):
    rewrite(stand_ins.sounds(tmp_path / "model.tflite"))
    page.context.grant_permissions(["microphone"])
    visit(page, url)
    teach(page, "low", file("low.wav", stand_ins.tones(400, 401, 399)))
    expect(page.locator("#notice-text")).to_contain_text("Learned 3 sounds")
    (devices / "microphone.wav").write_bytes(stand_ins.tones(1600, 1601, rate=48_000, pause=0.5))
    page.get_by_label("Class name").fill("high")
    press(page, "Record")
    expect(page.locator("#record")).to_have_text("Stop and learn")
    page.wait_for_timeout(2200)
    press(page, "Stop and learn")
    expect(page.locator("#notice-text")).to_contain_text("of “\u2068high")

    (devices / "microphone.wav").write_bytes(stand_ins.tones(400, 1600, 800, 400, rate=48_000))
    press(page, "Start listening")
    expect(page.locator("#heard li")).to_have_text(["low", "high", "Unknown", "low"])
