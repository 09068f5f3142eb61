"""Lumps that draw random numbers."""

import math

from pyml_array.formula import Expr, as_expr, normal, where
from pyml_array.parameters import flag, real, whole
from pyml_bp.lumps._activations import SELU_ALPHA, SELU_SCALE
from pyml_bp.lumps._base import MAX_SIZE, Lump, shapes
from pyml_bp.plan.builder import Builder
from pyml_bp.plan.operations import BATCH


class Dropout(Lump):
    """While training, zeroes each value with probability `rate` and scales up the others."""

    keeps_scale = True

    def __init__(self, x: Lump, rate: float = 0.5, *, name: str | None = None) -> None:
        super().__init__((x,), shapes(x)[0], name)
        self.rate = real(rate, "the dropout rate", 0, 1)

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        return self._noisy(plan, inputs[0]) if plan.training and self.rate else inputs[0]

    def backward(self, plan: Builder, index: int, slope: Expr, value: Expr, *inputs: Expr) -> Expr:
        return self._scaled(plan, slope) if plan.training and self.rate else slope

    def _noisy(self, plan: Builder, x: Expr) -> Expr:
        return self._scaled(plan, x)

    def _scaled(self, plan: Builder, x: Expr) -> Expr:
        return as_expr(where(self._is_dropped(plan), 0, x * plan.constant(1 / (1 - self.rate))))

    def _is_dropped(self, plan: Builder) -> Expr:
        return plan.random(self, self.shape) < plan.constant(self.rate)


class GaussianDropout(Dropout):
    """While training, multiplies by normal noise of mean 1 and variance `rate / (1 - rate)`."""

    def _scaled(self, plan: Builder, x: Expr) -> Expr:
        def draw() -> Expr:  # too costly to repeat on the way back
            deviation = plan.constant(math.sqrt(self.rate / (1 - self.rate)))
            return plan.kept([1 + deviation * plan.random(self, self.shape, normal)], self.shape)[0]

        return x * plan.once(self, draw)


class AlphaDropout(Dropout):
    """Dropout for `SELU`: it keeps a mean of 0 and a variance of 1."""

    _DROPPED = -SELU_SCALE * SELU_ALPHA  # where SELU levels off

    def _noisy(self, plan: Builder, x: Expr) -> Expr:
        dropped = self._gain() * self._DROPPED
        kept = x * plan.constant(self._gain()) - plan.constant(dropped * self.rate)
        return as_expr(
            where(self._is_dropped(plan), plan.constant(dropped * (1 - self.rate)), kept)
        )

    def _scaled(self, plan: Builder, x: Expr) -> Expr:
        return as_expr(where(self._is_dropped(plan), 0, x * plan.constant(self._gain())))

    def _gain(self) -> float:
        return 1 / math.sqrt((1 - self.rate) * (1 + self.rate * self._DROPPED**2))


class GaussianRandom(Lump):
    """`size` independent normal numbers per instance. Add it to a lump to make that noisy.

    Args:
        size: Or a lump, whose shape it then has.
        variance_for_prediction: The variance when not training. None leaves it as it is.
    """

    def __init__(
        self,
        size: int | Lump,
        mean: float = 0.0,
        variance: float = 1.0,
        *,
        variance_for_prediction: float | None = 0.0,
        name: str | None = None,
    ) -> None:
        shape = size.shape if isinstance(size, Lump) else (BATCH, whole(size, "size", 1, MAX_SIZE))
        super().__init__((), shape, name)
        self.mean, self.variance = (
            real(mean, "mean", -math.inf, ends="()"),
            real(variance, "variance", 0),
        )
        later = variance if variance_for_prediction is None else variance_for_prediction
        self.variance_for_prediction = real(later, "variance_for_prediction", 0)

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        variance = self.variance if plan.training else self.variance_for_prediction
        if not variance:
            return plan.constant(self.mean)
        noise = plan.constant(math.sqrt(variance)) * plan.random(self, self.shape, normal)
        return plan.kept([plan.constant(self.mean) + noise], self.shape)[0]


class SampleBinary(Lump):
    """1 with probability `x` and else 0, in training and in prediction.

    Args:
        straight_through: Pass the gradient on as if it were `x` itself. By default none passes.
    """

    def __init__(self, x: Lump, *, straight_through: bool = False, name: str | None = None) -> None:
        super().__init__((x,), shapes(x)[0], name)
        self.straight_through = flag(straight_through, "straight_through")

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        return as_expr(where(plan.random(self, self.shape) < inputs[0], 1, 0))

    def backward(
        self, plan: Builder, index: int, slope: Expr, value: Expr, *inputs: Expr
    ) -> Expr | None:
        return slope if self.straight_through else None
