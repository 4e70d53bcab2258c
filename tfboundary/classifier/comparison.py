"""What changed between two models' answers to the same labelled rows."""

import dataclasses
import math
from typing import Any

import numpy as np

from tfboundary.classifier.explanation_text import label_text, printable
from tfboundary.data.examples import Examples, name_of
from tfboundary.data.labels import as_labels

_SIGNIFICANT = 0.05
_LISTED = 10


@dataclasses.dataclass(frozen=True, repr=False)
class Comparison:
    """How a model's answers differ from an older one's. As in the error, unknown is ignored.

    A model of one class is judged by its false alarms and missed flaws instead.

    >>> old = tfb.runtime.Classifier(tfb.export_tflite(model, "old.tflite").path)
    >>> ids = model.enroll(x[:3, ::-1], 42)
    >>> change = tfb.compare(model, old, (x[:3, ::-1], [42] * 3))
    >>> change.mended, change.broken, change.p_value
    (['row 0', 'row 1', 'row 2'], [], 0.25)
    """

    _examples: Examples
    # Which rows each model answers rightly, and what the old one answers.
    _before: np.ndarray
    _after: np.ndarray
    _old_answers: np.ndarray | None = None

    @property
    def mended(self) -> list[str]:
        """The sources of the rows that only the new model answers rightly."""
        return [name_of(self._examples, row) for row in rows_of(self)[0]]

    @property
    def broken(self) -> list[str]:
        """The sources of the rows that only the old model answers rightly."""
        return [name_of(self._examples, row) for row in rows_of(self)[1]]

    @property
    def p_value(self) -> float:
        """The chance of so uneven a count if neither model were better: McNemar's exact test."""
        fewer, more = sorted(map(len, rows_of(self)))
        count = fewer + more
        logs = (math.lgamma(k + 1) + math.lgamma(count - k + 1) for k in range(fewer + 1))
        whole = math.lgamma(count + 1) - count * math.log(2)
        return min(1.0, float(f"{2 * sum(math.exp(whole - each) for each in logs):.10g}"))

    def to_json(self) -> dict[str, Any]:
        """What `evaluate --against --json` gives as `against`. `error` is the old model's."""
        return {
            "error": float(np.mean(~self._before)),
            "mended": self.mended,
            "broken": self.broken,
            "p_value": self.p_value,
            "by_class": self._by_class(),
        }

    def __str__(self) -> str:
        mended, broken = self.mended, self.broken
        lines = [
            f"Of {len(self._examples):,} answers checked, this mends {len(mended):,} and breaks "
            f"{len(broken):,}.",
            f"The error goes from {np.mean(~self._before):.2%} to {np.mean(~self._after):.2%}. "
            + verdict(self),
        ]
        if classes := list(self._by_class().items()):
            lines.append("   Mended  Broken  Class, most harmed first")
        for label, counts in classes[:_LISTED]:
            name = label_text(label, self._examples.spec, 60)
            lines.append(f"{counts['mended']:9,}{counts['broken']:8,}  {name}")
        for title, sources in ("Broken", broken), ("Mended", mended):
            lines += [f"{title}: {printable(source, 120)}" for source in sources[:_LISTED]]
        if max(len(classes), len(mended), len(broken)) > _LISTED:
            lines.append(f"Only the first {_LISTED} of each are listed.")
        return "\n".join(lines)

    def _by_class(self) -> dict[str, dict[str, int]]:
        counts: dict[str, dict[str, int]] = {}
        for change, rows in zip(("mended", "broken"), rows_of(self), strict=True):
            for label in as_labels(self._examples.labels)[rows].tolist():
                counts.setdefault(str(label), {"mended": 0, "broken": 0})[change] += 1
        return dict(sorted(counts.items(), key=lambda c: c[1]["mended"] - c[1]["broken"]))


def rows_of(change: Comparison) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the rows that were mended, and of those that were broken."""
    before, after = change._before, change._after
    return np.flatnonzero(after & ~before), np.flatnonzero(before & ~after)


def verdict(change: Comparison) -> str:
    mended, broken = map(len, rows_of(change))
    if change.p_value >= _SIGNIFICANT:
        return f"The difference could be chance (p = {change.p_value:.2g})."
    way = "better" if mended > broken else "worse"
    return f"That is {way} than chance would explain (p = {change.p_value:.2g})."
