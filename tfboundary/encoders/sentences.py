"""A pretrained text network as an encoder, with its own tokenizer, pooling and length."""

import contextlib
import dataclasses
import io
import json
import logging
import os
from typing import Any

import keras
import numpy as np

from tfboundary import lazy
from tfboundary.data import Examples
from tfboundary.data.reading import listing
from tfboundary.data.text.tokenizer import ILLEGIBLE, Tokenizer
from tfboundary.encoders import built_in, pretrained
from tfboundary.encoders.architecture import Schedule
from tfboundary.encoders.frozen import Frozen
from tfboundary.errors import BoundaryError, DataError
from tfboundary.layers.sentence_embedding import POOLINGS, SentenceEmbedding
from tfboundary.training.feeding.arrays import ArrayFeed

_LOG = logging.getLogger("tfboundary")
_HUB = "hf://sentence-transformers/"
DEFAULT = _HUB + "all-MiniLM-L6-v2"
MULTILINGUAL = _HUB + "paraphrase-multilingual-MiniLM-L12-v2"
# The commit of each preset's network, as a hub's main branch can move.
_PINNED = {
    DEFAULT: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    MULTILINGUAL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    _HUB + "all-MiniLM-L12-v2": "a50ef00143b4d5391434df20ae11632588ac25be",
}
_LONGEST_WINDOW = 512
_TUNED_BLOCKS = 2
_SAMPLE_ROWS, _MOST_ILLEGIBLE = 1000, 0.1


@dataclasses.dataclass
class Sentences(Frozen):
    layer: SentenceEmbedding
    fine_tune: bool

    def front(self) -> list[keras.Layer]:
        return [keras.Input((), dtype="string"), self.layer]

    def part_widths(self) -> list[int]:
        return [self.layer.width + 1]

    def defaults(self) -> dict[str, object]:
        return super().defaults() | {"xla": False}

    def grouped(self, feed: ArrayFeed) -> tuple[ArrayFeed, float]:
        examples = feed.pool.examples
        if (is_legible := self.layer.tokenizer.is_legible(examples.inputs[:])).all():
            return feed, 1.0
        if not is_legible.any():
            raise DataError(f"Every text is {ILLEGIBLE}.")
        rows = np.flatnonzero(~is_legible)
        names = listing(rows if examples.sources is None else examples.sources[rows], 5)
        _LOG.warning("Left out %d of the texts, for being %s: %s.", len(rows), ILLEGIBLE, names)
        return feed.take(np.flatnonzero(is_legible)), 1.0

    def schedule(self) -> Schedule:
        if self.fine_tune:
            return Schedule(30, 3e-4, fewest_epochs=2, most_epochs=10, largest_batch=128)
        return super().schedule()


def architecture_for(
    name: str | None, examples: Examples, fine_tune: bool, drop_stages: int
) -> Sentences:
    if drop_stages:
        raise BoundaryError("drop_stages and the preset small are for pictures, not text.")
    name = name or _default_for(examples)
    if name in lazy.module_names(built_in) or not ("://" in name or os.path.isdir(_folder(name))):
        raise BoundaryError(
            f"The encoder {name} does not take text. Give a text model's folder, or its name on "
            f"the hub, such as {DEFAULT}."
        )
    layer = _load(name)
    layer.trainable = fine_tune
    blocks = getattr(layer.backbone, "transformer_layers", layer.backbone.layers)
    for each in layer.backbone.layers:
        each.trainable = fine_tune and each in blocks[-_TUNED_BLOCKS:]
    return Sentences(name, examples, layer, fine_tune)


def _default_for(examples: Examples) -> str:
    texts = examples.inputs[:: len(examples) // _SAMPLE_ROWS + 1]
    worded = [text for text in texts if any(map(str.isalpha, text))]
    with pretrained.fetching(DEFAULT):
        is_legible = _tokenizer(DEFAULT).is_legible(worded)
    if np.sum(~is_legible) <= _MOST_ILLEGIBLE * len(worded):
        return DEFAULT
    _LOG.warning(
        "%.0f%% of the texts are in scripts that the default encoder cannot read, so the "
        "multilingual one is used.",
        100 * np.mean(~is_legible),
    )
    return MULTILINGUAL


def _load(name: str) -> SentenceEmbedding:
    keras_hub = pretrained.import_keras_hub(name)
    # KerasHub prints a line for each weight that it ports.
    with pretrained.fetching(name), contextlib.redirect_stdout(io.StringIO()):
        source = name
        if name in _PINNED:
            _file(name, "model.safetensors")
            source = os.path.dirname(_file(name, "config.json"))
        backbone = keras_hub.models.Backbone.from_preset(_folder(source))
        if not (isinstance(backbone.input, dict) and "token_ids" in backbone.input):
            raise BoundaryError(f"{name} does not take one text. Choose a text encoder.")
        modes = _settings(name, "1_Pooling/config.json")
        chosen = [key.split("_")[2] for key, on in modes.items() if "_mode_" in key and on is True]
        pooling = modes.get("pooling_mode") or "+".join(chosen) or "mean"
        if pooling not in POOLINGS:
            raise BoundaryError(f"{name} pools by {pooling}, not by {' or '.join(POOLINGS)}.")
        longest = min(getattr(backbone, "max_sequence_length", _LONGEST_WINDOW), _LONGEST_WINDOW)
        length = _settings(name, "sentence_bert_config.json").get("max_seq_length") or longest
        return SentenceEmbedding(backbone, _tokenizer(name).definition, pooling, length)


def _tokenizer(name: str) -> Tokenizer:
    with open(_file(name, "tokenizer.json"), encoding="utf-8") as file:
        return Tokenizer.of_whole_texts(file.read())


def _settings(name: str, path: str) -> dict[str, Any]:
    """One of the files that Sentence Transformers adds to a model. A plain model has none."""
    from huggingface_hub.errors import EntryNotFoundError

    absent = (FileNotFoundError, EntryNotFoundError) if name not in _PINNED else ()
    with contextlib.suppress(*absent), open(_file(name, path), encoding="utf-8") as file:
        return json.load(file)
    return {}


def _file(name: str, path: str) -> str:
    if not name.startswith("hf://"):
        return os.path.join(_folder(name), path)
    import huggingface_hub

    return huggingface_hub.hf_hub_download(
        name.removeprefix("hf://"), path, revision=_PINNED.get(name)
    )


def _folder(name: str) -> str:
    return os.path.expanduser(name)
