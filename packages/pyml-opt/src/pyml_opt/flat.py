"""A problem as a function of one vector, which is what searches take. For sibling packages."""

import itertools
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pyml_opt._mixins import Mixin
from pyml_opt._run import Run
from pyml_opt.stepping import Problem
from pyml_opt.updates import Update

Vector: TypeAlias = NDArray[np.float64]


class FlatCost:
    """The cost of some rows, with the mixins' terms, as a function of the trained weights."""

    def __init__(
        self, problem: Problem, update: Update, run: Run, data: Any, rows: NDArray[np.int64]
    ) -> None:
        self._run, self._function = run, problem.function(run, update, data, rows)
        self._flat: dict[str, tuple[NDArray[Any], slice]] = {}
        self._terms: list[tuple[Mixin, slice, tuple[int, ...]]] = []
        start, trained = 0, sorted(update.trained, key=lambda each: each[1].mixins)
        for mixins, alike in itertools.groupby(trained, key=lambda each: each[1].mixins):
            first, matrices = start, []
            for name, _ in alike:
                values = problem.x[name]
                self._flat[name] = values.reshape(-1), slice(start, start := start + values.size)
                matrices.append((self._flat[name][1], values.shape))
            for mixin in (update.mixins[index] for index in mixins):
                places = [(slice(first, start), (-1,))] if mixin.elementwise else matrices
                self._terms += [(mixin, *place) for place in places]

    def __call__(self, vector: Vector) -> tuple[float, Vector]:
        """Move the weights to `vector`, and return the cost and its gradient there."""
        self._run.evaluations += 1
        self.move_to(vector)
        cost, gradients = self._function()
        flat = np.concatenate([gradients[name] for name in self._flat], None, dtype=np.float64)
        for mixin, place, shape in self._terms:
            matrix = vector[place].reshape(shape)
            cost += mixin.term(matrix)
            flat[place] += mixin.strength * np.ravel(mixin.compute(matrix))
        return cost, flat

    def vector(self) -> Vector:
        """Return where the weights are now."""
        return np.concatenate([values for values, _ in self._flat.values()], dtype=np.float64)

    def move_to(self, vector: Vector) -> None:
        for values, place in self._flat.values():
            values[:] = vector[place]
