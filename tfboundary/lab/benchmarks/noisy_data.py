"""Tables beside gradient boosting, and the audit beside cleanlab."""

import dataclasses
import time
import tracemalloc
from collections.abc import Iterator

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from tfboundary.auditing.doubts import doubts_of
from tfboundary.classifier.evaluation import Scores, scores_of
from tfboundary.data.duplicates import copies
from tfboundary.data.examples import RowIndex, Rows
from tfboundary.errors import BoundaryError
from tfboundary.lab.benchmarks.inputs import Inputs, Row, labels_of
from tfboundary.recipes.audit import audit, features_for

_WRONG_SHARE, _FOLDS = 0.07, 10
_BOOSTING_GRID = {"learning_rate": [0.03, 0.1], "max_depth": [3, None]}


def table(inputs: Inputs) -> Iterator[Row]:
    """Test figures on a table, as means over the seeds. The baselines get every training row."""
    x, y, test = inputs.train.inputs[:], labels_of(inputs.train), inputs.test
    seeds = range(inputs.seeds)
    runs = [inputs.trained(seed=seed) for seed in seeds]
    yield _mean_row("tfboundary", [scores_of(run.model, test) for run in runs]) | {
        "Kept epochs": " ".join(str(run.kept_epoch) for run in runs)
    }

    def boosting(seed: int, **tuned: object) -> HistGradientBoostingClassifier:
        return HistGradientBoostingClassifier(
            max_iter=1000, l2_regularization=1, early_stopping=True, random_state=seed, **tuned
        )

    search = GridSearchCV(boosting(0), _BOOSTING_GRID, scoring="neg_log_loss", cv=3, refit=False)
    steps = [("impute", SimpleImputer()), ("scale", None), ("vote", KNeighborsClassifier(1))]
    for name, make in {
        "Gradient boosting": lambda: [boosting(seed) for seed in seeds],
        "1-NN": lambda: [GridSearchCV(Pipeline(steps), {"scale": [None, StandardScaler()]}, cv=3)],
        "Gradient boosting, tuned": lambda: [
            boosting(seed, **best) for best in [search.fit(x, y).best_params_] for seed in seeds
        ],
    }.items():
        shares = [model.fit(x, y).predict_proba(test.inputs[:]) for model in make()]
        scores = [Scores.of_probabilities(labels_of(test), np.unique(y), each) for each in shares]
        yield _mean_row(name, scores)


def _mean_row(method: str, scores: list[Scores]) -> Row:
    figures = [each.to_json() for each in scores]
    auc, error, f1 = np.mean([[f["auc"], f["error"], f["macro_f1"]] for f in figures], axis=0)
    return {"Method": method, "AUC": auc, "Error %": 100 * error, "Macro F1": f1}


def wrong_labels(inputs: Inputs) -> Iterator[Row]:
    """Makes some training labels wrong, and counts them among as many top suspects.

    cleanlab ranks by the out-of-fold probabilities of a tuned logistic regression.
    """
    try:
        from cleanlab.rank import get_label_quality_scores
    except ImportError:
        raise BoundaryError('This needs cleanlab: pip install ".[benchmark]"') from None
    features, groups = features_for([inputs.train], inputs.settings), copies(inputs.train)
    names, truth = np.unique(labels_of(inputs.train), return_inverse=True)
    count, found = round(_WRONG_SHARE * len(truth)), dict[str, list[float]]()
    for seed in range(inputs.seeds):
        random, labels = np.random.default_rng(seed), truth.copy()
        wrong = random.permutation(len(truth))[:count]
        labels[wrong] = (truth[wrong] + random.integers(1, len(names), count)) % len(names)
        trust = {"tfboundary": -doubts_of(features, labels, groups).scores}
        centred, grid = features - features.mean(axis=0), {"C": [0.001, 0.01, 0.1, 1]}
        search = GridSearchCV(LogisticRegression(max_iter=500), grid, scoring="neg_log_loss")
        model = search.fit(centred, labels).best_estimator_
        shares = cross_val_predict(model, centred, labels, cv=_FOLDS, method="predict_proba")
        for method in ("self_confidence", "normalized_margin"):
            trust[f"cleanlab, {method}"] = get_label_quality_scores(labels, shares, method=method)
        for method, scores in trust.items():
            found.setdefault(method, []).append(np.isin(np.argsort(scores)[:count], wrong).mean())
    for method, each in found.items():
        yield {"Method": method, "Found %": 100 * np.mean(each), "Worst seed %": 100 * min(each)}


def tenfold(inputs: Inputs) -> Iterator[Row]:
    """The audit's CPU time and NumPy's peak memory, on the training rows and on ten times those."""
    for times in (1, 10):
        rows = dataclasses.replace(
            inputs.train,
            inputs=_Rolled(inputs.train.inputs, times),
            labels=np.tile(labels_of(inputs.train), times),
            sources=None,
            groups=None,
        )
        tracemalloc.start()
        started = time.process_time()
        audit(rows, preset=inputs.settings.preset, encoder=inputs.settings.encoder)
        seconds, peak = time.process_time() - started, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield {"Rows": len(rows), "CPU seconds": seconds, "Peak MB": peak / 1e6}


class _Rolled:
    """The rows again and again, each time rolled further along their first axis."""

    def __init__(self, base: Rows, times: int) -> None:
        self._base, self._step = base, max(1, base.shape[1] // times)
        self.shape, self.dtype = (times * len(base), *base.shape[1:]), base.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: RowIndex, /) -> np.ndarray:
        turns, places = np.divmod(np.arange(len(self))[rows], len(self._base))
        pairs = zip(self._base[places], turns, strict=True)
        return np.stack([np.roll(row, turn * self._step, axis=0) for row, turn in pairs])
