"""Runs the Python examples of the README and the manual, and checks what they say they print."""

import collections
import re
import sys

import pytest

import tfboundary as tfb
from tests.helpers import ROOT, small_encoder

PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if "```python" in page.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, digits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    model = tfb.BoundaryModel(small_encoder())
    model.select_examples(digits.x, digits.y)
    if '("model.tflite")' in text:
        tfb.export_tflite(model, "model.tflite")
    printed = collections.defaultdict(str)

    def note(*values, sep=" "):
        printed[sys._getframe(1).f_lineno] += sep.join(map(str, values)) + "\n"

    scope = {"model": model, "x": digits.x, "y": digits.y, "print": note}
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        printed.clear()
        exec(block, scope)
        for number, line in enumerate(block.splitlines(), 1):
            if (promised := line.partition("# prints ")[2]) or printed[number]:
                assert "# prints " in line, f"Say what this prints: {line}"
                pattern = ".*".join(map(re.escape, "".join(promised.split()).split("...")))
                assert re.fullmatch(pattern, "".join(printed[number].split())), printed[number]


def test_every_command_shown_has_the_flags_that_it_is_given():
    known = (ROOT / "tests/promises/interface.txt").read_text("utf-8")
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    text = "".join(page.read_text("utf-8") for page in pages).replace("\\\n", "")
    shown = re.findall(
        r"(?:^|`|bin/)tfboundary (?!benchmark)([a-z]+) ([^`\n]*)", text, re.MULTILINE
    )
    assert len(shown) > 30
    for command, rest in shown:
        for flag in set(re.findall(r"(?<!\S)--(?:no)?(\w+)", rest)) - {"help"}:
            assert f"{command} --{flag}:" in known, f"tfboundary {command} {rest}"


def test_every_link_leads_to_a_page_and_a_heading():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for name, anchor in re.findall(r"]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
                assert anchor in slugs, f"{page.name}: {name}#{anchor}"
