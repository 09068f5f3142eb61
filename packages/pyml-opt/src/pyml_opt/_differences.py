"""Gradients by central differences, in float64."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError

Cost = Callable[[Mapping[str, NDArray[Any]]], float]
STEP = 2.0**-19  # on a scale of 1, rounding and the third derivative then each cost about 1e-10
_SMALL, _LEAST_STEP, _ROUNDING = 0.01, 1e-18, 50 * np.finfo(np.float64).eps


def differences(
    cost: Cost,
    x: Mapping[str, NDArray[Any]],
    step: float = STEP,
    wanted: Mapping[str, NDArray[np.bool_]] | None = None,
) -> tuple[dict[str, NDArray[Any]], dict[str, NDArray[Any]]]:
    """Return the gradient, and how much rounding may have changed each of its entries.

    Entries that are not `wanted` are left at zero.
    """
    x = {name: values.astype(np.float64, "C") for name, values in x.items()}
    slopes, noise = ({name: np.zeros_like(each) for name, each in x.items()} for _ in range(2))
    for name, values in x.items():
        flat = values.reshape(-1)
        for index in range(flat.size) if wanted is None else np.flatnonzero(wanted[name]):

            def cost_at(place: float, flat: NDArray[Any] = flat, index: Any = index) -> Any:
                flat[index] = place
                return attempt(lambda: cost(x))

            centre = float(flat[index])
            slopes[name].flat[index], noise[name].flat[index] = _derivative(cost_at, centre, step)
            flat[index] = centre
    return slopes, noise


def _derivative(
    cost_at: Callable[[float], Any], centre: float, share: float
) -> tuple[float, float]:
    """A small weight may be near zero by chance, or live on a small scale. Finer steps tell."""
    step, gap = share * max(1, abs(centre)), math.inf
    slope, noise = _difference(cost_at, centre, step)
    while (abs(centre) < _SMALL or math.isnan(slope)) and step > max(
        share * abs(centre), _LEAST_STEP
    ):
        step /= 16
        finer, finer_noise = _difference(cost_at, centre, step)
        change = abs(finer - slope)
        if change <= 1e-6 * abs(finer) + finer_noise or change >= gap:
            break
        slope, noise, gap = finer, finer_noise, change if math.isfinite(change) else math.inf
    return slope, noise


def _difference(cost_at: Callable[[float], Any], centre: float, step: float) -> tuple[float, float]:
    above, below = cost_at(centre + step), cost_at(centre - step)
    if (
        isinstance(above, Exception)
        or isinstance(below, Exception)
        or not math.isfinite(above - below)
    ):
        return math.nan, math.nan
    width = (centre + step) - (centre - step)
    return (above - below) / width, _ROUNDING * max(abs(above), abs(below)) / width


def attempt(compute: Callable[[], Any]) -> Any:
    """Return `compute()`, or the error if it raises as the `math` module does outside a domain."""
    try:
        return compute()
    except InputError:
        raise
    except (ArithmeticError, ValueError) as error:
        return error
