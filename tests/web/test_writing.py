import http.server
import io
import json
import signal
import subprocess
import sys
import tarfile
import urllib.request

import numpy as np
import pytest

import tfboundary as tfb
from tests.helpers import ROOT, python, small_encoder
from tests.web import browser, colours
from tfboundary.runtime import Classifier
from tfboundary.web import libraries, writing

MAIN = f"""import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job would ignore it.
sys.path[0], sys.modules["tensorflow"] = {str(ROOT)!r}, None
from tools.main import main
main()"""


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("layout", "capacity"),
    [
        ({"target": "litert", "static": True}, 204),
        ({"target": "mediapipe"}, 204),
        ({"capacity": 9}, 9),
        ({"index": "forest"}, None),
    ],
)
def test_a_file_of_any_kind_becomes_one_for_the_web(tmp_path, node_modules, layout, capacity):
    model = colours.model(tmp_path / "model.tflite", **layout)
    tfb.write_site(model, tmp_path / "site", litert=node_modules)
    written = Classifier(tmp_path / "site/model.tflite")
    assert (written.target, written.capacity) == ("web", capacity)
    x = np.random.default_rng(0).integers(0, 256, (9, 6, 8, 3), np.uint8)
    np.testing.assert_allclose(written.predict(x), model.predict(x), atol=1e-5)


def test_a_forgotten_class_is_not_counted(tmp_path, node_modules, capsys):
    model = colours.model(tmp_path / "model.tflite")
    model.forget(labels=model.classes[:1])
    tfb.write_site(model, tmp_path / "site", litert=node_modules)
    assert f"of {len({each.label for each in model.examples})} classes" in capsys.readouterr().out


def test_a_keras_model_is_exported_on_the_way(tmp_path, node_modules, digits):
    model = tfb.BoundaryModel(small_encoder())
    model.select_examples(digits.x, digits.y)
    tfb.write_site(model, tmp_path, capacity=99, private=True, litert=node_modules)
    written = Classifier(tmp_path / "model.tflite")
    assert written.capacity == 99 and all(each.input is None for each in written.examples)
    x = digits.x_test[:20]
    np.testing.assert_allclose(written.predict(x), model.predict(x, verbose=0), atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "options", "cause"),
    [
        ({"dtype": "float32"}, {}, "sounds and text, and this model takes image inputs of float"),
        ({"index": "tree"}, {"capacity": 50}, "for the set index"),
        ({}, {"capacity": 3}, "its capacity is 3, and this needs 4"),
        ({}, {"litert": "nowhere"}, "There is no LiteRT.js in nowhere"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(tmp_path, kind, options, cause):
    model = colours.model(tmp_path / "model.tflite", **kind)
    with pytest.raises(tfb.BoundaryError, match=cause):
        tfb.write_site(model, tmp_path / "site", **options)
    assert not (tmp_path / "site").exists()


def test_a_model_that_some_hosts_refuse_is_warned_of(publish, monkeypatch, caplog):
    publish()
    assert "some hosts" not in caplog.text
    monkeypatch.setattr(writing, "_HOST_LIMIT_BYTES", 1000)
    publish()
    assert "some hosts take only" in caplog.text


def test_only_an_earlier_site_is_written_over(tmp_path, publish):
    model, site = publish(), tmp_path / "root/site"
    (site / "CNAME").write_text("mine")
    publish(capacity=7)
    assert Classifier(site / "model.tflite").capacity == 7 and (site / "CNAME").exists()
    before = contents(tmp_path)
    with pytest.raises(tfb.BoundaryError, match="holds other files"):
        tfb.write_site(model, tmp_path)
    assert contents(tmp_path) == before


def test_the_command_serves_without_tensorflow(tmp_path, node_modules):
    colours.model(tmp_path / "model.tflite", index="tree")
    flags = ["--model=model.tflite", "--out=site", f"--litert={node_modules}", "--serve"]
    command = [sys.executable, "-c", MAIN, "site"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, *flags, "--port=0"], cwd=tmp_path, **pipes) as process:
        try:
            assert process.stdout.readline() == "Wrote site: 4 stored examples of 3 classes\n"
            address = process.stdout.readline().split()[2]
            with urllib.request.urlopen(f"{address}tfboundary/index.js") as response:
                assert response.headers["Content-Type"] == "text/javascript"
            port = address.strip("/").rpartition(":")[2]
            second = python("-m", "tools.write_site", *flags, f"--port={port}", cwd=tmp_path)
            assert second.returncode == 1 and f"Cannot serve on port {port}" in second.stderr
            process.send_signal(signal.SIGINT)
            assert process.wait(20) == 0
            assert "A tree answers on the page but cannot be taught" in process.stderr.read()
        finally:
            process.kill()


@pytest.fixture
def registry(tmp_path, node_modules, monkeypatch):
    """A stand-in for npm. The test may change its answers, which are by path."""
    answers = {}
    for package in ("core", "wasm-utils"):
        stream = io.BytesIO()
        with tarfile.open(fileobj=stream, mode="w:gz", compresslevel=0) as archive:
            archive.add(node_modules / "@litertjs" / package, "package")
        answers[f"/@litertjs/{package}/-/{package}-2.5.3.tgz"] = stream.getvalue()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in answers else 404)
            self.end_headers()
            self.wfile.write(answers.get(self.path, b""))

    with browser.running(http.server.HTTPServer(("127.0.0.1", 0), Handler)) as address:
        monkeypatch.setenv("npm_config_registry", address)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        yield answers


def test_litert_is_fetched_once_and_a_damaged_cache_is_not_used(tmp_path, registry, node_modules):
    expected = libraries.site_files(libraries.LITERT, node_modules / "@litertjs/core")
    assert libraries.site_files(libraries.LITERT, None) == expected
    next((tmp_path / "cache").rglob("*.wasm")).write_bytes(b"damaged")
    assert libraries.site_files(libraries.LITERT, None) == expected
    registry.clear()
    assert libraries.site_files(libraries.LITERT, None) == expected


def test_a_download_that_differs_from_the_pins_is_refused(tmp_path, registry):
    core, utilities = registry
    whole = registry[core]
    for answer, cause in [
        (registry[utilities], "its checksum is wrong"),
        (whole[: len(whole) // 2], "Cannot fetch"),
        (b"<html>Sign in to this network</html>", "Cannot fetch"),
    ]:
        registry[core] = answer
        with pytest.raises(tfb.BoundaryError, match=f"{cause}.*--litert"):
            libraries.site_files(libraries.LITERT, None)
    assert not (tmp_path / "cache").exists()


def test_the_lock_file_has_the_pinned_version_and_no_host(node_modules):
    text = (node_modules.parent / "package-lock.json").read_text()
    locked = json.loads(text)["packages"]["node_modules/@litertjs/core"]
    assert locked["version"] == libraries.LITERT.version and '"resolved"' not in text
