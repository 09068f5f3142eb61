"""Putting columns side by side, and taking some."""

import itertools

from pyml_array import InputError
from pyml_array.formula import Expr
from pyml_array.parameters import whole
from pyml_bp.lumps._base import MAX_SIZE, Lump, shapes
from pyml_bp.plan.builder import Builder


class Concat(Lump):
    """The columns of all `inputs`, side by side."""

    def __init__(self, *inputs: Lump, name: str | None = None) -> None:
        heights = {rows for rows, _ in shapes(*inputs)}
        if len(heights) != 1:
            raise InputError(
                f"can't put {' beside '.join(map(repr, inputs)) or 'nothing together'}"
            )
        size = whole(sum(lump.size for lump in inputs), "the joined size", 1, MAX_SIZE)
        super().__init__(inputs, (heights.pop(), size), name)

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        widths = [lump.size for lump in self.inputs]
        starts = itertools.accumulate([0, *widths])
        return plan.joined(list(zip(starts, widths, inputs, strict=False)), self.shape)

    def backward(self, plan: Builder, index: int, slope: Expr, value: Expr, *inputs: Expr) -> Expr:
        start = sum(lump.size for lump in self.inputs[:index])
        return plan.columns(slope, self.shape, start, start + self.inputs[index].size)


class Slice(Lump):
    """`x[:, start:stop]`. A bound below 0 counts from the end, and none may lie outside."""

    keeps_scale = True

    def __init__(
        self, x: Lump, start: int | None = None, stop: int | None = None, *, name: str | None = None
    ) -> None:
        ((rows, size),) = shapes(x)
        for bound in (start, stop):
            whole(0 if bound is None else bound, f"a bound of a slice of {x!r}", -size, size)
        self.start, self.stop, _ = slice(start, stop).indices(size)
        if self.start >= self.stop:
            raise InputError(f"columns {start}:{stop} of {x!r} are none at all")
        super().__init__((x,), (rows, self.stop - self.start), name)

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        return plan.columns(inputs[0], self.inputs[0].shape, self.start, self.stop)

    def backward(self, plan: Builder, index: int, slope: Expr, value: Expr, *inputs: Expr) -> Expr:
        return plan.joined([(self.start, self.size, slope)], self.inputs[0].shape)
