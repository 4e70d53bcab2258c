"""Time and peak memory of loading a plain table, beside `pandas.read_csv`.

Run it as `python -m tfboundary.lab.benchmarks.reading`. It makes its own data, and needs pandas.
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

_READERS = {
    "pandas": "from pandas import read_csv as read",
    "data.load": "from tfboundary.data import load as read",
}
# Linux's own count of the peak, since getrusage starts from the parent's.
_MEASURE = """
import re, sys, time
def peak(): return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
clock, cpu = time.perf_counter(), time.process_time()
read(sys.argv[1])
print(time.perf_counter() - clock, time.process_time() - cpu, peak())
"""
_RUNS = 3


def _measure(reader: str, path: Path) -> list[float]:
    """The medians of fresh processes."""
    command = [sys.executable, "-c", reader + _MEASURE, str(path)]
    runs = [map(float, subprocess.check_output(command).split()) for _ in range(_RUNS)]
    return [statistics.median(values) for values in zip(*runs, strict=True)]


def main() -> None:
    print(
        "| Rows | Decimals | Reader | Seconds | CPU seconds | Peak memory MB |\n" + "|---" * 6 + "|"
    )
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        for rows, decimals in (100_000, 4), (1_000_000, 4), (1_000_000, 15):
            frame = pd.DataFrame(rng.normal(size=(rows, 10)).round(decimals)).add_prefix("x")
            frame["label"] = rng.choice(["apple", "lemon", "pear"], rows)
            frame.to_csv(path := Path(folder, "table.csv"), index=False)
            for name, reader in _READERS.items():
                clock, cpu, peak = _measure(reader, path)
                print(f"| {rows:,} | {decimals} | {name} | {clock:.2f} | {cpu:.2f} | {peak:.0f} |")


if __name__ == "__main__":
    main()
