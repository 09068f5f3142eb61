"""Checks of the samples that statistics are taken of."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import as_array, as_floats
from pyml_array.errors import counted

Floats = NDArray[np.float64]
LARGEST = 1e150  # squares of anything larger overflow
_STRETCH = 2048  # BLAS sums so few values on one thread; several would change the last digits
_ONES = np.ones(_STRETCH)


def as_sample(values: Any, name: str = "x", fewest: int = 1) -> Floats:
    """Return a vector of at least `fewest` finite numbers."""
    array = as_array(values, name)
    if array.ndim != 1 or len(array) < fewest:
        raise InputError(
            f"{name} must list at least {counted(fewest, 'number')}, got shape {array.shape}"
        )
    if array.dtype == np.float64 and sum_of_products(array, array) <= LARGEST**2:
        return array  # one pass has shown that all is well
    sample = as_floats(array, name).astype(np.float64, copy=False)
    require_all(np.abs(sample) <= LARGEST, sample, name, "small enough to be squared")
    return sample


def as_pair(x: Any, y: Any) -> tuple[Floats, Floats]:
    first, second = as_sample(x, "x", 2), as_sample(y, "y", 2)
    if len(first) != len(second):
        raise InputError(f"x has {len(first):,} values, but y has {len(second):,}")
    return first, second


def as_counts(values: Any, name: str = "x", lowest: int = 0, highest: float = np.inf) -> Floats:
    """Return a vector of whole numbers in a range."""
    sample = as_sample(values, name)
    wanted = f"whole numbers from {lowest}" + (f" to {highest}" if highest < np.inf else "")
    is_whole = np.rint(sample) == sample
    require_all(is_whole & (sample >= lowest) & (sample <= highest), sample, name, wanted)
    return sample


def require_all(holds: NDArray[np.bool_], sample: Floats, name: str, wanted: str) -> None:
    if not holds.all():
        row = holds.argmin()
        raise InputError(f"the values of {name} must be {wanted}, but row {row} is {sample[row]:g}")


def require_spread(sample: Floats, name: str = "x") -> Floats:
    if sample.min() == sample.max():
        raise InputError(f"{name} must vary, but each of its values is {sample[0]:g}")
    return sample


def deviations(sample: Floats) -> Floats:
    """Return the differences from the mean, which are exactly 0 for a constant sample."""
    shifted = sample - sample[0]
    shifted -= total(shifted) / len(shifted)
    return np.asarray(shifted)


def total(sample: Floats) -> float:
    """Return the sum, in half the time that NumPy takes for a long sample."""
    if len(sample) <= 8 * _STRETCH:
        return float(sample.sum())
    stretches, rest = _stretches(sample)
    return float(np.vecdot(stretches, _ONES).sum() + rest.sum())


def sum_of_products(first: Floats, second: Floats) -> float:
    """Return infinity or NaN, and don't warn, if that is what it comes to."""
    if len(first) <= _STRETCH:
        return float(np.vdot(first, second))
    (left, left_rest), (right, right_rest) = _stretches(first), _stretches(second)
    with np.errstate(all="ignore"):
        return float(np.vecdot(left, right).sum() + np.vdot(left_rest, right_rest))


def _stretches(sample: Floats) -> tuple[Floats, Floats]:
    end = len(sample) - len(sample) % _STRETCH
    return sample[:end].reshape(-1, _STRETCH), sample[end:]
