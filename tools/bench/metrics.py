"""Metrics against scikit-learn and the fastest peers."""

import importlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from bench.harness import Comparison, Job

SIZES = (1000, 1_000_000)
_OURS, _SCIKIT = "pyml_data", "sklearn.metrics"
_RANKING_PEERS = {"scors": "scors", "rapidstats": "rapidstats.metrics"}
# The title, the kind of input, our function and scikit-learn's.
METRICS = [
    ("ROC AUC", "scores", "roc_auc", "roc_auc_score"),
    ("weighted ROC AUC", "weighted scores", "roc_auc", "roc_auc_score"),
    ("average precision", "scores", "average_precision", "average_precision_score"),
    ("accuracy", "labels", "accuracy", "accuracy_score"),
    ("confusion matrix", "labels", "ConfusionMatrix", "confusion_matrix"),
    ("cross-entropy", "probabilities", "cross_entropy", "log_loss"),
    ("MAE", "numbers", "mae", "mean_absolute_error"),
    ("RMSE", "numbers", "rmse", "root_mean_squared_error"),
    ("R2", "numbers", "r2", "r2_score"),
]


def _inputs(kind: str, rows: int) -> list[Any]:
    rng = np.random.default_rng(0)
    if kind == "labels":
        return list(rng.integers(10, size=(2, rows)))
    if kind == "probabilities":
        return [rng.integers(10, size=rows), rng.dirichlet(np.ones(10), rows)]
    truth = rng.normal(size=rows) if kind == "numbers" else rng.integers(2, size=rows)
    weights = [rng.random(rows)] if kind == "weighted scores" else []
    return [truth, truth + rng.normal(size=rows), *weights]


def measuring(module: str, name: str, kind: str, rows: int) -> Job:
    metric: Callable[..., Any] = getattr(importlib.import_module(module), name)
    truth, predicted, *weights = _inputs(kind, rows)
    if module == "scors":
        truth = truth.astype(np.uint8)  # its fastest type
    named = {"weights" if module == "scors" else "sample_weight": each for each in weights}
    return Job(
        lambda: metric(truth, predicted, **named),
        lambda result: float(np.trace(np.atleast_2d(getattr(result, "matrix", result)))),
    )


def comparisons() -> Iterator[Comparison]:
    for title, kind, ours, theirs in METRICS:
        homes = {"pyml": (_OURS, ours), "scikit-learn": (_SCIKIT, theirs)}
        if kind.endswith("scores"):
            homes |= {peer: (module, ours) for peer, module in _RANKING_PEERS.items()}
        if title == "ROC AUC":
            homes["intelex"] = ("sklearnex.metrics", theirs)
        for rows in SIZES:
            contenders = {
                name: partial(measuring, *home, kind, rows) for name, home in homes.items()
            }
            yield Comparison(f"{title}, {rows:,} rows", "value", dict(contenders), rounds=2)
