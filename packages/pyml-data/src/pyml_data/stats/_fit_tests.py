"""Chi-square tests of how well a distribution fits a table of frequencies."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyml_array import InputError
from pyml_array.memory import require_memory
from pyml_array.parameters import real, whole
from pyml_data._text import aligned
from pyml_data.stats._distributions import binomial, chi_square, finite, normal, poisson
from pyml_data.stats._samples import Floats, as_counts


@dataclass(frozen=True, eq=False)
class FitTest:
    """The outcome of a goodness-of-fit test. A small `p_value` speaks against the distribution.

    The arrays have every class. For `statistic`, a class at either end joins its neighbour while
    its expected count is below 1.

    Attributes:
        df: The degrees of freedom: the joined classes, less 1, less the fitted parameters.
        parameters: The fitted parameters, by name.
        values: The value or midpoint of each class.
    """

    statistic: float
    df: int
    p_value: float
    parameters: dict[str, float]
    values: Floats
    observed: Floats
    expected: Floats

    @property
    def total(self) -> int:
        """The number of observations."""
        return int(self.observed.sum())

    @property
    def probabilities(self) -> Floats:
        """Each class's probability under the fitted distribution."""
        return self.expected / self.total

    def __str__(self) -> str:
        fitted = ", ".join(f"{name} {value:.6g}" for name, value in self.parameters.items())
        rows = zip(self.values, self.observed, self.expected, strict=True)
        cells = [[f"{value:g}", f"{seen:,.0f}", f"{due:,.2f}"] for value, seen, due in rows]
        return (
            f"chi-square {self.statistic:.6g}, df {self.df}, p {self.p_value:.4g}; {fitted}\n"
            + aligned([["class", "observed", "expected"], *cells])
        )


def normal_test(frequencies: Any, start: float, width: float, precision: float = 0) -> FitTest:
    """Test a histogram against the normal distribution. An empty class at each end takes the tail.

    Args:
        frequencies: The count in each class.
        start: The lowest value of the first class.
        width: The width of each class.
        precision: The step to which the values were rounded. Classes begin half of it lower.
    """
    observed = np.pad(_frequencies(frequencies), 1)
    width = real(width, "width", 0, ends="()")
    origin = finite(start, "start") - real(precision, "precision", 0, width, "[]") / 2
    steps = np.arange(len(observed)) - 0.5
    centre = float(np.average(steps, weights=observed))
    spread = math.sqrt(np.average((steps - centre) ** 2, weights=observed))
    if np.count_nonzero(observed) == 1:
        raise InputError("all frequencies are in one class. Use narrower classes")
    edges = np.concatenate([[-np.inf], steps[1:] - 0.5, [np.inf]])
    parameters = {"mean": origin + width * centre, "deviation": width * spread}
    chances = np.diff(normal(centre, spread).cdf(edges))
    return _tested(origin + width * steps, observed, chances, parameters)


def poisson_test(frequencies: Any) -> FitTest:
    """Test the frequencies of 0, 1, 2, ... events, or a series' index. The last takes the tail."""
    counts = _frequencies(frequencies)
    events = _counted_values(frequencies, None)
    require_memory(
        64 * int(events.max()), f"a table of {events.max():,.0f} classes", "Use normal_test."
    )
    observed = np.bincount(events.astype(np.intp), counts).astype(np.float64)
    values = np.arange(len(observed), dtype=np.float64)
    rate = float(np.average(values, weights=observed))
    fitted = poisson(rate)
    chances = np.append(fitted.pmf(values[:-1]), fitted.sf(values[-1] - 1))
    return _tested(values, observed, chances, {"rate": rate})


def binomial_test(frequencies: Any, values: Any = None, size: int | None = None) -> FitTest:
    """Test the frequencies of numbers of successes.

    Args:
        frequencies: How often each of `values` occurred.
        values: By default 0, 1, 2, ... Those from 0 to `size` that are left out never occurred.
        size: The number of trials; by default the largest of `values`.
    """
    counts = _frequencies(frequencies)
    successes = _counted_values(frequencies, values)
    if len(successes) != len(counts):
        raise InputError(f"there are {len(counts)} frequencies, but {len(successes)} values")
    largest = max(1, int(successes.max()))
    trials = whole(largest if size is None else size, "size", largest)
    require_memory(64 * trials, f"a table of {trials:,} classes", "Use normal_test.")
    observed = np.bincount(successes.astype(np.intp), counts, trials + 1).astype(np.float64)
    classes = np.arange(trials + 1.0)
    chance = float(np.average(classes, weights=observed)) / trials
    chances = binomial(trials, chance).pmf(classes)
    return _tested(classes, observed, chances, {"probability": chance})


def _counted_values(frequencies: Any, values: Any) -> Floats:
    """Return what was counted. pandas' `value_counts` has it as the index."""
    if values is None and hasattr(frequencies, "iloc"):
        return as_counts(frequencies.index, "the index of frequencies")
    return np.arange(float(len(frequencies))) if values is None else as_counts(values, "values")


def _frequencies(values: Any) -> Floats:
    counts = as_counts(values, "frequencies")
    if not counts.any():
        raise InputError("frequencies must not all be 0")
    return counts


def _tested(values: Floats, observed: Floats, chances: Floats, fitted: dict[str, float]) -> FitTest:
    expected = chances * observed.sum()
    first = int(np.argmax(np.cumsum(expected) >= 1))
    last = len(expected) - 1 - int(np.argmax(np.cumsum(expected[::-1]) >= 1))
    starts = np.append(0, np.arange(first + 1, last + 1))
    df = len(starts) - 1 - len(fitted)
    if df < 1:
        raise InputError(
            f"the test needs {len(fitted) + 2} classes with an expected count of at least 1, and "
            f"these frequencies give {len(starts)}"
        )
    seen, due = np.add.reduceat(observed, starts), np.add.reduceat(expected, starts)
    statistic = float(np.sum((seen - due) ** 2 / due))
    p_value = float(chi_square(df).sf(statistic))
    return FitTest(statistic, df, p_value, fitted, values, observed, expected)
