"""The rows in a JSON document: a list of records, or what a labelling program exports."""

import logging
from typing import Any

from tfboundary.errors import DataError

_LOG = logging.getLogger("tfboundary")


def records_in(document: Any, name: str) -> tuple[list[dict], str]:
    """One flat record a row, and the key of an export's labels. Its unlabelled rows are gone."""
    key = "label"
    match document:
        case {"payload": {"interval_ms": step, "sensors": sensors, "values": values}}:
            # A recording from Edge Impulse, whose readings are bare numbers if it has one sensor.
            names = ["time_ms", *(sensor["name"] for sensor in sensors)]
            rows = ([n * step, *(v if isinstance(v, list) else [v])] for n, v in enumerate(values))
            return [dict(zip(names, row, strict=True)) for row in rows], ""
        case {"files": [{"path": _}, *_] as files}:
            records = list(map(_edge_impulse, files))
        case {"labels": dict(labels)}:  # FiftyOne's labels.json
            classes = document.get("classes")
            records = [{"path": p, "label": _target(t, classes)} for p, t in labels.items()]
        case {"samples": [{"filepath": _}, *_] as samples}:
            records = list(map(_fifty_one, samples))
        case [{"data": dict(), "annotations": list()}, *_]:
            answers = list(map(_label_studio, document))
            questions = set().union(*answers)
            key = questions.pop() if len(questions) == 1 else ""
            given = ({k: v for k, v in task["data"].items() if k != "label"} for task in document)
            records = list(map(dict.__or__, given, answers))
        case [*rows] if all(isinstance(row, dict) for row in rows):
            return rows, ""
        case _:
            raise DataError(
                f"{name} is no list of records, nor an export of Label Studio, Edge Impulse or "
                "FiftyOne. Convert it to CSV."
            )
    labelled = [r for r in records if r.get(key) is not None] or records
    if len(labelled) < len(records):
        _LOG.warning("%s: left out %d with no one label.", name, len(records) - len(labelled))
    return labelled, key


def _edge_impulse(file: dict) -> dict:
    split = {"training": "train", "testing": "test"}.get(file.get("category", ""))
    return {"path": file["path"], "split": split, "label": (file.get("label") or {}).get("label")}


def _target(target: Any, classes: list[str] | None) -> object:
    if isinstance(target, list):
        target = target[0] if len(target) == 1 else None
    target = target.get("label") if isinstance(target, dict) else target
    return classes[target] if classes and isinstance(target, int) else target


def _fifty_one(sample: dict) -> dict:
    fields = {k: v for k, v in sample.items() if isinstance(v, dict) and "predict" not in k}
    labels = {k: v.get("label") for k, v in fields.items() if v.get("_cls") == "Classification"}
    label = labels.popitem()[1] if len(labels) == 1 else labels.get("ground_truth")
    split = next((t for t in sample.get("tags", ()) if t in ("train", "validation", "test")), None)
    return {"path": sample["filepath"], "split": split, "label": label}


def _label_studio(task: dict) -> dict:
    """A column for each question that annotators agree on. A model's predictions do not count."""
    answers: dict[str, set[str]] = {}
    for annotation in task.get("annotations", ()):
        for result in () if annotation.get("was_cancelled") else annotation["result"]:
            if result.get("type") == "choices":
                answers.setdefault(result["from_name"], set()).update(result["value"]["choices"])
    return {key: min(chosen) if len(chosen) == 1 else None for key, chosen in answers.items()}
