"""Lumps that reshape the values of one other lump."""

from collections.abc import Callable
from typing import ClassVar

from pyml_array.formula import Expr, Value, as_expr, maximum, sigmoid, tanh, where
from pyml_array.parameters import real
from pyml_bp.lumps._base import Elementwise, Lump, shapes
from pyml_bp.plan.builder import Builder


def relu(x: Value) -> Value:
    return maximum(x, 0)


class _Activation(Elementwise):
    function: ClassVar[Callable[..., Value]]

    def __init__(self, x: Lump, *, name: str | None = None) -> None:
        super().__init__(type(self).function, x, name=name)


class ReLU(_Activation):
    """max(x, 0)."""

    function = relu


class Sigmoid(_Activation):
    """1 / (1 + exp(-x))."""

    function = sigmoid


class Tanh(_Activation):
    """The hyperbolic tangent."""

    function = tanh


class Softmax(Lump):
    """Each row's exponentials, divided by their sum."""

    def __init__(self, x: Lump, *, name: str | None = None) -> None:
        super().__init__((x,), shapes(x)[0], name)

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        return plan.softmax(inputs[0], self.shape)

    def backward(self, plan: Builder, index: int, slope: Expr, value: Expr, *inputs: Expr) -> Expr:
        return value * (slope - plan.sum_to(value * slope, self.shape, (self.shape[0], 1)))


class Dropout(Lump):
    """While training, zeroes each value with probability `rate` and scales up the others."""

    def __init__(self, x: Lump, rate: float = 0.5, *, name: str | None = None) -> None:
        super().__init__((x,), shapes(x)[0], name)
        self.rate = real(rate, "the dropout rate", 0, 1)

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        return self._masked(plan, inputs[0])

    def backward(self, plan: Builder, index: int, slope: Expr, value: Expr, *inputs: Expr) -> Expr:
        return self._masked(plan, slope)

    def _masked(self, plan: Builder, x: Expr) -> Expr:
        if not plan.training or not self.rate:
            return x
        rate = plan.constant(self.rate)
        return as_expr(where(plan.random(self, self.shape) < rate, 0, x * (1 / (1 - rate))))
