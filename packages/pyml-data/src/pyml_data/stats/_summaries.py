"""Summaries of one sample, and of two that are paired."""

import math
from typing import Any, NamedTuple

import numpy as np

from pyml_array.parameters import choice, whole
from pyml_data.stats._samples import as_pair, as_sample, deviations, require_all, require_spread

_QUANTILE_METHODS = ("linear", "midpoint", "lower", "higher", "nearest")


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
    return float(as_sample(x).mean())


def median(x: Any) -> float:
    """Return the middle value, or the mean of the middle two."""
    return float(np.median(as_sample(x)))


def quantile(x: Any, cuts: Any, method: str = "linear") -> Any:
    """Return the quantile at a cut from 0 to 1, or an array for several cuts.

    Between two values, `method` takes "linear", "midpoint", "lower", "higher" or "nearest".
    """
    shares = as_sample(np.atleast_1d(cuts), "cuts")
    require_all((shares >= 0) & (shares <= 1), shares, "cuts", "from 0 to 1")
    rule: Any = choice(method, "method", _QUANTILE_METHODS)
    found = np.quantile(as_sample(x), shares, method=rule)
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
    return float(np.sum(deviations(sample) ** 2) / (len(sample) - ddof))


def standard_deviation(x: Any, ddof: int = 1) -> float:
    """Return the root of `variance`."""
    return math.sqrt(variance(x, ddof))


def covariance(x: Any, y: Any, ddof: int = 1) -> float:
    """Return the summed products about the means, over n - `ddof`."""
    first, second = map(deviations, as_pair(x, y))
    return float(np.sum(first * second) / (len(first) - whole(ddof, "ddof", 0, 1)))


def linear_regression(x: Any, y: Any) -> Line:
    """Return the least-squares line. `LinearRegression` also gives its standard errors."""
    slope = covariance(x, y) / variance(require_spread(as_sample(x)))
    return Line(mean(y) - slope * mean(x), slope)


def correlation(x: Any, y: Any) -> float:
    """Return Pearson's r."""
    return _correlation("pearsonr", x, y)


def spearman(x: Any, y: Any) -> float:
    """Return Spearman's rank correlation. Tied values share the mean of their ranks."""
    return _correlation("spearmanr", x, y)


def kendall(x: Any, y: Any) -> float:
    """Return Kendall's rank correlation tau-b, which allows for ties."""
    return _correlation("kendalltau", x, y)


def _correlation(name: str, x: Any, y: Any) -> float:
    import scipy.stats

    pair = map(require_spread, as_pair(x, y), "xy")
    return float(getattr(scipy.stats, name)(*pair).statistic)
