"""The one pass behind MAE, RMSE and R²."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.formula import where
from pyml_array.jit import kernel
from pyml_array.machine.vector import first, lanes, load, native, splat, total


@kernel
def error_sums(
    truth: NDArray[Any], predicted: NDArray[Any], weights: NDArray[np.float64], origin: float
) -> tuple[float, float, float, float]:
    """Sum the absolute and the squared errors, and `truth - origin` and its squares.

    Without `weights`, each row weighs 1.
    """
    kind = native(weights)
    absolute = squared = shift = spread = splat(kind, 0.0)
    for i in range(0, len(truth), lanes(kind)):
        count = len(truth) - i
        weight = where(first(kind, count), splat(kind, 1.0), 0.0)
        if len(weights):
            weight = load(kind, weights, i, count)
        value = load(kind, truth, i, count)
        error, offset = value - load(kind, predicted, i, count), value - origin
        absolute += weight * abs(error)
        squared += weight * error * error
        shift += weight * offset
        spread += weight * offset * offset
    return total(absolute), total(squared), total(shift), total(spread)
