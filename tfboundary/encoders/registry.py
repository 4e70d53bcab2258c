"""Finds an encoder by its name, or the one that suits the examples best."""

import numpy as np

from tfboundary import lazy
from tfboundary.data import Examples
from tfboundary.data.kind import Kind
from tfboundary.data.kinds import Arrays, TableRows, kind_of
from tfboundary.data.photos.kind import Pictures
from tfboundary.data.signals.series import Series
from tfboundary.data.signals.sound import Sound
from tfboundary.data.text.kind import Text
from tfboundary.encoders import built_in, pretrained, sentences
from tfboundary.encoders.architecture import Architecture
from tfboundary.encoders.augmentation import is_photo
from tfboundary.encoders.pretrained_head import architecture_for
from tfboundary.errors import BoundaryError

_FOR_ROWS = ("linear", "binned", "table", "mlp")
# Each kind's default is the first that suits the examples. Photos and text have a named network.
_DEFAULTS: dict[type[Kind], tuple[str, ...]] = {
    Pictures: ("cnn", "mlp"),
    Sound: ("whisper", "sound"),
    Series: ("series",),
    TableRows: _FOR_ROWS,
    Arrays: _FOR_ROWS,
}
# One class gives a loss nothing to part, so it needs fixed features. Other kinds get `random`.
_FOR_ONE_CLASS: dict[type[Kind], str] = {Pictures: pretrained.DEFAULT, Sound: "whisper"}


def built_ins(examples: Examples) -> dict[str, Architecture]:
    names = lazy.module_names(built_in)
    return {name: lazy.module_named(built_in, name).Encoder(name, examples) for name in names}


def has_one_class(examples: Examples) -> bool:
    return examples.labels is not None and len(np.unique(np.asarray(examples.labels))) == 1


def find(
    name: str | None,
    examples: Examples,
    fine_tune: bool = False,
    drop_stages: int = 0,
    stops_early: bool = False,
) -> Architecture:
    if Text.describes(examples.spec):
        return sentences.architecture_for(name, examples, fine_tune, drop_stages)
    spec, known = examples.spec, built_ins(examples)
    if not name and has_one_class(examples):
        name = _FOR_ONE_CLASS.get(type(kind_of(spec)), "random")
    if not name and Pictures.describes(spec) and (fine_tune or drop_stages or is_photo(spec)):
        return architecture_for(
            pretrained.DEFAULT, examples, _default(examples), fine_tune, drop_stages
        )
    listed = (known[each] for each in _DEFAULTS[type(kind_of(spec))])
    name = name or next(
        e.name for e in listed if (stops_early or not e.needs_stopping) and e.suits()
    )
    if name not in known:
        return architecture_for(name, examples, pretrained.find(name, spec), fine_tune, drop_stages)
    if fine_tune or drop_stages:
        raise BoundaryError(
            f"{'fine_tune' if fine_tune else 'drop_stages'} is for a pretrained network of "
            f"pictures or a .keras file, not {name}. Drop it."
        )
    return known[name]


def _default(examples: Examples) -> pretrained.Network:
    try:
        return pretrained.find(pretrained.DEFAULT, examples.spec)
    except BoundaryError as error:
        raise BoundaryError(
            f"{error}\nPhotos need this network. It is downloaded once from huggingface.co into "
            "~/.cache/huggingface, a folder that can be copied to an offline machine. To train "
            "without it, which does far worse on photos, pass --encoder=cnn."
        ) from error
