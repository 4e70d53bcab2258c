"""A progress bar on stderr, and a history with a value for every epoch."""

import sys

import keras
import tqdm

from tfboundary.training.loop import Logs, ShowsProgress


class Progress(ShowsProgress):
    """One bar for the whole run. Written to a file, it updates rarely."""

    def __init__(self, epochs_done: int) -> None:
        super().__init__()
        self._epochs_done = epochs_done

    def on_train_begin(self, logs: object = None) -> None:
        self._bar = tqdm.tqdm(
            initial=self._epochs_done * self.params["steps"],
            desc="Training",
            total=self.params["epochs"] * self.params["steps"],
            unit="step",
            mininterval=0.2 if sys.stderr.isatty() else 15,
            maxinterval=60,
        )
        self._shown: dict[str, str] = {}

    def on_epoch_begin(self, epoch: int, logs: object = None) -> None:
        self._steps_before = epoch * self.params["steps"]

    def on_train_batch_end(self, batch: int, logs: object = None) -> None:
        self._bar.update(self._steps_before + batch + 1 - self._bar.n)

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        self._shown |= {key: f"{logs[key]:.3f}" for key in ("loss", "val_accuracy") if key in logs}
        self._bar.set_postfix(self._shown, refresh=False)

    def on_train_end(self, logs: object = None) -> None:
        self._bar.close()


class FullHistory(keras.callbacks.Callback):
    """Like Keras's History, with None for the epochs in which a figure was not measured."""

    def __init__(self, epochs: list[dict[str, float]]) -> None:
        super().__init__()
        self._epochs = epochs

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        self._epochs.append({name: float(value) for name, value in logs.items()})

    @property
    def history(self) -> dict[str, list[float | None]]:
        names = dict.fromkeys(name for logs in self._epochs for name in logs)
        return {name: [logs.get(name) for logs in self._epochs] for name in names}
