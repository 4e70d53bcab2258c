"""Times jobs in turns, so that a busy spell on the machine does not fall on one alone."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from tfboundary.lab.benchmarks.inputs import Row

_TURNS = 3


def medians(*jobs: Callable[[], object], turns: int | None = None, calls: int = 1) -> list[float]:
    """Each job's median seconds, over some turns of some calls each."""
    seconds = np.zeros((turns or _TURNS, len(jobs), calls))
    for place in np.ndindex(seconds.shape):
        started = time.perf_counter()
        jobs[place[1]]()
        seconds[place] = time.perf_counter() - started
    return np.median(seconds, axis=(0, 2)).tolist()


def ratio_row(what: str, against: str, seconds: float, baseline: float) -> Row:
    return {
        "What": what,
        "Seconds": seconds,
        "Against": against,
        "Its seconds": baseline,
        "Ratio": seconds / baseline,
    }


def python(*arguments: object) -> None:
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    line = [sys.executable, *map(str, arguments)]
    subprocess.run(line, check=True, capture_output=True, env=environment)


def command(name: str, **flags: object) -> list[str]:
    """Python's arguments for one of our commands."""
    # `tools` is inside the package once installed, and beside it in a checkout.
    package = Path(__file__).parents[2]
    scripts = (folder / "tools" / "main.py" for folder in (package, package.parent))
    given = (f"--{flag}={value}" for flag, value in flags.items() if value is not None)
    return [str(next(filter(Path.exists, scripts))), name, *given]
