"""Checks of single parameters. Each returns the value in the type that kernels take."""

import math
import numbers
from collections.abc import Collection
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from pyml_array.errors import InputError

_Choice = TypeVar("_Choice")


def whole(value: object, name: str, low: int, high: int = 2**62) -> int:
    """Return an integer from `low` to `high`, both included."""
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        if low <= int(value) <= high:
            return int(value)
        if int(value) > high:
            raise InputError(f"{name} must be at most {high:,}, got {value!r}")
    raise InputError(f"{name} must be a whole number of at least {low}, got {value!r}")


def real(value: object, name: str, low: float, high: float = math.inf, ends: str = "[)") -> float:
    """Return a number in an interval, whose `ends` are written as in mathematics."""
    if isinstance(value, numbers.Real):
        number: Any = value
        above = number >= low if ends[0] == "[" else number > low
        below = number <= high if ends[1] == "]" else number < high
        if above and below:
            with suppress(OverflowError):
                return float(number)
    interval = f"{ends[0]}{low:g}, {high:g}{ends[1]}"
    raise InputError(f"{name} must be a number in {interval}, got {value!r}")


def choice(value: object, name: str, choices: Collection[_Choice]) -> _Choice:
    """Return the one of `choices` that `value` equals."""
    if np.isscalar(value) or value is None:
        for candidate in choices:
            if candidate == value:
                return candidate
    raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")


def flag(value: object, name: str) -> bool:
    """Return True or False."""
    return choice(value, name, (True, False))


def float_type(dtype: Any) -> np.dtype:
    """Return float32 or float64, given by name or as a NumPy type."""
    for name in ("float32", "float64"):
        if isinstance(dtype, str | type | np.dtype) and dtype in (name, np.dtype(name)):
            return np.dtype(name)
    raise InputError(f"dtype must be 'float32' or 'float64', got {dtype!r}")


def generator(random_state: object) -> np.random.Generator:
    """Return the source of all of a model's randomness."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31, size=4))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return np.random.default_rng(random_state)
    return np.random.default_rng(whole(random_state, "random_state", 0, 2**128))
