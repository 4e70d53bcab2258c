"""Photos and tables as users bring them, trained as `tfboundary train` does, beside baselines."""

from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from tfboundary.classifier.evaluation import Evaluation, figures_of
from tfboundary.data import Examples
from tfboundary.lab.benchmarks.inputs import Row, labels_of, softmax_twin, with_backbone
from tfboundary.recipes import recipe
from tfboundary.recipes.settings import Settings

_FOLDS = 3


def fine_tuned(train: Examples, test: Examples, settings: Settings) -> list[Row]:
    """Test accuracy after fine-tuning, beside a softmax with the same start, rows and schedule."""
    trained = recipe.train(train, with_backbone(settings, fine_tune=True))
    error = figures_of(softmax_twin(trained), test)["error"]
    return [_our_row(trained, test), _row("Softmax head", error, 0)]


def table(train: Examples, test: Examples, settings: Settings) -> list[Row]:
    """Test error on a table, beside exact 1-NN and gradient boosting on every training row."""
    x_train, y_train, x_test = train.inputs[:], labels_of(train), test.inputs[:]
    steps = [("impute", SimpleImputer()), ("scale", None), ("vote", KNeighborsClassifier(1))]
    nearest = GridSearchCV(Pipeline(steps), {"scale": [None, StandardScaler()]}, cv=_FOLDS)
    boosting = HistGradientBoostingClassifier(
        max_iter=1000, l2_regularization=1, early_stopping=True, random_state=settings.seed
    )
    rows = [_our_row(recipe.train(train, settings), test)]
    for name, baseline, stored in (
        ("1-NN", nearest, len(train)),
        ("Gradient boosting", boosting, 0),
    ):
        rows.append(
            _row(name, 1 - baseline.fit(x_train, y_train).score(x_test, test.labels), stored)
        )
    return rows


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
