"""Solving a large problem through small ones, in rounds.

A round optimises the rows that are furthest from the optimum, and then updates all residuals at
once. Shrinking is recursion: the rows that may still move become a problem of their own.
"""

from collections.abc import Callable

import numpy as np

from pyml_svm._gram.points import Floats, Indices, Mixture, Points
from pyml_svm._solving.cache import READING_CYCLES, RowCache, add_stored
from pyml_svm._solving.pairs import optimise_pairs
from pyml_svm._solving.problem import (
    BETA,
    HIGH,
    LOW,
    RESIDUAL,
    Problem,
    Settings,
    Solution,
    judged,
    rate,
)

WHOLE = 1500  # so many rows are one working set
_SMALL_SET, _LARGE_SET = 512, 1024  # the large one is for more free rows than the small one holds
_POOL = 6  # candidates for each place in a working set
_STAYING = 0.3  # the share of a working set that may stay for the next
_ROUND_GAIN = 0.1  # a round ends at this share of the gap that it began with
_STAGE_GAIN = 0.001  # and a shrunk problem at this
_WORTH_SHRINKING = 0.6
_STEPS_PER_ROW = 4  # in one round
_COSTLY, _NEARLY_ALL = 4.0, 0.85  # cycles for a value; a share of the rows
_STEP_CYCLES = 0.6  # for each row of the working set


def decompose(
    points: Points, problem: Problem, settings: Settings, report: Callable[[int], object]
) -> Solution:
    """Solve a problem. `report` is told the number of steps in each round."""
    beta = np.zeros(len(points)) if problem.start is None else problem.start
    state = np.stack([beta, problem.targets, problem.low, problem.high])
    if len(used := np.flatnonzero(beta)):
        points.add_sums(points.take(used), Mixture.single(-beta[used]), state[RESIDUAL:LOW])
    descent = _Descent(problem.epsilon, settings, len(points), report)
    descent.run(points, state, settings.tol)
    gap, intercept = judged(state, problem.epsilon)
    has_converged = gap < settings.tol
    return Solution(state[BETA], state[RESIDUAL], intercept, descent.steps, has_converged)


class _Descent:
    def __init__(
        self, epsilon: float, settings: Settings, rows: int, report: Callable[[int], object]
    ) -> None:
        self.epsilon, self.settings, self.report = epsilon, settings, report
        self.steps, self.most_steps = 0, settings.most_steps(rows)

    def run(self, points: Points, state: Floats, tol: float) -> None:
        """Improve `state` until its gap is below `tol`, or nothing more can be done."""
        rates, spent = np.empty((2, len(points))), 0.0
        rounds: _Whole | _Parts | None = None
        while self.steps < self.most_steps and not self.settings.stopped.is_set():
            top, bottom = rate(state, self.epsilon, rates)
            if not top - bottom >= tol:
                return
            before = self.steps
            kept = np.flatnonzero((rates[0] >= bottom) | (rates[1] <= top))  # in a violating pair
            can_shrink = self.settings.shrinking and len(kept) <= _WORTH_SHRINKING * len(points)
            # Stored values would be lost, so wait until rounds have cost as much as those did.
            if can_shrink and spent >= (rounds.worth(kept) if rounds else 0):
                rounds, spent = None, 0.0
                self._shrunk(points, state, kept, max(tol, _STAGE_GAIN * (top - bottom)))
            else:
                rounds = rounds or (_Whole if len(points) <= WHOLE else _Parts)(points, self)
                spent += rounds.take(state, rates, top, bottom, tol)
                if isinstance(rounds, _Parts) and rounds.needs_every_row:
                    rounds = _Whole(points, self)
            if self.steps == before:
                return

    def optimise(self, square: Floats, state: Floats, level: float, tol: float, most: int) -> int:
        most = min(most, self.most_steps - self.steps)
        steps = optimise_pairs(square, state, self.epsilon, level, tol, most)
        self.steps += steps
        self.report(steps)
        return steps

    def _shrunk(self, points: Points, state: Floats, kept: Indices, tol: float) -> None:
        part, inner = state.take(kept, 1), points.take(kept)
        self.run(inner, part, tol)
        falls = state[BETA, kept] - part[BETA]
        changed, others = np.flatnonzero(falls), np.delete(np.arange(len(points)), kept)
        residuals = state[RESIDUAL:LOW].take(others, 1)
        points.take(others).add_sums(inner.take(changed), Mixture.single(falls[changed]), residuals)
        state[RESIDUAL, others], state[:, kept] = residuals[0], part


