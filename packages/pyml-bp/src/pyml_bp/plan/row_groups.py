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
from pyml_bp.plan.operations import BATCH, FIRST_ROW, PASS_ROWS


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
        self.size, self.number = plan.constant(size), as_expr(to_real(ROW) if count > 1 else 0.0)
        self.rows = minimum(maximum(to_real(PASS_ROWS) - self.number * self.size, 0), self.size)
        own_group = floor(to_real(FIRST_ROW + ROW) / self.size)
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
