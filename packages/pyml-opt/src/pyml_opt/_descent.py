"""Steps of gradient descent on arrays."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.formula import Expr, Value, as_expr, leaf
from pyml_opt._objective import Arrays, Objective
from pyml_opt._run import Run
from pyml_opt.stepping import Observer, Stretch, not_finite_at_start
from pyml_opt.updates import Segment, Treatment, Update

_WORTH_COMPILING = 20_000  # weights; below this, a step is too short to repay half a second


class ArrayDescent:
    """Evaluates the objective in Python, and applies the update with NumPy or compiled."""

    most_steps = 1

    def __init__(self, objective: Objective, update: Update, monitors: Sequence[Observer]) -> None:
        self._objective, self._update, self._monitors = objective, update, monitors
        self._is_scheduled, self._current = update.is_scheduled(), update.after(0)
        self._counts_uses = any("uses" in each.needs for each in update.optimizers)
        self.state: Arrays = {}
        self._changed: list[list[NDArray[Any]]] = []  # each segment's weights, then its slots
        for name, how in update.trained:
            weights, slots = objective.x[name], update.optimizers[how.optimizer].slots
            own = {f"{name}/{slot}": np.zeros_like(weights) for slot in slots}
            self.state |= own
            self._changed.append([weights, *own.values()])
        is_large = sum(each[0].size for each in self._changed) >= _WORTH_COMPILING
        self._formulas = self._traced() if is_large else None

    def advance(self, run: Run, stretch: Stretch) -> float:
        objective, batch = self._objective, stretch.data.taken(stretch.order)
        update = self._update.after(run.steps) if self._is_scheduled else self._current
        costs, gradients = objective.evaluate(batch)
        run.evaluations += 1
        cost = float(costs.mean()) + update.score(objective.x)
        if not math.isfinite(cost) or not all(np.isfinite(g).all() for g in gradients.values()):
            raise self._update.diverged(run.steps + 1) if run.steps else not_finite_at_start()
        objective.show(batch, costs, self._monitors)
        uses = objective.uses(batch) if self._counts_uses else {}
        values = [
            (*changed, gradients[name], uses.get(name, 0), run.steps + 1, batch.rows, cost)
            for changed, (name, _) in zip(self._changed, update.trained, strict=True)
        ]
        treated = self._treated(values)
        with np.errstate(all="ignore"):
            if stretch.tolerance is not None and all(
                np.abs(update.slope(*each)).max() <= stretch.tolerance for each in treated
            ):
                run.reason = "converged"
            elif self._formulas is None:
                self._assign(update.apply(treated))
            else:
                self._run_compiled(update, values)
        return cost

    def _treated(self, values: Sequence[Sequence[Value]]) -> list[tuple[Treatment, Segment]]:
        treated = []
        for (name, how), own in zip(self._update.trained, values, strict=True):
            weight, *slots, gradient, uses, step, rows, cost = own
            facts = step, rows, uses, cost, how.penalised, (name, 0)
            treated.append((how, Segment(weight, gradient, tuple(slots), *facts)))
        return treated

    def _assign(self, moved: Sequence[Sequence[Value]]) -> None:
        for arrays, values in zip(self._changed, moved, strict=True):
            # A rule may hand on one of its arguments, which is about to be overwritten.
            for array, value in zip(arrays, [np.array(each) for each in values], strict=True):
                array[...] = value

    def _traced(self) -> list[list[Expr]]:
        settings = map(leaf, range(len(self._update.settings())))
        values = [
            [leaf((index, place)) for place in range(len(changed) + 5)]
            for index, changed in enumerate(self._changed)
        ]
        moved = self._update.with_values(settings).apply(self._treated(values))
        return [[as_expr(value) for value in each] for each in moved]

    def _run_compiled(self, update: Update, values: Sequence[Sequence[Value]]) -> None:
        from pyml_array.elementwise import assign  # only now is numba needed

        inputs: Mapping[Expr, Value] = {
            **{leaf(index): each.value for index, each in enumerate(update.settings())},
            **{leaf((i, j)): each for i, own in enumerate(values) for j, each in enumerate(own)},
        }
        assign(self._changed, self._formulas or [], inputs)
