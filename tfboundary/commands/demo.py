"""The main job from end to end, on scikit-learn's bundled digits."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

from tfboundary import data
from tfboundary.commands import files
from tfboundary.data.split import stratified_split
from tfboundary.paths import PathLike, atomic_path
from tfboundary.recipes.train import train


def run_demo(out: PathLike) -> Iterator[str]:
    """Trains, exports, classifies with the exported file, and reports. Yields what to print."""
    source = Path(out, "digits.npz")
    _write_digits(source)
    run = train(source, out=out, epochs=60)
    model, metrics = run.model, run.metrics
    yield (
        f"Trained: {metrics['error']:.1%} error on {metrics['examples']} test digits, by "
        f"{metrics['stored_examples']} stored examples."
    )

    from tfboundary.export import export_tflite
    from tfboundary.report import write_report

    test = data.load(source, "test")
    yield str(export_tflite(model, Path(out, "model.tflite"), data=test))
    classifier = files.open_model(Path(out, "model.tflite"))
    explanations = classifier.explain(test.take(np.arange(3)))
    yield str(explanations)
    explanations.save(Path(out, "explanation.png"))
    write_report(
        classifier,
        test,
        Path(out, "report.html"),
        train_data=data.load(source, "train"),
        history=metrics["history"],
    )
    yield f"In {out}, see these answers in explanation.png, and open report.html."


def _write_digits(path: Path) -> None:
    digits = load_digits()
    pixels, labels = np.rint(digits.images * (255 / 16)).astype(np.uint8), digits.target
    kept, test = stratified_split(labels, 0.2, seed=0)
    with atomic_path(path) as scratch:
        np.savez(
            scratch,
            x_train=pixels[kept],
            y_train=labels[kept],
            x_test=pixels[test],
            y_test=labels[test],
        )
