"""Steps of gradient descent on a network's weights."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_bp._engine import Engine, sparse_names
from pyml_bp._feeds import Feed
from pyml_bp._planner import size_class
from pyml_bp._weights import WeightLayout
from pyml_bp.cpu.runner import Runner
from pyml_bp.lumps import Weight
from pyml_bp.plan.job import COST, Job
from pyml_bp.plan.operations import SETTINGS
from pyml_bp.plan.updating import slot_region
from pyml_opt.stepping import not_finite_at_start
from pyml_opt.updates import DivergenceError, Update

VECTORS_FOR_TRAINING = 6  # the weights, their gradient, two slots and two kept copies
_MOST_RUNNERS = 32


class Trainer:
    """Holds the optimizer's state and the plans that take a step.

    Attributes:
        steps: How many were taken.
        costs: Those of the rows of the latest `run`'s complete steps, also if it was interrupted.
        slots: A vector for each of the optimizer's slots, placed by `layout`.
    """

    def __init__(
        self,
        engine: Engine,
        weights: Mapping[str, Weight],
        job: Job,
        update: Update,
        max_rows: int | None = None,
    ) -> None:
        """`job` gives the loss, and any results to emit on the way."""
        self._engine, self._weights, self._max_rows = engine, weights, max_rows
        treatments = {weights[name]: how for name, how in update.trained}
        trained = engine.ordered(treatments)
        self._job = replace(
            job,
            trained=trained,
            update=update.shape(),
            treatments=tuple(treatments[weight] for weight in trained),
            scheduled=update.is_scheduled(),
            training=True,
            learning=True,
            frozen=frozenset(weights[name] for name in update.frozen),
        )
        self.layout, self.steps = WeightLayout(trained), 0
        self.costs: NDArray[Any] = np.empty((0, 1))
        names = dict.fromkeys(name for each in update.optimizers for name in each.slots)
        engine.require_room(2 + len(names), self.layout.size)
        self.slots = {name: engine.new_vector(self.layout.size) for name in names}
        self._regions = {slot_region(name): slot for name, slot in self.slots.items()}
        self._regions[SETTINGS] = np.empty(len(update.settings()), engine.dtype)
        self._runners: dict[tuple[frozenset[str], int], Runner] = {}
        self.adjust(update)

    def adjust(self, update: Update) -> None:
        """Take the settings of an update that `can_switch_to` allows, from now on."""
        self.update = update
        with np.errstate(over="ignore"):
            self._regions[SETTINGS][:] = update.table(self.steps, 1)[0]

    def can_switch_to(self, update: Update) -> bool:
        """Return whether `update` differs from the present one in its settings at most."""
        return (update.shape(), update.is_scheduled()) == (self._job.update, self._job.scheduled)

    def state(self) -> dict[str, NDArray[Any]]:
        """Return each weight's part of each of its slots."""
        return {
            f"{name}/{slot}": self.layout.view(self._weights[name], self.slots[slot])
            for name, how in self.update.trained
            for slot in self.update.optimizers[how.optimizer].slots
        }

    def run(
        self,
        feeds: Mapping[str, Feed],
        order: NDArray[np.int64],
        batch_size: int,
        seed: int,
        origin: int = 0,
    ) -> tuple[float, dict[str, NDArray[Any]]]:
        """Step through the rows that `order` lists. Return their mean cost and their results."""
        runner, steps = (
            self._runner(sparse_names(feeds), size_class(batch_size)),
            math.ceil(len(order) / batch_size),
        )
        results = self._engine.empty_results(runner, len(order))
        schedule = self.update.table(self.steps, steps) if self._job.scheduled else None
        where: Any = {
            "batch": batch_size,
            "steps_before": self.steps,
            "origin": origin,
            "seed": seed,
        }
        try:
            runner.run(feeds, results, len(order), order, schedule=schedule, **where)
        finally:
            self.steps += runner.steps_done
            self.costs = results[COST][: runner.steps_done * batch_size]
        cost = mean_cost(results[COST])
        if not math.isfinite(cost):
            good_steps = int(np.argmin(np.isfinite(results[COST]))) // batch_size
            if step := self.steps - steps + good_steps:
                raise self.update.diverged(step + 1)
            raise DivergenceError(*not_finite_at_start().args)
        return cost, results

    def _runner(self, sparse: frozenset[str], batch: int) -> Runner:
        if (sparse, batch) not in self._runners:
            if len(self._runners) >= _MOST_RUNNERS:
                self._runners.clear()
            job = self._job.reading(sparse)
            self._runners[sparse, batch] = self._engine.runner(
                job, batch, self._regions, self._max_rows
            )
        return self._runners[sparse, batch]


def mean_cost(costs: NDArray[Any]) -> float:
    """Return the mean of a column of costs."""
    return float(np.einsum("ij->", costs, dtype=np.float64)) / len(costs)  # silent on inf - inf
