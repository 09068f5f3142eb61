"""A network as something that pyml-opt's loop can minimise."""

import math
import sys
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_bp._engine import Engine
from pyml_bp._feeds import Feeds
from pyml_bp._trainer import ONE_EPOCH, Trainer, mean_cost
from pyml_bp._weights import WeightLayout
from pyml_bp.lumps import BatchNorm, Weight
from pyml_bp.plan.job import COST, Job
from pyml_bp.plan.operations import BATCH
from pyml_opt import Run
from pyml_opt.stepping import Observer, Stretch
from pyml_opt.updates import Update

Gradients = tuple[float, dict[str, NDArray[Any]]]
_CALLS_IN_A_SEARCH = 100  # a guess, for choosing the device
_MOST_CELLS = 2**22  # of the results that are kept for monitors at a time


class PlanProblem:
    """The loss of `job` as a function of an engine's weights. Monitors see the job's results.

    Attributes:
        job: As given.
        most_batches: How many are taken between two looks at the limits and hooks, at most.
        limits: How long training may go on.
    """

    most_batches, limits = 2**20, ONE_EPOCH
    _trainer: Trainer | None = None

    def __init__(
        self,
        engine: Engine,
        weights: Mapping[str, Weight],
        job: Job,
        prepare: Callable[[Any], Feeds],
        max_rows: int | None = None,
    ) -> None:
        self._engine, self._weights, self.job = engine, weights, job
        self._prepare, self._max_rows = prepare, max_rows
        self.x = {name: engine.view(weight) for name, weight in weights.items()}
        used = set(Job(loss=job.loss).lumps())  # decay would wear away a part that has no loss
        self.penalised = {n: w.penalised for n, w in weights.items() if w.trainable and w in used}

    def prepare(self, data: Any) -> tuple[Feeds, int]:
        feeds = self._prepare(data)
        return feeds, feeds.rows

    def descent(self, update: Update, monitors: Sequence[Observer]) -> "_PlanDescent":
        arguments = self.job, update, self._max_rows, self.limits
        self._trainer = Trainer(self._engine, self._weights, *arguments)
        return _PlanDescent(self._trainer, monitors, self._block_rows(), self.most_batches)

    def bring_home(self) -> None:
        (self._trainer or self._engine).bring_home()

    def function(
        self, run: Run, update: Update, data: Feeds, rows: NDArray[np.int64]
    ) -> Callable[[], Gradients]:
        self._restart_statistics(run, update, rows)
        names = [name for name, _ in update.trained]
        job, seed = self._searching(update), self._seed(run, rows)
        return self._differentiator(job, names, data, rows, seed, _CALLS_IN_A_SEARCH)

    def settle(
        self,
        run: Run,
        update: Update,
        data: Feeds,
        rows: NDArray[np.int64],
        monitors: Sequence[Observer],
    ) -> None:
        seed = self._seed(run, rows)
        if len(self.penalised) < len(self.x):
            job = replace(self._searching(update), learning=True)
            self._restart_statistics(run, update, rows)
            self._one_batch(job, data, rows, seed, 1)(np.empty(0))
        if monitors:
            self.measure(data, rows, monitors, seed)

    def gradients(
        self, feeds: Feeds, rows: NDArray[np.int64], training: bool, seed: int
    ) -> Gradients:
        """Return the mean cost, and its gradient by each weight that has one."""
        job = Job(loss=self.job.loss, training=training)
        return self._differentiator(job, list(self.penalised), feeds, rows, seed, 1)()

    def measure(
        self, feeds: Feeds, rows: NDArray[np.int64], monitors: Sequence[Observer], seed: int
    ) -> float:
        """Return the rows' mean cost when predicting, and show them to the monitors."""
        total, size = 0.0, self._block_rows()
        gpu = self._engine.gpu_for(feeds.demand(len(rows), len(rows)))
        for start in range(0, len(rows), size):
            block = rows[start : start + size]
            results = self._engine.evaluate(self.job, feeds, block, gpu, seed=seed, origin=start)
            total += mean_cost(results[COST]) * len(block)
            if not math.isfinite(total):
                row = block[np.argmin(np.isfinite(results[COST]))]
                raise InputError(f"the cost of row {row} is not finite")
            _show(monitors, feeds, block, results)
        return total / len(rows)

    def _searching(self, update: Update) -> Job:
        return Job(loss=self.job.loss, training=True, frozen=self._frozen(update))

    def _frozen(self, update: Update) -> frozenset[Weight]:
        return frozenset(self._weights[name] for name in update.frozen)

    def _restart_statistics(self, run: Run, update: Update, rows: NDArray[np.int64]) -> None:
        """All rows are the population, so their statistics replace all earlier ones."""
        for lump in self.job.lumps() if len(rows) == run.epoch_rows else ():
            if isinstance(lump, BatchNorm) and self._frozen(update).isdisjoint(lump.weights[2:]):
                self._engine.view(lump.weights[-1])[:] = 0

    def _differentiator(
        self,
        job: Job,
        names: Sequence[str],
        feeds: Feeds,
        rows: NDArray[np.int64],
        seed: int,
        calls: int,
    ) -> Callable[[], Gradients]:
        """Return a function whose gradients are overwritten by its next call."""
        job = replace(job, trained=self._engine.ordered(self._weights[name] for name in names))
        layout = WeightLayout(job.trained)
        total = np.empty(layout.size, self._engine.dtype)
        gradients = {name: layout.view(self._weights[name], total) for name in names}
        run_batch = self._one_batch(job, feeds, rows, seed, calls)
        return lambda: (mean_cost(run_batch(total)), gradients)

    def _one_batch(
        self, job: Job, feeds: Feeds, rows: NDArray[np.int64], seed: int, calls: int
    ) -> Callable[[NDArray[Any]], NDArray[Any]]:
        gpu = self._engine.gpu_for(feeds.demand(3 * calls * len(rows), len(rows)))
        return self._engine.one_batch(job, feeds, rows, seed, self._max_rows, gpu)

    def _block_rows(self) -> int:
        if any(lump.shape[0] < BATCH for lump in self.job.lumps()):
            return sys.maxsize // 2  # a mean over steps is not one over blocks of sequences
        return math.ceil(_MOST_CELLS / (1 + sum(lump.size for _, lump in self.job.results)))

    @staticmethod
    def _seed(run: Run, rows: NDArray[np.int64]) -> int:
        """Searches on all rows are one function throughout, and so keep their noise."""
        is_steady = len(rows) == run.epoch_rows
        return (run.seed + (0 if is_steady else run.steps)) % 2**32


