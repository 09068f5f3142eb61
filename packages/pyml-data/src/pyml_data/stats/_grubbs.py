"""The Smirnov-Grubbs test, for an extreme value among normal ones."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.parameters import choice, flag, real
from pyml_data.stats._samples import Floats, as_sample, deviations

_ROUNDING = 8 * np.finfo(np.float64).eps


@dataclass(frozen=True, eq=False)
class GrubbsTest:
    """The outcome of `smirnov_grubbs`. The first five attributes are about the most extreme value.

    Attributes:
        statistic: Its distance from the mean, in standard deviations.
        critical: The statistic from which on it is an outlier.
        outliers: The positions of the rejected values, the most extreme first.
        kept: The other values, in their order.
        limit: A further value beyond this would be rejected beside those kept.
    """

    value: float
    statistic: float
    critical: float
    p_value: float
    df: int
    outliers: NDArray[np.intp]
    kept: Floats
    limit: float

    @property
    def is_outlier(self) -> bool:
        """Whether the most extreme value is rejected."""
        return len(self.outliers) > 0


def smirnov_grubbs(
    x: Any, alpha: float = 0.05, side: str = "max", recursive: bool = False
) -> GrubbsTest:
    """Test whether the largest value ("max") or the smallest ("min") is an outlier, one-sided.

    With `recursive`, each outlier is removed and the next value tested, until one passes.

    >>> smirnov_grubbs([5, 6, 40, 7, 5, 6]).outliers
    array([2])
    """
    from scipy.special import stdtr

    sample, alpha = as_sample(x, fewest=3), real(alpha, "alpha", 0, 1, "()")
    sign = 1 if choice(side, "side", ("max", "min")) == "max" else -1
    rising, n = np.sort(sign * sample), len(sample)
    scores = _studentised(rising)
    size, fewest = n, 2 if flag(recursive, "recursive") else n - 1
    while size > fewest and scores[size - 3] >= _critical_t(size, alpha):
        size -= 1

    kept = rising[:size]
    spread = math.sqrt(np.sum(deviations(kept) ** 2) / (size - 1) * (1 + 1 / size))
    margin = _critical_t(size + 1, alpha) * max(spread, _ROUNDING * abs(kept.mean()))
    suspects = np.flatnonzero(sign * sample >= kept[-1])
    outliers = suspects[np.argsort(sign * sample[suspects], kind="stable")][::-1][: n - size]
    return GrubbsTest(
        value=float(sign * rising[-1]),
        statistic=_as_grubbs(scores[-1], n),
        critical=_as_grubbs(_critical_t(n, alpha), n),
        p_value=min(1.0, n * float(stdtr(n - 2, -scores[-1]))),
        df=n - 2,
        outliers=outliers,
        kept=np.delete(sample, outliers),
        limit=sign * float(max(kept.mean() + margin, kept[-1])),
    )


def _studentised(rising: Floats) -> Floats:
    """Return the t-statistic of each value from the third on, against the values before it."""
    shifted, before = rising - rising[0], np.arange(1, len(rising))
    gaps = shifted[1:] - np.cumsum(shifted)[:-1] / before
    gains = gaps**2 * before / (before + 1)  # what each value adds to the sum of squares
    variances = np.cumsum(gains)[:-1] / before[:-1]
    variances = np.maximum(variances, (_ROUNDING * rising[1:-1]) ** 2)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.sqrt(np.where(gains[1:] > 0, gains[1:] / variances, 0))


def _critical_t(n: int, alpha: float) -> float:
    from scipy.special import stdtrit

    return -float(stdtrit(n - 2, alpha / n))


def _as_grubbs(t: float, n: int) -> float:
    return (n - 1) / math.sqrt(n) * math.sin(math.atan(t / math.sqrt(n - 2)))
