import functools

import pytest

import tfboundary as tfb
from tests import clients
from tests.helpers import ROOT
from tests.web import browser, colours, relay, user


@pytest.fixture(scope="session")
def node_modules():
    clients.node()
    return ROOT / "node_modules"


@pytest.fixture
def rewrite(tmp_path, node_modules):
    return functools.partial(tfb.write_site, out=tmp_path / "root/site", litert=node_modules)


@pytest.fixture
def publish(tmp_path, rewrite):
    """Writes a site for a model of colours, and returns that model."""

    def publish(*stored, capacity=None, private=False, **options):
        model = colours.model(tmp_path / "model.tflite", *stored, **options)
        rewrite(model, capacity=capacity, private=private)
        return model

    return publish


@pytest.fixture(scope="session")
def devices(tmp_path_factory):
    return tmp_path_factory.mktemp("devices")


@pytest.fixture(scope="module")
def chromium(devices):
    if relay.BROWSER:
        pytest.skip("It needs a browser that Playwright drives")
    view, folder = colours.picture("#e0e000"), devices
    # These models are tiny, so compiling the runtime well would cost more than running them.
    with browser.chromium(
        view, folder, "--js-flags=--liftoff-only --wasm-lazy-validation"
    ) as running:
        yield running


@pytest.fixture
def url(tmp_path):
    """The site lies below the server's root, as on most hosts."""
    with browser.serving(tmp_path / "root") as address:
        yield f"{address}site/"


@pytest.fixture
def page(chromium, url, request):
    """A tab of a new profile. It fails the test by an uncaught error or a call to another host."""
    workers = "allow" if "stored_copy" in request.node.name else "block"  # They copy the site.
    size = {"width": 1280, "height": 900}
    context = chromium.new_context(viewport=size, service_workers=workers, reduced_motion="reduce")
    faults = []
    context.on("weberror", lambda event: faults.append(event.error))
    context.on("request", lambda call: "//localhost:" in call.url or faults.append(call.url))
    context.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    yield context.new_page()
    context.close()
    assert not faults


@pytest.fixture(scope="session")
def other_browser(tmp_path_factory):
    with relay.opened(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


@pytest.fixture
def run(request, url, tmp_path):
    if relay.BROWSER:
        return request.getfixturevalue("other_browser").runner(url, tmp_path / "root")
    return user.runner(request.getfixturevalue("page"), url)
