"""Values that change as training goes on. Pass one in place of a number: `Adam(Cosine(0.01, 500))`.

Any function of the number of steps taken so far will do. These also take an array of such numbers.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyml_array import InputError
from pyml_array.parameters import flag, real, whole

__all__ = ["Cosine", "Exponential", "Inverse", "Throttle", "WarmUp"]


def values_at(schedule: Callable[[Any], Any], steps: Any) -> Any:
    """Return a schedule's value for each of the numbers `steps`."""
    if isinstance(schedule, _Schedule):
        return schedule(steps)
    values = np.reshape([schedule(step) for step in np.ravel(steps).tolist()], -1)
    if values.dtype.kind not in "biuf" or values.size != np.size(steps):
        raise InputError(f"a schedule must return one number, but {schedule!r} does not")
    return values.reshape(np.shape(steps))


@dataclass(frozen=True)
class _Schedule:
    value: Any
    steps: int

    def __post_init__(self) -> None:
        if not (isinstance(self, WarmUp) and callable(self.value)):
            real(self.value, "value", 0)
        whole(self.steps, "steps", 1)

    def __call__(self, step: Any) -> Any:
        raise NotImplementedError

    def _progress(self, step: Any) -> Any:
        return np.minimum(step / self.steps, 1)


@dataclass(frozen=True)
class Exponential(_Schedule):
    """Falls by `factor` in every `steps` steps: smoothly, or all at once if `stepwise`."""

    factor: float = 0.5
    stepwise: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        real(self.factor, "factor", 0, 1, "(]")
        flag(self.stepwise, "stepwise")

    def __call__(self, step: Any) -> Any:
        return self.value * self.factor ** (
            step // self.steps if self.stepwise else step / self.steps
        )


@dataclass(frozen=True)
class Inverse(_Schedule):
    """`value / (1 + step / steps) ** power`."""

    power: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        real(self.power, "power", 0)

    def __call__(self, step: Any) -> Any:
        return self.value / (1 + step / self.steps) ** self.power


@dataclass(frozen=True)
class _Falling(_Schedule):
    floor: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        real(self.floor, "floor", 0, 1, "[]")

    def __call__(self, step: Any) -> Any:
        return self.value * (1 - (1 - self.floor) * self._fallen(self._progress(step)))

    def _fallen(self, progress: Any) -> Any:
        raise NotImplementedError


@dataclass(frozen=True)
class Cosine(_Falling):
    """Falls along half a cosine to the share `floor` of `value`, and stays there.

    >>> float(Cosine(0.1, steps=100)(50).round(6))
    0.05
    """

    def _fallen(self, progress: Any) -> Any:
        return (1 - np.cos(np.pi * progress)) / 2


@dataclass(frozen=True)
class Throttle(_Falling):
    """Falls likewise in a straight line or, with a `slope` above 0, faster at first."""

    slope: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        real(self.slope, "slope", 0)

    def _fallen(self, progress: Any) -> Any:
        return (1 + self.slope) * progress / (1 + self.slope * progress)


@dataclass(frozen=True)
class WarmUp(_Schedule):
    """Rises evenly to `value`, which may be another schedule, over the first `steps`."""

    def __call__(self, step: Any) -> Any:
        value = values_at(self.value, step) if callable(self.value) else self.value
        return value * self._progress(step + 1)
