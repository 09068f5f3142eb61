"""A problem as a function of one vector, which is what searches take. For sibling packages."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pyml_opt._run import Run
from pyml_opt.stepping import Problem
from pyml_opt.updates import Segment, Update

Vector: TypeAlias = NDArray[np.float64]


class FlatCost:
    """The cost of some rows, with the mixins' terms, as a function of the trained weights."""

    def __init__(
        self, problem: Problem, update: Update, run: Run, data: Any, rows: NDArray[np.int64]
    ) -> None:
        self._x, self._update, self._run, self._rows = problem.x, update, run, len(rows)
        self._function = problem.function(run, update, data, rows)
        self._places, self._size = {}, 0
        for name, _ in update.trained:
            self._places[name] = slice(self._size, self._size + self._x[name].size)
            self._size = self._places[name].stop

    def __call__(self, vector: Vector) -> tuple[float, Vector]:
        """Move the weights to `vector`, and return the cost and its gradient there."""
        self._run.evaluations += 1
        with np.errstate(all="ignore"):
            self.move_to(vector)
            (cost, gradients), flat = self._function(), np.empty(self._size)
            for name, how in self._update.trained:
                slope = gradients[name]
                if how.mixins:
                    facts = 1, self._rows, self._rows, cost, how.penalised, (name, 0)
                    slope = self._update.slope(how, Segment(self._x[name], slope, (), *facts))
                flat[self._places[name]] = slope.reshape(-1)
            return cost + self._update.score(self._x), flat

    def vector(self) -> Vector:
        """Return where the weights are now."""
        return np.concatenate([self._x[name] for name in self._places], None, dtype=np.float64)

    def move_to(self, vector: Vector) -> None:
        for name, place in self._places.items():
            self._x[name].reshape(-1)[:] = vector[place]

    def is_at(self, vector: Vector) -> bool:
        """Return whether the weights are `vector`, but for their rounding."""
        pairs = ((self._x[name].reshape(-1), vector[at]) for name, at in self._places.items())
        return all((ours == theirs.astype(ours.dtype)).all() for ours, theirs in pairs)
