"""Distributions estimated from a sample. Moments divide by n."""

import math
from typing import Any

import numpy as np

from pyml_array import InputError
from pyml_array.parameters import choice, whole
from pyml_data.stats import _distributions as families
from pyml_data.stats._distributions import Distribution
from pyml_data.stats._samples import (
    LARGEST,
    Floats,
    as_counts,
    as_sample,
    require_all,
    require_spread,
    sum_of_products,
)
from pyml_data.stats._summaries import mean, median, standard_deviation, variance

_MOST_STEPS, _SETTLED = 10_000, 1e-11


def fit_beta(x: Any) -> Distribution:
    """Match the mean and variance of values from 0 to 1."""
    sample = _varied(x)
    require_all((sample >= 0) & (sample <= 1), sample, "x", "from 0 to 1")
    if np.isin(sample, (0, 1)).all():
        raise InputError("x holds only 0 and 1, which no beta distribution fits. Use fit_binomial")
    centre = mean(sample)
    size = centre * (1 - centre) / variance(sample, 0) - 1
    return families.beta(centre * size, (1 - centre) * size)


def fit_binomial(x: Any, size: int) -> Distribution:
    """Maximise the likelihood of counts of successes, each in `size` trials."""
    successes = as_counts(np.atleast_1d(x), highest=whole(size, "size", 1))
    return families.binomial(size, mean(successes) / size)


def fit_cauchy(x: Any) -> Distribution:
    """Maximise the likelihood."""
    sample = _varied(x)
    if 2 * np.unique(sample, return_counts=True)[1].max() >= len(sample):
        raise InputError("half of x or more is one value, so the likelihood has no single maximum")
    location, scale = _rough_location_and_scale(sample)
    for _ in range(_MOST_STEPS):  # expectation maximisation, which about halves the error each time
        scores = (sample - location) / scale
        weights = 1 / (1 + np.square(scores.clip(-LARGEST, LARGEST)))
        total = float(weights.sum())
        step = sum_of_products(weights, scores) / total
        growth = math.sqrt(len(sample) / total - 1 - step**2)
        before, location, scale = location, location + scale * step, scale * growth
        if max(abs(location - before) / scale, abs(growth - 1)) < _SETTLED:
            break
    return families.cauchy(location, scale)


def fit_exponential(x: Any) -> Distribution:
    """Maximise the likelihood."""
    sample = as_sample(x)
    require_all((sample >= 0) & sample.any(), sample, "x", "at least 0, and not all 0")
    return families.exponential(scale=mean(sample))


def fit_gamma(x: Any) -> Distribution:
    """Match the mean and variance."""
    scale, shape = _gamma_moments(x)
    return families.gamma(scale=scale, shape=shape)


def fit_erlang(x: Any) -> Distribution:
    """Take the scale of `fit_gamma`, and round its shape."""
    scale, shape = _gamma_moments(x)
    return families.erlang(scale=scale, shape=max(1, round(shape)))


def fit_geometric(x: Any) -> Distribution:
    """Maximise the likelihood of counts of trials, each up to and including a success."""
    return families.geometric(1 / mean(as_counts(np.atleast_1d(x), lowest=1)))


