"""The autoregressions that trends and seasons follow, and what they imply for the future."""

import math
from functools import reduce

import numpy as np
from numpy.polynomial import polynomial
from numpy.typing import ArrayLike

from pyml_array import InputError
from pyml_array.jit import kernel
from pyml_ts._series import Floats


def trend_coefficients(order: int) -> Floats:
    """Return the coefficients, oldest first, of a series whose differences of `order` are noise.

    >>> trend_coefficients(2)
    array([-1.,  2.])
    """
    return _coefficients(polynomial.polypow([1.0, -1.0], order))


def season_coefficients(periods: list[int], order: int) -> list[Floats]:
    """Return the same for seasons, whose sums over a period are noise.

    A frequency that several periods share goes to the shortest. Otherwise a daily pattern could
    count as a weekly one just as well.

    >>> season_coefficients([2, 4], 1)
    [array([-1.]), array([-1.,  0.])]
    """
    if len(set(periods)) < len(periods):
        raise InputError(f"period must not list a length twice, got {periods}")
    seasons = []
    for period in periods:
        lags = np.ones(period)
        shared = {
            divisor
            for other in periods
            if other < period
            for divisor in _divisors(math.gcd(period, other))
        }
        for divisor in shared - {1}:
            lags = polynomial.polydiv(lags, _cyclotomic(divisor))[0]
        seasons.append(_coefficients(reduce(np.convolve, [lags] * order)))
    return seasons


def future_weights(coefficients: Floats, steps: int) -> Floats:
    """Return the weight of each entry of a part's state in its value 0 to `steps` steps on."""
    weights = np.zeros((steps + 1, len(coefficients)))
    weights[0, -1] = 1
    _carry_forward(weights, coefficients)
    return weights


@kernel
def _carry_forward(weights: Floats, coefficients: Floats) -> None:
    for step in range(1, len(weights)):
        for i in range(len(coefficients)):
            older = weights[step - 1, i - 1] if i else 0.0
            weights[step, i] = older + weights[step - 1, -1] * coefficients[i]


def _coefficients(lags: ArrayLike) -> Floats:
    return 0.0 - np.asarray(lags, np.float64)[:0:-1]


def _divisors(number: int) -> list[int]:
    return [each for each in range(1, number + 1) if number % each == 0]


def _cyclotomic(number: int) -> Floats:
    """Return the polynomial whose roots are the cycles that first repeat after `number` steps."""
    lags = np.ones(number)
    for divisor in _divisors(number)[1:-1]:
        lags = polynomial.polydiv(lags, _cyclotomic(divisor))[0]
    return lags
