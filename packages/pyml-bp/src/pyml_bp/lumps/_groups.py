"""Lumps that work on groups of `group_size` neighbouring columns. By default a row is one group."""

import math
from typing import ClassVar, Literal

from pyml_array import InputError
from pyml_array.formula import Expr, as_expr, log
from pyml_array.parameters import real, whole
from pyml_bp.lumps._base import MAX_NUMBERED, Lump, shapes
from pyml_bp.plan.builder import Builder


class Grouped(Lump):
    """Attributes: `wide`, the shape of the first input, and `narrow`, with a column per group."""

    is_narrow: ClassVar[bool] = False

    def __init__(self, x: Lump, group_size: int | None = None, *, name: str | None = None) -> None:
        rows, size = self.wide = shapes(x)[0]
        given = size if group_size is None else group_size
        self.group_size = whole(given, "group_size", 1, MAX_NUMBERED)
        if size % self.group_size:
            raise InputError(f"{x!r} can't be cut into groups of {self.group_size}")
        self.narrow = rows, size // self.group_size
        super().__init__((x,), self.narrow if self.is_narrow else self.wide, name)

    def _stretched(self, plan: Builder, value: Expr, places: Expr | None = None) -> Expr:
        return plan.stretched(value, self.narrow, self.group_size, places)

    def _group_sums(self, plan: Builder, value: Expr) -> Expr:
        """Return, for each column, the sum of its group."""
        return self._stretched(plan, plan.group_sums(value, self.wide, self.group_size))


class Sum(Grouped):
    """The sum of each row, or of each `group_size` neighbouring columns."""

    is_narrow = True

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        return plan.group_sums(inputs[0], self.wide, self.group_size)

    def backward(self, plan: Builder, index: int, slope: Expr, value: Expr, *inputs: Expr) -> Expr:
        return self._stretched(plan, slope)


class Max(Grouped):
    """The largest of each `group_size` neighbouring columns: maxout."""

    is_narrow = True
    how: ClassVar[Literal["max", "min"]] = "max"

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        return plan.extremes(inputs[0], self.wide, self.group_size, self.how)[0]

    def backward(self, plan: Builder, index: int, slope: Expr, value: Expr, *inputs: Expr) -> Expr:
        _, places = plan.extremes(inputs[0], self.wide, self.group_size, self.how)
        return self._stretched(plan, slope, places)


class Min(Max):
    """The least of each `group_size` neighbouring columns."""

    how = "min"


class MaxChannel(Grouped):
    """Zeroes all but the largest of each `group_size` neighbouring columns: winner takes all."""

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        return self._stretched(plan, *plan.extremes(inputs[0], self.wide, self.group_size, "max"))

    def backward(self, plan: Builder, index: int, slope: Expr, value: Expr, *inputs: Expr) -> Expr:
        _, places = plan.extremes(inputs[0], self.wide, self.group_size, "max")
        return slope * self._stretched(plan, as_expr(1.0), places)


class Normalized(Grouped):
    """Scales each row, or each `group_size` neighbouring columns, to sum to `scale`."""

    def __init__(
        self, x: Lump, group_size: int | None = None, *, scale: float = 1.0, name: str | None = None
    ) -> None:
        super().__init__(x, group_size, name=name)
        self.scale = real(scale, "scale", -math.inf, ends="()")

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        return inputs[0] / self._sums(plan, inputs[0]) * plan.constant(self.scale)

    def backward(self, plan: Builder, index: int, slope: Expr, value: Expr, *inputs: Expr) -> Expr:
        scaled = slope * plan.constant(self.scale) - self._group_sums(plan, slope * value)
        return scaled / self._sums(plan, inputs[0])

    def _sums(self, plan: Builder, x: Expr) -> Expr:
        return plan.once(self, lambda: self._group_sums(plan, x))


class Softmax(Grouped):
    """The exponentials of each row, or each `group_size` neighbouring columns, over their sum."""

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        return plan.softmax(inputs[0], self.wide, self.group_size)[0]

    def backward(self, plan: Builder, index: int, slope: Expr, value: Expr, *inputs: Expr) -> Expr:
        return value * (slope - self._group_sums(plan, value * slope))


class LogSoftmax(Grouped):
    """The logarithm of `Softmax`, which stays exact where that rounds to 0."""

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        _, sums, peaks = plan.softmax(inputs[0], self.wide, self.group_size)
        (logs,) = plan.kept([log(sums)], self.narrow)
        return inputs[0] - self._stretched(plan, peaks) - self._stretched(plan, logs)

    def backward(self, plan: Builder, index: int, slope: Expr, value: Expr, *inputs: Expr) -> Expr:
        probabilities = plan.softmax(inputs[0], self.wide, self.group_size)[0]
        return slope - probabilities * self._group_sums(plan, slope)
