"""Cross-validated and stacked networks, against the same ensembles of scikit-learn's MLPs.

Both sides get the same layers, batch size, Adam rate, ten folds, share of rows to stop on, patience
and cores. scikit-learn's members run in processes, which is its faster way. It judges epochs by
accuracy or R², and pyml by the loss, so one case also fixes the number of epochs.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from bench import tables
from bench.harness import Comparison, Job
from pyml_array.threads import thread_count

_FOLDS, _PATIENCE, _HELD_OUT = 10, 10, 0.15
_MEMBERS = ((64, 64), "relu"), ((128,), "tanh"), ((128, 64), "relu")
Data = Callable[[], list[Any]]


def generated(rows: int) -> list[Any]:
    from sklearn.datasets import make_friedman1

    X, y = make_friedman1(rows + 5000, noise=1, random_state=0)
    return [X[:rows], X[rows:], y[:rows], y[rows:]]


def _batch(rows: int) -> int:
    return min(max(round(rows / 100), 32), 128)


def ours(kind: str, data: Data, epochs: int | None) -> Job:
    from pyml_easy import CrossValModel, NetworkModel, StackingModel

    X, X_test, y, y_test = data()
    settings: dict[str, Any] = {"epochs": epochs or 500, "patience": epochs or _PATIENCE}
    members = [
        NetworkModel(hidden, activation=activation, batch_size=_batch(len(X)), **settings)
        for hidden, activation in _MEMBERS
    ]
    stacks = kind == "StackingModel"
    model = StackingModel(members) if stacks else CrossValModel(members[0])
    model.set_params(random_state=0)
    return Job(lambda: model.fit(X, y), lambda fitted: fitted.score(X_test, y_test))


def theirs(kind: str, data: Data, epochs: int | None) -> Job:
    from sklearn import ensemble, linear_model, metrics, neural_network
    from sklearn.model_selection import KFold, StratifiedKFold, cross_validate
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    X, X_test, y, y_test = data()
    classifies = y.dtype.kind == "i"
    if not classifies:  # as pyml scales its targets
        y, y_test = (y - y.mean()) / y.std(), (y_test - y.mean()) / y.std()
    network = neural_network.MLPClassifier if classifies else neural_network.MLPRegressor
    settings = {
        "alpha": 0,
        "batch_size": _batch(len(X)),
        "max_iter": epochs or 500,
        "early_stopping": True,
        "validation_fraction": _HELD_OUT if kind == "StackingModel" else 1 / _FOLDS,
        "n_iter_no_change": epochs or _PATIENCE,
        "random_state": 0 if kind == "StackingModel" else None,  # or all ten would be alike
    }
    members = [
        (str(index), make_pipeline(StandardScaler(), mlp))
        for index, (hidden, activation) in enumerate(_MEMBERS)
        for mlp in [network(hidden_layer_sizes=hidden, activation=activation, **settings)]
    ]
    folds = (StratifiedKFold if classifies else KFold)(_FOLDS, shuffle=True, random_state=0)
    shared = {"cv": folds, "n_jobs": thread_count()}

    def start_workers() -> None:
        cross_validate(network(max_iter=1), X, y, **shared)

    if kind == "StackingModel":
        stack = ensemble.StackingClassifier if classifies else ensemble.StackingRegressor
        meta = linear_model.LogisticRegression() if classifies else linear_model.RidgeCV()
        fit = partial(stack(members, meta, **shared).fit, X, y)
        return Job(fit, lambda fitted: fitted.score(X_test, y_test), start_workers)

    def fit_folds() -> Any:
        # Each member holds out its own tenth, and so trains on as many rows as ours do.
        everything = [(np.arange(len(X)), np.arange(2))] * _FOLDS
        own = shared | {"cv": everything}
        runs = cross_validate(members[0][1], X, y, **own, return_estimator=True)
        return runs["estimator"]

    def quality(fitted: Any) -> float:
        if not classifies:
            return float(metrics.r2_score(y_test, np.mean([m.predict(X_test) for m in fitted], 0)))
        votes = np.sum([member.predict_proba(X_test) for member in fitted], axis=0)
        return float(np.mean(fitted[0].classes_[votes.argmax(axis=1)] == y_test))

    return Job(fit_folds, quality, start_workers)


def comparisons() -> Iterator[Comparison]:
    cases: list[tuple[str, str, Data, int | None]] = [
        ("Friedman, 500 rows", "test R²", partial(generated, 500), None),
        ("Friedman, 3,000 rows, 30 epochs", "test R²", partial(generated, 3000), 30),
    ]
    for name in filter(tables.is_fetched, ("Satellite", "Letter")):
        cases.append((name, "test accuracy", partial(tables.read, name), None))
    for title, quality, data, epochs in cases:
        for kind in ("CrossValModel", "StackingModel"):
            contenders = {"pyml": ours, "scikit-learn": theirs}
            jobs: dict[str, Callable[[], Job]] = {
                name: partial(make, kind, data, epochs) for name, make in contenders.items()
            }
            yield Comparison(f"{kind}: {title}", quality, jobs, rounds=3)
