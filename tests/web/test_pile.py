"""Sorting a pile of unlabelled photos."""

import json
import zipfile

from playwright.sync_api import expect

import tfboundary as tfb
from tests.web import colours, stand_ins
from tests.web.user import downloaded, press, visit

PILE = {f"red{n}": f"#f0{n}0{n}0" for n in range(6)} | {
    f"blue{n}": f"#{n}0{n}0f0" for n in range(6)
}


def asked(page):
    """The class of the photo in the question, as a person would see it."""
    colour = page.locator("#question img").evaluate("""async (image) => {
      await image.decode();
      const context = new OffscreenCanvas(1, 1).getContext("2d");
      context.drawImage(image, 0, 0);
      return [...context.getImageData(0, 0, 1, 1).data];
    }""")
    return "red" if colour[0] > colour[2] else "blue"


def test_a_pile_is_sorted_by_keyboard_and_its_guesses_are_not_labels(page, url, rewrite, tmp_path):
    rewrite(stand_ins.photos(tmp_path / "model.tflite", capacity=6))
    (folder := tmp_path / "pile/more").mkdir(parents=True)
    for name, colour in PILE.items():
        (folder.parent / f"{name}.png").write_bytes(colours.png(colour))
    (folder / "red0.png").write_bytes(colours.png(PILE["red0"]))
    (folder / "torn.png").write_bytes(b"?")
    (folder / ".DS_Store").write_bytes(b"?")
    visit(page, url)
    page.locator("#pile-folder").set_input_files(folder.parent)
    expect(page.locator("#notice-fault")).to_contain_text("1 could not be used. “torn.png”")
    tally = page.locator("#pile-tally")
    expect(tally).to_have_text("12 pictures · 0 confirmed · 12 guessed")
    expect(page.locator("#question")).to_be_visible()

    known = [asked(page)]
    page.get_by_label("Its class").fill(known[0])
    page.keyboard.press("Enter")
    page.keyboard.press("1") if asked(page) == known[0] else press(page, "Skip")
    while asked(page) == known[0]:
        press(page, "Skip")
    page.get_by_label("Its class").fill(asked(page))
    page.keyboard.press("Enter")
    expect(page.locator("#groups bdi")).to_have_text(["blue?", "red?"])

    page.locator("#groups .thumb").first.focus()
    for key in ("Control+a", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#groups bdi")).to_have_text(["red?"])
    expect(page.locator("#tally")).to_contain_text("waiting for room")
    expect(page.locator("#work")).to_be_hidden()

    path = tmp_path / "sorted.zip"
    path.write_bytes(downloaded(page, "Download the pile").read_bytes())
    rows = list(map(json.loads, zipfile.ZipFile(path).read("metadata.jsonl").splitlines()))
    assert len(rows) == 13 and all(f"-{row['label']}" in row["file_name"] for row in rows)
    confirmed = sorted(row["label"] for row in rows if row["label_source"] == "person")
    assert confirmed.count("blue") == 6 and 1 <= confirmed.count("red") <= 3
    assert sorted(tfb.data.load(path).labels) == confirmed

    # The answers are lessons, so they outlast a reload and are found again in the pile.
    before = tally.text_content()
    visit(page, url)
    page.locator("#earlier").set_input_files(path)
    expect(tally).to_contain_text(before.rpartition("·")[2])
    page.locator("#pile-folder").set_input_files(folder.parent)
    expect(tally).to_have_text(before)
