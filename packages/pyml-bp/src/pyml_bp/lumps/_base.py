"""The lump itself, the two that a graph starts from, and the two behind its operators."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.formula import Expr, Value, as_expr, gradients, leaf, substitute
from pyml_array.parameters import real, whole
from pyml_bp.plan.builder import Builder
from pyml_bp.plan.operations import BATCH, Shape

MAX_SIZE = 2**30  # positions are 32-bit inside formulas
Initializer: TypeAlias = Callable[[np.random.Generator, Shape], NDArray[Any]]


def _operator(formula: Callable[..., Value], swap: bool = False) -> Callable[..., Lump]:
    def method(self: Lump, other: Lump | float) -> Lump:
        operand = other if isinstance(other, Lump) else _Constant(other)
        return Elementwise(formula, *((operand, self) if swap else (self, operand)))

    return method


class Lump:
    """A node of a network's graph. A subclass says how it is lowered to a plan.

    Attributes:
        inputs: The lumps that it is computed from.
        shape: Rows and columns. The rows are -1 where there is one per instance.
        name: Its name, if it was given one.
    """

    __array_ufunc__ = None  # NumPy's scalars defer to our operators

    def __init__(self, inputs: Iterable[Lump], shape: Shape, name: str | None = None) -> None:
        self.inputs, self.shape, self.name = tuple(inputs), shape, name

    @property
    def size(self) -> int:
        """The number of values per instance."""
        return self.shape[1]

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        """Return the lump's value."""
        raise NotImplementedError

    def backward(self, plan: Builder, index: int, slope: Expr, value: Expr, *inputs: Expr) -> Expr:
        """Return the cost's derivative by input `index`, given `slope`, that by this lump."""
        raise NotImplementedError

    __add__, __radd__ = _operator(operator.add), _operator(operator.add, swap=True)
    __sub__, __rsub__ = _operator(operator.sub), _operator(operator.sub, swap=True)
    __mul__, __rmul__ = _operator(operator.mul), _operator(operator.mul, swap=True)

    def __matmul__(self, other: Lump) -> Lump:
        return MatMul(self, other)

    def __repr__(self) -> str:
        rows = "batch" if self.shape[0] == BATCH else self.shape[0]
        name = "" if self.name is None else f" {self.name!r}"
        return f"{type(self).__name__}{name} ({rows}, {self.size})"


def shapes(*lumps: Lump) -> list[Shape]:
    """Return the shapes of what must be lumps."""
    for lump in lumps:
        if not isinstance(lump, Lump):
            raise InputError(f"expected a lump, such as an Input, got a {type(lump).__name__}")
    return [lump.shape for lump in lumps]


def ancestry(roots: Iterable[Lump]) -> list[Lump]:
    """Return `roots` and all that they are computed from, inputs first."""
    order: dict[Lump, None] = {}
    stack = [(root, False) for root in roots][::-1]
    while stack:
        lump, expanded = stack.pop()
        if expanded:
            order[lump] = None
        elif lump not in order:
            stack += [(lump, True), *((each, False) for each in reversed(lump.inputs))]
    return list(order)


class Input(Lump):
    """`size` numbers per instance, which the caller supplies under `name`."""

    name: str

    def __init__(self, size: int, name: str = "x") -> None:
        super().__init__((), (BATCH, whole(size, "size", 1, MAX_SIZE)), name)

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        return plan.feed(self.name, self.size)


def glorot_uniform(rng: np.random.Generator, shape: Shape) -> NDArray[Any]:
    """Draw weights that keep the variance of activations and gradients about level."""
    bound = math.sqrt(6 / sum(shape))
    return rng.uniform(-bound, bound, shape)


class Weight(Lump):
    """A matrix that training changes.

    Args:
        rows: 1 for a bias or any other row that all instances share.
        columns: The number of columns.
        initial: A number, an array of this shape, or a function of a NumPy generator and the shape.
        penalised: Whether the L2 penalty applies.
        name: Its key in `Network.weights`.
    """

    def __init__(
        self,
        rows: int,
        columns: int,
        *,
        initial: Initializer | NDArray[Any] | float = glorot_uniform,
        penalised: bool = True,
        name: str | None = None,
    ) -> None:
        shape = whole(rows, "rows", 1, MAX_SIZE), whole(columns, "columns", 1, MAX_SIZE)
        super().__init__((), shape, name)
        self.initial, self.penalised = initial, penalised


class _Constant(Lump):
    def __init__(self, number: float) -> None:
        super().__init__((), (1, 1))
        self.number = real(number, "what is combined with a lump", -math.inf, ends="()")

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        return plan.constant(self.number)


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
        self.formula = formula
        if as_expr(formula(*map(leaf, range(len(inputs))))).kind != "real":
            raise InputError("a formula must give a number: write where(condition, 1, 0)")

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        return as_expr(self.formula(*inputs))

    def backward(self, plan: Builder, index: int, slope: Expr, value: Expr, *inputs: Expr) -> Expr:
        # Differentiating by stand-ins keeps apart inputs that are equal or depend on each other.
        *stand_ins, seed = map(leaf, range(len(inputs) + 1))
        derivative = gradients(as_expr(self.formula(*stand_ins)), seed, [stand_ins[index]])
        actual = dict(zip((*stand_ins, seed), (*inputs, slope), strict=True))
        return plan.sum_to(substitute(derivative, actual)[0], self.shape, self.inputs[index].shape)


class MatMul(Lump):
    """The matrix product `left @ right`, where `right` is a weight or is computed from weights."""

    def __init__(self, left: Lump, right: Lump, *, name: str | None = None) -> None:
        (rows, inner), (depth, columns) = shapes(left, right)
        if inner != depth:
            raise InputError(f"can't multiply {left!r} by {right!r}: that needs {inner} rows")
        super().__init__((left, right), (rows, columns), name)

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        left, right = zip(inputs, shapes(*self.inputs), strict=True)
        return plan.product(left, right)

    def backward(self, plan: Builder, index: int, slope: Expr, value: Expr, *inputs: Expr) -> Expr:
        left, right = zip(inputs, shapes(*self.inputs), strict=True)
        if index == 0:
            return plan.product((slope, self.shape), right, (False, True))
        return plan.product(left, (slope, self.shape), (True, False))
