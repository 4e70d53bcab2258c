"""A fine-tuned network, trained as `tfboundary train` does, beside a softmax head."""

from tfboundary.classifier.evaluation import Evaluation, figures_of
from tfboundary.data import Examples
from tfboundary.lab.benchmarks.inputs import Row, softmax_twin, with_backbone
from tfboundary.recipes import recipe
from tfboundary.recipes.settings import Settings


def fine_tuned(train: Examples, test: Examples, settings: Settings) -> list[Row]:
    """Test accuracy after fine-tuning, beside a softmax with the same start, rows and schedule."""
    trained = recipe.train(train, with_backbone(settings, fine_tune=True))
    error = figures_of(softmax_twin(trained), test)["error"]
    return [_our_row(trained, test), _row("Softmax head", error, 0)]


def _our_row(trained: recipe.Trained, test: Examples) -> Row:
    return _row("DBS", Evaluation.of(trained.model, test).error, len(trained.model.examples))


def _row(method: str, error: float, stored: int) -> Row:
    percent = 100 * float(error)
    return {
        "Method": method,
        "Accuracy %": 100 - percent,
        "Error %": percent,
        "Stored examples": stored,
    }
