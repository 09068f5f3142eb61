"""Number columns as network inputs."""

import math
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from pyml_array.registry import register
from pyml_array.schema._column import Column, Floats, Kind
from pyml_array.schema._record import Record, require

_USUAL_RANGE = 4.0  # in standard deviations
_LONG_TAILED_SKEW = 2.0


@register("array.NumberScale")
@dataclass(frozen=True)
class NumberScale(Record):
    """A map of numbers to mean 0 and deviation 1.

    With a `knee`, distances from `centre` beyond it count only by their logarithm.
    """

    mean: float
    scale: float
    centre: float = 0.0
    knee: float = 0.0

    def __post_init__(self) -> None:
        finite = all(map(math.isfinite, vars(self).values()))
        require(finite and self.scale > 0 and self.knee >= 0, "a scaling")

    @classmethod
    def linear(cls, values: Floats) -> Self:
        """Learn plain z-scores."""
        from pyml_array.scaling import standard_scale  # imports numba, which only learning needs

        mean, scale = standard_scale(values[:, None])
        return cls(float(mean[0]), float(scale[0]))

    @classmethod
    def compressing(cls, values: Floats, plain: Self) -> Self | None:
        """Learn a scaling that pulls in a long tail or outliers; None if `plain` leaves none."""
        scores = plain.apply(values)
        lopsided = abs(np.mean(scores * scores * scores)) > _LONG_TAILED_SKEW
        if not (lopsided or np.abs(scores).max() > 2 * _USUAL_RANGE):
            return None
        centre = float(np.median(values))
        distances = np.abs(values - centre)
        distances = distances[distances > 0]  # most of a sparse column sits on its median
        if distances.min() == distances.max():
            return None
        knee = float(np.median(distances))
        linear = cls.linear(np.arcsinh((values - centre) / knee))
        return cls(linear.mean, linear.scale, centre, knee)

    def apply(self, values: Floats) -> Floats:
        """Return the scaled values."""
        if self.knee:
            values = np.arcsinh((values - self.centre) / self.knee)
        return (values - self.mean) / self.scale


@register("array.NumberCoding")
@dataclass(frozen=True)
class NumberCoding(Record):
    """A z-score, a second score if the column has a long tail, and a flag if it has gaps."""

    kind: ClassVar[Kind] = "number"
    fill: float
    scalings: tuple[NumberScale, ...]
    flags_missing: bool

    def __post_init__(self) -> None:
        scalings = all(isinstance(scaling, NumberScale) for scaling in self.scalings)
        require(scalings and math.isfinite(self.fill), "a number column")

    @classmethod
    def learn(cls, column: Column) -> Self:
        values = column.values[column.present]
        if not len(values):
            return cls(0.0, (), flags_missing=False)
        plain = NumberScale.linear(values)
        scalings = filter(None, (plain, NumberScale.compressing(values, plain)))
        return cls(float(np.median(values)), tuple(scalings), len(values) < len(column.values))

    @property
    def width(self) -> int:
        return len(self.scalings) + bool(self.flags_missing)

    def raw(self, column: Column) -> Floats:
        return column.values

    def features(self, column: Column) -> list[Floats]:
        filled = np.where(column.present, column.values, self.fill)
        scores = [_damped(scaling.apply(filled)) for scaling in self.scalings]
        return [*scores, np.where(column.present, 0.0, 1.0)] if self.flags_missing else scores


def _damped(scores: Floats) -> Floats:
    """Keep the order of far-out scores, but don't let one cell swamp a row. It works in place."""
    far = np.flatnonzero(np.abs(scores) > _USUAL_RANGE)
    if len(far):
        usual = np.copysign(_USUAL_RANGE, scores[far])
        excess = np.nan_to_num(scores[far] - usual)
        scores[far] = usual + np.copysign(np.log1p(np.abs(excess)), excess)
    return scores
