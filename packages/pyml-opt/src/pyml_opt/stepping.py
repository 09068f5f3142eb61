"""What the training loop asks of the thing that it minimises. For sibling packages."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_opt._run import Run, Tally
from pyml_opt.updates import Update

__all__ = ["Observer", "Problem", "Stepper", "Stretch", "Tally", "no_batch", "not_finite_at_start"]

Observer = Callable[[Mapping[Any, Any]], object]


@dataclass(slots=True)
class Stretch:
    """Some consecutive batches of one epoch.

    Attributes:
        data: As `Problem.prepare` returned it.
        order: The rows of all the batches.
        tolerance: Given only if every step sees the same objective: the size of a gradient that
            counts as zero.
    """

    data: Any
    order: NDArray[np.int64]
    batch_size: int
    tolerance: float | None = None

    @property
    def steps(self) -> int:
        return -(-len(self.order) // self.batch_size)

    def batches(self) -> Iterator[NDArray[np.int64]]:
        for start in range(0, len(self.order), self.batch_size):
            yield self.order[start : start + self.batch_size]


class Stepper(Protocol):
    """Takes the steps of one update.

    Attributes:
        state: All that it remembers from step to step. The loop may fill these arrays.
        most_steps: The length of the longest stretch that it takes.
    """

    state: dict[str, NDArray[Any]]
    most_steps: int

    def advance(self, run: Run, stretch: Stretch) -> None:
        """Take the steps after `run.steps`, and record those that are complete, even if it raises.

        It also updates `run.evaluations` and `run.cost`, and sets `run.reason` if there is no use
        in going on.
        """
        ...


class Problem(Protocol):
    """Weights by name, and a cost that depends on them and on data.

    Attributes:
        x: The weights, which change in place.
        penalised: An entry for each weight that has a gradient: whether decay applies to it.
    """

    x: dict[str, NDArray[Any]]
    penalised: dict[str, bool]

    def prepare(self, data: Any) -> tuple[Any, int]:
        """Return the caller's data, checked, and its number of rows."""
        ...

    def descent(self, update: Update, monitors: Sequence[Observer]) -> Stepper:
        """Return the stepper for an update that `descends`."""
        ...

    def bring_home(self) -> None:
        """Bring `x` and the stepper's state up to date, if steps were taken on a GPU."""
        ...

    def function(
        self, run: Run, update: Update, data: Any, rows: NDArray[np.int64]
    ) -> Callable[[], tuple[float, Mapping[str, NDArray[Any]]]]:
        """Return a function that gives these rows' mean cost and its gradient at `x`.

        Noise must be the same in every call, or a line search would be lost.
        """
        ...

    def settle(
        self,
        run: Run,
        update: Update,
        data: Any,
        rows: NDArray[np.int64],
        monitors: Sequence[Observer],
    ) -> None:
        """After a search, show its rows to the monitors, and to any statistics that are kept."""
        ...


def no_batch() -> InputError:
    return InputError("the iterator gave no batch. Has it been used up?")


def not_finite_at_start() -> InputError:
    return InputError(
        "the cost or its gradient is NaN or infinite before the first step. Check the objective, "
        "the data and the starting point"
    )
