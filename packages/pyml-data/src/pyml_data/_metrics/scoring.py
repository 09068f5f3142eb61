"""Scoring a fitted model by a metric's name. Names are scikit-learn's, and higher is better."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pyml_array import InputError
from pyml_array.parameters import choice
from pyml_data._metrics.classification import accuracy, balanced_accuracy, cross_entropy
from pyml_data._metrics.confusion import ConfusionMatrix
from pyml_data._metrics.ranking import average_precision, roc_auc
from pyml_data._metrics.regression import mae, mse, r2, rmse

Scorer = Callable[[Any, Any, Any], float]
Metric = Callable[..., float]


def _of_labels(
    metric: Metric, model: Any, X: Any, y: Any, sample_weight: Any = None, sign: int = 1
) -> float:
    return sign * metric(y, model.predict(X), sample_weight)


def _of_ranks(metric: Metric, model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    has_margins = len(model.classes_) == 2 and hasattr(model, "decision_function")
    uses_margins = has_margins or not hasattr(model, "predict_proba")
    scores = model.decision_function(X) if uses_margins else model.predict_proba(X)
    return metric(y, scores, sample_weight, labels=model.classes_)


def _neg_log_loss(model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    return -cross_entropy(y, model.predict_proba(X), sample_weight, labels=model.classes_)


def _of_counts(
    figure: str, average: str | None, model: Any, X: Any, y: Any, sample_weight: Any = None
) -> float:
    if average is not None:
        counts = ConfusionMatrix(y, model.predict(X), sample_weight)
        return float(getattr(counts, figure)(average=average))
    if len(model.classes_) != 2:
        raise InputError("with more than two classes, end scoring in _macro, _weighted or _micro")
    counts = ConfusionMatrix(y, model.predict(X), sample_weight, labels=model.classes_)
    return float(getattr(counts, figure)()[_positive(model)])


def _of_precisions(model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    def metric(y: Any, scores: Any, weights: Any, labels: Any) -> float:
        if not _positive(model):
            scores, labels = -scores if scores.ndim == 1 else scores[:, 0], labels[::-1]
        return average_precision(y, scores, weights, labels=labels)

    return _of_ranks(metric, model, X, y, sample_weight)


def _positive(model: Any) -> int:
    """Return the place of the positive class: as in scikit-learn, it is 1 wherever that stands."""
    return int(len(model.classes_) != 2 or model.classes_[0] != 1)


_SCORERS: dict[str, Scorer] = {
    "accuracy": partial(_of_labels, accuracy),
    "balanced_accuracy": partial(_of_labels, balanced_accuracy),
    "roc_auc": partial(_of_ranks, roc_auc),
    "roc_auc_ovr": partial(_of_ranks, roc_auc),
    "average_precision": _of_precisions,
    "neg_log_loss": _neg_log_loss,
    "r2": partial(_of_labels, r2),
    "neg_mean_absolute_error": partial(_of_labels, mae, sign=-1),
    "neg_mean_squared_error": partial(_of_labels, mse, sign=-1),
    "neg_root_mean_squared_error": partial(_of_labels, rmse, sign=-1),
}
_SCORERS |= {
    f"{name}_{average}" if average else name: partial(_of_counts, figure, average)
    for name, figure in {"f1": "f_score", "precision": "precision", "recall": "recall"}.items()
    for average in (None, "macro", "weighted", "micro")
}
NEED_EVERY_CLASS = ("roc_auc", "roc_auc_ovr", "average_precision", "f1", "precision", "recall")


def scorer(scoring: str | Scorer | None) -> Scorer:
    """Return a function of model, X and y. None stands for the model's own `score`."""
    if scoring is None:
        return lambda model, X, y: float(model.score(X, y))
    return scoring if callable(scoring) else _SCORERS[choice(scoring, "scoring", _SCORERS)]
