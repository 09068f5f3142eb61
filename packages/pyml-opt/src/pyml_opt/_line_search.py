"""The search along one direction for a point that meets the Wolfe-Powell conditions."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple


class Point(NamedTuple):
    """A place on the line, with the cost there, its slope along the line and its gradient."""

    step: float
    cost: float
    slope: float
    gradient: Any


@dataclass
class LineSearch:
    """Extrapolates until a minimum is passed, then interpolates, with cubics and parabolas.

    Attributes:
        probe: Returns the point at a step, or None where the cost is not finite.
        budget: How many more probes it may make.
        best: The lowest point so far.
    """

    probe: Callable[[float], Point | None]
    start: Point
    budget: int
    flatness: float
    decrease: float
    margin: float
    reach: float

    def search(self, step: float) -> Point | None:
        """Return a point that is low and flat enough, trying `step` first."""
        self.best = self.start
        low, point = self.start, self._near(step, self.start)
        while point and self._is_low(point) and point.slope <= self.flatness * self.start.slope:
            low, point = point, self._near(self._extrapolated(point), point)
        high = None
        while point and not (self._is_low(point) and self._is_flat(point)):
            if point.slope > 0 or not self._is_low(point) or high is None:
                high = point
            else:
                low = point
            point = self._near(self._interpolated(low, high), low)
        return point

    def _is_low(self, point: Point) -> bool:
        return point.cost <= self.start.cost + point.step * self.decrease * self.start.slope

    def _is_flat(self, point: Point) -> bool:
        return abs(point.slope) < -self.flatness * self.start.slope

    def _near(self, step: float, safe: Point) -> Point | None:
        """Probe `step`, backing off towards `safe` from where the cost is not finite."""
        while self.budget > 0:
            self.budget -= 1
            if point := self.probe(step):
                self.best = point if point.cost < self.best.cost else self.best
                return point
            step = (safe.step + step) / 2
        return None

    def _extrapolated(self, latest: Point) -> float:
        step = _cubic_minimum(self.start, latest)
        if not 0 <= step <= self.reach * latest.step:
            return self.reach * latest.step
        return max(step, (1 + self.margin) * latest.step)

    def _interpolated(self, low: Point, high: Point) -> float:
        width = high.step - low.step
        if high.cost > self.start.cost:
            bend = high.cost - low.cost - low.slope * width
            step = low.step - _quotient(low.slope * width * width / 2, bend)
        else:
            step = _cubic_minimum(low, high)
        step = step if math.isfinite(step) else low.step + width / 2
        return min(max(step, low.step + self.margin * width), high.step - self.margin * width)


def _cubic_minimum(first: Point, second: Point) -> float:
    """Return where the cubic through two points has its minimum, or NaN."""
    width, rise = second.step - first.step, second.cost - first.cost
    a = 3 * (first.slope + second.slope) * width - 6 * rise
    b = 3 * rise - (2 * first.slope + second.slope) * width
    square = b * b - a * first.slope * width
    if not square >= 0:
        return math.nan
    return first.step - _quotient(first.slope * width * width, b + math.sqrt(square))


def _quotient(dividend: float, divisor: float) -> float:
    return dividend / divisor if divisor else math.nan