class _PlanDescent:
    def __init__(
        self, trainer: Trainer, monitors: Sequence[Observer], block_rows: int, most_steps: int
    ) -> None:
        self._trainer, self._monitors, self._block_rows = trainer, monitors, block_rows
        self.state, self.most_steps = trainer.state(), most_steps

    def advance(self, run: Run, stretch: Stretch) -> None:
        trainer, batch = self._trainer, stretch.batch_size
        trainer.steps, size = run.steps, math.ceil(self._block_rows / batch) * batch
        for start in range(0, len(stretch.order), size):
            rows = stretch.order[start : start + size]
            try:
                _, results = trainer.run(stretch.data, rows, batch, run.seed, run.instances)
            finally:
                if steps := trainer.steps - run.steps:
                    costs, run.evaluations = trainer.costs, run.evaluations + steps
                    run.record(steps, len(costs), float(np.einsum("ij->", costs, dtype=np.float64)))
            run.cost = mean_cost(results[COST][(len(rows) - 1) // batch * batch :])
            if self._monitors:
                trainer.bring_home()
            _show(self._monitors, stretch.data, rows, results)


def _show(
    monitors: Sequence[Observer], feeds: Feeds, rows: NDArray[np.int64], results: dict[str, Any]
) -> None:
    for monitor in monitors:
        inputs: Any = feeds.shown(rows)
        monitor(ChainMap({COST: results[COST][:, 0]}, inputs, results))
