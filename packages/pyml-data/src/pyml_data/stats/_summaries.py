"""Summaries of one sample, and of two that are paired."""

import math
from typing import Any, NamedTuple

import numpy as np

from pyml_array.parameters import choice, whole
from pyml_data.stats._samples import (
    Floats,
    as_pair,
    as_sample,
    deviations,
    require_all,
    require_spread,
    sum_of_products,
    total,
)

_QUANTILE_METHODS = ("linear", "midpoint", "lower", "higher", "nearest")
_SAFE_SQUARES = 1e-140, 1e140  # two such sums can be multiplied


class FiveNumbers(NamedTuple):
    """The extremes and the quartiles."""

    minimum: float
    lower_quartile: float
    median: float
    upper_quartile: float
    maximum: float


class Line(NamedTuple):
    """y = intercept + slope * x."""

    intercept: float
    slope: float


def mean(x: Any) -> float:
    """Return the arithmetic mean."""
    sample = as_sample(x)
    return total(sample) / len(sample)


def median(x: Any) -> float:
    """Return the middle value, or the mean of the middle two."""
    sample = as_sample(x)
    middle = len(sample) // 2
    parted = np.partition(sample, middle)  # at one place only, which NumPy does with vectors
    return float(
        parted[middle] if len(sample) % 2 else (parted[:middle].max() + parted[middle]) / 2
    )


def quantile(x: Any, cuts: Any, method: str = "linear") -> Any:
    """Return the quantile at a cut from 0 to 1, or an array for several cuts.

    Between two values, `method` takes "linear", "midpoint", "lower", "higher" or "nearest".
    """
    shares = as_sample(np.atleast_1d(cuts), "cuts")
    require_all((shares >= 0) & (shares <= 1), shares, "cuts", "from 0 to 1")
    rule: Any = choice(method, "method", _QUANTILE_METHODS)
    found = np.quantile(np.sort(as_sample(x)), shares, method=rule, overwrite_input=True)
    return found if np.ndim(cuts) else float(found[0])


def five_number_summary(x: Any, method: str = "linear") -> FiveNumbers:
    """Return the extremes and the quartiles. `method` is `quantile`'s."""
    return FiveNumbers(*quantile(x, [0, 0.25, 0.5, 0.75, 1], method).tolist())


def value_range(x: Any) -> float:
    """Return the largest value minus the smallest."""
    return float(np.ptp(as_sample(x)))


def interquartile_range(x: Any, method: str = "linear") -> float:
    """Return the upper quartile minus the lower. `method` is `quantile`'s."""
    lower, upper = quantile(x, [0.25, 0.75], method)
    return float(upper - lower)


def mean_deviation(x: Any) -> float:
    """Return the mean distance from the mean."""
    return float(np.abs(deviations(as_sample(x))).mean())


def variance(x: Any, ddof: int = 1) -> float:
    """Return the summed squares about the mean, over n - `ddof`.

    >>> variance([1, 2, 3]), variance([1, 3], ddof=0)
    (1.0, 1.0)
    """
    sample = as_sample(x, fewest=whole(ddof, "ddof", 0, 1) + 1)
    centred = deviations(sample)
    return sum_of_products(centred, centred) / (len(sample) - ddof)


def standard_deviation(x: Any, ddof: int = 1) -> float:
    """Return the root of `variance`."""
    return math.sqrt(variance(x, ddof))


def covariance(x: Any, y: Any, ddof: int = 1) -> float:
    """Return the summed products about the means, over n - `ddof`."""
    first, second = map(deviations, as_pair(x, y))
    return sum_of_products(first, second) / (len(first) - whole(ddof, "ddof", 0, 1))


def linear_regression(x: Any, y: Any) -> Line:
    """Return the least-squares line. `LinearRegression` also gives its standard errors."""
    first, second = as_pair(x, y)
    across = _scaled_deviations(require_spread(first))
    slope = sum_of_products(across, deviations(second)) / sum_of_products(across, deviations(first))
    return Line(float(second.mean() - slope * first.mean()), slope)


def correlation(x: Any, y: Any) -> float:
    """Return Pearson's r."""
    return _pearson(*as_pair(x, y))


def spearman(x: Any, y: Any) -> float:
    """Return Spearman's rank correlation. Tied values share the mean of their ranks."""
    return _pearson(*map(_ranks, _varying_pair(x, y)))


def kendall(x: Any, y: Any) -> float:
    """Return Kendall's rank correlation tau-b, which allows for ties."""
    from scipy.stats import kendalltau

    return float(kendalltau(*_varying_pair(x, y)).statistic)


def _varying_pair(x: Any, y: Any) -> tuple[Floats, Floats]:
    first, second = as_pair(x, y)
    return require_spread(first, "x"), require_spread(second, "y")


def _scaled_deviations(sample: Floats) -> Floats:
    """The largest is about 1, so that no square underflows."""
    centred = deviations(sample)
    centred /= max(centred.max(), -centred.min())
    return centred


def _with_squares(sample: Floats, name: str) -> tuple[Floats, float]:
    """Return the deviations, in a unit that suits floats, and their summed squares."""
    centred = deviations(sample)
    if _SAFE_SQUARES[0] < (squares := sum_of_products(centred, centred)) < _SAFE_SQUARES[1]:
        return centred, squares
    centred = _scaled_deviations(require_spread(sample, name))
    return centred, sum_of_products(centred, centred)


def _pearson(x: Floats, y: Floats) -> float:
    (x, x_squares), (y, y_squares) = _with_squares(x, "x"), _with_squares(y, "y")
    r = sum_of_products(x, y) / math.sqrt(x_squares * y_squares)
    return min(max(r, -1.0), 1.0)


def _ranks(sample: Floats) -> Floats:
    """Ties share their mean rank, so the sort need not be a stable one, which is far slower."""
    order = np.argsort(sample)
    rising = sample[order]
    edges = np.flatnonzero(np.concatenate([[True], rising[1:] != rising[:-1], [True]]))
    ranks = np.empty(len(sample))
    ranks[order] = np.repeat((edges[1:] + edges[:-1] + 1) / 2, np.diff(edges))
    return ranks
