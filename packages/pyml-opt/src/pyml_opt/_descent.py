"""Steps of gradient descent on arrays."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from pyml_array.cuda.arrays import Mirror
from pyml_array.elementwise import Assignment
from pyml_array.formula import Expr, Value, evaluate, leaf
from pyml_opt._batches import Batch
from pyml_opt._objective import Arrays, Objective, mean
from pyml_opt._run import Run
from pyml_opt.stepping import Observer, Stretch, not_finite_at_start
from pyml_opt.updates import Segment, Update


class ArrayDescent:
    """Evaluates the objective in Python, and applies the update in a compiled pass."""

    most_steps = 1  # so that the run is up to date if the objective raises

    def __init__(self, objective: Objective, update: Update, monitors: Sequence[Observer]) -> None:
        self._objective, self._update, self._monitors = objective, update, monitors
        given = update.settings()
        self._scheduled = {i: each for i, each in enumerate(given) if callable(each.value)}
        self._settings = [math.nan if callable(each.value) else float(each.value) for each in given]
        self._gradients = {name: leaf(("gradient", name)) for name, _ in update.trained}
        counts = objective.counts_uses and any("uses" in each.needs for each in update.optimizers)
        self._uses = {name: leaf(("uses", name)) for name in self._gradients if counts}
        self.state: Arrays = {}
        self._changed: list[Mirror] = []
        step, rows, cost, *settings = numbers = [*map(leaf, range(3 + len(self._settings)))]
        targets, treated, arrays = [], [], dict[Expr, Value]()
        for name, how in update.trained:
            weights, slots = objective.x[name], update.optimizers[how.optimizer].slots
            self.state |= (own := {f"{name}/{slot}": np.zeros_like(weights) for slot in slots})
            targets.append([weights, *own.values()])
            if objective.gpu:
                objective.slots |= (mirrors := {key: Mirror(slot) for key, slot in own.items()})
                changed = objective.mirrors[name], *mirrors.values()
                self._changed += changed
                targets[-1] = [each.twin(objective.gpu) for each in changed]
            weight, *kept = nodes = [leaf((name, index)) for index in range(1 + len(slots))]
            arrays |= dict(zip(nodes, targets[-1], strict=True))
            facts = step, rows, self._uses.get(name, rows), cost, how.penalised, (name, 0)
            treated.append((how, Segment(weight, self._gradients[name], tuple(kept), *facts)))
        traced = update.with_values(settings)
        moved = traced.apply(treated)
        self._assign = Assignment(targets, moved, arrays, numbers)
        self._slopes = [traced.slope(*each) for each in treated]
        self._arrays, self._numbers = arrays, numbers

    @np.errstate(all="ignore")  # what is not finite gets an error of its own
    def advance(self, run: Run, stretch: Stretch) -> None:
        run.cost = self._step(run, stretch.data.taken(stretch.order), run.steps, stretch.tolerance)
        run.record(1, len(stretch.order), run.cost * len(stretch.order))

    def _step(self, run: Run, batch: Batch, taken: int, tolerance: float | None) -> float:
        objective, update, settings = self._objective, self._update, self._settings
        if objective.gpu:
            for mirror in self._changed:
                mirror.sent(objective.gpu, to_change=True)
        try:
            costs, gradients = objective.evaluate(batch)
        except OverflowError as error:  # as Python's own floats report it
            raise (update.diverged(taken + 1) if taken else not_finite_at_start()) from error
        run.evaluations += 1
        for index, setting in self._scheduled.items():
            settings[index] = float(setting.values(taken, 1)[0])
        cost = mean(costs)
        if update.mixins:
            cost += (update.with_values(settings) if self._scheduled else update).score(
                objective.current
            )
        # Later, a gradient that is not finite shows in the weights and the next cost.
        if not taken and not all(np.isfinite(each).all() for each in [costs, *gradients.values()]):
            raise not_finite_at_start()
        if not math.isfinite(cost):
            raise update.diverged(taken + 1)
        if self._monitors:  # one may call an objective that reuses its gradient's array
            gradients = {name: each.copy() for name, each in gradients.items()}
        objective.show(batch, costs, self._monitors)
        given = {node: gradients[name] for name, node in self._gradients.items()}
        if self._uses:
            uses = objective.uses(batch)
            given |= {node: uses[name] for name, node in self._uses.items()}
        if objective.gpu:
            given = {node: objective.gpu.array(each) for node, each in given.items()}
        numbers = [taken + 1, batch.rows, cost, *settings]
        if tolerance is not None and self._is_level(numbers, given, tolerance):
            run.reason = "converged"
        else:
            self._assign(numbers, given)
        return cost

    def _is_level(
        self, numbers: Sequence[float], given: Mapping[Expr, Value], tolerance: float
    ) -> bool:
        inputs = {**self._arrays, **given, **dict(zip(self._numbers, numbers, strict=True))}
        return all(
            float(np.abs(evaluate(each, inputs)).max()) <= tolerance for each in self._slopes
        )
