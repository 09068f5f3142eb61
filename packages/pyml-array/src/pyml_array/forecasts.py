"""What every forecaster's `forecast_interval` returns."""

from statistics import NormalDist
from typing import Any, NamedTuple

from pyml_array.parameters import real


class Forecast(NamedTuple):
    """A forecast, the ends of its prediction interval, and its standard error."""

    mean: Any
    lower: Any
    upper: Any
    std_error: Any


def normal_interval(mean: Any, error: Any, level: float) -> Forecast:
    """Return the band that holds a value with normal errors with chance `level`."""
    reach = -NormalDist().inv_cdf((1 - real(level, "level", 0, 1, "()")) / 2) * error
    return Forecast(mean, mean - reach, mean + reach, error)
