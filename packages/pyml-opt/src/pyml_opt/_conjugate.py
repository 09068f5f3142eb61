"""Polak-Ribière conjugate gradient."""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.parameters import whole
from pyml_opt._differences import attempt
from pyml_opt._line_search import LineSearch, Point
from pyml_opt._optimizer import Method
from pyml_opt._run import Run
from pyml_opt._settings import Interval
from pyml_opt.flat import FlatCost, Vector
from pyml_opt.stepping import Observer, Problem, Stretch, not_finite_at_start
from pyml_opt.updates import Update

_Fraction = Annotated[Any, Interval(0, 1, "()")]
_AboveOne = Annotated[Any, Interval(1, ends="()")]
_SHORT = 4096
_NEGLIGIBLE_GAIN = 1e-10  # as a share of the cost
_MOST_OVERLAP = 0.2  # between two gradients in a row; Powell's sign that conjugacy is lost
_MOST_STALLED_BATCHES = 3


@dataclass(frozen=True)
class ConjugateGradient(Method):
    """Polak-Ribière conjugate gradient, with a line search for the Wolfe-Powell conditions.

    On a function, or on all rows at once, each step is one line search. On smaller batches it
    starts afresh for each batch. Two searches in a row that fail, and gain nothing, end it.

    Args:
        searches_per_batch: How many line searches a batch gets.
        evaluations_per_search: How many points a search may try.
        flatness: A search ends where the slope has shrunk to this share of the first (SIG),
        decrease: and the cost has fallen by this share of what the first slope promised (RHO).
        margin: A new point keeps this share of the bracket away from its ends (INT).
        reach: Extrapolation multiplies the step by at most this (EXT).
        growth: So does the guess for the first step of the next search (RATIO).
    """

    wants_all_rows = True
    searches_per_batch: int = 3
    _: KW_ONLY
    evaluations_per_search: int = 20
    flatness: _Fraction = 0.1
    decrease: _Fraction = 0.05
    margin: Annotated[Any, Interval(0, 0.5, "()")] = 0.1
    reach: _AboveOne = 3.0
    growth: _AboveOne = 10.0

    def __post_init__(self) -> None:
        super().__post_init__()
        whole(self.searches_per_batch, "searches_per_batch", 1)
        whole(self.evaluations_per_search, "evaluations_per_search", 1)
        for setting in self.settings():
            setting.interval.check(setting.value, setting.name)  # no schedules
        if self.decrease >= self.flatness:
            raise InputError(f"decrease must be below flatness, got {self.decrease}")


