"""Metrics of predicted numbers. Several outputs are measured one by one, and then averaged."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pyml_array import InputError
from pyml_array.checks import as_floats, as_weights
from pyml_array.scores import mean_gap, r_squared
from pyml_data._metrics.inputs import require_same_shape, rows_of


def mae(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """Return the mean absolute error."""
    return _measured(lambda *given: mean_gap(*given, np.abs), y_true, y_pred, sample_weight)


def mse(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """Return the mean squared error."""
    return _measured(lambda *given: mean_gap(*given, np.square), y_true, y_pred, sample_weight)


def rmse(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """Return the root of the mean squared error.

    >>> rmse([1, 2], [3, 0])
    2.0
    """
    return _measured(
        lambda *given: np.sqrt(mean_gap(*given, np.square)), y_true, y_pred, sample_weight
    )


def r2(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """Return the share of the variance that is explained.

    A constant `y_true` scores 1 if the predictions are exactly right, and otherwise 0.
    """

    def explained(truth: Any, predicted: Any, weights: Any) -> float:
        if len(truth) < 2:
            raise InputError("R² is undefined for one row, which has no variance to explain")
        share = r_squared(truth, predicted, weights)
        # A constant truth gives 0 even for an infinite prediction.
        return share if share or np.isfinite(predicted).all() else math.nan

    return _measured(explained, y_true, y_pred, sample_weight)


def _measured(measure: Callable[..., Any], y_true: Any, y_pred: Any, sample_weight: Any) -> float:
    truth, predicted = _numbers(y_true, "y_true"), _numbers(y_pred, "y_pred")
    require_same_shape(truth, predicted)
    rows = len(truth)
    weights = as_weights(sample_weight, rows)
    with np.errstate(over="ignore", invalid="ignore"):
        outputs = np.asarray(measure(truth.reshape(rows, -1), predicted.reshape(rows, -1), weights))
        value = float(outputs.sum() / outputs.size)
    if not math.isfinite(value):  # looking only now spares good input two passes
        as_floats(truth, "y_true")
        as_floats(predicted, "y_pred")
        raise InputError("the errors are too large to be added up. Scale y_true and y_pred down")
    return value


def _numbers(values: Any, name: str) -> Any:
    array = rows_of(values, name)
    return array if array.dtype.kind in "biuf" and array.itemsize <= 8 else as_floats(array, name)