def fit_hypergeometric(
    seen: int,
    samples: int,
    *,
    elements: int | None = None,
    successes: int | None = None,
    method: str = "likelihood",
) -> Distribution:
    """Estimate whichever of `elements` and `successes` is not given.

    Args:
        seen: The successes among the `samples` that were drawn.
        method: "likelihood", or for the number of successes also "unbiased".
    """
    samples = whole(samples, "samples", 1)
    seen = whole(seen, "seen", 0, samples)
    if (elements is None) == (successes is None):
        raise InputError("give either elements or successes; the other is estimated")
    if elements is None:
        choice(method, "to estimate elements, method", ("likelihood",))
        marked = whole(successes, "successes", whole(seen, "to estimate elements, seen", 1))
        return families.hypergeometric(samples * marked // seen, marked, samples)
    total = whole(elements, "elements", samples)
    marked = (
        round(total * seen / samples) if _is_unbiased(method) else (total + 1) * seen // samples
    )
    return families.hypergeometric(total, min(marked, total), samples)


def fit_logistic(x: Any) -> Distribution:
    """Maximise the likelihood."""
    from scipy.stats import logistic

    # SciPy's search has absolute tolerances, so it gets a standardised sample.
    centre, unit = _rough_location_and_scale(sample := _varied(x))
    location, scale = logistic.fit((sample - centre) / unit)
    return families.logistic(centre + unit * location, unit * scale)


def fit_log_normal(x: Any, method: str = "unbiased") -> Distribution:
    """Apply `fit_normal` to the logarithms."""
    logs = np.log(_above_zero(x))
    return families.log_normal(mean(logs), standard_deviation(logs, int(_is_unbiased(method))))


def fit_negative_binomial(
    successes: int, trials: int, method: str = "likelihood", failures: bool = True
) -> Distribution:
    """Estimate the probability, given that it took `trials` to reach `successes`.

    `method` is "likelihood" or "unbiased". `failures` is as in `negative_binomial`.
    """
    last = int(_is_unbiased(method))  # the last trial is a success by design
    successes = whole(successes, f"with method={method!r}, successes", 1 + last)
    chance = (successes - last) / (whole(trials, "trials", successes) - last)
    return families.negative_binomial(successes, chance, failures)


def fit_normal(x: Any, method: str = "unbiased") -> Distribution:
    """Take the mean, and the variance over n - 1 ("unbiased") or over n ("likelihood")."""
    sample = _varied(x)
    return families.normal(mean(sample), standard_deviation(sample, int(_is_unbiased(method))))


def fit_poisson(x: Any) -> Distribution:
    """Maximise the likelihood of counts."""
    return families.poisson(mean(as_counts(x)))


def fit_uniform(x: Any, method: str = "likelihood") -> Distribution:
    """Span the sample ("likelihood"), or match its mean and variance ("moments")."""
    sample = _varied(x)
    if choice(method, "method", ("likelihood", "moments")) == "likelihood":
        return families.uniform(sample.min(), sample.max())
    reach = math.sqrt(3 * variance(sample, 0))
    return families.uniform(mean(sample) - reach, mean(sample) + reach)


def fit_weibull(x: Any) -> Distribution:
    """Maximise the likelihood."""
    from scipy.optimize import brentq

    sample = _above_zero(x)
    logs = require_spread(np.log(sample), "the log of x")
    logs -= logs.max()  # so that no power overflows

    def slope(shape: float) -> float:
        return float(np.average(logs, weights=np.exp(shape * logs)) - logs.mean() - 1 / shape)

    low = high = -0.5 / logs.mean()
    while slope(high) < 0:
        low, high = high, 2 * high
    shape = float(brentq(slope, low, high))
    scale = sample.max() * np.exp(shape * logs).mean() ** (1 / shape)
    return families.weibull(scale=scale, shape=shape)


def _varied(x: Any) -> Floats:
    return require_spread(as_sample(x, fewest=2))


def _above_zero(x: Any) -> Floats:
    sample = _varied(x)
    require_all(sample > 0, sample, "x", "above 0")
    return sample


def _is_unbiased(method: str) -> bool:
    return choice(method, "method", ("unbiased", "likelihood")) == "unbiased"


def _gamma_moments(x: Any) -> tuple[float, float]:
    sample = _varied(x)
    require_all(sample >= 0, sample, "x", "at least 0")
    scale = variance(sample, 0) / mean(sample)
    return scale, mean(sample) / scale


def _rough_location_and_scale(sample: Floats) -> tuple[float, float]:
    centre = median(sample)
    distances = np.abs(sample - centre)
    return centre, float(np.median(distances[distances > 0]))
