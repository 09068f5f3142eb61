"""The update rules."""

from dataclasses import dataclass
from typing import Annotated, Any

from pyml_array import InputError
from pyml_array.formula import Value, maximum, minimum, power, sign, sqrt, where
from pyml_opt._optimizer import Moved, Optimizer, Segment
from pyml_opt._settings import Decay, Interval, NonNegative, Positive, Share, is_on


def _average(old: Value, new: Value, decay: Value) -> Value:
    return decay * old + (1 - decay) * new


@dataclass(frozen=True)
class SGD(Optimizer):
    """Gradient descent: plain, with momentum, or with Nesterov's momentum.

    `dampening` is the share of each gradient after the first that the velocity does not get.
    """

    learning_rate: NonNegative = 0.01
    momentum: Share = 0.0
    nesterov: bool = False
    dampening: Share = 0.0

    @property
    def slots(self) -> tuple[str, ...]:
        return ("velocity",) if is_on(self.momentum) else ()

    @property
    def spares_unused(self) -> bool:
        return not any(map(is_on, (self.momentum, self.l1, self.l2, self.max_norm, self.min_norm)))

    def rule(self, weight: Value, gradient: Value, step: Value, *slots: Value) -> Moved:
        if not slots:
            return (weight - self.learning_rate * gradient,)
        push = (
            gradient * where(step > 1, 1 - self.dampening, 1) if is_on(self.dampening) else gradient
        )
        velocity = self.momentum * slots[0] + push
        direction = self.momentum * velocity + gradient if self.nesterov else velocity
        return weight - self.learning_rate * direction, velocity


@dataclass(frozen=True)
class _Moments(Optimizer):
    """Follows the gradient's running mean, divided by some running measure of its size."""

    beta_1: Decay = 0.9
    beta_2: Decay = 0.999
    epsilon: Positive = 1e-8

    def _corrections(self, step: Value) -> tuple[Value, Value]:
        """Return the rate with both bias corrections, and the root of the square's correction.

        Grouped like this, each weight costs one root and one division.
        """
        root = sqrt(1 - power(self.beta_2, step))
        return self.learning_rate * root / (1 - power(self.beta_1, step)), root


@dataclass(frozen=True)
class Adam(_Moments):
    """Adam. With `amsgrad` it divides by the largest running magnitude so far.

    `beta_1_decay`, the mean-decay decay, multiplies `beta_1` after each step.
    """

    amsgrad: bool = False
    beta_1_decay: Annotated[Any, Interval(0, 1, "(]")] = None

    @property
    def slots(self) -> tuple[str, ...]:
        return ("mean", "square", "peak") if self.amsgrad else ("mean", "square")

    def rule(self, weight: Value, gradient: Value, step: Value, *slots: Value) -> Moved:
        fading = self.beta_1_decay
        beta_1 = self.beta_1 * power(fading, step - 1) if is_on(fading) else self.beta_1
        mean = _average(slots[0], gradient, beta_1)
        squares = [_average(slots[1], gradient * gradient, self.beta_2)]
        squares += [maximum(squares[0], slots[2])] if self.amsgrad else []
        rate, root = self._corrections(step)
        return weight - rate * mean / (sqrt(squares[-1]) + self.epsilon * root), mean, *squares


@dataclass(frozen=True)
class AdaBelief(_Moments):
    """Adam that divides by how far the gradient strays from its running mean."""

    slots = ("mean", "variance")

    def rule(self, weight: Value, gradient: Value, step: Value, *slots: Value) -> Moved:
        mean = _average(slots[0], gradient, self.beta_1)
        variance = _average(slots[1], (gradient - mean) ** 2, self.beta_2) + self.epsilon
        rate, root = self._corrections(step)
        return weight - rate * mean / (sqrt(variance) + self.epsilon * root), mean, variance


@dataclass(frozen=True)
class Adamax(_Moments):
    """Adam that divides by the gradient's decaying peak."""

    slots = ("mean", "peak")
    learning_rate: NonNegative = 0.002

    def rule(self, weight: Value, gradient: Value, step: Value, *slots: Value) -> Moved:
        mean = _average(slots[0], gradient, self.beta_1)
        peak = maximum(abs(gradient) + self.epsilon, self.beta_2 * slots[1])
        rate = self.learning_rate / (1 - power(self.beta_1, step))
        return weight - rate * mean / peak, mean, peak


