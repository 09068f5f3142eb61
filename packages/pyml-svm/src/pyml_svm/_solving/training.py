"""Choosing the solver and the precision for each problem on one table."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pyml_array.threads import parallel_for
from pyml_svm._gram.dense import DensePoints
from pyml_svm._gram.form import RBF
from pyml_svm._gram.given import PrecomputedPoints
from pyml_svm._gram.points import Floats, Indices, Mixture, Points
from pyml_svm._gram.space import Space
from pyml_svm._gram.sparse import narrowed, squared_lengths
from pyml_svm._solving.coordinates import solve_by_coordinates
from pyml_svm._solving.decomposition import WHOLE, decompose
from pyml_svm._solving.linear import solve_linear
from pyml_svm._solving.problem import Problem, Settings, Solution

_LEAST_SINGLE_ROWS = 500  # fewer take no time in float64 either
_SINGLE_RANGE = 1e7  # times tol; a bound or target beyond that would not pass the test for noise
_DOUBLE_RANGE = 1e11
_MANY_WORDS = 500  # sparse columns; with fewer, a step of Newton's is one small factorisation
_SINGLE_TOLS = 1e-10, 1e10
_MOST_NOISE = 1e-3  # however loose tol is, for targets of size 1
_PROBED_ROWS = 32
_TINY = 1e-300  # a noise of 0 stands for float64
_PAIR_STEPS, _PAIR_STEPS_PER_COLUMN = 3000, 50  # take as long as the linear solver, on few rows


class Trainer:
    """Solves problems on subsets of one table. Without a `space`, the table is the kernel's."""

    def __init__(self, rows: Any, space: Space | None, is_linear: bool, settings: Settings) -> None:
        self.rows, self.settings = rows, settings
        self._space, self.is_linear = space, is_linear
        # People read the weights, which magnify errors, and Newton's method gets them exactly.
        self.linear_tol = settings.tol / 10
        self.report: Callable[[int], object] = lambda steps: None
        wants_single = (
            rows.shape[0] >= _LEAST_SINGLE_ROWS and _SINGLE_TOLS[0] < settings.tol < _SINGLE_TOLS[1]
        )
        is_single = space is not None and space.allows_single and wants_single
        self._single = space.points(rows, np.float32) if space and is_single else None

    def solve(self, problem: Problem, subset: Indices | None = None) -> Solution:
        """Solve a problem on all rows, or on those of `subset`."""
        if self.is_linear:
            return self._linear(problem, self.rows if subset is None else self.rows[subset])
        largest = self._space.largest if self._space else 1.0
        sizes = (np.abs(values).max() for values in problem[:3])
        if self._single is None or max(sizes) * largest > _SINGLE_RANGE * self.settings.tol:
            return decompose(self.points(subset), problem, self.settings, self.report)
        points = self._single if subset is None else self._single.take(subset)
        rough = decompose(points, problem, self.settings, self.report)
        assert isinstance(points, DensePoints)
        allowed = min(self.settings.tol, _MOST_NOISE * max(1, np.abs(problem.targets).mean()))
        noise = self._noise(points, problem, rough, subset, allowed)
        if noise <= allowed:
            return rough._replace(noise=noise)
        left = replace(self.settings, max_iter=self.settings.most_steps(len(points)) - rough.steps)
        fine = decompose(self.points(subset), problem._replace(start=rough.beta), left, self.report)
        return fine._replace(steps=rough.steps + fine.steps)

    def side_by_side(self, count: int, body: Callable[[int], object]) -> None:
        """Call `body(index)` on all threads. A Ctrl-C sets `settings.stopped` for the others."""

        def heeding(work: Callable[..., object], *arguments: Any) -> None:
            try:
                work(*arguments)
            except KeyboardInterrupt:
                self.settings.stopped.set()
                raise

        # It may come during this thread's own call, or while it waits for the others.
        heeding(parallel_for, count, partial(heeding, body))

    def largest_value(self) -> float:
        """Return about the largest value of the kernel."""
        sample = np.arange(0, self.rows.shape[0], 1 + self.rows.shape[0] // 256)
        if self.is_linear and isinstance(self.rows, np.ndarray):
            return float(self.rows[sample].var(axis=0, dtype=np.float64).sum())
        return float(np.abs(self.points(sample).square()).max())

    def centred(self, subset: Indices, bound: float) -> tuple[Points, Any, Floats | None] | None:
        """Return linear points, their rows, and the centre that was taken off those if dense.

        None means that rounding would show in a problem on a few of them, with β up to `bound`.
        """
        assert self._space is not None
        rows, centre = self.rows[subset], None
        if isinstance(rows, np.ndarray):
            centre = rows.mean(axis=0, dtype=np.float64)
            rows = rows - centre
        if squared_lengths(rows).max() * bound > _DOUBLE_RANGE * self.linear_tol:
            return None
        return self._space.points(rows), rows, centre

    def points(self, subset: Indices | None) -> Points:
        """Return all rows, or those of `subset`, in float64."""
        if self._space is None:
            return PrecomputedPoints(
                self.rows, np.arange(len(self.rows)) if subset is None else subset
            )
        return self._space.points(self.rows if subset is None else self.rows[subset])

    def _noise(
        self,
        points: DensePoints,
        problem: Problem,
        solution: Solution,
        subset: Indices | None,
        allowed: float,
    ) -> float:
        """Bound what float32 changes in a residual: by reckoning, or else by a test."""
        beta, unit = solution.beta, float(np.finfo(np.float32).eps)
        risks = -points.terms  # a polynomial's errors are largest on the longest rows
        if points.form.shape == RBF:
            risks = np.abs(beta) * (1 - 4 * points.terms)
            # Rounding errors add up like a random walk, but exp's own bias adds up in full.
            bound = unit * (2 * math.sqrt(np.square(risks).sum()) + abs(beta.sum()))
            if bound <= allowed:
                return max(bound, _TINY)
        used, places = np.flatnonzero(beta), np.arange(len(beta)) if subset is None else subset
        even = used[:: 1 + len(used) // _PROBED_ROWS]
        probed = np.union1d(np.argsort(-risks)[:_PROBED_ROWS], even)
        exact = problem.targets[probed][np.newaxis]
        self.points(places[probed]).add_sums(
            self.points(places[used]), Mixture.single(-beta[used]), exact
        )
        return max(float(np.abs(exact[0] - solution.residual[probed]).max()), _TINY)

    def _linear(self, problem: Problem, rows: Any) -> Solution:
        """Of sparse rows, only the columns that occur take part, and the weights are sparse."""
        if isinstance(rows, np.ndarray):
            return self._linear_on(problem, rows)
        from scipy.sparse import csr_array

        used, narrow, _ = narrowed(rows)
        solution = None
        if len(used) > _MANY_WORDS:
            solution = solve_by_coordinates(narrow, problem, self.settings, self.report)
        solution = solution or self._linear_on(problem, narrow)
        weights = csr_array(
            (solution.coefficients[: len(used)], used, [0, len(used)]), shape=(1, rows.shape[1])
        )
        weights.eliminate_zeros()
        return solution._replace(coefficients=weights)

    def _linear_on(self, problem: Problem, rows: Any) -> Solution:
        assert self._space is not None
        centre = np.zeros(rows.shape[1])
        if isinstance(rows, np.ndarray):
            # While the coefficients sum to 0, moving the rows changes only the intercept.
            centre = rows.mean(axis=0, dtype=np.float64) if problem.start is None else centre
            rows = rows - centre
        solution, affordable = None, _PAIR_STEPS + _PAIR_STEPS_PER_COLUMN * min(rows.shape)
        if rows.shape[0] <= WHOLE:
            most = min(affordable, self.settings.most_steps(0))
            brief = replace(self.settings, max_iter=most, tol=self.linear_tol)
            solution = decompose(self._space.points(rows), problem, brief, self.report)
            solution = solution._replace(coefficients=solution.beta @ rows)
        if solution is None or not (
            solution.has_converged or solution.steps == self.settings.max_iter
        ):
            solution = solve_linear(rows, problem, self.settings, self.report)
        moved = float(centre @ solution.coefficients)
        return solution._replace(
            intercept=solution.intercept - moved, residual=solution.residual - moved
        )
