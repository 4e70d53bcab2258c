"""The whole of `reproduce`: runs what a folder lacks, then writes the table and the figures."""

import json
import logging
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tfboundary.commands import printing
from tfboundary.data import Examples
from tfboundary.errors import BoundaryError, FileFormatError
from tfboundary.lab.reproduction import table
from tfboundary.lab.reproduction.plan import EXPERIMENTS
from tfboundary.paths import PathLike, check_output, local, write_atomically
from tfboundary.recipes import sources
from tfboundary.recipes.devices import start_tensorflow
from tfboundary.store.history import digest_of

_LOG = logging.getLogger("tfboundary")
_QUICK_ROWS = 1_000
_RESULT_KEYS = {"asked", "error", "nodes", "epochs", "seconds", "curve"}


def run_missing(
    sources: Mapping[str, str],
    out: PathLike,
    only: Collection[str],
    *,
    epochs: int | None,
    dbt_minutes: float | None,
    seed: int,
    quick: bool,
    dbt_epochs: int | None = None,
) -> None:
    """Writes `runs/NAME.json` in `out` for each experiment that has none yet."""
    check_output(Path(out, "results.json"), ".json")
    wanted = [e for e in EXPERIMENTS if sources[e.data] and (not only or e.name in only)]
    splits = {name: _read(sources[name], quick) for name in dict.fromkeys(e.data for e in wanted)}
    for experiment in wanted:
        train, test = splits[experiment.data]
        own_epochs = dbt_epochs if experiment.is_per_example else None
        settings, done = experiment.settings(own_epochs or epochs, seed, quick), finished_runs(out)
        path = Path(out, "runs", f"{experiment.name}.json")
        asked: dict[str, Any] = {
            "data": digest_of(train, test)[:16],
            "epochs": settings.epochs,
            "seed": seed,
        }
        if experiment.is_per_example:
            asked["dbt_minutes"] = dbt_minutes
        if experiment.name in done:
            _check_same(path, done[experiment.name]["asked"], asked)
            continue
        is_timed = experiment.is_per_example and (dbt_minutes is not None or not dbt_epochs)
        budget = _budget(experiment.data, done, dbt_minutes) if is_timed else None
        start_tensorflow()
        from tfboundary.lab.reproduction import runs
        from tfboundary.recipes.checkpoint import Checkpoint

        _LOG.info("Running %s.", experiment.name)
        checkpoint = Checkpoint(path.with_suffix(".npz"))
        result = runs.run(experiment, settings, train, test, budget, checkpoint)
        write_atomically(path, json.dumps({"asked": asked, **result}).encode())
        checkpoint.discard()


def write_summary(out: PathLike) -> str:
    """Writes `results.json`, `results.md` and the figures, and returns what to print."""
    from tfboundary.lab.reproduction.figures import draw_figures

    results = finished_runs(out)
    if not results:
        raise BoundaryError("There is nothing to run. Give a source for one of the runs asked for.")
    brief = {
        name: {key: value for key, value in run.items() if key not in ("points", "labels")}
        for name, run in results.items()
    }
    tables = markdown(brief)
    write_atomically(Path(out, "results.json"), json.dumps(brief).encode() + b"\n")
    write_atomically(Path(out, "results.md"), tables.encode() + b"\n")
    names = ["results.json", "results.md", *(path.name for path in draw_figures(results, out))]
    return f"{tables}\n\nWrote {', '.join(names)} in {out}"


def markdown(results: table.Results) -> str:
    tables = table.table_rows(results), table.race_rows(results)
    return "\n\n".join(printing.markdown_table(rows) for rows in tables if rows)


def finished_runs(out: PathLike) -> dict[str, dict[str, Any]]:
    results = {}
    for experiment in EXPERIMENTS:
        if (path := Path(local(out), "runs", f"{experiment.name}.json")).exists():
            try:
                results[experiment.name] = result = dict(json.loads(path.read_bytes()))
                if missing := _RESULT_KEYS - set(result):
                    raise ValueError(f"it lacks {min(missing)!r}")
            except (OSError, ValueError, TypeError) as error:
                raise FileFormatError(
                    f"Cannot read {path}: {error}. Delete it to run that again."
                ) from None
    return results


def _read(source: str, quick: bool) -> tuple[Examples, Examples]:
    if sources.split_to_use(source, sources.TEST) is None:
        raise BoundaryError(f"{source} needs a training split and a test split.")
    train = sources.read(source, sources.TRAIN, None)
    test = sources.read(source, sources.TEST, train.spec)
    if quick:
        train, test = (
            part.take(np.random.default_rng(0).permutation(len(part))[:_QUICK_ROWS])
            for part in (train, test)
        )
    return train, test


def _check_same(path: Path, was: Mapping[str, Any], asked: Mapping[str, Any]) -> None:
    if changed := [name for name, value in asked.items() if was.get(name) != value]:
        raise BoundaryError(
            f"{path} was run with other {' and '.join(changed)}. Write to another folder, or "
            "delete that file."
        )


def _budget(data: str, done: Mapping[str, Any], minutes: float | None) -> float:
    if minutes is not None:
        return 60 * minutes
    if f"{data}-dbs" not in done:
        raise BoundaryError(f"A tree gets as long as DBS took. Run {data}-dbs, or set dbt_epochs.")
    return float(done[f"{data}-dbs"]["seconds"])
