"""Trees, forests and boosting, against scikit-learn, its Intel extension, LightGBM and XGBoost.

All get the same array of numbers and the same threads, and keep their other defaults. Boosting is
100 rounds of 31 leaves at a rate of 0.1, with no early stopping.

Each kind runs as its classifier or its regressor: DecisionTreeClassifier, DecisionTreeRegressor,
RandomForestClassifier, RandomForestRegressor, HistGradientBoostingClassifier and
HistGradientBoostingRegressor.
"""

import importlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from bench import tables
from bench.harness import Comparison, Job
from pyml_array.threads import thread_count

REAL = ("Adult", "Letter", "Shuttle", "Diamonds", "Satellite")
_TEST_ROWS = 20_000
_LEAFWISE = {"max_leaves": 31, "max_depth": 0, "grow_policy": "lossguide", "learning_rate": 0.1}
# Each contender's module, the start of its classes' names, and its settings.
Contender = tuple[str, str, dict[str, Any]]
TREES: dict[str, Contender] = {
    "pyml": ("pyml_trees", "DecisionTree", {}),
    "scikit-learn": ("sklearn.tree", "DecisionTree", {}),
}
FORESTS: dict[str, Contender] = {
    "pyml": ("pyml_trees", "RandomForest", {}),
    "intelex": ("sklearnex.ensemble", "RandomForest", {"n_jobs": thread_count()}),
    "scikit-learn": ("sklearn.ensemble", "RandomForest", {"n_jobs": thread_count()}),
}
BOOSTERS: dict[str, Contender] = {
    "pyml": ("pyml_trees", "HistGradientBoosting", {"early_stopping": False}),
    "LightGBM": ("lightgbm", "LGBM", {"n_jobs": thread_count(), "verbose": -1}),
    "XGBoost": ("xgboost", "XGB", {"n_jobs": thread_count(), **_LEAFWISE}),
}


def generated(kind: str, rows: int) -> list[Any]:
    """Thirty float32 columns, half of them informative; or Friedman's first problem."""
    from sklearn.datasets import make_classification, make_friedman1

    if kind == "regression":
        X, y = make_friedman1(rows + _TEST_ROWS, noise=1, random_state=0)
    else:
        classes, clusters = (2, 4) if kind == "binary" else (7, 2)
        shape = {"n_informative": 15, "n_classes": classes, "n_clusters_per_class": clusters}
        X, y = make_classification(rows + _TEST_ROWS, 30, random_state=0, **shape)
    X = X.astype(np.float32)
    return [X[:rows], X[rows:], y[:rows], y[rows:]]


def words(rows: int) -> list[Any]:
    """Forty words a row out of 50,000, of which the common ones vote for a class."""
    from scipy.sparse import csr_matrix

    rng, chances, total = np.random.default_rng(0), 1 / np.arange(1, 50_001), rows + 2000
    drawn = rng.choice(50_000, 40 * total, p=chances / chances.sum())
    X = csr_matrix((np.ones(len(drawn), np.float32), (np.arange(len(drawn)) // 40, drawn)))
    votes = np.asarray(X[:, :200] @ rng.normal(size=200))
    y = (votes > np.median(votes)).astype(int)
    return [X[:rows], X[rows:], y[:rows], y[rows:]]


def job(contender: Contender, make: Callable[[], Any], regresses: bool, action: str) -> Job:
    module, prefix, settings = contender
    name = prefix + ("Regressor" if regresses else "Classifier")
    model = getattr(importlib.import_module(module), name)(random_state=0, **settings)
    X, X_test, y, y_test = make()

    def quality(predicted: Any) -> float:
        truth = y_test[: len(predicted)]
        return float(
            np.mean((predicted - truth) ** 2) ** 0.5 if regresses else np.mean(predicted == truth)
        )

    if action == "fit":
        return Job(partial(model.fit, X, y), lambda fitted: quality(fitted.predict(X_test)))
    model.fit(X, y)
    if action == "predict one row" and module.startswith("sklearn."):
        model.n_jobs = 1  # its fastest for one row
    return Job(
        partial(model.predict, X_test[:1] if action == "predict one row" else X_test), quality
    )


def comparisons() -> Iterator[Comparison]:
    inputs: dict[str, Callable[[], Any]] = {"sparse words, 10,000 rows": partial(words, 10_000)}
    for kind in "binary", "7 classes", "regression":
        for rows in 500, 20_000, 100_000, 1_000_000:
            inputs[f"{kind}, {rows:,} rows"] = partial(generated, kind, rows)
    real = [name for name in REAL if tables.is_fetched(name)]
    if len(real) < len(REAL):
        print(f"\nSome real tables are left out. To fetch them: {tables.HOW_TO_FETCH}")
    inputs |= {name: partial(tables.read, name) for name in real}

    def compare(family: str, action: str, data: str, who: dict[str, Contender]) -> Comparison:
        regresses = data.startswith(("regression", "Diamonds"))
        jobs: dict[str, Callable[[], Job]] = {
            name: partial(job, each, inputs[data], regresses, action) for name, each in who.items()
        }
        quality, rounds = "RMSE" if regresses else "accuracy", 2 if "1,000,000" in data else 5
        return Comparison(f"{family}: {action}, {data}", quality, jobs, rounds=rounds)

    usual = [f"{kind}, 20,000 rows" for kind in ("binary", "7 classes", "regression")]
    small, sparse = "binary, 500 rows", "sparse words, 10,000 rows"
    for data in small, *usual, "binary, 100,000 rows", sparse, *real:
        yield compare("tree", "fit", data, TREES)
    for data in small, *usual, *real:
        yield compare("forest", "fit", data, FORESTS)
    yield compare("forest", "fit", sparse, {name: FORESTS[name] for name in TREES})
    for data in usual[0], usual[2], *real[:3]:
        yield compare("forest", "predict", data, FORESTS)
    yield compare("forest", "predict one row", usual[0], FORESTS)
    for data in small, *usual, "binary, 100,000 rows", sparse, *real:
        yield compare("boosting", "fit", data, BOOSTERS)
    for action in "predict", "predict one row":
        yield compare("boosting", action, usual[0], BOOSTERS)
    for rows in 100_000, 1_000_000:
        ours: dict[str, Contender] = {
            "pyml, tree": TREES["pyml"],
            "pyml, forest of 10": ("pyml_trees", "RandomForest", {"n_estimators": 10}),
            "pyml, boosting": BOOSTERS["pyml"],
        }
        yield compare("growth", "fit", f"binary, {rows:,} rows", ours)
