"""Support vector machines beside scikit-learn's LIBSVM, and intelex on float32, its fastest."""

import importlib
import importlib.util
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from bench import tables
from bench.harness import ROOT, Comparison, Job

_FILES = ROOT.parent / "shared/data/clml"
_MODULES = {"pyml": "pyml_svm", "intelex float32": "sklearnex.svm", "scikit-learn": "sklearn.svm"}
_QUERIES, _SCORED = 10_000, 2000
Source = tuple[str, int, int] | str


def _data(source: Source) -> list[Any]:
    """Return X_train, X_test, y_train and y_test."""
    from sklearn.datasets import make_classification, make_friedman1

    if source == "svm-benchmark":
        paths = (_FILES / f"svm-benchmark-{part}.csv.gz" for part in ("train", "test"))
        train, test = (np.loadtxt(path, delimiter=",", skiprows=1) for path in paths)
        return [train[:, :-1].copy(), test[:, :-1].copy(), train[:, -1], test[:, -1]]
    if isinstance(source, str):
        train, test, *targets = tables.read(source)
        return [*((X - train.mean(axis=0)) / train.std(axis=0) for X in (train, test)), *targets]
    task, rows, columns = source
    if task == "regression":
        X, y = make_friedman1(rows + _QUERIES, columns, noise=1, random_state=0)
    else:
        shape = {"n_informative": min(15, columns - 2), "n_clusters_per_class": 4}
        X, y = make_classification(rows + _QUERIES, columns, random_state=0, **shape)
        X = (X - X.mean(axis=0)) / X.std(axis=0)
    return [X[:rows], X[rows:], y[:rows], y[rows:]]


def _job(module: str, kind: str, source: Source, options: dict[str, Any], queries: int) -> Job:
    """Time fitting or, given a number of `queries`, predicting."""
    X, new, y, truth = _data(source)
    if module == "sklearnex.svm":
        X, new = X.astype(np.float32), new.astype(np.float32)
    make = partial(getattr(importlib.import_module(module), kind), **options)
    is_slow = module == "sklearn.svm"  # and has nothing to warm up

    def quality(predicted: Any) -> float:
        expected = truth[: len(predicted)]
        if kind == "SVR":
            return float(np.sqrt(np.mean((predicted - expected) ** 2)))
        return float(np.mean(predicted == expected if kind == "SVC" else predicted < 0))

    if queries:
        predict = partial(make().fit(X, y).predict, new[:queries])
        return Job(predict, quality, (lambda: None) if is_slow else None)
    return Job(
        lambda: make().fit(X, y),
        lambda model: quality(model.predict(new[:_SCORED])),
        (lambda: None) if is_slow else None,
    )


def _compared(
    kind: str, source: Source, queries: tuple[int, ...], skip: str = "", **options: Any
) -> Iterator[Comparison]:
    table = source if isinstance(source, str) else f"{source[1]:,} x {source[2]}"
    settings = ", ".join(f"{name}={value}" for name, value in options.items())
    modules = {
        name: module
        for name, module in _MODULES.items()
        if name not in skip and importlib.util.find_spec(module.partition(".")[0])
    }
    quality = {"SVC": "accuracy", "SVR": "RMSE", "OneClassSVM": "outside"}[kind]
    for count in queries:
        jobs = {n: partial(_job, m, kind, source, options, count) for n, m in modules.items()}
        verb = f"predict {count:,}" if count else "fit"
        yield Comparison(f"{kind}({settings}) on {table}: {verb}", quality, jobs, rounds=3)


def comparisons() -> Iterator[Comparison]:
    usual, wide = ("classes", 12_000, 30), (0, _SCORED)
    yield from _compared("SVC", usual, (0, _QUERIES), C=1)
    for C in (1, 100):
        yield from _compared("SVC", ("classes", 10_000, 10), (0, _QUERIES), C=C)
        yield from _compared("SVC", ("classes", 5000, 500), wide, C=C)
        yield from _compared(
            "SVR", ("regression", 10_000 if C == 1 else 4000, 10), (0, _QUERIES), C=C
        )
        yield from _compared("SVR", ("regression", 5000, 500), wide, C=C)
        if tables.is_fetched("Letter"):
            yield from _compared("SVC", "Letter", (0, 4000), C=C)
    if _FILES.exists():
        yield from _compared("SVC", "svm-benchmark", (0, _QUERIES), C=10, gamma=0.05)
    yield from _compared("OneClassSVM", usual, (0, _QUERIES), "intelex float32", nu=0.2)
    yield from _compared("SVC", ("classes", 200, 10), (0, 1), C=1)
    yield from _compared("SVC", usual, (0,), kernel="linear")
    yield from _compared("SVC", usual, (0,), kernel="poly")
    yield from _compared("SVC", ("classes", 200_000, 30), (0,), "intelex float32 scikit-learn", C=1)
