"""Steps of gradient descent on a network's weights."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.cuda.arrays import Mirror
from pyml_array.cuda.device import Gpu
from pyml_bp._engine import AnyRunner, Engine, joined
from pyml_bp._feeds import Course, Feeds, Results
from pyml_bp._planner import room_for
from pyml_bp._weights import WeightLayout
from pyml_bp.cpu.runner import Runner
from pyml_bp.lumps import Weight
from pyml_bp.plan.job import COST, Job
from pyml_bp.plan.operations import BATCH, SETTINGS
from pyml_bp.plan.updating import slot_region
from pyml_opt.stepping import Tally, not_finite_at_start
from pyml_opt.updates import DivergenceError, Update

VECTORS_FOR_TRAINING = 6  # the weights, their gradient, two slots and two kept copies
ONE_EPOCH = Tally(math.inf, math.inf, 1)
_MOST_RUNNERS, _MOST_ON_GPU = 32, 8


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
        limits: Tally = ONE_EPOCH,
    ) -> None:
        """`job` gives the loss, and any results to emit on the way. `limits` tell how long it may
        go on, which decides on the device.
        """
        self._limits, self._placement = limits, (engine.device, engine.precision)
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
        self.slots = {name: Mirror(engine.new_vector(self.layout.size)) for name in names}
        self._regions = {slot_region(name): slot for name, slot in self.slots.items()}
        self._regions[SETTINGS] = Mirror(np.empty(len(update.settings()), engine.dtype))
        self._runners: dict[tuple[Job, int, int | None], AnyRunner] = {}
        self._gpu: Gpu | None = None
        self._set(update)

    def adjust(self, update: Update) -> None:
        """Take the settings of an update that `can_switch_to` allows, from now on."""
        if update != self.update:
            self._set(update)

    def _set(self, update: Update) -> None:
        self.update = update
        with np.errstate(over="ignore"):
            self._regions[SETTINGS].host[:] = update.table(self.steps, 1)[0]

    def can_switch_to(self, update: Update) -> bool:
        """Return whether nothing but the values of the update's settings has changed."""
        if (self._engine.device, self._engine.precision) != self._placement:
            return False
        own = self._job.update, self._job.scheduled
        return update == self.update or (update.shape(), update.is_scheduled()) == own

    def bring_home(self) -> None:
        """Bring the weights and the `state` up to date, after steps on a GPU."""
        self._engine.bring_home()
        for slot in self.slots.values():
            slot.bring_home()

    def state(self) -> dict[str, NDArray[Any]]:
        """Return each weight's part of each of its slots."""
        return {
            f"{name}/{slot}": self.layout.view(self._weights[name], self.slots[slot].host)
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
        if not self._runners:
            self._choose_device(feeds, batch_size, len(order))
        for course in feeds.courses(self._job, order, batch_size, self._max_rows):
            parts.append(self._take(course, seed, origin))
            origin += len(parts[-1][COST])
        results = joined(parts)
        return mean_cost(results[COST]), results

    @property
    def costs(self) -> NDArray[Any]:
        """Those of the latest `run`'s complete batches, also if it was interrupted."""
        return np.concatenate(self._costs)

    def _choose_device(self, feeds: Feeds, batch: int, stint: int) -> None:
        steps, instances, epochs = self._limits
        rows = min(steps * batch, instances, epochs * feeds.rows)
        demand = feeds.demand(3 * rows, batch)._replace(stint=feeds.demand(stint, batch).rows)
        self._gpu = self._engine.gpu_for(demand)
        if self._gpu and not self.steps:
            for slot in self.slots.values():
                slot.start_at_zero(self._gpu)

    def _take(self, course: Course, seed: int, origin: int) -> Results:
        runner, before = self._runner(course), self.steps
        steps = math.ceil(course.count / course.batch)
        schedule = self.update.table(before, steps) if self._job.scheduled else None
        room = self._engine.empty_results(runner, {BATCH: course.count, **course.steps_on})
        where = {"steps_before": before, "origin": origin, "seed": seed, "schedule": schedule}
        runner.steps_done = 0
        if self._gpu and isinstance(runner, Runner):  # this batch did not fit there
            self.bring_home()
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

    def _runner(self, course: Course) -> AnyRunner:
        key = course.job, *room_for(course.batch, course.max_rows)
        if (runner := self._runners.get(key)) is None:
            if len(self._runners) >= (_MOST_ON_GPU if self._gpu else _MOST_RUNNERS):
                self._runners.clear()
            runner = self._runners[key] = self._engine.runner(*key, self._regions, self._gpu)
        return runner


def mean_cost(costs: NDArray[Any]) -> float:
    """Return the mean of a column of costs."""
    return float(np.einsum("ij->", costs, dtype=np.float64)) / len(costs)  # silent on inf - inf
