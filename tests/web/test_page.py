"""The page, used as a person would. The fake camera sees yellow, which the model does not know."""

import base64
import io
import zipfile

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.web import browser, colours

expect.set_options(timeout=30_000)
MARKUP = '<img src=x onerror="document.title=1"><b>'


def visit(page, url):
    page.goto(url)
    expect(page.get_by_role("button", name="Start camera")).to_be_visible()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def choose(page, colour, answer):
    page.locator("#file").set_input_files(colours.upload(colour))
    expect(page.locator("#label")).to_have_text(answer)


def teach(page, name, *shades):
    page.get_by_label("Class name").fill(name)
    page.locator("#files").set_input_files([colours.upload(each) for each in shades])


def tab_to(page, selector):
    for _ in range(40):
        if page.locator(f"{selector}:focus").count():
            return
        page.keyboard.press("Tab")
    pytest.fail(f"The keyboard cannot reach {selector}")


def test_the_camera_is_taught_by_keyboard_and_remembered(page, url, publish):
    publish()
    page.context.grant_permissions(["camera"])
    visit(page, url)
    tab_to(page, "#start-camera")
    page.keyboard.press("Enter")
    expect(page.locator("#label")).to_have_text("Unknown")
    expect(page.get_by_role("button", name="Pause")).to_be_focused()
    tab_to(page, "#name")
    page.keyboard.type("banana\n\n")
    expect(page.locator("#label")).to_have_text("banana")
    expect(page.locator("#spoken")).to_contain_text("banana")
    expect(page.locator("#tally")).to_contain_text("6 examples of 4 classes · 2 taught by you")

    tab_to(page, "#download")
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    with zipfile.ZipFile(download.value.path()) as archive:
        shots = [Image.open(archive.open(name)) for name in archive.namelist()[1:]]
        assert [shot.size for shot in shots] == [(640, 480)] * 2
        assert shots[0].getpixel((9, 9))[:3] == pytest.approx((224, 224, 0), abs=20)

    visit(page, url)
    choose(page, "#e0e000", "banana")
    tab_to(page, "#classes .thumb")
    page.keyboard.press("Enter")
    tab_to(page, "#forget-example")
    page.keyboard.press("Enter")
    expect(page.locator("#tally")).to_contain_text("1 taught by you")
    page.keyboard.press("Control+z")
    expect(page.locator("#tally")).to_contain_text("2 taught by you")


def test_a_dropped_photo_is_explained_corrected_and_forgotten(page, url, publish):
    [expected] = publish().explain([colours.picture("#b01010")])
    visit(page, url)
    drop = """(png) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([Uint8Array.fromBase64(png)], "a.png"));
      document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    page.evaluate(drop, base64.b64encode(colours.png("#b01010")).decode())
    expect(page.locator("#confidence")).to_have_text(f"{expected.confidence:.0%} confident")
    expect(page.locator("#voters bdi")).to_have_text([each.label for each in expected.neighbors])
    expect(page.locator("#classes .nearest")).to_have_accessible_name("Example 1 of red")
    reason = page.locator("#voters .thumb[style*=blob]").first
    assert shown_colour(reason) == (160, 0, 0)

    press(page, "Correct it")
    page.get_by_label("Another name").fill("Blue ")
    press(page, "Teach")
    expect(page.locator("#label")).to_have_text("blue")
    press(page, "Undo")
    expect(page.locator("#label")).to_have_text("red")
    press(page, "Forget the class red")
    expect(page.locator("#label")).to_have_text("Unknown")
    press(page, "Start over")
    expect(page.locator("#label")).to_have_text("red")


def shown_colour(element):
    shot = Image.open(io.BytesIO(element.screenshot()))
    return shot.getpixel((shot.width // 2, shot.height // 2))[:3]


def test_names_stay_text_and_fit_a_small_phone(page, url, publish):
    name = MARKUP + "W" * 30
    publish([(MARKUP, "#e00000"), ("green" * 40, "#00c000")])
    page.set_viewport_size({"width": 320, "height": 568})
    visit(page, url)
    choose(page, "#e00000", MARKUP)
    teach(page, name, "#0000ff")
    expect(page.locator("#notice-text")).to_contain_text(name)
    press(page, f"Example 0 of {MARKUP}")
    expect(page.locator("#example-source")).to_contain_text(f"{MARKUP}/#e00000.png")
    press(page, "Close")
    press(page, "Correct it")
    expect(page.locator("#choices button")).to_have_count(3)
    assert page.locator("img[onerror]").count() == 0
    for selector in ("html", "#correction"):
        assert page.locator(selector).evaluate("(box) => box.scrollWidth <= box.clientWidth")


def test_each_fault_gets_a_clear_message(page, url, publish):
    publish(capacity=6)
    visit(page, url)
    fault = page.locator("#notice-fault")
    press(page, "Start camera")
    expect(fault).to_contain_text("The camera was refused")
    choose(page, "#00c000", "green")
    for content in (b"", b"not a picture", colours.png("#f00")[:60]):
        name = f"{len(content)}.png"
        page.locator("#file").set_input_files({"name": name, "mimeType": "", "buffer": content})
        expect(fault).to_contain_text(f"“{name}” is damaged")
    expect(page.locator("#label")).to_have_text("green")
    press(page, "Add shot")
    expect(fault).to_contain_text("Name the class first")
    teach(page, "grey", "#777", "#888", "#999")
    expect(fault).to_contain_text("The store is full")


def test_full_storage_is_reported_and_loses_nothing(page, url, publish):
    publish()
    quota = {"origin": url.removesuffix("/site/"), "quotaSize": 1}
    page.context.new_cdp_session(page).send("Storage.overrideQuotaForOrigin", quota)
    visit(page, url)
    teach(page, "grey", "#777")
    expect(page.locator("#notice-fault")).to_contain_text("storage is full")
    choose(page, "#777", "grey")
    with page.expect_download() as download:
        page.locator("#notice-action").click()
    assert len(zipfile.ZipFile(download.value.path()).namelist()) == 2


def test_it_says_what_a_model_cannot_do(page, url, publish, tmp_path):
    publish(index="forest", private=True)
    visit(page, url)
    choose(page, "#00c000", "green")
    expect(page.locator("#teach")).to_contain_text("This model cannot be taught")
    expect(page.locator("#voters .thumb").first).to_have_attribute("data-blank", "#2")
    assert page.get_by_role("button", name="Forget").count() == 0

    colours.model(tmp_path / "root/site/model.tflite", dtype="float32")
    page.reload()
    expect(page.locator("#failure")).to_contain_text("not photos")


def test_it_works_offline_and_takes_an_update(page, publish, tmp_path):
    publish()
    with browser.serving(tmp_path / "root/site") as url:
        visit(page, url)
        teach(page, "grey", "#777")
        expect(page.locator("#notice-text")).to_contain_text("Learned")
        expect(page.get_by_text("works offline")).to_be_visible()
        publish([("white", "#fff"), ("black", "#000")], shape=(4, 4, 3))
        visit(page, url)
        expect(page.locator("#notice-text")).to_contain_text("learned your 1 picture again")
        expect(page.get_by_text("works offline")).to_be_visible()
    visit(page, url)
    choose(page, "#fff", "white")
    choose(page, "#777", "grey")


def test_two_tabs_keep_each_other_s_lessons(page, url, publish):
    publish()
    other = page.context.new_page()
    for tab in (page, other):
        visit(tab, url)
    teach(page, "grey", "#777")
    expect(other.locator("#tally")).to_contain_text("1 taught by you")
    teach(other, "white", "#fff")
    expect(page.locator("#tally")).to_contain_text("2 taught by you")
