"""Date columns as network inputs."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from pyml_array.registry import register
from pyml_array.schema._column import Column, Floats, Kind
from pyml_array.schema._numbers import NumberCoding
from pyml_array.schema._record import Record, require

_DAY = 86_400.0
# Each cycle's period and resolution in seconds, and how many harmonics stand for it.
_CYCLES = {
    "day": (_DAY, 60.0, 3),
    "week": (7 * _DAY, _DAY, 3),
    "year": (365.2425 * _DAY, _DAY, 2),
}


@register("array.DateCoding")
@dataclass(frozen=True)
class DateCoding(Record):
    """The date as a number, for trends, and its place in the day, the week and the year."""

    kind: ClassVar[Kind] = "date"
    trend: NumberCoding
    cycles: tuple[str, ...]

    def __post_init__(self) -> None:
        known = set(self.cycles) <= set(_CYCLES)
        require(known and isinstance(self.trend, NumberCoding), "a date column")

    @classmethod
    def learn(cls, column: Column) -> Self:
        moments = column.distinct()[0]
        cycles = [name for name in _CYCLES if len(moments) and _shows(name, moments)]
        return cls(NumberCoding.learn(column), tuple(cycles))

    @property
    def width(self) -> int:
        return self.trend.width + sum(2 * _CYCLES[name][2] for name in self.cycles)

    def raw(self, column: Column) -> Floats:
        return column.values

    def features(self, column: Column) -> list[Floats]:
        waves = [
            np.nan_to_num(wave(2 * np.pi * harmonic * _phase(name, column.values)))
            for name in self.cycles
            for harmonic in range(1, _CYCLES[name][2] + 1)
            for wave in (np.sin, np.cos)
        ]
        return self.trend.features(column) + waves


def _phase(cycle: str, seconds: Floats) -> Floats:
    period, resolution, _ = _CYCLES[cycle]
    return (seconds - seconds % resolution) % period / period


def _shows(cycle: str, moments: Floats) -> bool:
    """It takes two turns to tell a cycle from a trend, and one phase says nothing."""
    turned = np.ptp(moments) >= 1.9 * _CYCLES[cycle][0]
    return bool(turned and np.ptp(_phase(cycle, moments)) > 0.01)
