"""Ends training once the validation rows get worse, and keeps the weights that suited them best."""

import functools
import logging

import keras
import numpy as np
from scipy import spatial, special

from tfboundary.data.labels import class_indices
from tfboundary.neighbors.selection import sample_by_class
from tfboundary.recipes.checkpoint import Checkpoint
from tfboundary.training import stages
from tfboundary.training.feeding.feed import Part
from tfboundary.training.loop import Logs
from tfboundary.training.traced import Traced

_LOG = logging.getLogger("tfboundary")
_VOTERS, _JUDGED_ROWS, _MOST_CHECKS = 1_500, 2_000, 50
# A sure mistake costs no more than this probability does, since its label may be what is wrong.
_FLOOR = 0.02
# Training ends after this many checks in a row that are worse by this many standard errors.
_STRIKES, _CLEARLY = 3, 1.5
# Before this, a model can win on a few validation rows by luck alone.
_WARMING_STEPS = 150
# How far each epoch moves the running average of the weights.
_NEWEST_SHARE = 0.25


class Judge:
    """Scores an encoder by a vote of training rows, which is far quicker than selecting some."""

    def __init__(self, encoder: keras.Layer, training: Part, validation: Part) -> None:
        self._embed = Traced(functools.partial(stages.encode, encoder))
        names, classes = np.unique(training.labels, return_inverse=True)
        random = np.random.default_rng(0)
        rows = sample_by_class(classes, max(_VOTERS, 2 * len(names)), random)
        rows = rows[np.argsort(classes[rows], kind="stable")]
        self._voters, self._starts = training.take(rows), np.unique(classes[rows], True)[1]
        known = np.flatnonzero(class_indices(validation.labels, names) >= 0)
        self._judged = validation.take(np.sort(random.permutation(known)[:_JUDGED_ROWS]))
        self._truth = class_indices(self._judged.labels, names)

    def __call__(self) -> tuple[np.ndarray, float]:
        """Each validation row's loss at the best temperature, and the accuracy."""
        voters, judged = (
            np.concatenate([self._embed(x) for x in part.chunks()])
            for part in (self._voters, self._judged)
        )
        distances = spatial.distance.cdist(judged, voters).astype(np.float32)
        distances /= distances.mean() or 1
        tries = []
        for sharpness in (2, 4, 8, 16, 32):
            shares = special.softmax(-sharpness * distances, axis=1)
            votes = np.add.reduceat(shares, self._starts, axis=1)
            on_truth = votes[np.arange(len(votes)), self._truth]
            losses = np.log((1 + _FLOOR) / (on_truth + _FLOOR))
            tries.append((losses, float(np.mean(votes.argmax(axis=1) == self._truth))))
        return min(tries, key=lambda each: each[0].mean())


class EarlyStopping(keras.callbacks.Callback):
    """Judges a running average of the weights, which is as smooth as if the rate had fallen.

    Only a clear worsening stops a run, so one that keeps learning, or rests on a plateau, follows
    its whole schedule. All state is in the checkpoint, so a resumed run decides as the first would.
    """

    def __init__(self, judge: Judge, checkpoint: Checkpoint) -> None:
        super().__init__()
        self._judge, self._arrays = judge, checkpoint.arrays
        self._state = checkpoint.notes.setdefault("stopping", {"best_epoch": 0, "strikes": 0})

    @property
    def has_stopped(self) -> bool:
        return bool(self._state["strikes"] >= _STRIKES)

    @property
    def best_epoch(self) -> int:
        return int(self._state["best_epoch"])

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        done, planned, arrays = epoch + 1, self.params["epochs"], self._arrays
        now = np.concatenate([np.ravel(weight.numpy()) for weight in self._weights()])
        average = arrays.get("average", now)
        arrays["average"] = average + max(_NEWEST_SHARE, 4 / (done + 3)) * (now - average)
        is_warm = done >= min(_WARMING_STEPS / self.params["steps"], planned / 4)
        if not is_warm or (planned - done) % -(-planned // _MOST_CHECKS):
            return
        # At the end the rate has fallen, so there is nothing left to smooth.
        self._assign(judged := now if done == planned else arrays["average"])
        losses, accuracy = self._judge()
        self._assign(now)
        logs |= {"val_loss": float(losses.mean()), "val_accuracy": accuracy}
        gaps = losses - arrays.get("losses", losses)
        if gaps.mean() <= 0:
            arrays.update(best=judged, losses=losses)
            self._state["best_epoch"] = done
        is_worse = gaps.mean() > _CLEARLY * gaps.std() / np.sqrt(len(gaps))
        self._state["strikes"] = (self._state["strikes"] + 1) * bool(is_worse)
        self.model.stop_training = self.has_stopped

    def on_train_end(self, logs: object = None) -> None:
        if "best" in self._arrays:
            self._assign(self._arrays["best"])
            _LOG.info("Keeping epoch %d, which did best on the validation rows.", self.best_epoch)

    def _weights(self) -> list[keras.Variable]:
        """Those that training changes, batch normalisation's averages among them."""
        frozen = {id(w) for layer in stages.stem(self.model.encoder) for w in layer.weights}
        weights = (w for layer in self.model.layers for w in layer.weights)
        return [w for w in weights if id(w) not in frozen and "float" in w.dtype]

    def _assign(self, values: np.ndarray) -> None:
        weights = self._weights()
        ends = np.cumsum([np.prod(weight.shape, dtype=int) for weight in weights])
        for weight, part in zip(weights, np.split(values, ends[:-1]), strict=True):
            weight.assign(part.reshape(weight.shape))
