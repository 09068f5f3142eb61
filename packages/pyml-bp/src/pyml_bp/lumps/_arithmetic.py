"""Element-wise formulas and matrix products."""

import functools
import operator
from collections.abc import Callable, Hashable, Mapping
from typing import Any, ClassVar

from pyml_array import InputError
from pyml_array.formula import Expr, Formula, Value, exp, gradients, leaf, substitute
from pyml_array.parameters import flag
from pyml_bp.lumps._base import Lump, shapes
from pyml_bp.plan.builder import Builder


class Elementwise(Lump):
    """A formula applied to each element. Its derivative is worked out, and neighbours are fused.

    An input with one row or one column is repeated to fit the others.
    """

    def __init__(self, formula: Callable[..., Value], *inputs: Lump, name: str | None = None):
        sizes = [set(axis) - {1} for axis in zip(*shapes(*inputs), strict=True)]
        if not sizes or any(len(axis) > 1 for axis in sizes):
            raise InputError(f"can't combine {' with '.join(map(repr, inputs))} element by element")
        rows, columns = (axis.pop() if axis else 1 for axis in sizes)
        super().__init__(inputs, (rows, columns), name)
        self.formula = Formula(formula, len(inputs))

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        return self.formula(*inputs)

    def backward(self, plan: Builder, index: int, slope: Expr, value: Expr, *inputs: Expr) -> Expr:
        # Differentiating by stand-ins keeps apart inputs that are equal or depend on each other.
        *stand_ins, seed = map(leaf, range(len(inputs) + 1))
        derivative = gradients(self.formula(*stand_ins), seed, [stand_ins[index]])
        actual = dict(zip((*stand_ins, seed), (*inputs, slope), strict=True))
        return plan.sum_to(substitute(derivative, actual)[0], self.shape, self.inputs[index].shape)

    def arguments(self) -> dict[str, Any]:
        given = super().arguments()
        return given | {"formula": self.formula} if "formula" in given else given


class Unary(Elementwise):
    function: ClassVar[Callable[..., Value]]

    def __init__(self, x: Lump, *, name: str | None = None) -> None:
        super().__init__(type(self).function, x, name=name)


class Abs(Unary):
    """|x|."""

    function = abs


class Exp(Unary):
    """e to the power of x."""

    function = exp


class _Folded(Elementwise):
    operation: ClassVar[Callable[..., Value]]

    def __init__(self, *inputs: Lump, name: str | None = None) -> None:
        super().__init__(
            lambda *all_: functools.reduce(type(self).operation, all_), *inputs, name=name
        )


class Add(_Folded):
    """The sum of any number of lumps."""

    keeps_scale = True
    operation = operator.add


class Subtract(_Folded):
    """The first lump minus the others."""

    operation = operator.sub


class Multiply(_Folded):
    """The product of any number of lumps, element by element."""

    operation = operator.mul


class Divide(_Folded):
    """The first lump over the others."""

    operation = operator.truediv


class MatMul(Lump):
    """The matrix product `x @ right`, or `x @ right.T`. `right` depends on no `Input`."""

    keeps_scale = True

    def __init__(
        self, x: Lump, right: Lump, *, transposed: bool = False, name: str | None = None
    ) -> None:
        (rows, inner), shape = shapes(x, right)
        self.transposed = flag(transposed, "transposed")
        depth, columns = shape[::-1] if self.transposed else shape
        if inner != depth or columns < 0:
            what = "columns, and no row per instance" if self.transposed else "rows"
            raise InputError(f"can't multiply {x!r} by {right!r}: that needs {inner} {what}")
        super().__init__((x, right), (rows, columns), name)

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        left, right = zip(inputs, shapes(*self.inputs), strict=True)
        return plan.product(left, right, (False, self.transposed))

    def backward(self, plan: Builder, index: int, slope: Expr, value: Expr, *inputs: Expr) -> Expr:
        left, right = zip(inputs, shapes(*self.inputs), strict=True)
        if index == 0:
            return plan.product((slope, self.shape), right, (False, not self.transposed))
        factors = left, (slope, self.shape)
        return plan.product(factors[self.transposed], factors[not self.transposed], (True, False))

    def uses(self, plan: Builder, index: int, *inputs: Expr) -> Expr | None:
        return plan.stored_counts(inputs[0]) if index == 1 and not self.transposed else None

    def units(self) -> Mapping[Lump, tuple[Hashable, int]]:
        return {self.inputs[1]: (self, -self.transposed)}
