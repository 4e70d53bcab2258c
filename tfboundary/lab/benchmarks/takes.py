"""Sound from a few takes: a speaker's own words in the exported file, and the two encoders."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tfboundary.classifier.evaluation import scores_of
from tfboundary.data import Examples
from tfboundary.data.signals.sound import Sound, tinted_noise
from tfboundary.data.windows import span_of
from tfboundary.errors import BoundaryError
from tfboundary.export import export_tflite
from tfboundary.lab.benchmarks.inputs import Inputs, Row, labels_of, percent
from tfboundary.lab.benchmarks.signals import speakers_of
from tfboundary.recipes import recipe
from tfboundary.runtime import Classifier

_TAKES, _GROWING_TAKES = 5, (1, 5, 20)
_PAUSE_S, _NOISE_BELOW_DB = (0.6, 1.2), 30


def five_takes(inputs: Inputs) -> Iterator[Row]:
    """A row for each speaker of files named CLASS_SPEAKER_TAKE. The test rows are other takes."""
    speakers = speakers_of(inputs.train)
    if not (Sound.describes(inputs.train.spec) and all(speakers)):
        raise BoundaryError("This suite needs sound files that are named CLASS_SPEAKER_TAKE.")
    for seed, name in enumerate(np.unique(speakers)):
        random, is_own = np.random.default_rng(seed), speakers_of(inputs.test) == name
        takes = _drawn(inputs.train.take(speakers == name), _TAKES, random)
        own = inputs.test.take(is_own)
        with tempfile.TemporaryDirectory() as folder:
            file = _exported(takes, inputs, path := Path(folder, "all.tflite"))
            started = time.process_time()
            answers = file.explain(inputs.test)
            seconds = (time.process_time() - started) / len(answers)
            right = np.array([a.label for a in answers]) == labels_of(inputs.test)
            row: Row = {
                "Speaker": str(name),
                "Own takes %": percent(right[is_own]),
                "Accepted %": percent(np.array([not a.unknown for a in answers])[is_own]),
                "Other speakers %": percent(right[~is_own]),
                "MB": path.stat().st_size / 1e6,
                "CPU ms a clip": 1000 * seconds,
            }
            if inputs.unrelated is not None:
                row |= _listening(file, own, inputs.unrelated, random)
            half = random.permutation(file.classes)[: len(file.classes) // 2]
            known = takes.take(np.isin(labels_of(takes), half))
            file = _exported(known, inputs, Path(folder, "half.tflite"))
            unknown = np.array([answer.unknown for answer in file.explain(own)])
        is_known = np.isin(labels_of(own), half)
        yield row | {
            "Half the words: accepted %": percent(~unknown[is_known]),
            "The rest unknown %": percent(unknown[~is_known]),
        }


def both_encoders(inputs: Inputs) -> Iterator[Row]:
    """Test accuracy as the takes a class grow, as the mean of a draw for each seed."""
    for count in (*_GROWING_TAKES, None):
        draws = [
            _drawn(inputs.train, count, np.random.default_rng(seed))
            for seed in range(inputs.seeds if count else 1)
        ]
        row: Row = {"Takes a class": count or "all"}
        for encoder in ("whisper", "sound"):
            settings = inputs.settings.but(encoder=encoder, validation_split=0.0)
            runs = (recipe.train(draw, settings) for draw in draws)
            errors = [scores_of(run.model, inputs.test).error for run in runs]
            row[f"{encoder} %"] = 100 * (1 - float(np.mean(errors)))
        yield row


def _drawn(examples: Examples, count: int | None, random: np.random.Generator) -> Examples:
    """The clips of `count` files of each class."""
    files, labels = _files(examples), labels_of(examples)
    each = (random.permutation(np.unique(files[labels == c]))[:count] for c in np.unique(labels))
    return examples.take(np.isin(files, np.concatenate(list(each))))


def _files(examples: Examples) -> np.ndarray:
    return np.arange(len(examples)) if examples.groups is None else examples.groups


def _exported(takes: Examples, inputs: Inputs, path: Path) -> Classifier:
    export_tflite(recipe.train(takes, inputs.settings).model, path)
    return Classifier(path, threads=1)


def _listening(
    file: Classifier, words: Examples, others: Examples, random: np.random.Generator
) -> Row:
    """The words among the other sounds in one recording, all as loud, over a little noise.

    Accepted windows with one label that follow each other are one trigger.
    """
    rate = Sound(words.spec).rate
    sounds = [*map(np.trim_zeros, words.inputs[:]), *_whole_sounds(others)]
    pieces, middles, at = [], np.zeros(len(sounds)), 0
    for index in random.permutation(len(sounds)):
        sound, pause = sounds[index], np.zeros(round(random.uniform(*_PAUSE_S) * rate))
        pieces += [sound / (sound.std() or 1), pause]
        middles[index], at = (at + len(sound) / 2) / rate, at + len(sound) + len(pause)
    seconds = int(at // rate) + 1
    noise = np.tile(np.fft.irfft(tinted_noise(1, round(rate), rate, random)[0]), seconds)[:at]
    recording = np.concatenate(pieces) + noise / noise.std() * 10 ** (-_NOISE_BELOW_DB / 20)

    middles, found, false, last = middles[: len(words)], np.zeros(len(words), bool), 0, None
    for answer in file.explain(recording / np.abs(recording).max()):
        span, label = span_of(answer.source), None if answer.unknown else answer.label
        holds = (span["start"] <= middles) & (middles <= span["end"]) & (labels_of(words) == label)
        found |= holds
        false += label is not None and label != last and not holds.any()
        last = label
    hours = at / rate / 3600
    return {
        "Minutes heard": 60 * hours,
        "False triggers an hour": false / hours,
        "Missed words %": percent(~found),
    }


def _whole_sounds(clips: Examples) -> Iterator[np.ndarray]:
    """Each file's sound, put together again from those of its clips that do not overlap."""
    files = _files(clips)
    for file in np.unique(files):
        kept, reached = [], 0.0
        for row in np.flatnonzero(files == file).tolist():
            span = span_of(None if clips.sources is None else clips.sources[row])
            if span.get("start", reached) >= reached:
                kept.append(np.trim_zeros(clips.inputs[row]))
                reached = span.get("end", reached)
        yield np.concatenate(kept)