@dataclass(frozen=True)
class Padam(_Moments):
    """Partly adaptive AMSGrad: `exponent` leads from momentum, at 0, to AMSGrad, at 0.5."""

    slots = ("mean", "square", "peak")
    learning_rate: NonNegative = 0.01
    exponent: Annotated[Any, Interval(0, 0.5, "[]")] = 0.125

    def rule(self, weight: Value, gradient: Value, step: Value, *slots: Value) -> Moved:
        mean = _average(slots[0], gradient, self.beta_1)
        square = _average(slots[1], gradient * gradient, self.beta_2)
        peak, (rate, _) = maximum(square, slots[2]), self._corrections(step)
        return weight - rate * mean * power(peak + self.epsilon, -self.exponent), mean, square, peak


@dataclass(frozen=True)
class Adagrad(Optimizer):
    """Divides by the root of the sum of all squared gradients so far."""

    slots = ("squares",)
    learning_rate: NonNegative = 0.01
    epsilon: Positive = 1e-10

    def rule(self, weight: Value, gradient: Value, step: Value, *slots: Value) -> Moved:
        squares = slots[0] + gradient * gradient
        return weight - self.learning_rate * gradient / (sqrt(squares) + self.epsilon), squares


@dataclass(frozen=True)
class Adadelta(Optimizer):
    """Scales the gradient by the running size of the steps over that of the gradients."""

    slots = ("square", "moves")
    learning_rate: NonNegative = 1.0
    decay: Decay = 0.95
    epsilon: Positive = 1e-6

    def rule(self, weight: Value, gradient: Value, step: Value, *slots: Value) -> Moved:
        square = _average(slots[0], gradient * gradient, self.decay)
        move = gradient * sqrt((slots[1] + self.epsilon) / (square + self.epsilon))
        return weight - self.learning_rate * move, square, _average(slots[1], move**2, self.decay)


@dataclass(frozen=True)
class RMSProp(Optimizer):
    """Divides by the gradient's running magnitude or, if `centered`, its running deviation."""

    decay: Decay = 0.99
    epsilon: Positive = 1e-8
    momentum: Share = 0.0
    centered: bool = False

    @property
    def slots(self) -> tuple[str, ...]:
        return ("square", *["mean"] * self.centered, *["velocity"] * is_on(self.momentum))

    def rule(self, weight: Value, gradient: Value, step: Value, *slots: Value) -> Moved:
        kept = [spread := _average(slots[0], gradient * gradient, self.decay)]
        if self.centered:
            kept.append(mean := _average(slots[1], gradient, self.decay))
            spread = maximum(spread - mean * mean, 0)
        move = gradient / (sqrt(spread) + self.epsilon)
        if len(slots) > len(kept):
            kept.append(move := self.momentum * slots[-1] + move)
        return weight - self.learning_rate * move, *kept


@dataclass(frozen=True)
class RProp(Optimizer):
    """Each weight has a step size, which grows while its gradient keeps its sign.

    It is meant for batches of all rows, with no dropout. `learning_rate` is the first step size.
    With `backtrack` (iRprop+), a change of sign undoes the last move if the cost has risen.
    """

    wants_all_rows = True
    slots = ("size", "sign", "cost")
    learning_rate: NonNegative = 0.0025
    shrink: Annotated[Any, Interval(0, 1, "()")] = 0.5
    grow: Annotated[Any, Interval(1)] = 1.2
    min_step: NonNegative = 1e-6
    max_step: Positive = 0.0075
    backtrack: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        sizes = self.min_step, self.learning_rate, self.max_step
        if not any(map(callable, sizes)) and not sizes[0] <= sizes[1] <= sizes[2]:
            raise InputError(f"min_step, learning_rate and max_step must not fall, got {sizes}")

    @property
    def needs(self) -> frozenset[str]:
        return super().needs | {"cost"}

    def _moved(self, segment: Segment) -> Moved:
        last_size, last_sign, last_cost = segment.slots
        agreement = sign(segment.gradient) * last_sign
        factor = where(agreement > 0, self.grow, where(agreement < 0, self.shrink, 1.0))
        size = where(segment.step > 1, last_size * factor, self.learning_rate)
        size = minimum(maximum(size, self.min_step), self.max_step)
        direction = where(agreement < 0, 0.0, sign(segment.gradient))
        weight = segment.weight - direction * size
        if self.backtrack:
            undone = (agreement < 0) & (segment.cost > last_cost)
            weight = where(undone, weight + last_sign * last_size, weight)
        return weight, size, direction, segment.cost
