"""A lump's value at another step."""

from typing import Any, Self

from pyml_array import InputError, register
from pyml_array.formula import Expr, leaf, where
from pyml_array.parameters import whole
from pyml_bp.extending import MAX_SIZE, shapes, time_axis
from pyml_bp.lumps import Constant, Lump
from pyml_bp.plan.builder import Builder
from pyml_bp.plan.operations import BATCH, Buffer
from pyml_bp.plan.steps import Carry, FromSteps, Shift
from pyml_rnn.steps import TIME, axis_of, moved

MAX_LAG = 2**16


@register("rnn.Lag")
class Lag(Lump):
    """What `lag` returns."""

    def __init__(
        self, size: int, steps: int, initial: Any, axis: str, *, name: str | None = None
    ) -> None:
        if not whole(steps, "the lag", -MAX_LAG, MAX_LAG):
            raise InputError("a lag of 0 steps would make a lump depend on itself")
        starts = (
            [] if initial is None else [initial if isinstance(initial, Lump) else Constant(initial)]
        )
        super().__init__(starts, (time_axis(axis), whole(size, "size", 1, MAX_SIZE)), name)
        self.steps = int(steps)
        for start in starts:
            if start.shape not in ((BATCH, size), (1, size), (1, 1)):
                raise InputError(
                    f"{self!r} can't start from {start!r}: it needs a row per sequence, or one"
                )

    def follows(self, lump: Lump) -> Self:
        """Say whose earlier values these are, and return this lag."""
        if self.later is not None:
            raise InputError(f"{self!r} already follows {self.later!r}")
        if shapes(lump) != [self.shape]:
            raise InputError(f"{self!r} can't follow {lump!r}, which has another shape")
        self.later = lump
        return self

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        return leaf(Buffer(self.shape))

    def connect(self, plan: Builder, value: Expr, later: Expr, *inputs: Expr) -> None:
        starts = [
            (x, (own.shape[0], self.size)) for x, own in zip(inputs, self.inputs, strict=True)
        ]
        carried = (Buffer((BATCH, self.steps * self.size)),) if plan.carries else ()
        plan.record(Shift, [(later, self.shape), *starts], (value.label, *carried), self.steps)
        if carried:
            plan.record(Carry, [(later, self.shape), (value, self.shape)], carried, self.steps)

    def connect_back(self, plan: Builder, returned: Expr, slope: Expr) -> None:
        plan.record(Shift, [(slope, self.shape)], (returned.label,), -self.steps)

    def backward(self, plan: Builder, index: int, slope: Expr, value: Expr, *inputs: Expr) -> Expr:
        details = ("time", self.steps, 1) if self.steps > 0 else ("left",)
        is_early = plan.clock(self.shape[0], *details) < plan.constant(abs(self.steps))
        early, start = where(is_early, leaf(plan.store(slope, self.shape)), 0), self.inputs[0].shape
        if start[0] == BATCH:
            return moved(plan, FromSteps, early, (self.shape, start), "all")
        return plan.sum_to(early, self.shape, start)


def lag(
    of: Lump | int,
    steps: int = 1,
    *,
    initial: Any = None,
    axis: str | None = None,
    name: str | None = None,
) -> Lag:
    """Return a lump's values of `steps` earlier, or of later if that is negative.

    For a lump that is made from its own lag, give its size, and name it afterwards:

    >>> from pyml_rnn import RNN, steps
    >>> before = lag(1)
    >>> total = before + steps.Input(1)
    >>> before = before.follows(total)
    >>> RNN(total).predict([[1, 2, 3]])[0].ravel()
    array([1., 3., 6.], dtype=float32)

    Args:
        of: The lump, or its size.
        steps: At most 65,536 either way.
        initial: What stands in before the sequence starts: a number, a row, a `Weight` of one row,
            or a lump with a row per sequence. By default it is zero.
        axis: The time axis, if only a size is given.
    """
    if isinstance(of, Lump):
        return Lag(of.size, steps, initial, axis or axis_of(of), name=name).follows(of)
    return Lag(of, steps, initial, axis or TIME, name=name)
