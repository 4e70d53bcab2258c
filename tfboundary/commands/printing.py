"""Figures as text for a terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from tfboundary.classifier.explanation_text import counted, printable, quoted

_WORST_CLASSES = 10
_LISTED_IDS, _LISTED_FINDINGS = 20, 20


def evaluation_text(figures: Mapping[str, Any]) -> str:
    """What `Evaluation.to_json` gives, in a few lines."""
    if "inspection" in figures:
        return "\n".join(_inspection_lines(figures))
    stored = figures["stored_examples"]
    by = f"{stored:,} stored examples" if stored else "a softmax"
    low, high = figures["error_interval"]
    auc = "" if figures["auc"] is None else f"; AUC: {figures['auc']:.3f}"
    lines = [
        f"Error: {figures['error']:.2%} of {figures['examples']:,} rows, by {by}",
        f"95% interval: {low:.1%} to {high:.1%}",
        f"Baseline error: {figures['baseline_error']:.2%}, by always answering the commonest "
        f"class, {figures['baseline_label']!r}",
        f"Macro F1: {figures['macro_f1']:.3f}{auc}",
    ]
    if folds := figures.get("cross_validation"):
        errors = ", ".join(f"{error:.1%}" for error in folds["fold_errors"])
        lines.append(f"Cross-validated error: {folds['error']:.2%}, from folds of {errors}")
    if others := figures["examples_of_other_classes"]:
        lines.append(f"Rows of classes that the model lacks, counted as errors: {others:,}")
        lines.append(f"Of those, flagged unknown: {figures['unknown_recall']:.2%}{_area(figures)}")
    if stored:
        lines += _confidence_lines(figures)
    recall = sorted(figures["recall"].items(), key=lambda pair: pair[1])
    lines.append("   Recall  Precision  Class, lowest recall first")
    for label, share in recall[:_WORST_CLASSES]:
        precision = figures["precision"][label]
        lines.append(
            f"{share:9.2%}{'-' if precision is None else f'{precision:.2%}':>11}  {label!r}"
        )
    if len(recall) > _WORST_CLASSES:
        lines.append(f"  The JSON form has all {len(recall)} classes.")
    return "\n".join(lines)


def _area(figures: Mapping[str, Any]) -> str:
    area = figures["unknown_auc"]
    return "" if area is None else f"; AUC against the known rows: {area:.3f}"


def _inspection_lines(figures: Mapping[str, Any]) -> list[str]:
    found, stored = figures["inspection"], figures["stored_examples"]
    lines = [f"All but {found['good_label']!r} counts as a flaw, by {stored:,} stored examples."]
    if flawed := found["flawed_examples"]:
        lines.append(f"Flaws caught: {found['flaws_caught']:.1%} of {flawed:,}{_area(figures)}")
    else:
        lines.append("Flaws caught: not measured, as none of these rows is flawed")
    if len(caught := sorted(found["caught_by_label"].items(), key=lambda pair: pair[1])) > 1:
        lines += [f"{share:9.1%}  {label!r}" for label, share in caught[:_WORST_CLASSES]]
        lines += [f"  The JSON form has all {len(caught)} kinds."] * (len(caught) > _WORST_CLASSES)
    if good := found["good_examples"]:
        lines.append(f"False alarms: {found['false_alarms']:.1%} of {good:,} good rows")
    if figures["threshold"] is None:
        lines.append("The threshold is unset, so nothing is unknown. Calibrate on good rows.")
    return lines


def _confidence_lines(figures: Mapping[str, Any]) -> list[str]:
    unknown = "the threshold is unset, so nothing is"
    if figures["threshold"] is not None:
        accuracy = figures["accepted_accuracy"]
        rest = "" if accuracy is None else f"; accuracy on the rest is {accuracy:.2%}"
        unknown = f"{1 - figures['coverage']:.2%} of rows{rest}"
    curve = [p for p in figures["coverage_curve"] if p["coverage"] >= 0.5]
    return [
        f"Calibration error (ECE): {figures['calibration_error']:.2%}",
        f"Unknown: {unknown}",
        "Accuracy at coverage: "
        + ", ".join(f"{p['accuracy']:.1%} at {p['coverage']:.0%}" for p in curve),
    ]


def audit_text(found: Mapping[str, Any]) -> str:
    """The first few of each of an audit's findings."""
    unlabelled = found["examples"] - found["labelled_examples"]
    remark = f" Of those, {unlabelled:,} have no labels, and were searched for copies alone."
    lines = [f"Audited {found['examples']:,} rows." + remark * bool(unlabelled)]
    for key, title in {
        "suspects": "Training labels in doubt, most suspect first",
        "held_out_suspects": "Validation and test labels in doubt",
        "conflicts": "Copies under conflicting labels",
        "leaks": "Leaks: copies in more than one split",
        "duplicates": "Duplicates within a split",
    }.items():
        if not found["labelled_examples"] and key not in ("leaks", "duplicates"):
            continue
        lines.append(f"\n{title}: {len(found[key]) or 'none'}")
        for each in found[key][:_LISTED_FINDINGS]:
            lines += [f"  {_finding(each)}", *_quotes(each, found.get("texts", {}))]
        if len(found[key]) > _LISTED_FINDINGS:
            lines.append("  The JSON form has the rest.")
    return "\n".join(lines)


def _finding(found: list[str] | Mapping[str, Any]) -> str:
    if isinstance(found, list):
        names = [printable(source, 120) for source in found[:4]]
        return " = ".join(names + ["..."] * (len(found) > 4))
    source = printable(found["source"], 120)
    return (
        f"{found['score']:.2f}  {source}: {found['label']!r}, but looks like {found['suggested']!r}"
    )


def _quotes(found: list[str] | Mapping[str, Any], texts: Mapping[str, str]) -> list[str]:
    sources = found[:1] if isinstance(found, list) else [found["source"], found["looks_like"]]
    return [f"        {quoted(texts[source])}" for source in sources if texts]


def examples_with(ids: Sequence[int]) -> str:
    count = counted(len(ids), "example")
    if not ids:
        return f"{count}, so nothing has changed"
    if len(ids) > _LISTED_IDS:
        return f"{count}, with ids from {min(ids)} to {max(ids)}"
    return f"{count}, with {'ids' if ids[1:] else 'id'} {', '.join(map(str, ids))}"


def markdown_table(rows: Sequence[Mapping[str, Any]]) -> str:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    cells = [columns, *([_cell(row.get(name, "")) for name in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in cells)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) else str(value)
