"""Trains on bundled digits, exports, and explains a few answers of the exported file.

Usage: tfboundary demo --out=DIR
"""

from pathlib import Path

import numpy as np
from absl import flags

import tfboundary as tfb
from tfboundary.commands import console
from tfboundary.data.split import stratified_split
from tfboundary.paths import atomic_path

_OUT = flags.DEFINE_string("out", "tfboundary-demo", "The folder to write to.")


def main() -> None:
    out = Path(_OUT.value)
    _write_digits(source := out / "digits.npz")
    run = tfb.train(source, out=_OUT.value, epochs=60)
    _say(
        f"Trained: {run.metrics['error']:.1%} error on {run.metrics['examples']} test digits, by "
        f"{run.metrics['stored_examples']} stored examples."
    )
    train, test = tfb.data.load(source, "train"), tfb.data.load(source, "test")
    _say(tfb.export_tflite(run.model, out / "model.tflite", data=test))
    classifier = tfb.runtime.Classifier(out / "model.tflite")
    _say(explanations := classifier.explain(test.take(range(3))))
    explanations.save(out / "explanation.png")
    tfb.report.write_report(
        classifier, test, out / "report.html", train_data=train, history=run.metrics["history"]
    )
    _say(f"In {_OUT.value}, see these answers in explanation.png, and open report.html.")


def _say(text: object) -> None:
    print(text, end="\n\n", flush=True)


def _write_digits(path: Path) -> None:
    from sklearn.datasets import load_digits

    digits = load_digits()
    x, y = np.rint(digits.images * (255 / 16)).astype(np.uint8), digits.target
    kept, test = stratified_split(y, 0.2, seed=0)
    with atomic_path(path) as scratch:
        np.savez(scratch, x_train=x[kept], y_train=y[kept], x_test=x[test], y_test=y[test])


if __name__ == "__main__":
    console.run(main)
