"""Sums over groups of consecutive rows of a pass, whichever stripes they lie in."""

import math

from pyml_array.formula import (
    COLUMN,
    ROW,
    Expr,
    as_expr,
    equal,
    floor,
    maximum,
    minimum,
    to_real,
    where,
)
from pyml_bp.plan.builder import Builder
from pyml_bp.plan.operations import BATCH, FIRST_ROW, PASS_ROWS, Buffer, Shape
from pyml_bp.plan.steps import StepSums


class RowGroups:
    """Groups of `size` rows, of which the last may be shorter. None makes the pass one group.

    Attributes:
        shape: That of a value with a row per group.
        number: Each group's number.
        rows: Each group's number of rows.
    """

    def __init__(self, plan: Builder, size: int | None, columns: int) -> None:
        size = max(2, min(size or plan.capacity, plan.capacity))
        count = math.ceil(plan.capacity / size)
        self._plan, self._wide, self.shape = plan, (BATCH, columns), (count, columns)
        self._size, self.number = plan.constant(size), as_expr(to_real(ROW) if count > 1 else 0.0)
        self.rows = minimum(maximum(to_real(PASS_ROWS) - self.number * self._size, 0), self._size)
        own_group = floor(to_real(FIRST_ROW + ROW) / self._size)
        member = where(equal(own_group, to_real(COLUMN)), 1, 0) if count > 1 else 1.0
        self._members = as_expr(member), (BATCH, count)

    def stripe_sums(self, value: Expr) -> Expr:
        """Return each group's sum over the rows of this stripe."""
        return self._plan.product(self._members, (value, self._wide), (True, False))

    def means(self, stripe_sums: Expr) -> Expr:
        """Return each group's mean over all stripes."""
        share: Expr = 1 / maximum(self.rows, 1)
        return self._plan.over_stripes(stripe_sums, self.shape) * share

    def for_each_row(self, *values: Expr) -> list[Expr]:
        """Return, for each row, its group's values."""
        kept = self._plan.kept(values, self.shape)
        if self.shape[0] == 1:
            return kept
        return [self._plan.product(self._members, (each, self.shape)) for each in kept]

    def summed(self, value: Expr) -> Expr:
        """Return the sum over the groups."""
        return self._plan.sum_to(value, self.shape, (1, self.shape[1]))

    def full(self) -> Expr:
        """Return how many groups have two rows or more. They are the first ones."""
        return as_expr(floor((to_real(PASS_ROWS) - 2) / self._size) + 1)


class _StepGroups(RowGroups):
    """A group is all lanes at one step. Each of its rows holds the group's value."""

    def __init__(self, plan: Builder, shape: Shape) -> None:
        self._plan, self.shape = plan, shape
        self.number, self.rows = plan.clock(shape[0], "step"), plan.clock(shape[0], "lanes")

    def stripe_sums(self, value: Expr) -> Expr:
        return self._plan.record(StepSums, [(value, self.shape)], (Buffer(self.shape),))[0]

    def means(self, stripe_sums: Expr) -> Expr:
        return as_expr(stripe_sums / self.rows)

    def for_each_row(self, *values: Expr) -> list[Expr]:
        return self._plan.kept(values, self.shape)

    def summed(self, value: Expr) -> Expr:
        return super().summed(value / self.rows)

    def full(self) -> Expr:
        shares = where(self.rows > 1, 1 / self.rows, 0)
        return as_expr(floor(self._plan.sum_to(shares, (self.shape[0], 1), (1, 1)) + 0.5))


def row_groups(plan: Builder, shape: Shape, size: int | None) -> RowGroups:
    """Return the groups that a value of this shape is normalised in."""
    return RowGroups(plan, size, shape[1]) if shape[0] == BATCH else _StepGroups(plan, shape)
