"""Putting columns side by side, taking some, and repeating them."""

import itertools
from typing import Any

import numpy as np

from pyml_array import InputError
from pyml_array.checks import as_array
from pyml_array.formula import Expr
from pyml_array.parameters import whole
from pyml_bp.lumps._base import MAX_NUMBERED, MAX_SIZE, Composite, Constant, Domain, Lump, shapes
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


class Ref(Lump):
    """The columns of `x` that `indices` number, in each row. -1 gives 0.

    Args:
        indices: A list for all rows, or an `Input` or some of its columns.
    """

    keeps_scale = True

    def __init__(self, x: Lump, indices: Any, *, name: str | None = None) -> None:
        if not isinstance(indices, Lump) and as_array(indices, "indices").dtype == bool:
            raise InputError("the indices must be column numbers, not a mask")
        numbers = indices if isinstance(indices, Lump) else Constant(indices)
        (rows, size), (height, count) = shapes(x, numbers)
        whole(size, f"the size of {x!r}", 1, MAX_NUMBERED)
        if 1 not in (rows, height) and rows != height:
            raise InputError(f"{numbers!r} must have a row for each of {x!r}, or one for all")
        if isinstance(numbers, Constant) and not np.isin(numbers.values, range(-1, size)).all():
            raise InputError(f"the indices must be whole numbers from -1 to {size - 1}")
        super().__init__((x, numbers), (rows if height == 1 else height, count), name)

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        wide = self.shape[0], self.inputs[0].size
        return plan.picked((inputs[0], wide), (inputs[1], self.shape))

    def backward(
        self, plan: Builder, index: int, slope: Expr, value: Expr, *inputs: Expr
    ) -> Expr | None:
        if index:
            return None
        x = self.inputs[0]
        sums = plan.picked((slope, self.shape), (inputs[1], self.shape), x.size)
        return plan.sum_to(sums, (self.shape[0], x.size), x.shape)

    def domain(self) -> Domain | None:
        x, numbers = self.inputs
        return None if isinstance(numbers, Constant) else Domain(numbers, -1, x.size - 1, True)


def _repeated_columns(x: Lump, times: int) -> Any:
    """Return the column numbers of `x`, once in each of `times` rows."""
    size = shapes(x)[0][1]
    return np.tile(np.arange(size), (whole(times, "times", 1, MAX_NUMBERED // size), 1))


class Rep(Composite):
    """All columns `times` over: a b becomes a b a b."""

    keeps_scale = True

    def __init__(self, x: Lump, times: int, *, name: str | None = None) -> None:
        super().__init__(Ref(x, _repeated_columns(x, times).ravel()), name)


class Stretch(Composite):
    """Each column `times` over: a b becomes a a b b."""

    keeps_scale = True

    def __init__(self, x: Lump, times: int, *, name: str | None = None) -> None:
        super().__init__(Ref(x, _repeated_columns(x, times).T.ravel()), name)
