"""Activation functions, and the variance of the weights that suits each."""

import math
from collections.abc import Callable
from typing import ClassVar

from pyml_array.formula import (
    Value,
    exp,
    maximum,
    minimum,
    sigmoid,
    sin,
    softplus,
    sqrt,
    tanh,
    where,
)
from pyml_array.parameters import real
from pyml_bp.lumps._arithmetic import Elementwise, Unary
from pyml_bp.lumps._base import Lump

SELU_SCALE, SELU_ALPHA = 1.0507009873554805, 1.6732632423543772


def glorot(fan_in: int, fan_out: int) -> float:
    return 2 / (fan_in + fan_out)


def he(fan_in: int, fan_out: int) -> float:
    return 2 / fan_in


def lecun(fan_in: int, fan_out: int) -> float:
    return 1 / fan_in


class Activation(Unary):
    variance: ClassVar[Callable[[int, int], float]]


def _elu(x: Value, alpha: float) -> Value:
    # The branch that is not taken must not overflow, or its derivative would be 0 times infinity.
    return where(x > 0, x, alpha * (exp(minimum(x, 1)) - 1))


class BentIdentity(Activation):
    """(√(x² + 1) - 1) / 2 + x."""

    function, variance = lambda x: (sqrt(x * x + 1) - 1) * 0.5 + x, he


class ElliotSig(Activation):
    """x / (1 + |x|)."""

    function, variance = lambda x: x / (1 + abs(x)), glorot


class ELU(Activation):
    """x, or exp(x) - 1 below 0."""

    function, variance = lambda x: _elu(x, 1.0), lecun


class GELU(Activation):
    """x (1 + tanh(√(2/π) (x + 0.044715 x³))) / 2."""

    variance = he

    @staticmethod
    def function(x: Value) -> Value:
        return x * sigmoid(math.sqrt(8 / math.pi) * x * (1 + 0.044715 * x * x))


class HardLim(Activation):
    """1 from 0 up, and 0 below. It passes no gradient."""

    function, variance = lambda x: where(x >= 0, 1, 0), glorot


class LeakyReLU(Activation):
    """x, or `slope` times x below 0."""

    function, variance = lambda x, slope=0.01: where(x > 0, x, slope * x), he

    def __init__(self, x: Lump, slope: float = 0.01, *, name: str | None = None) -> None:
        slope = real(slope, "slope", 0)
        Elementwise.__init__(self, lambda x: LeakyReLU.function(x, slope), x, name=name)


class Linear(Activation):
    """x itself."""

    function, variance = lambda x: x, glorot


class RadBas(Activation):
    """exp(-x²)."""

    function, variance = lambda x: exp(-x * x), glorot


class ReLU(Activation):
    """max(x, 0)."""

    function, variance = lambda x: maximum(x, 0), he


class ScaledTanh(Activation):
    """1.7159 tanh(2x / 3), which keeps a variance near 1."""

    function, variance = lambda x: 1.7159 * tanh(x * (2 / 3)), glorot


class SELU(Activation):
    """The self-normalising unit: 1.0507 times x, or times 1.6733 (exp(x) - 1) below 0."""

    function, variance = lambda x: SELU_SCALE * _elu(x, SELU_ALPHA), lecun


class Sigmoid(Activation):
    """1 / (1 + exp(-x))."""

    function, variance = sigmoid, glorot


class Sine(Activation):
    """sin(x)."""

    function, variance = sin, glorot


class Softplus(Activation):
    """log(1 + exp(x)), without overflow."""

    function, variance = softplus, he


class Tanh(Activation):
    """The hyperbolic tangent."""

    function, variance = tanh, glorot
