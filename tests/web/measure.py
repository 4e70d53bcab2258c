"""Measures a site in headless Chromium: its labels against Python's, a frame's cost, its memory.

Usage: python -m tests.web.measure MODEL.tflite PHOTOS [labels] [speed] [memory] [pile] [teach]

The last two are run only if they are named, and take each photo's folder for its class. `teach`
teaches every photo, and writes the page's download to taught.tflite.
"""

import base64
import json
import random
import re
import statistics
import sys
import tempfile
from pathlib import Path

from PIL import Image

import tfboundary as tfb
from tests.helpers import ROOT
from tests.web import browser, user
from tfboundary.runtime import Classifier

ROUNDS, FRAMES_A_ROUND, FRAMES = 5, 20, 1000
PILE, ANSWERS = 400, 100

CLASSIFY = """async (file) => {
  window.classifier ??= await (await import("./index.js")).load("../model.tflite");
  return classifier.classify(new Blob([Uint8Array.fromBase64(file)]));
}"""

ANSWER_FRAMES = """async (count) => {
  const { view } = await import("./page/state.js");
  await new Promise((resolve) => view(["answer"], () => count-- || resolve()));
}"""

RUN_BARE = """async (count) => {
  const litert = await import("./litert/core.js");
  if (!window.model) {
    await litert.loadLiteRt("./litert/");
    window.model = await litert.loadAndCompile("../model.tflite", { accelerator: "wasm" });
  }
  const [{ shape }] = model.signatures.classify.getInputDetails();
  const inputs = new litert.Tensor(new Uint8Array(shape.reduce((a, b) => a * b)).fill(99), shape);
  while (count--) {
    for (const tensor of Object.values(await model.run("classify", { inputs }))) tensor.delete();
  }
}"""

# Answers five at a time, and scores the whole pile: first the page's questions, then random items.
SORT = """async ([truths, answers]) => {
  const { state } = await import("./page/state.js");
  const { reset } = await import("./page/edits.js");
  const { confirm, confirmed } = await import("./page/sorting.js");
  const isBusy = () => state.work || state.pile.answers.size || state.pile.isGuessing;
  const settled = async () => {
    while (!state.pile?.question || isBusy()) {
      await new Promise((resolve) => setTimeout(resolve, 20));
    }
  };
  const truth = (key) => truths[state.pile.items.find((e) => e.key === key).copies[0].name];
  const result = { chosen: {}, random: {}, longest_task_ms: 0 };
  new PerformanceObserver((tasks) => {
    const times = tasks.getEntries().map(({ duration }) => duration);
    result.longest_task_ms = Math.max(result.longest_task_ms, ...times);
  }).observe({ type: "longtask" });

  for (const order of ["chosen", "random"]) {
    await settled();
    for (let given = 1; given <= answers; given++) {
      // The pile was drawn at random, so its own order is a random one.
      const key = order === "chosen" ? state.pile.question : state.pile.items[given - 1].key;
      confirm(new Map([[key, truth(key)]]));
      if (given % 5 === 0) await settled();
      if (given % 20) continue;
      const { items, guesses } = state.pile, labels = confirmed();
      const labelOf = (key) => labels.get(key) ?? guesses.get(key).label;
      const right = items.filter(({ key }) => labelOf(key) === truth(key));
      result[order][given] = right.length / items.length;
    }
    await reset();
  }
  return result;
}"""


def labels(context, url, model, photos):
    page = opened(context, f"{url}tfboundary/")
    found = [page.evaluate(CLASSIFY, base64.b64encode(p.read_bytes()).decode()) for p in photos]
    pairs = list(zip(found, model.explain(photos), strict=True))
    return {
        "photos": len(pairs),
        "same_label": sum(a["label"] == str(b.label) for a, b in pairs),
        "same_unknown": sum(a["unknown"] == b.unknown for a, b in pairs),
        "widest_confidence_gap": max(abs(a["confidence"] - b.confidence) for a, b in pairs),
    }


def speed(context, url, *_):
    """The renderers' CPU time. A camera and a screen cost by the second, and so are left out."""
    other, page = opened(context, f"{url}tfboundary/"), filming(context, url)

    def milliseconds(tab, script):
        tab.evaluate(script, 3)
        before = sum(each["cpuTime"] for each in renderers(context))
        tab.evaluate(script, FRAMES_A_ROUND)
        return 1000 * (sum(e["cpuTime"] for e in renderers(context)) - before) / FRAMES_A_ROUND

    frames, bare = [], []
    for _ in range(ROUNDS):
        frames.append(milliseconds(page, ANSWER_FRAMES))
        page.click("#pause")
        page.wait_for_selector("[data-mode=still]")
        bare.append(milliseconds(other, RUN_BARE))
        page.click("#resume")
    frame_ms, bare_ms = statistics.median(frames), statistics.median(bare)
    return {"frame_ms": frame_ms, "bare_ms": bare_ms, "ratio": frame_ms / bare_ms}


def renderers(context):
    found = context.browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")
    return [each for each in found["processInfo"] if each["type"] == "renderer"]


def memory(context, url, *_):
    """The resident megabytes of Chromium's renderers, on Linux, after each 100 frames."""
    page, megabytes = filming(context, url), []
    for _ in range(FRAMES // 100 + 1):
        page.evaluate(ANSWER_FRAMES, 100)
        statuses = "".join(Path(f"/proc/{e['id']}/status").read_text() for e in renderers(context))
        megabytes.append(sum(map(int, re.findall(r"VmRSS:\s+(\d+)", statuses))) // 1024)
    return {"megabytes": megabytes}


def pile(context, url, _, photos):
    page, chosen = opened(context, url), random.Random(0).sample(photos, min(PILE, len(photos)))
    page.wait_for_selector("#pile")
    page.locator("#pile-files").set_input_files(chosen)
    return page.evaluate(SORT, [{path.name: path.parent.name for path in chosen}, ANSWERS])


def teach(context, url, _, photos):
    page = opened(context, url)
    page.wait_for_selector("#shelf")
    for label in sorted({path.parent.name for path in photos}):
        page.fill("#name", label)
        page.locator("#files").set_input_files([p for p in photos if p.parent.name == label])
        page.wait_for_selector(f"#notice-text:has-text('{label}')")
    page.click("#download")
    Path("taught.tflite").write_bytes(user.downloaded(page, "The model").read_bytes())
    return {"tally": page.inner_text("#tally"), "bytes": Path("taught.tflite").stat().st_size}


def opened(context, url):
    page = context.new_page()
    page.set_default_timeout(120_000)
    page.goto(url)
    return page


def filming(context, url):
    page = opened(context, url)
    page.click("#start")
    return page


def main(model_path, folder, *parts):
    model, photos = Classifier(model_path), sorted(Path(folder).rglob("*.jpg"))
    with tempfile.TemporaryDirectory() as scratch:
        site = Path(scratch, "site")
        tfb.write_site(model, site, litert=ROOT / "node_modules")
        view = Image.open(photos[0])
        with browser.serving(site) as url, browser.chromium(view, Path(scratch)) as chromium:
            for part in (labels, speed, memory, pile, teach):
                if part.__name__ not in (parts or ("labels", "speed", "memory")):
                    continue
                with chromium.new_context(permissions=["camera"], service_workers="block") as tabs:
                    print(json.dumps(part(tabs, url, model, photos)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
