"""Metrics of predicted numbers. Several outputs are measured one by one, and then averaged."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pyml_array import InputError
from pyml_array.checks import as_floats, as_weights
from pyml_array.scores import explained_share, mean_errors
from pyml_data._metrics.inputs import require_same_shape, rows_of


def mae(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """Return the mean absolute error."""
    return _measured(lambda means: means[0], y_true, y_pred, sample_weight)


def mse(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """Return the mean squared error."""
    return _measured(lambda means: means[1], y_true, y_pred, sample_weight)


def rmse(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """Return the root of the mean squared error.

    >>> rmse([1, 2], [3, 0])
    2.0
    """
    return _measured(lambda means: np.sqrt(means[1]), y_true, y_pred, sample_weight)


def r2(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """Return the share of the variance that is explained.

    A constant `y_true` scores 1 if the predictions are exactly right, and otherwise 0.
    """
    if len(rows_of(y_true, "y_true")) < 2:
        raise InputError("R² is undefined for one row, which has no variance to explain")

    def explained(means: Any) -> Any:
        return explained_share(*means[1:]) if np.isfinite(means).all() else means

    return _measured(explained, y_true, y_pred, sample_weight)


def _measured(figure: Callable[[Any], Any], y_true: Any, y_pred: Any, sample_weight: Any) -> float:
    truth, predicted = _numbers(y_true, "y_true"), _numbers(y_pred, "y_pred")
    require_same_shape(truth, predicted)
    outputs = figure(mean_errors(truth, predicted, as_weights(sample_weight, len(truth))))
    value = sum(outputs.ravel().tolist()) / outputs.size
    if not math.isfinite(value):  # looking only now spares good input two passes
        as_floats(truth, "y_true")
        as_floats(predicted, "y_pred")
        raise InputError("the errors are too large to be added up. Scale y_true and y_pred down")
    return float(value)


def _numbers(values: Any, name: str) -> Any:
    array = rows_of(values, name)
    return array if array.dtype.kind in "biuf" and array.itemsize <= 8 else as_floats(array, name)
