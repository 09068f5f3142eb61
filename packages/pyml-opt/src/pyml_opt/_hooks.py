"""Watching a run: monitors see every batch, and hooks are called now and then."""

import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

from pyml_array import InputError
from pyml_array.errors import suggestion
from pyml_array.parameters import flag, whole
from pyml_opt._run import Run, Tally

Measurer = str | int | Callable[[Mapping[Any, Any]], Any]


class Monitor:
    """Measures each batch, and adds the measurements to a counter.

    Args:
        counter: One of `counters`, or anything else with an `add` method.
        measurers: One for each argument of `add`: the name of a value in the batch, such as
            "cost", or a function of the dict of all of them.
    """

    def __init__(self, counter: Any, *measurers: Measurer) -> None:
        if isinstance(counter, type) or not hasattr(counter, "add") or not measurers:
            raise InputError('a monitor takes a counter and what to add: Monitor(Mean(), "cost")')
        self.counter, self.measurers = counter, measurers

    def __call__(self, batch: Mapping[Any, Any]) -> None:
        self.counter.add(*self.measured(batch))

    def measured(self, batch: Mapping[Any, Any]) -> list[Any]:
        """Return what each measurer finds in a batch."""
        for each in self.measurers:
            if not callable(each) and each not in batch:
                raise InputError(f"there is no {each!r} to monitor. {suggestion(each, batch)}")
        return [each(batch) if callable(each) else batch[each] for each in self.measurers]


@dataclass(frozen=True)
class Hook:
    """Calls `action(run)` each time that so many more steps, instances or epochs are complete.

    Args:
        at_start: Also call it before the first step.
        at_finish: Also call it after the last, unless it has just been called.
    """

    action: Callable[[Run], Any]
    _: KW_ONLY
    steps: int | None = None
    instances: int | None = None
    epochs: int | None = None
    at_start: bool = False
    at_finish: bool = False

    def __post_init__(self) -> None:
        if not callable(self.action):
            raise InputError(f"a hook must be a function of the run, got {self.action!r}")
        for name, period in self._periods():
            whole(period, name, 1)
        ends = flag(self.at_start, "at_start"), flag(self.at_finish, "at_finish")
        if not self._periods() and not any(ends):
            raise InputError("a Hook needs steps, instances, epochs, at_start or at_finish")

    def next_call(self, now: Tally) -> Tally:
        """Return the counts of which the first to be reached makes it due."""
        due = {name: (getattr(now, name) // n + 1) * n for name, n in self._periods()}
        return Tally(*(due.get(name, math.inf) for name in Tally._fields))

    def _periods(self) -> list[tuple[str, int]]:
        return [(name, n) for name in Tally._fields if (n := getattr(self, name)) is not None]
