"""Fitting linear models, against scikit-learn and its Intel extension. All use their defaults."""

import importlib
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bench.harness import Comparison, Job

_MODULES = {
    "pyml": "pyml_data",
    "scikit-learn": "sklearn.linear_model",
    "intelex": "sklearnex.linear_model",
}
_STORED_PER_ROW = 50


class Case(NamedTuple):
    model: str
    rows: int
    columns: int
    classes: int = 0
    is_sparse: bool = False
    is_frame: bool = False


CASES = [
    *(
        Case(model, rows, 20)
        for model in ("RidgeCV", "LinearRegression", "Ridge")
        for rows in (1000, 1_000_000)
    ),
    Case("Ridge", 1_000_000, 20, is_frame=True),
    Case("LinearRegression", 50_000, 400),
    Case("Ridge", 100_000, 20_000, is_sparse=True),
    Case("LogisticRegression", 1000, 20, 2),
    Case("LogisticRegression", 1_000_000, 20, 2),
    Case("LogisticRegression", 50_000, 100, 10),
    Case("LogisticRegression", 100_000, 20_000, 2, is_sparse=True),
]


def _data(case: Case) -> tuple[Any, Any]:
    """Return standardised columns that share a few factors, or word counts scaled by row."""
    from scipy.sparse import csr_array

    rng, shape = np.random.default_rng(0), (case.rows, case.columns)
    if case.is_sparse:
        words = (case.columns ** rng.random(case.rows * _STORED_PER_ROW)).astype(np.int32) - 1
        owners = np.arange(len(words), dtype=np.int32) // _STORED_PER_ROW
        X: Any = csr_array((np.ones(len(words)), (owners, words)), shape)
        X.data /= np.repeat(np.sqrt(X.multiply(X).sum(axis=1)), np.diff(X.indptr))
    else:
        X = rng.normal(size=shape)
        X += rng.normal(size=(case.rows, 3)) @ rng.normal(size=(3, case.columns)) / 2
        X /= X.std(axis=0)
    signal = X @ rng.normal(size=(case.columns, max(1, case.classes)))
    signal = 2 * (signal - signal.mean(axis=0)) / signal.std(axis=0)
    noisy = signal + rng.gumbel(size=signal.shape)
    if case.is_frame:
        import pandas as pd

        X = pd.DataFrame(X).add_prefix("x")
    return X, noisy.argmax(axis=1) if case.classes else noisy[:, 0]


def fitting(module: str, case: Case) -> Job:
    kind, (X, y) = getattr(importlib.import_module(module), case.model), _data(case)

    def objective(model: Any) -> float:
        """What the model minimises, for each row."""
        penalty = np.sum(model.coef_**2) * getattr(model, "alpha_", getattr(model, "alpha", 0))
        if not case.classes:
            return float((np.sum((model.predict(X) - y) ** 2) + penalty) / case.rows)
        loss = -np.log(model.predict_proba(X)[np.arange(case.rows), y]).sum()
        return float((loss + np.sum(model.coef_**2) / 2) / case.rows)

    return Job(lambda: kind().fit(X, y), objective)


def comparisons() -> Iterator[Comparison]:
    for case in CASES:
        title = f"{case.model}, {case.rows:,} x {case.columns:,}"
        title += f", {case.classes} classes" * bool(case.classes) + ", sparse" * case.is_sparse
        title += ", frame" * case.is_frame
        # The extension has no RidgeCV, and hands sparse input back to scikit-learn.
        count = 2 if case.model == "RidgeCV" or case.is_sparse else 3
        modules = list(_MODULES.items())[:count]
        contenders = {name: partial(fitting, module, case) for name, module in modules}
        yield Comparison(title, "objective", dict(contenders), rounds=3)
