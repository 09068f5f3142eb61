"""Steps of gradient descent on a network's weights."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_bp._engine import Engine, joined
from pyml_bp._feeds import Course, Feeds, Results
from pyml_bp._planner import room_for
from pyml_bp._weights import WeightLayout
from pyml_bp.cpu.runner import Runner
from pyml_bp.lumps import Weight
from pyml_bp.plan.job import COST, Job
from pyml_bp.plan.operations import BATCH, SETTINGS
from pyml_bp.plan.updating import slot_region
from pyml_opt.stepping import not_finite_at_start
from pyml_opt.updates import DivergenceError, Update

VECTORS_FOR_TRAINING = 6  # the weights, their gradient, two slots and two kept copies
_MOST_RUNNERS = 32


class Trainer:
    """Holds the optimizer's state and the plans that take a step.

    Attributes:
        steps: How many were taken.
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
        self._costs: list[NDArray[Any]] = []
        names = dict.fromkeys(name for each in update.optimizers for name in each.slots)
        engine.require_room(2 + len(names), self.layout.size)
        self.slots = {name: engine.new_vector(self.layout.size) for name in names}
        self._regions = {slot_region(name): slot for name, slot in self.slots.items()}
        self._regions[SETTINGS] = np.empty(len(update.settings()), engine.dtype)
        self._runners: dict[tuple[Job, int, int | None], Runner] = {}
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
        feeds: Feeds,
        order: NDArray[np.int64],
        batch_size: int,
        seed: int,
        origin: int = 0,
    ) -> tuple[float, dict[str, NDArray[Any]]]:
        """Step through the rows that `order` lists. Return their mean cost and their results."""
        parts, self._costs = list[Results](), []
        for course in feeds.courses(self._job, order, batch_size, self._max_rows):
            parts.append(self._take(course, seed, origin))
            origin += len(parts[-1][COST])
        results = joined(parts)
        return mean_cost(results[COST]), results

    @property
    def costs(self) -> NDArray[Any]:
        """Those of the latest `run`'s complete batches, also if it was interrupted."""
        return np.concatenate(self._costs)

    def _take(self, course: Course, seed: int, origin: int) -> Results:
        runner, before = self._runner(course), self.steps
        steps = math.ceil(course.count / course.batch)
        schedule = self.update.table(before, steps) if self._job.scheduled else None
        room = self._engine.empty_results(runner, {BATCH: course.count, **course.steps_on})
        where = {"steps_before": before, "origin": origin, "seed": seed, "schedule": schedule}
        runner.steps_done = 0
        try:
            results = self._engine.take(course, runner, room, **where)
        except BaseException:
            self._costs.append(
                room[COST][: 0 if course.collect else runner.steps_done * course.batch]
            )
            raise
        finally:
            self.steps += runner.steps_done
        self._costs.append(results[COST])
        if not math.isfinite(mean_cost(room[COST])):
            if step := before + int(np.argmin(np.isfinite(room[COST]))) // course.batch:
                raise self.update.diverged(step + 1)
            raise DivergenceError(*not_finite_at_start().args)
        return results

    def _runner(self, course: Course) -> Runner:
        key = course.job, *room_for(course.batch, course.max_rows)
        if (runner := self._runners.get(key)) is None:
            if len(self._runners) >= _MOST_RUNNERS:
                self._runners.clear()
            runner = self._runners[key] = self._engine.runner(*key, self._regions)
        return runner


def mean_cost(costs: NDArray[Any]) -> float:
    """Return the mean of a column of costs."""
    return float(np.einsum("ij->", costs, dtype=np.float64)) / len(costs)  # silent on inf - inf
