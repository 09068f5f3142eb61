"""Epochs of gradient descent on a network's weights."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.shuffling import shuffle
from pyml_bp._engine import Engine, sparse_names
from pyml_bp._feeds import Feed
from pyml_bp.cpu.runner import Runner
from pyml_bp.lumps import Lump
from pyml_bp.plan.lowering import COST, Job, run_time_settings, slot_region
from pyml_bp.plan.operations import SETTINGS
from pyml_opt import Optimizer, OptimizerState

VECTORS_FOR_TRAINING = 6  # the weights, their gradient, two slots and two kept copies


class Trainer:
    """Holds the optimizer's state and the plan that takes a step.

    Attributes:
        state: The optimizer's state, laid out like the weights.
    """

    def __init__(self, engine: Engine, loss: Lump, optimizer: Optimizer) -> None:
        self._engine, self._optimizer = engine, optimizer
        # With its run-time settings left out, optimizers that differ only in those share a plan.
        self._job = Job(loss=loss, backward=True, optimizer=_bare(optimizer), training=True)
        engine.require_room(2 + len(optimizer.slots))
        self.state = OptimizerState({name: engine.new_vector() for name in optimizer.slots})
        self._regions = {slot_region(name): slot for name, slot in self.state.slots.items()}
        self._regions[SETTINGS] = np.empty(len(run_time_settings(optimizer, 0.0)), engine.dtype)
        self._latest: tuple[object, Runner] | None = None
        self.adjust(optimizer, 0.0)

    def adjust(self, optimizer: Optimizer, penalty: float) -> None:
        """Take the run-time settings of `optimizer`, such as its learning rate, from now on.

        Each batch's summed cost gains `penalty / 2` times the squares of the penalised weights.
        """
        self._optimizer = optimizer
        with np.errstate(over="ignore"):
            self._regions[SETTINGS][:] = run_time_settings(optimizer, penalty)

    def can_switch_to(self, optimizer: Optimizer) -> bool:
        """Return whether `optimizer` differs from the present one in run-time settings at most."""
        return _bare(optimizer) == self._job.optimizer

    def epoch(
        self,
        feeds: Mapping[str, Feed],
        order: NDArray[np.int64],
        batch_size: int,
        seed: int,
        shuffled: bool,
    ) -> float:
        """Step through the rows that `order` lists, and return their mean cost.

        If `shuffled`, `order` is first shuffled in place. `seed` has 32 bits.
        """
        if shuffled and batch_size < len(order):
            shuffle(order, seed << 31 | self.state.steps % 2**31)
        batch_size = min(batch_size, len(order))
        runner = self._runner(sparse_names(feeds), batch_size)
        costs = np.empty(len(order), self._engine.dtype)
        first_step = self.state.steps + 1
        runner.run(feeds, {COST: costs}, len(order), order, step=first_step, seed=seed)
        self.state.steps += math.ceil(len(order) / batch_size)
        cost = _total(costs) / len(order)
        if not math.isfinite(cost):
            raise self._diverged(first_step + int(np.argmin(np.isfinite(costs))) // batch_size)
        return cost

    @contextmanager
    def undoing(self, failure: type[BaseException]) -> Iterator[None]:
        """Train inside this block. On `failure`, the weights and the state go back."""
        vectors, steps = [self._engine.vector, *self.state.slots.values()], self.state.steps
        # Before the first step the slots are zero, and need no copy.
        before = [each.copy() if steps or each is vectors[0] else 0 for each in vectors]
        try:
            yield
            if not np.isfinite(self._engine.vector).all():  # no cost has seen the last step
                raise self._diverged(self.state.steps)
        except failure:
            self.state.steps = steps
            for vector, values in zip(vectors, before, strict=True):
                vector[:] = values
            raise

    def _runner(self, sparse: frozenset[str], capacity: int) -> Runner:
        if self._latest is None or self._latest[0] != (sparse, capacity):
            runner = self._engine.runner(self._job.reading(sparse), capacity, self._regions)
            self._latest = (sparse, capacity), runner
        return self._latest[1]

    def _diverged(self, step: int) -> InputError:
        return InputError(
            f"training diverged at step {step:,}, with a learning rate of "
            f"{self._optimizer.learning_rate:g}. Lower the rate, or standardise the data"
        )


def mean_gradient(
    engine: Engine, loss: Lump, feeds: Mapping[str, Feed], rows: int, seed: int | None
) -> tuple[float, NDArray[Any]]:
    """Return the mean cost of all rows and its gradient. A `seed` turns dropout on."""
    job = Job(loss=loss, backward=True, training=seed is not None, sparse=sparse_names(feeds))
    runner, costs = engine.runner(job, rows, {}), np.empty(rows, engine.dtype)
    runner.run(feeds, {COST: costs}, rows, seed=seed or 0)
    return _total(costs) / rows, runner.gradients.sum(axis=0)


def _bare(optimizer: Optimizer) -> Optimizer:
    return optimizer.with_settings(dict.fromkeys(optimizer.settings(), 0.0))


def _total(costs: NDArray[Any]) -> float:
    return float(np.einsum("i->", costs, dtype=np.float64))  # silent on inf - inf, unlike sum
