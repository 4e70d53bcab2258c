"""`tfboundary.audit`: a source in, its bad rows out."""

from tfboundary.auditing.features import features_of, has_columns
from tfboundary.auditing.findings import Findings, findings
from tfboundary.auditing.repeats import Repeats
from tfboundary.data import Examples
from tfboundary.data.examples import Rows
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
        test_data: Test rows from elsewhere, in the same forms.
        preset: As for `train`. It picks the network whose frozen features judge the labels.
        encoder: Or that network's name.
        verbose: Whether to show progress bars.
        **reading: `tfboundary.data.load`'s `label_column`, `label_pattern` and `skip_unreadable`.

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
    splits = sources.read_splits(data, test_data, settings.image_size, progress=verbose, **reading)
    parts = list(splits.values())
    stem_outputs = [] if has_columns(parts[0]) else _stem_outputs(parts, settings)
    return findings(Repeats.among(splits), features_of(parts, stem_outputs))


def _stem_outputs(parts: list[Examples], settings: Settings) -> list[Rows | None]:
    """What the frozen start of the encoder that `train` would choose makes of each part."""
    devices.start_tensorflow()
    from tfboundary.recipes import choices
    from tfboundary.training.feeding.arrays import ArrayFeed

    encoder = choices.choose(parts[0], settings).encoder
    return [ArrayFeed.of(part).with_features(encoder).pool.features for part in parts]
