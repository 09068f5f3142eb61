"""The update rules."""

from dataclasses import dataclass

from pyml_array.formula import Value, power, sqrt
from pyml_array.parameters import flag, real
from pyml_opt._optimizer import Optimizer


@dataclass(frozen=True)
class SGD(Optimizer):
    """Gradient descent with momentum, which may be Nesterov's.

    >>> import numpy as np
    >>> from pyml_opt import OptimizerState
    >>> weights = np.array([1.0, 2.0])
    >>> SGD(learning_rate=0.25).update(weights, 2 * weights, OptimizerState())
    >>> weights
    array([0.5, 1. ])
    """

    slots = ("velocity",)
    learning_rate: float = 0.01
    momentum: float = 0.0
    nesterov: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        real(self.momentum, "momentum", 0, 1, "[]")
        flag(self.nesterov, "nesterov")

    def rule(self, weight: Value, gradient: Value, step: Value, *slots: Value) -> tuple[Value, ...]:
        (velocity,) = slots
        velocity = self.momentum * velocity + gradient
        direction = self.momentum * velocity + gradient if self.nesterov else velocity
        return weight - self.learning_rate * direction, velocity


@dataclass(frozen=True)
class Adam(Optimizer):
    """Adam: steps along the gradient's running mean, divided by its running magnitude."""

    slots = ("mean", "square")
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8

    def __post_init__(self) -> None:
        super().__post_init__()
        real(self.beta_1, "beta_1", 0, 1)
        real(self.beta_2, "beta_2", 0, 1)
        real(self.epsilon, "epsilon", 0, ends="()")

    def rule(self, weight: Value, gradient: Value, step: Value, *slots: Value) -> tuple[Value, ...]:
        mean, square = slots
        mean = self.beta_1 * mean + (1 - self.beta_1) * gradient
        square = self.beta_2 * square + (1 - self.beta_2) * gradient * gradient
        # The bias corrections are grouped so that each weight costs one root and one division.
        root = sqrt(1 - power(self.beta_2, step))
        rate = self.learning_rate * root / (1 - power(self.beta_1, step))
        return weight - rate * mean / (sqrt(square) + self.epsilon * root), mean, square
