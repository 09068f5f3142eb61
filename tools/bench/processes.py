"""Gaussian processes beside scikit-learn's."""

import importlib
from collections.abc import Iterator
from functools import partial

from bench.harness import Comparison, Job

_MODULES = {"pyml": "pyml_svm", "scikit-learn": "sklearn.gaussian_process"}
_COLUMNS, _QUERIES = 8, 1000


def _job(module: str, kernel: str, rows: int, predicts: bool) -> Job:
    from sklearn.datasets import make_friedman1

    own, (X, y) = (
        importlib.import_module(module),
        make_friedman1(5000, _COLUMNS, noise=1, random_state=0),
    )
    k = own.kernels
    if kernel == "fixed RBF":
        options = {"kernel": k.RBF(), "alpha": 0.04, "optimizer": None}
    else:
        shape = k.RBF() if kernel == "tuned RBF" else k.Matern([1.0] * _COLUMNS, nu=2.5)
        options = {"kernel": k.ConstantKernel() * shape + k.WhiteKernel()}
    model = own.GaussianProcessRegressor(normalize_y=True, **options)
    if predicts:
        predict = partial(model.fit(X[:rows], y[:rows]).predict, X[-_QUERIES:], return_std=True)
        return Job(predict, lambda result: result[1].mean())
    return Job(
        partial(model.fit, X[:rows], y[:rows]),
        lambda fitted: fitted.log_marginal_likelihood_value_,
        partial(model.fit, X[:100], y[:100]),
    )


def comparisons() -> Iterator[Comparison]:
    for kernel, rows, predicts in (
        ("tuned RBF", 100, False),
        ("tuned RBF", 1000, False),
        ("tuned Matérn with a length per column", 500, False),
        ("fixed RBF", 4000, False),
        ("fixed RBF", 4000, True),
    ):
        verb = f"predict {_QUERIES:,} with deviations" if predicts else "fit"
        yield Comparison(
            f"Gaussian process, {kernel}, {rows:,} x {_COLUMNS}: {verb}",
            "mean deviation" if predicts else "log likelihood",
            {name: partial(_job, m, kernel, rows, predicts) for name, m in _MODULES.items()},
        )
