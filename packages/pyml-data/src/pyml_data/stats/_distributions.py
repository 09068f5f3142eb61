"""SciPy's frozen distributions, made from their textbook parameters."""

import math
from typing import Any, TypeAlias

from pyml_array import InputError
from pyml_array.parameters import flag, real, whole

Distribution: TypeAlias = Any
_LARGEST_LOG = 700  # exp overflows soon after


def beta(shape1: float, shape2: float) -> Distribution:
    """On 0 to 1, with mean `shape1 / (shape1 + shape2)`."""
    return _frozen("beta", a=_positive(shape1, "shape1"), b=_positive(shape2, "shape2"))


def binomial(size: int, probability: float) -> Distribution:
    """The number of successes in `size` trials."""
    return _frozen("binom", n=whole(size, "size", 0), p=_probability(probability, "[]"))


def cauchy(location: float = 0, scale: float = 1) -> Distribution:
    """With median `location`, and quartiles `scale` away from it."""
    return _frozen("cauchy", loc=finite(location, "location"), scale=_positive(scale, "scale"))


def chi_square(degree: float) -> Distribution:
    """The sum of `degree` squared standard normal values."""
    return _frozen("chi2", df=_positive(degree, "degree"))


def exponential(*, hazard: float | None = None, scale: float | None = None) -> Distribution:
    """With mean `scale`, or with the rate `hazard`, which is its reciprocal."""
    if (hazard is None) == (scale is None):
        raise InputError("give either hazard or scale, which is 1 / hazard")
    mean = _positive(scale, "scale") if hazard is None else 1 / _positive(hazard, "hazard")
    return _frozen("expon", scale=mean)


def f(degree1: float, degree2: float) -> Distribution:
    """A ratio of variances, with the numerator's degrees of freedom first."""
    return _frozen("f", dfn=_positive(degree1, "degree1"), dfd=_positive(degree2, "degree2"))


def gamma(*, scale: float, shape: float) -> Distribution:
    """With mean `scale * shape`. Both are given by name, since libraries differ in their order."""
    return _frozen("gamma", a=_positive(shape, "shape"), scale=_positive(scale, "scale"))


def erlang(*, scale: float, shape: int) -> Distribution:
    """The gamma distribution with a whole `shape`."""
    return gamma(scale=scale, shape=whole(shape, "shape", 1))


def geometric(probability: float) -> Distribution:
    """The number of trials up to and including the first success: 1, 2, ..."""
    return _frozen("geom", p=_probability(probability, "(]"))


def hypergeometric(elements: int, successes: int, samples: int) -> Distribution:
    """The successes among `samples` drawn without replacement from `elements` with `successes`."""
    total = whole(elements, "elements", 1)
    marked, drawn = whole(successes, "successes", 0, total), whole(samples, "samples", 0, total)
    return _frozen("hypergeom", M=total, n=marked, N=drawn)


def logistic(location: float = 0, scale: float = 1) -> Distribution:
    """Whose distribution function is the sigmoid of `(x - location) / scale`."""
    return _frozen("logistic", loc=finite(location, "location"), scale=_positive(scale, "scale"))


def log_normal(mean: float = 0, deviation: float = 1) -> Distribution:
    """Whose logarithm is normal with this `mean` and standard `deviation`."""
    median = math.exp(real(mean, "mean", -_LARGEST_LOG, _LARGEST_LOG))
    return _frozen("lognorm", s=_positive(deviation, "deviation"), scale=median)


def negative_binomial(successes: float, probability: float, failures: bool = True) -> Distribution:
    """The number of failures before so many `successes` or, without `failures`, of all trials."""
    start = 0 if flag(failures, "failures") else whole(successes, "successes", 1)
    chance = _probability(probability, "(]")
    return _frozen("nbinom", n=_positive(successes, "successes"), p=chance, loc=start)


def normal(mean: float = 0, deviation: float = 1) -> Distribution:
    """With this `mean` and standard `deviation`; by default the standard one."""
    return _frozen("norm", loc=finite(mean, "mean"), scale=_positive(deviation, "deviation"))


def poisson(rate: float) -> Distribution:
    """The number of events, with mean `rate`."""
    return _frozen("poisson", mu=real(rate, "rate", 0))


def t(degree: float) -> Distribution:
    """Student's, with `degree` degrees of freedom."""
    return _frozen("t", df=_positive(degree, "degree"))


def uniform(low: float = 0, high: float = 1) -> Distribution:
    """From `low` to `high`; by default the standard one."""
    start = finite(low, "low")
    return _frozen("uniform", loc=start, scale=real(high, "high", start, ends="()") - start)


def weibull(*, scale: float, shape: float) -> Distribution:
    """Whose survival function is `exp(-(x / scale) ** shape)`."""
    return _frozen("weibull_min", c=_positive(shape, "shape"), scale=_positive(scale, "scale"))


def finite(value: object, name: str) -> float:
    return real(value, name, -math.inf, ends="()")


def _positive(value: object, name: str) -> float:
    return real(value, name, 0, ends="()")


def _probability(value: object, ends: str) -> float:
    return real(value, "probability", 0, 1, ends)


def _frozen(family: str, **parameters: float) -> Distribution:
    import scipy.stats

    return getattr(scipy.stats, family)(**parameters)
