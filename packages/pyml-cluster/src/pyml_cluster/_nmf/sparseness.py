"""Hoyer's measure of sparseness (2004), and the best vector that has a given one."""

from typing import Any

import numpy as np

from pyml_array.checks import as_array, as_floats
from pyml_array.errors import InputError
from pyml_array.parameters import whole
from pyml_cluster._algebra.products import Floats

_LEAST_SQUARES = 1e-280  # in a smaller sum, what underflows could matter


def sparseness(x: Any, axis: int = -1) -> Any:
    """Return Hoyer's sparseness along `axis`: 0 if all magnitudes are equal, 1 if only one isn't 0.

    It is NaN for a vector of zeros.

    >>> sparseness([[1, 1, 1, 1], [0, 0, 7, 0]])
    array([0., 1.])
    """
    array = as_array(x, "x")
    if (
        whole(axis, "axis", -max(array.ndim, 1)) not in range(-array.ndim, array.ndim)
        or array.shape[axis] < 2
    ):
        raise InputError(
            f"x needs at least 2 entries along axis {axis}, but has shape {array.shape}"
        )
    sizes = np.moveaxis(np.abs(as_floats(array, "x"), dtype=float), axis, -1)
    root = np.sqrt(sizes.shape[-1])
    with np.errstate(invalid="ignore", over="ignore"):
        squares = np.einsum("...i,...i", sizes, sizes)
        if not np.all((squares > _LEAST_SQUARES) & (squares < np.inf)):
            sizes /= sizes.max(-1, keepdims=True)
            squares = np.einsum("...i,...i", sizes, sizes)
        ratios = np.einsum("...i->...", sizes) / np.sqrt(squares)
    return np.clip((root - ratios) / (root - 1), 0, 1)


def nearest_direction(target: Floats, level: float) -> Floats:
    """Return the non-negative unit vector of sparseness `level` that best agrees with `target`.

    It is the largest entries of `target`, less a threshold, and rescaled.
    """
    size = len(target)
    mass = np.sqrt(size) - level * (np.sqrt(size) - 1)  # the sum that the vector must have
    if level == 0:
        return np.full(size, 1 / mass)
    # The ramp breaks ties, among which no threshold could choose.
    values = (target - target.max()) / (np.ptp(target) or 1) - np.linspace(0, 1e-9, size)
    ordered = np.sort(values)[::-1]
    values, ordered = values - ordered[0], ordered - ordered[0]
    counts = np.arange(1, size + 1)
    means = np.cumsum(ordered) / counts
    spreads = np.cumsum(ordered**2) - counts * means**2
    # Keep the fewest that are dense enough when the threshold is just at the next one.
    gaps = means[:-1] - ordered[1:]
    enough = (counts[:-1] * gaps) ** 2 >= mass**2 * (spreads[:-1] + counts[:-1] * gaps**2) * (
        1 - 1e-12
    )
    kept = int(np.argmax(np.append(enough & (gaps > 0), True))) + 1
    stretch = np.sqrt(max(1 - mass**2 / kept, 0) / spreads[kept - 1]) if kept > 1 else 0
    entries = np.maximum(mass / kept + stretch * (values - means[kept - 1]), 0)
    return np.where(values >= ordered[kept - 1], entries, 0)
