"""Settings: the numbers of an optimizer or mixin, which may follow a schedule.

Compiled code reads them from memory, so another value compiles nothing.
"""

import copy
import math
import numbers
from collections.abc import Callable, Iterator
from dataclasses import Field, dataclass, fields
from functools import cache
from typing import Annotated, Any, Self, get_type_hints

import numpy as np

from pyml_array.formula import Value
from pyml_array.parameters import flag, real
from pyml_opt.schedules import values_at


@dataclass(frozen=True)
class Interval:
    """The values that a setting may take."""

    low: float
    high: float = math.inf
    ends: str = "[)"

    def check(self, value: object, name: str) -> float:
        return real(value, name, self.low, self.high, self.ends)


NonNegative = Annotated[Any, Interval(0)]
Positive = Annotated[Any, Interval(0, ends="()")]
Decay = Annotated[Any, Interval(0, 1)]
Share = Annotated[Any, Interval(0, 1, "[]")]


@dataclass(frozen=True)
class Setting:
    name: str
    interval: Interval
    value: Any

    def values(self, taken: int, count: int) -> Any:
        """Return its number, or its schedule's for each of the `count` steps after `taken` ones."""
        if not callable(self.value):
            return self.value
        values = values_at(self.value, np.arange(taken, taken + count))
        for index in {int(values.argmin()), int(values.argmax())}:  # either finds a NaN
            name = f"{self.name} after {taken + index:,} steps of its schedule"
            self.interval.check(float(values[index]), name)
        return values


def is_on(value: Value) -> bool:
    """Return whether an optional setting is in use."""
    return value is not None and not (isinstance(value, numbers.Real) and value == 0)


@dataclass(frozen=True)
class Configured:
    """Its fields that are annotated `float`, or with an `Interval`, are its settings."""

    def __post_init__(self) -> None:
        for entry, value, interval in self._entries():
            if isinstance(entry.default, bool):
                flag(value, entry.name)
            elif interval and not callable(value) and value is not entry.default:
                interval.check(value, entry.name)

    def mapped(self, change: Callable[[Setting], Value]) -> Self:
        """Return an unchecked copy, with `change(setting)` for each setting, nested ones too.

        A setting that is off by default, and is off, stays so: formulas leave it out.
        """

        def changed(value: Any) -> Any:
            if type(value) is tuple:
                return tuple(map(changed, value))
            return value.mapped(change) if isinstance(value, Configured) else value

        twin = copy.copy(self)
        for entry, value, interval in self._entries():
            if interval is None:
                vars(twin)[entry.name] = changed(value)
            elif is_on(value) or is_on(entry.default):
                vars(twin)[entry.name] = change(Setting(entry.name, interval, value))
        return twin

    def settings(self) -> list[Setting]:
        """Return the settings in the order in which `mapped` meets them."""
        found: list[Setting] = []
        self.mapped(found.append)
        return found

    def with_values(self, values: Any) -> Self:
        """Return a copy with these values for its `settings`. They may be a formula's leaves."""
        remaining = iter(values)
        return self.mapped(lambda _: next(remaining))

    def _entries(self) -> Iterator[tuple[Field[Any], Any, Interval | None]]:
        kind: Any = type(self)
        return ((entry, getattr(self, entry.name), interval) for entry, interval in _fields(kind))


@cache
def _fields(kind: Any) -> list[tuple[Field[Any], Interval | None]]:
    hints = get_type_hints(kind, include_extras=True)
    return [(entry, _interval(hints[entry.name])) for entry in fields(kind)]


def _interval(hint: Any) -> Interval | None:
    marks = (each for each in getattr(hint, "__metadata__", ()) if isinstance(each, Interval))
    return next(marks, Interval(-math.inf, ends="()") if hint in (float, float | None) else None)