class _Whole:
    """Rounds on few rows, all of whose kernel values are kept."""

    def __init__(self, points: Points, descent: _Descent) -> None:
        self.square, self.descent = points.square(), descent
        self.row_cycles = len(points) * points.cost

    def worth(self, rows: Indices) -> float:
        """Return the cycles that it takes to compute what is stored of some rows."""
        return len(rows) * self.row_cycles

    def take(self, state: Floats, rates: Floats, top: float, bottom: float, tol: float) -> float:
        """Take one round, and return about how many cycles that took."""
        before, count = state[BETA].copy(), len(self.square)
        most = _STEPS_PER_ROW * max(count, _SMALL_SET)
        steps = self.descent.optimise(self.square, state, (top + bottom) / 2, tol * 0.99, most)
        changed = np.flatnonzero(before != state[BETA])
        add_stored(self.square, changed, (before - state[BETA])[changed], state[RESIDUAL])
        return count * (steps * _STEP_CYCLES + len(changed) * READING_CYCLES)


class _Parts:
    """Rounds on working sets. Some of each stays for the next, or they would undo each other."""

    def __init__(self, points: Points, descent: _Descent) -> None:
        self.points, self.descent = points, descent
        self.cache = RowCache(points, descent.settings.cache_bytes)
        self.staying, self.size = np.empty(0, np.intp), _SMALL_SET
        # If the first round moves nearly all its rows, so will the rest. One triangle of costly
        # values is then cheaper than all rows.
        self.may_need_every_row = points.cost > _COSTLY and self.cache.holds_every_row
        self.needs_every_row = False

    def worth(self, rows: Indices) -> float:
        """Return the cycles that it takes to compute what is stored of some rows."""
        return self.cache.count_stored(rows) * len(self.points) * self.points.cost

    def take(self, state: Floats, rates: Floats, top: float, bottom: float, tol: float) -> float:
        """Take one round, and return about how many cycles that took."""
        fresh = self._most_violating(rates)
        is_chosen = np.zeros(state.shape[1], bool)
        is_chosen[self.staying] = is_chosen[fresh] = True
        chosen = np.flatnonzero(is_chosen)
        part, square = state.take(chosen, 1), self.cache.square(chosen)
        enough = max(tol / 2, _ROUND_GAIN * (top - bottom))
        most = _STEPS_PER_ROW * len(chosen)
        self.descent.optimise(square, part, (top + bottom) / 2, enough, most)
        beta, before = state[BETA], state[BETA, chosen]
        falls = before - part[BETA]
        beta[chosen] = part[BETA]
        is_free = (beta > state[LOW]) & (beta < state[HIGH]) & (beta != 0)
        self.size = _LARGE_SET if np.count_nonzero(is_free) > _SMALL_SET else _SMALL_SET
        self.staying = fresh[is_free[fresh]][: int(self.size * _STAYING)]
        changed = np.flatnonzero(falls)
        goes_on = self.may_need_every_row and 2 * self.descent.steps < self.descent.most_steps
        self.needs_every_row = goes_on and len(changed) > _NEARLY_ALL * len(chosen)
        self.may_need_every_row = False
        if self.needs_every_row:
            beta[chosen] = before  # the whole matrix will do this round again
            return 0.0
        return self.cache.add(chosen[changed], falls[changed], state[RESIDUAL], is_free)

    def _most_violating(self, rates: Floats) -> Indices:
        """Return rows that gain most by rising and by falling, in turns. It spoils `rates`."""
        half = (self.size - len(self.staying)) // 2
        gains, losses = rates
        gains[self.staying], losses[self.staying] = -np.inf, np.inf
        rising = _varied_lowest(-gains, half)
        losses[rising] = np.inf
        return np.stack([rising, _varied_lowest(losses, half)], axis=1).ravel()


def _varied_lowest(values: Floats, count: int) -> Indices:
    """Return the places of the lowest values, and of some spread among the next lowest.

    The very lowest tend to be alike, so that moving one settles the others.
    """
    pool, surest = max(count, min(_POOL * count, len(values) // 8)), count // 4
    lowest = np.argpartition(values, pool)[:pool]
    lowest = lowest[np.argsort(values[lowest], kind="stable")]
    step = (pool - surest) // (count - surest)
    return np.concatenate([lowest[:surest], lowest[surest::step]])[:count]
