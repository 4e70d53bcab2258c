"""`tfboundary.audit`: a source in, its bad rows out."""

import numpy as np

from tfboundary.auditing.features import features_of
from tfboundary.auditing.findings import Findings, findings
from tfboundary.auditing.repeats import Repeats, labelled_parts
from tfboundary.data import Examples
from tfboundary.data.kinds import kind_of
from tfboundary.recipes import devices, sources
from tfboundary.recipes.settings import Settings


def audit(
    data: object,
    *,
    test_data: object = None,
    preset: str = "default",
    encoder: str | None = None,
    verbose: bool = True,
    **reading: object,
) -> Findings:
    """Finds wrong labels, duplicates, and leaks between splits. It trains no network.

    Args:
        data: A source, a DataFrame or `Examples`, as for `train`. All its splits are read.
            Rows without labels are searched for duplicates and leaks alone.
        test_data: Test rows from elsewhere, in the same forms.
        preset: As for `train`. It picks the network whose frozen features judge the labels.
        encoder: Or that network's name.
        verbose: Whether to show progress bars.
        **reading: `tfboundary.data.load`'s `label_column`, `label_pattern`, `text_column` and
            `skip_unreadable`.

    Returns:
        What `tfboundary audit --json` prints. `suspects` are training rows, most suspect first,
        each with its `source`, `label`, `suggested` label, `score` and the row that it
        `looks_like`; `held_out_suspects` are those of the other splits. `duplicates`, `leaks` and
        `conflicts` are lists of groups of sources.

    >>> labels = np.r_[7, y[1:]]  # The first digit is a 0.
    >>> found = tfb.audit(tfb.data.Examples(x, labels, model.spec))
    >>> [(s["label"], s["suggested"]) for s in found["suspects"] if s["source"] == "row 0"]
    [(7, 0)]
    """
    settings = Settings.of(preset=preset, encoder=encoder)
    splits = sources.read_splits(data, test_data, settings, True, progress=verbose, **reading)
    order = sorted(splits, key=lambda name: name != "train" and splits[name].labels is None)
    repeats = Repeats.among(splits := {name: splits[name] for name in order})
    has_classes = len(np.unique(repeats.labels)) > 1
    return findings(
        repeats, features_for(labelled_parts(splits), settings) if has_classes else None
    )


def features_for(parts: list[Examples], settings: Settings) -> np.ndarray:
    """By the frozen start of the encoder that `train` would choose. A table's columns need none."""
    if kind_of(parts[0].spec).is_row:
        return features_of(parts)
    devices.start_tensorflow()
    from tfboundary.recipes import choices
    from tfboundary.training.feeding.arrays import ArrayFeed

    encoder = choices.choose(parts[0], settings).encoder
    feeds = [ArrayFeed.of(part).with_features(encoder) for part in parts]
    return features_of(parts, [feed.pool.features for feed in feeds])
