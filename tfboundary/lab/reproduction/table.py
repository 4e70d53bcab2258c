"""The paper's table, with our figures beside the published ones."""

from collections.abc import Mapping
from typing import Any

from tfboundary.lab.reproduction.plan import DATA_SETS, EXPERIMENTS

Results = Mapping[str, Mapping[str, Any]]


def table_rows(results: Results) -> list[dict[str, str]]:
    """A row for each finished run of the full-width encoder."""
    rows = []
    for experiment in EXPERIMENTS:
        if experiment.name in results and not experiment.is_plane:
            run, (error, nodes) = results[experiment.name], experiment.published
            rows.append(
                {
                    "Data": DATA_SETS[experiment.data],
                    "Method": experiment.title,
                    "Error %": f"{100 * run['error']:.2f}",
                    "Published %": "" if error is None else str(error),
                    "Nodes": f"{run['nodes']:,}" if run["nodes"] else "",
                    "Published nodes": str(nodes or ""),
                    "Epochs": f"{round(run['epochs'], 1):g}",
                    "Minutes": f"{run['seconds'] / 60:.1f}",
                }
            )
    return rows


def race_rows(results: Results) -> list[dict[str, str]]:
    """How soon each DBT-v2, and DBS, reach the lowest training error that the tree ever has."""
    rows = []
    for experiment in EXPERIMENTS:
        dbs, dbt = results.get(f"{experiment.data}-dbs"), results.get(experiment.name)
        if dbs and dbt and experiment.method == "dbt_v2":
            slow, best = min(dbt["curve"], key=lambda point: point[1])
            fast = next((seconds for seconds, error in dbs["curve"] if error <= best), None)
            rows.append(
                {
                    "Data": DATA_SETS[experiment.data],
                    "Tree": experiment.title,
                    "Its lowest training error %": f"{100 * best:.2f}",
                    "Its seconds": f"{slow:.0f}",
                    "DBS's seconds": "never" if fast is None else f"{fast:.0f}",
                    "DBS sooner by": "" if fast is None else f"{slow / fast:.1f}x",
                }
            )
    return rows
