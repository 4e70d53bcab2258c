"""The page in a frame, worked by a script, so that it needs no driver and runs in any browser."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

from tests.inspection.conftest import folder  # noqa: F401
from tests.inspection.parts import SIDE, photos
from tests.web import colours, stand_ins
from tfboundary.runtime import Classifier

HANDS = """
  document.querySelector("iframe")?.remove();
  const frame = Object.assign(document.createElement("iframe"), { src: "/site/" });
  frame.style = "position: fixed; inset: 0; width: 100%; height: 100%; border: 0";
  await new Promise((resolve) => (document.body.appendChild(frame).onload = resolve));
  window.find = (selector) => frame.contentDocument.querySelector(selector);
  window.see = async (selector, text = "") => {
    const isShown = (box) => box?.offsetWidth && box.textContent.includes(text);
    for (const start = Date.now(); !isShown(find(selector)); ) {
      if (Date.now() - start > 60_000) throw new Error(`No ${text}: ${find("body").innerText}`);
      await new Promise((resolve) => setTimeout(resolve, 30));
    }
    return find(selector);
  };
  window.type = (selector, value) => {
    Object.assign(find(selector), { value }).dispatchEvent(new Event("input"));
  };
  window.pick = (selector, ...contents) => {
    const { DataTransfer, File } = frame.contentWindow, picked = new DataTransfer();
    for (const each of contents) picked.items.add(new File([Uint8Array.fromBase64(each)], "a"));
    Object.assign(find(selector), { files: picked.files }).dispatchEvent(new Event("change"));
  };
  await see("#shelf");
"""


def encoded(*contents):
    return [base64.b64encode(each).decode() for each in contents]


def test_photos_are_taught_sorted_and_remembered(run, rewrite, tmp_path):
    rewrite(stand_ins.photos(tmp_path / "model.tflite"))
    pictures = encoded(*map(colours.png, ["#f00", "#e10", "#00f", "#d02", "#11e"]))
    lesson = """const [red, redder, blue, ...others] = argument;
      type("#name", "red"), pick("#files", red, redder), await see("#notice-text", "Learned 2");
      type("#name", "blue"), pick("#files", blue), await see("#notice-text", "blue");
      pick("#pile-files", ...others), await see("#groups li:nth-child(2)", "red?");
      find("#groups .thumb").click(), (await see("#confirm-guesses")).click();
      await see("#tally", "4 examples"), find("#close-pile").click();
      await see("#review", "No example")"""
    run(HANDS + lesson, pictures)
    visit = """pick("#file", argument), await see("#label", "red");
      find("#voters .thumb").click(), await see("#example", "You taught it this one");
      return find("#tally").textContent"""
    assert run(HANDS + visit, pictures[3]).startswith("4 examples of 2 classes")
    film = """const view = document.createElement("canvas").getContext("2d");
      view.fillStyle = "#0f0", setInterval(() => view.fillRect(0, 0, 300, 150), 100);
      const { navigator } = document.querySelector("iframe").contentWindow;
      navigator.mediaDevices.getUserMedia = async () => view.canvas.captureStream();
      find("#example [data-close]").click(), find("#resume").click();
      await see("#label", "Unknown");
      type("#name", "green"), find("#shoot").click(), await see("#label", "green");
      find("#pause").click(), await see("#photo")"""
    run(film)


def test_the_map_is_python_s_and_is_hottest_at_the_flaw(run, rewrite, folder):  # noqa: F811
    rewrite(model := Classifier(folder / "model.tflite"))
    (photo,), (flaw,) = photos(1, seed=5, spot=255)
    Image.fromarray(photo.reshape(SIDE)).save(png := io.BytesIO(), "PNG")
    look = """const photo = new Blob([Uint8Array.fromBase64(argument)]);
      await open();
      const { where } = await c.explain(photo, { where: true });
      pick("#file", argument), await see("#map-key", "unlike"), await see("#map");
      const drawn = find("#map").getContext("2d").getImageData(0, 0, where.width, where.height);
      const widths = [find("#map").clientWidth, (find("#where").click(), find("#map").clientWidth)];
      return [where.like, where.unlike, drawn.data, widths].map((each) => [...each])"""
    *maps, drawn, widths = run(HANDS + look, *encoded(png.getvalue()))
    (answer,) = model.explain(photo, where=True)
    for found, wanted in zip(maps, (answer.where.like, answer.where.unlike), strict=True):
        assert np.reshape(found, SIDE) == pytest.approx(wanted, abs=0.02 * wanted.max())
    heat = np.reshape(drawn[3::4], SIDE) / max(drawn[3::4])
    assert heat == pytest.approx(answer._heat, abs=0.03)
    assert flaw.flat[heat.argmax()] and widths[1] > 2 * widths[0]
