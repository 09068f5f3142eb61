"""The state of a minimisation, which is also its result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError, register
from pyml_array.checks import saved_array
from pyml_array.cuda.arrays import to_host
from pyml_array.parameters import real, whole
from pyml_opt import counters


class Tally(NamedTuple):
    """How far a run has got, or may get."""

    steps: float
    instances: float
    epochs: float

    def reached(self, goal: "Tally") -> str:
        """Return the name of a count that has got to its goal, if any has."""
        if self.steps >= goal.steps:
            return "steps"
        if self.instances >= goal.instances:
            return "instances"
        return "epochs" if self.epochs >= goal.epochs else ""


@register("opt.Run")
@dataclass(eq=False)
class Run:
    """Where a minimisation stands. Hooks get it, `save` takes it, and it can be continued.

    Attributes:
        x: The weights, as an array or a dict of arrays. A hook may change them.
        cost: The mean cost of the latest batch. When `minimize` ends, it is the cost at `x`: over
            all rows, or over an iterator's last batch. It includes the mixins' terms, except while
            a network descends.
        steps: The number of updates so far.
        instances: The number of rows in all batches so far.
        evaluations: How often the gradient was computed.
        costs: The mean cost in each complete epoch.
        reason: Why it ended: "steps", "instances", "epochs", "until", "data" if an iterator ran
            out, "converged", or "stalled" if a line search failed away from a minimum.
        optimizer: A hook may replace it by one with other settings. It is not saved.
        monitors: The monitors in use. They are not saved.
    """

    x: Any
    cost: float = math.nan
    steps: int = 0
    instances: int = 0
    evaluations: int = 0
    costs: list[float] = field(default_factory=list, repr=False)
    reason: str = ""
    optimizer: Any = field(default=None, repr=False)
    monitors: Sequence[Any] = field(default=(), repr=False)
    # What it takes to go on as if never stopped.
    state: dict[str, NDArray[Any]] = field(default_factory=dict, repr=False)
    kinds: list[str] = field(default_factory=list, repr=False)
    seed: int = field(default=0, repr=False)
    batch_size: int | None = field(default=None, repr=False)
    epoch_rows: int = field(default=0, repr=False)
    rows_done: int = field(default=0, repr=False)
    cost_sum: float = field(default=0.0, repr=False)

    @property
    def epochs(self) -> int:
        """The number of complete passes over the data."""
        return len(self.costs)

    @property
    def tally(self) -> Tally:
        """The steps, instances and epochs together."""
        return Tally(self.steps, self.instances, self.epochs)

    def record(self, steps: int, rows: int, cost_sum: float) -> None:
        """Count steps that are complete, the rows of their batches, and those rows' costs."""
        self.steps, self.instances = self.steps + steps, self.instances + rows
        if self.epoch_rows:
            self.rows_done, self.cost_sum = self.rows_done + rows, self.cost_sum + cost_sum
            if self.rows_done == self.epoch_rows:
                self.costs.append(self.cost_sum / self.epoch_rows)
                self.rows_done, self.cost_sum = 0, 0.0

    def report(self) -> None:
        """Print the monitors' counters as a table, and reset them. This can be a hook's action."""
        own = [monitor.counter for monitor in self.monitors if hasattr(monitor, "counter")]
        print(f"after {self.instances:,} instances", counters.table(own), sep="\n")
        for counter in own:
            counter.reset()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"optimizer": None, "monitors": ()}

    def to_saved(self) -> dict[str, Any]:
        names = (each.name for each in fields(self) if each.name not in ("optimizer", "monitors"))
        x = {n: to_host(each) for n, each in self.x.items()} if isinstance(self.x, dict) else self.x
        return {name: getattr(self, name) for name in names} | {"x": to_host(x)}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        run = cls(**saved)
        for name in ("steps", "instances", "evaluations", "epoch_rows"):
            whole(getattr(run, name), name, 0)
        whole(run.rows_done, "rows_done", 0, max(0, run.epoch_rows - 1))
        whole(1 if run.batch_size is None else run.batch_size, "batch_size", 1)
        whole(run.seed, "seed", 0, 2**32 - 1)
        real(run.cost_sum, "cost_sum", -math.inf, ends="()")
        for cost in run.costs:
            real(cost, "each of costs", -math.inf, ends="[]")
        if not all(isinstance(each, str) for each in (run.reason, *run.kinds)):
            raise InputError("a run's reason and kinds must be text")
        weights = run.x if isinstance(run.x, dict) else {"x": run.x}
        for name, values in (*weights.items(), *run.state.items()):
            saved_array(np.atleast_1d(values), name, values.shape or (1,))
        return run
