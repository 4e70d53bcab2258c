"""Runs the tests that need no driver in Firefox or WebKit, as `make test-browsers` does."""

import contextlib
import glob
import http.server
import json
import os
import queue
import signal
import subprocess

from tests.web import browser, user

BROWSER = os.environ.get("TFBOUNDARY_BROWSER")

# It hands in each result as it asks for the next job.
PAGE = """<!doctype html><meta charset="utf-8"><script type="module">
%s;
const AsyncFunction = (async () => {}).constructor;
for (let outcome = null; ; ) {
  const job = await fetch("%s", { method: "POST", body: JSON.stringify(outcome) });
  const [body, argument] = await job.json();
  outcome = await AsyncFunction("argument", body)(argument).then(
    (result) => ({ result }),
    (error) => ({ error: `${error} ${error.stack}` }),
  );
}
</script>"""


class Relay(http.server.ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.jobs, self.outcomes = queue.Queue(), queue.Queue()
        self.url = f"http://localhost:{self.server_port}/"

    def runner(self, url, folder):
        """As `user.runner`. `folder` is served one level above `url`."""

        def run(body, argument=None):
            if not (page := folder / "relay.html").exists():  # Only now is the site written.
                page.write_text(PAGE % (f"await ({user.SET_UP})('{url}')", self.url))
                leave = "location.replace(argument); await new Promise(() => {})"
                self.jobs.put([leave, f"{url}../relay.html"])
            self.jobs.put([body, argument])
            outcome = self.outcomes.get(timeout=120)
            assert "error" not in outcome, outcome["error"]
            return outcome.get("result")

        return run


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send("text/html", PAGE % ("", self.server.url))

    def do_POST(self):
        if (
            outcome := json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        ) is not None:
            self.server.outcomes.put(outcome)
        self.send("application/json", json.dumps(self.server.jobs.get()))

    def send(self, kind, content):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Access-Control-Allow-Origin", "*")
        self.end_headers()
        self.wfile.write(content.encode())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def opened(profile):
    """A relay that the browser is listening to."""
    if BROWSER == "webkit":
        command = ["xvfb-run", "--auto-servernum", glob.glob("/usr/lib/*/webkit*/MiniBrowser")[0]]
    else:  # Offline, it still reaches localhost.
        command = [BROWSER, "--headless", "--offline", "--profile", profile]
    with browser.running(relay := Relay()) as url:
        variables = os.environ | {"HOME": str(profile)}
        process = subprocess.Popen([*command, url], env=variables, start_new_session=True)
        try:
            yield relay
        finally:
            os.killpg(process.pid, signal.SIGTERM)
            process.wait()