class ConjugateStepper:
    """Searches on a problem's weights, taken as one vector."""

    most_steps = 1

    def __init__(self, problem: Problem, update: Update, monitors: Sequence[Observer]) -> None:
        if any(mixin.every > 1 for mixin in update.mixins):
            raise InputError("a line search needs its mixins in every step")
        self._problem, self._update, self._monitors = problem, update, monitors
        self._method: ConjugateGradient = update.optimizers[0]
        self._is_scheduled = update.is_scheduled()
        size = sum(problem.x[name].size for name, _ in update.trained)
        self._x, self._gradient, self._direction = np.zeros((3, size))
        self._cost, self._step = np.zeros(1), np.zeros(1)  # here, and of the next search's trial
        self._failures, self._stalled_batches = np.zeros(1), np.zeros(1)  # in a row
        # Rounding lets a search get the gradient down to about the square root of the precision.
        self._flat = max(np.finfo(problem.x[name].dtype).eps for name, _ in update.trained) ** 0.3
        self._error: Exception | None = None
        self._steady_cost: FlatCost | None = None
        self._left_at = self._x  # where the last search left the weights, with their rounding
        self.state: dict[str, NDArray[Any]] = {
            "search origin": self._x,
            "search gradient": self._gradient,
            "search direction": self._direction,
            "search cost": self._cost,
            "search step": self._step,
            "failed searches": self._failures,
            "stalled batches": self._stalled_batches,
        }

    @np.errstate(all="ignore")  # trial points may lie anywhere
    def advance(self, run: Run, stretch: Stretch) -> None:
        update = self._update.after(run.steps) if self._is_scheduled else self._update
        cost = self._steady_cost or FlatCost(
            self._problem, update, run, stretch.data, stretch.order
        )
        if stretch.tolerance is None:
            run.reason = self._search_batch(cost, run)
        else:
            if not self._can_go_on(cost):
                self._start(cost, run)
            run.reason = self._search(cost, stretch.tolerance)
            self._steady_cost, self._left_at = cost, cost.vector()
        if run.reason == "stalled" and self._error:
            raise self._error  # no mere end of the domain, since no step was short enough
        self._problem.settle(run, update, stretch.data, stretch.order, self._monitors)
        run.cost = float(self._cost[0])
        run.record(1, len(stretch.order), run.cost * len(stretch.order))

    def _search_batch(self, cost: FlatCost, run: Run) -> str:
        self._start(cost, run)
        before = self._cost[0]
        for _ in range(self._method.searches_per_batch):
            if self._search(cost, 0.0):
                break
        is_stuck = self._cost[0] >= before and not self._is_flat()
        self._stalled_batches[0] = self._stalled_batches[0] + 1 if is_stuck else 0
        return "stalled" if self._stalled_batches[0] >= _MOST_STALLED_BATCHES else ""

    def _is_flat(self) -> bool:
        sensitivity = np.abs(self._gradient) * np.maximum(1, np.abs(self._x))
        return bool(sensitivity.max() <= self._flat * max(1, abs(self._cost[0])))

    def _can_go_on(self, cost: FlatCost) -> bool:
        """Return whether the direction still holds: the weights and the cost are the same."""
        here = cost.vector()
        if cost is self._steady_cost:
            return bool((here == self._left_at).all())
        if not self._step[0]:
            return False
        is_same = cost(self._x)[0] == self._cost[0] and (cost.vector() == here).all()
        cost.move_to(here)
        return bool(is_same)

    def _start(self, cost: FlatCost, run: Run) -> None:
        self._x[:] = cost.vector()
        self._cost[0], self._gradient[:] = cost(self._x)
        if not math.isfinite(self._cost[0] + _dot(self._gradient, self._gradient)):
            where = InputError(f"the cost or its gradient is not finite at step {run.steps + 1:,}")
            raise where if run.steps else not_finite_at_start()
        self._restart()

    def _restart(self, failures: float = 0, distance: float = 0) -> None:
        """Head downhill. The first trial goes `distance`, or else a little less than 1."""
        self._direction[:], length = -self._gradient, _length(self._gradient)
        self._step[0] = distance / length if distance and length else 1 / (1 + length)
        self._failures[0] = failures

    def _search(self, cost: FlatCost, tolerance: float) -> str:
        """Do one line search, and return the reason to stop if there is one."""
        if np.abs(self._gradient).max() <= tolerance:
            return "converged"
        method = self._method
        level, step, failures = self._cost.item(), self._step.item(), self._failures.item()
        start = Point(0.0, level, _dot(self._gradient, self._direction), self._gradient)
        constants = method.flatness, method.decrease, method.margin, method.reach
        line = LineSearch(self._probe(cost), start, method.evaluations_per_search, *constants)
        try:
            found = line.search(step)
            reached = found or line.best
            self._x += reached.step * self._direction
        finally:
            cost.move_to(self._x)
        self._cost[0] = reached.cost
        if found:
            self._turn(found, start.slope)
            return ""
        self._gradient[:] = reached.gradient
        if level - reached.cost > _NEGLIGIBLE_GAIN * max(1, abs(level)):  # it only ran out of tries
            self._restart(distance=reached.step * _length(self._direction))
            return ""
        self._restart(failures + 1)
        return "" if not failures else "converged" if self._is_flat() else "stalled"

    def _probe(self, cost: FlatCost) -> Callable[[float], Point | None]:
        def probe(step: float) -> Point | None:
            answer = attempt(lambda: cost(self._x + step * self._direction))
            self._error = answer if isinstance(answer, Exception) else None
            if self._error:
                return None
            point = Point(step, answer[0], _dot(answer[1], self._direction), answer[1])
            return point if math.isfinite(point.cost + point.slope) else None

        return probe

    def _turn(self, found: Point, old_slope: float) -> None:
        old, new, direction = self._gradient, found.gradient, self._direction
        square, overlap = _dot(new, new), _dot(new, old)
        is_conjugate = abs(overlap) < _MOST_OVERLAP * square
        direction *= (square - overlap) / max(_dot(old, old), math.ulp(0)) if is_conjugate else 0
        direction -= new
        old[:] = new
        if not (slope := _dot(new, direction)) < 0:
            direction[:] = -new
            slope = -square
        ratio = old_slope / slope if slope else math.inf
        self._step[0], self._failures[0] = found.step * min(self._method.growth, ratio), 0


def _length(vector: Vector) -> float:
    return math.sqrt(_dot(vector, vector))


def _dot(a: Vector, b: Vector) -> float:
    # A long BLAS product would wake its threads, which then spin beside those of a network.
    return float(a.dot(b) if len(a) < _SHORT else np.einsum("i,i->", a, b))
