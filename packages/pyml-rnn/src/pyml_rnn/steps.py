"""Lumps for the steps of sequences, and between steps and whole sequences.

A lump on a time axis has a row for each step. Any of `lumps` works on it as on a batch. Inputs on
one axis have equally many steps in each sample, and another `axis` gives other lengths.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

import pyml_opt
from pyml_array import InputError, register
from pyml_array.formula import Expr, Value, equal, where
from pyml_array.parameters import whole
from pyml_bp import lumps
from pyml_bp.extending import Composite, rows_text, shapes, time_axis
from pyml_bp.lumps import Elementwise, Lump
from pyml_bp.plan.builder import Builder
from pyml_bp.plan.operations import BATCH, Buffer, Shape
from pyml_bp.plan.steps import FromSteps, ToSteps, Which

__all__ = ["First", "Input", "Last", "Mean", "Monitor", "Repeat", "Sum", "Switch", "Time"]

TIME = "time"  # the axis of all that names none


def axis_of(x: Lump) -> str:
    """Return the name of the axis of what must have a row for each step."""
    if shapes(x)[0][0] >= BATCH:
        raise InputError(f"{x!r} has no steps. Start from a steps.Input, or use steps.Repeat")
    return rows_text(x.shape[0])


def moved(
    plan: Builder, kind: type, value: Expr, shapes: tuple[Shape, Shape], which: Which
) -> Expr:
    """Return a value of the first shape, taken to or from steps, in the second."""
    return plan.record(kind, [(value, shapes[0])], (Buffer(shapes[1]),), which)[0]


@register("rnn.steps.Input")
class Input(lumps.Input):
    """`size` numbers per step, which the caller supplies under `name`, as sequences."""

    def __init__(
        self, size: int, name: str = "x", columns: Sequence[str] | None = None, *, axis: str = TIME
    ) -> None:
        super().__init__(size, name, columns)
        self.shape = time_axis(axis), self.size


class Gathered(Lump):
    which: ClassVar[Which]

    def __init__(self, x: Lump, *, name: str | None = None) -> None:
        axis_of(x)
        super().__init__((x,), (BATCH, x.size), name)

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        return moved(plan, FromSteps, inputs[0], (self.inputs[0].shape, self.shape), self.which)

    def backward(self, plan: Builder, index: int, slope: Expr, value: Expr, *inputs: Expr) -> Expr:
        return moved(plan, ToSteps, slope, (self.shape, self.inputs[0].shape), self.which)


@register("rnn.steps.Last")
class Last(Gathered):
    """Each sequence's row at its own last step: the barrier between steps and what comes after."""

    which = "last"


@register("rnn.steps.First")
class First(Gathered):
    """Each sequence's row at its first step, which is where a reversed cell ends."""

    which = "first"


@register("rnn.steps.Sum")
class Sum(Gathered):
    """The sum over each sequence's steps."""

    which = "all"


@register("rnn.steps.Mean")
class Mean(Composite):
    """The mean over each sequence's steps."""

    def __init__(self, x: Lump, *, name: str | None = None) -> None:
        super().__init__(Sum(x) / Sum(Elementwise(lambda _: 1, Time(axis_of(x)))), name)


@register("rnn.steps.Repeat")
class Repeat(Lump):
    """A sequence's own row, such as a label or another cell's final state, at each of its steps."""

    def __init__(self, x: Lump, axis: str = TIME, *, name: str | None = None) -> None:
        if shapes(x)[0][0] != BATCH:
            raise InputError(f"{x!r} must have a row for each sequence to be repeated")
        super().__init__((x,), (time_axis(axis), x.size), name)

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        return moved(plan, ToSteps, inputs[0], (self.inputs[0].shape, self.shape), "all")

    def backward(self, plan: Builder, index: int, slope: Expr, value: Expr, *inputs: Expr) -> Expr:
        return moved(plan, FromSteps, slope, (self.shape, self.inputs[0].shape), "all")


@register("rnn.steps.Time")
class Time(Lump):
    """The number of each step, from 0. With `warp_length`, it cycles from `warp_start` on.

    In float32 it is exact up to 16,777,216.
    """

    def __init__(
        self,
        axis: str = TIME,
        *,
        warp_start: int = 0,
        warp_length: int | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__((), (time_axis(axis), 1), name)
        period = () if warp_length is None else (whole(warp_length, "warp_length", 1),)
        self._cycle = whole(warp_start, "warp_start", 0), *period

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        return plan.clock(self.shape[0], "time", *self._cycle)


@register("rnn.steps.Switch")
class Switch(Composite):
    """Another lump at different steps: `variants[t]` at step t, until they run out.

    Then those from `warp_start` on repeat in a cycle; by default just the last one. All variants
    are computed at every step, and for training must be finite at every step.
    """

    def __init__(
        self, variants: Sequence[Lump], warp_start: int | None = None, *, name: str | None = None
    ) -> None:
        if not isinstance(variants, list | tuple) or not variants:
            raise InputError("variants must be a list of lumps")
        last, lowest = (
            len(variants) - 1,
            min(range(len(variants)), key=shapes(*variants).__getitem__),
        )
        start = last if warp_start is None else whole(warp_start, "warp_start", 0, last)
        turn = Time(axis_of(variants[lowest]), warp_start=start, warp_length=len(variants) - start)
        super().__init__(Elementwise(_chosen, turn, *variants), name)


def _chosen(turn: Value, first: Value, *others: Value) -> Value:
    for number, other in enumerate(others, 1):
        first = where(equal(turn, number), other, first)
    return first


class Monitor:
    """A monitor with a counter for each step of time, where `pyml.Monitor` has one for all.

    Args:
        new_counter: Makes a counter, as `counters.Accuracy` does.
        measurers: As for `pyml.Monitor`. Each must give a row for each step.

    Attributes:
        counters: By the number of the step.
    """

    def __init__(self, new_counter: Callable[[], Any], *measurers: Any, axis: str = TIME) -> None:
        if not callable(new_counter):
            raise InputError("a step monitor takes a kind of counter, such as counters.Mean")
        self._rows = pyml_opt.Monitor(new_counter(), *measurers)
        self.measurers, self._axis = measurers, axis
        self._new_counter, self.counters = new_counter, dict[int, Any]()

    def __call__(self, batch: Mapping[Any, Any]) -> None:
        if ("steps", self._axis) not in batch:
            raise InputError(f"there are no steps on an axis {self._axis!r} to monitor")
        times, values = batch["steps", self._axis], self._rows.measured(batch)
        if any(len(each) != len(times) for each in values):
            raise InputError("a step monitor needs a row per step, but got one per sequence")
        by_time = np.argsort(times, kind="stable")
        for time, rows in enumerate(np.split(by_time, np.cumsum(np.bincount(times))[:-1])):
            if time not in self.counters:
                self.counters[time] = self._new_counter()
            self.counters[time].add(*(each[rows] for each in values))
