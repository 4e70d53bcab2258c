"""Seconds to a given test error, beside pytorch-metric-learning's losses on the same encoder."""

import functools
import importlib.util
import itertools
import multiprocessing
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from tfboundary.data import Examples
from tfboundary.data.split import stratified_split
from tfboundary.errors import BoundaryError
from tfboundary.lab.benchmarks import race_rivals
from tfboundary.lab.benchmarks.inputs import Inputs, Row, labels_of
from tfboundary.lab.benchmarks.race_rivals import Answer
from tfboundary.recipes import recipe
from tfboundary.recipes.settings import Settings

# Takes the rows, the epochs, the learning rate and a temperature.
Trainer = Callable[[Examples, int, float, float], Answer]

_RATES, _SIGMAS = (1e-3, 3e-3), (0.5, 1.0)
_OPTIONS: dict[str, dict] = {
    "tfboundary": {},
    # Like the rivals, this neither flags junk nor keeps look-alikes together.
    "tfboundary, for error alone": {"smoothing": 0.2, "relevance": 0, "decoys": False},
}
_TUNING_EPOCHS, _VALIDATION_SHARE = 4, 1 / 6
_LADDER = (2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 25, 30)


def time_to_error(inputs: Inputs, percent: float) -> Iterator[Row]:
    """Each method's shortest whole run that ends at or below `percent` test error.

    A method first takes the best of four settings on a validation split. It then trains afresh
    for more and more epochs, each time down a whole cosine. The time includes building the
    classifier, and leaves out answering. Each method has a process to itself.
    """
    if not importlib.util.find_spec("pytorch_metric_learning"):
        raise BoundaryError("This suite needs torch: pip install 'tfboundary[benchmark]'.")
    train, test = (
        Examples(split.inputs[:], labels_of(split), split.spec)
        for split in (inputs.train, inputs.test)
    )
    methods: dict[str, tuple[Trainer, tuple[float, ...]]] = {
        name: (functools.partial(_ours, options), _SIGMAS) for name, options in _OPTIONS.items()
    }
    for name, pair in race_rivals.TEMPERATURES.items():
        methods[name] = functools.partial(race_rivals.train, name), pair
    for name, (trainer, temperatures) in methods.items():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            row = process.submit(race, trainer, temperatures, train, test, percent).result()
        yield {"Method": name, **row}


def race(
    trainer: Trainer,
    temperatures: tuple[float, ...],
    train: Examples,
    test: Examples,
    percent: float,
) -> Row:
    fitted, held = map(train.take, stratified_split(labels_of(train), _VALIDATION_SHARE, 0))
    rate, temperature = min(
        itertools.product(_RATES, temperatures),
        key=lambda pair: _error(trainer(fitted, _TUNING_EPOCHS, *pair), held),
    )
    for epochs in _LADDER:
        started = time.perf_counter()
        answer = trainer(train, epochs, rate, temperature)
        seconds = time.perf_counter() - started
        if (error := _error(answer, test)) <= percent:
            break
    return {
        "Rate": f"{rate:g}",
        "Temperature": f"{temperature:g}",
        "Epochs": epochs,
        "Error %": error,
        "Seconds": seconds if error <= percent else f"over {seconds:.0f}",
    }


def _ours(options: dict, examples: Examples, epochs: int, rate: float, sigma: float) -> Answer:
    settings = Settings(
        encoder="mlp", dropout=0, epochs=epochs, learning_rate=rate, sigma=sigma, validation_split=0
    )
    model = recipe.train(examples, settings.but(**options)).model
    return lambda x: model.classes[model.predict(x, verbose=0).argmax(axis=1)]


def _error(answer: Answer, examples: Examples) -> float:
    return 100 * float(np.mean(answer(examples.inputs[:]) != examples.labels))
