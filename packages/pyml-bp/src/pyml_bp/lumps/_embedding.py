"""Rows of a table, chosen by number."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from pyml_array import InputError
from pyml_array.formula import Expr, as_expr
from pyml_array.parameters import whole
from pyml_bp.lumps._base import MAX_NUMBERED, MAX_SIZE, Domain, Initializer, Lump, owned, shapes
from pyml_bp.plan.builder import Builder
from pyml_bp.plan.operations import Shape


def _of_unit_length(rng: np.random.Generator, shape: Shape) -> Any:
    return rng.standard_normal(shape, np.float32) * shape[1] ** -0.5


class Embedding(Lump):
    """For each number in `indices`, that row of a table, side by side. -1 gives zeros.

    Args:
        indices: An `Input`, or some of its columns.
        rows: The length of the table. A given table implies it.
        size: And its width.
        table: The `Weight` to use in place of a new one.
        initial: How a new one starts, as in `Weight`. By default rows are about 1 long.

    Attributes:
        table: Named "NAME.table".
    """

    def __init__(
        self,
        indices: Lump,
        rows: int | None = None,
        size: int | None = None,
        *,
        table: Lump | None = None,
        initial: Initializer = None,
        name: str | None = None,
    ) -> None:
        if shapes(indices)[0][0] > 0:
            raise InputError(f"the indices must have a row per instance, got {indices!r}")
        if table is not None:
            rows, size = rows or shapes(table)[0][0], size or table.size
        shape = whole(rows, "rows", 1, MAX_NUMBERED), whole(size, "size", 1, MAX_SIZE)
        start = _of_unit_length if initial is None else initial
        self.table = owned(table, shape, name, "table", initial=start)
        width = whole(indices.size * shape[1], "the size of all the rows", 1, MAX_SIZE)
        super().__init__((self.table, indices), (indices.shape[0], width), name)

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        return plan.lookup(*zip(inputs, shapes(*self.inputs), strict=True))

    def backward(
        self, plan: Builder, index: int, slope: Expr, value: Expr, *inputs: Expr
    ) -> Expr | None:
        numbers = inputs[1], self.inputs[1].shape
        return None if index else plan.scatter((slope, self.shape), numbers, self.table.shape)

    def uses(self, plan: Builder, index: int, *inputs: Expr) -> Expr:
        shape = self.inputs[1].shape
        return plan.scatter((as_expr(1.0), shape), (inputs[1], shape), (self.table.shape[0], 1))

    def units(self) -> Mapping[Lump, tuple[Hashable, int]]:
        return {self.table: (self, -1)}

    def domain(self) -> Domain:
        return Domain(self.inputs[1], -1, self.table.shape[0] - 1, whole=True)

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"table": self.table, "initial": None}
