"""The site on hosts that are slow, cut off, forgetful or particular."""

import collections
import contextlib
import functools
import http.server
import threading
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.web import browser, colours
from tests.web.user import choose, teach, visit
from tfboundary.runtime import Classifier


class Host(http.server.ThreadingHTTPServer):
    """It forbids caching, varies by every header, and redirects /index.html, as real hosts may."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), functools.partial(Handler, directory=folder))
        self.sent = collections.Counter()
        self.faults = {}  # By the end of a path: "hang", "cut", "drop" or "lost".
        self.closing = threading.Event()


class Handler(http.server.SimpleHTTPRequestHandler):
    def send_head(self):
        faults = self.server.faults
        self.fault = next((faults[end] for end in faults if self.path.endswith(end)), None)
        if self.fault == "hang":
            self.server.closing.wait()
        elif self.fault == "lost":
            self.send_error(404)
        elif self.path == "/index.html":
            self.send_response(308)
            self.send_header("Location", "/")
            self.end_headers()
        elif self.fault != "drop":
            return super().send_head()
        return None

    def end_headers(self):
        self.send_header("Cache-Control", "no-store")
        self.send_header("Vary", "*")
        super().end_headers()

    def copyfile(self, source, target):
        self.server.sent[Path(self.path).name] += 1
        with contextlib.suppress(ConnectionError):
            target.write(source.read(1000 if self.fault == "cut" else -1))

    def log_message(self, *_):
        pass


@pytest.fixture
def host(tmp_path, publish):
    publish()
    server = Host(tmp_path / "root/site")
    with browser.running(server) as server.url:
        yield server
        server.closing.set()


def test_the_stored_copy_is_fetched_once_and_opens_whatever_the_host_does(page, host):
    for _ in range(2):
        visit(page, host.url)
        expect(page.get_by_text("works offline")).to_be_visible()
    large = [times for name, times in host.sent.items() if name.endswith((".wasm", ".tflite"))]
    assert large == [1, 1]
    for fault, path in [("cut", ""), ("drop", "index.html"), ("hang", "?from=mail")]:
        host.faults = {"": fault}
        visit(page, host.url + path)
        choose(page, "#00c000", "green")


def test_the_stored_copy_takes_an_update(page, host, publish, tmp_path):
    visit(page, host.url)
    teach(page, "grey", "#777")
    expect(page.locator("#notice-text")).to_contain_text("Learned")
    expect(page.get_by_text("works offline")).to_be_visible()

    publish([("white", "#fff"), ("black", "#000")], shape=(4, 4, 3))
    page.goto(host.url)
    expect(page.locator("#notice-text")).to_contain_text("learned your 1 picture again")
    assert sum(times for name, times in host.sent.items() if name.endswith(".wasm")) == 1

    # Enrolling changes the model's file alone.
    model = Classifier(tmp_path / "root/site/model.tflite")
    model.enroll([colours.picture("#ff0")], ["yellow"])
    model.save(tmp_path / "root/site/model.tflite")
    page.goto(host.url)
    expect(page.locator("#classes")).to_contain_text("yellow")
    host.faults = {"": "drop"}
    visit(page, host.url)
    choose(page, "#ff0", "yellow")
    choose(page, "#777", "grey")


def test_a_file_that_does_not_arrive_is_named_and_can_be_tried_again(page, host):
    for end, fault, cause in [
        ("shelf.js", "lost", "One of the page's scripts did not arrive"),
        ("worker.js", "drop", "worker.js, did not arrive"),
        ("memory.js", "drop", "A script of the tfboundary module did not arrive"),
        ("core.js", "lost", "core.js did not arrive"),
        (".wasm", "cut", ".wasm did not arrive: the connection failed"),
        ("internal.js", "drop", "internal.js did not arrive"),
    ]:
        host.faults = {end: fault}
        page.goto(host.url)
        expect(page.locator("#failure")).to_contain_text(cause)

    host.faults = {".wasm": "hang"}
    page.get_by_role("link", name="Try again").click()
    expect(page.locator("#stalled")).to_be_hidden()
    expect(page.locator("#progress")).to_be_visible()
    expect(page.locator("#task")).to_have_text("Loading what runs it")
    page.locator("#stalled").evaluate("(line) => line.getAnimations()[0].finish()")
    host.faults = {}
    page.get_by_role("link", name="Try again").click()
    expect(page.get_by_role("button", name="Start camera")).to_be_visible()
