"""The lumps with which a network computes a Gaussian process's prior, and learns it.

An instance is a whole data set of n points. A matrix over them lies in one row of n² columns.
"""

import math

import numpy as np

from pyml_array import InputError
from pyml_array.formula import Expr, Value, equal, exp, maximum, minimum, power, sin, sqrt, where
from pyml_array.parameters import real, whole
from pyml_bp.lumps._arithmetic import Elementwise
from pyml_bp.lumps._base import MAX_NUMBERED, Composite, Constant, Lump, shapes
from pyml_bp.lumps._columns import Ref
from pyml_bp.lumps._groups import Sum
from pyml_bp.plan.builder import Builder

_MOST_POINTS = 512
_ROUGHEST = 0.01


def _lump(value: Lump | float) -> Lump:
    return value if isinstance(value, Lump) else Constant(value)


def _rough_exponential(x: Value, variance: Value, length: Value, roughness: Value) -> Value:
    safe = abs(where(equal(x, 0), 1, x) / length)  # or the derivatives at 0 would be NaN
    powers = power(safe, maximum(minimum(roughness, 2), _ROUGHEST))
    return abs(variance) * exp(where(equal(x, 0), 0, powers) * -0.5)


class RoughExponential(Elementwise):
    """|variance| · exp(-|x / length_scale|^roughness / 2), of distances `x`.

    Each setting is a number or a lump. A `roughness` that is learnt counts as 2 when it is above
    that, where this would be no covariance.
    """

    def __init__(
        self,
        x: Lump,
        variance: Lump | float = 1.0,
        length_scale: Lump | float = 1.0,
        roughness: Lump | float = 2.0,
        *,
        name: str | None = None,
    ) -> None:
        if not isinstance(length_scale, Lump):
            real(length_scale, "length_scale", 0, ends="()")
        if not isinstance(roughness, Lump):
            real(roughness, "roughness", _ROUGHEST, 2, "[]")
        settings = map(_lump, (variance, length_scale, roughness))
        super().__init__(_rough_exponential, x, *settings, name=name)


class Periodic(Elementwise):
    """sin(πx / period). For gaps along one line, `RoughExponential` of that is a covariance."""

    def __init__(self, x: Lump, period: Lump | float, *, name: str | None = None) -> None:
        if not isinstance(period, Lump):
            real(period, "period", 0, ends="()")
        super().__init__(lambda x, p: sin(math.pi * x / p), x, _lump(period), name=name)


class Distances(Composite):
    """The distance of each pair of points, where a point is `dimensions` neighbouring columns."""

    def __init__(self, x: Lump, dimensions: int = 1, *, name: str | None = None) -> None:
        size, depth = shapes(x)[0][1], whole(dimensions, "dimensions", 1)
        if size % depth:
            raise InputError(f"{x!r} can't be cut into points of {depth} dimensions")
        count = whole(size // depth, "the number of points", 1, _MOST_POINTS)
        whole(count * size, "points² times dimensions", 1, MAX_NUMBERED)
        columns = np.arange(size).reshape(count, depth)
        gaps = Ref(x, columns.repeat(count, 0).ravel()) - Ref(x, np.tile(columns.ravel(), count))
        squares = Sum(gaps * gaps, depth)
        root = Elementwise(lambda s: where(s > 0, sqrt(where(s > 0, s, 1)), s), squares)
        super().__init__(root, name)


class _GaussianCost(Lump):
    def __init__(self, errors: Lump, covariances: Lump) -> None:
        super().__init__((errors, covariances), (errors.shape[0], 1))

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        return plan.gaussian_cost(inputs[0], inputs[1], self.inputs[0].shape)[0]

    def backward(self, plan: Builder, index: int, slope: Expr, value: Expr, *inputs: Expr) -> Expr:
        derivative = plan.gaussian_cost(inputs[0], inputs[1], self.inputs[0].shape)[1 + index]
        own = self.inputs[index].shape
        return plan.sum_to(slope * derivative, (self.shape[0], own[1]), own)


class GaussianProcess(Composite):
    """The negative log likelihood of each instance's n `targets`, under a Gaussian.

    Args:
        means: n columns, or one for all points. A number will do.
        covariances: n² columns. If they are not positive definite, the result is NaN.
        noise: A variance to add on the diagonal, of which the absolute value counts.
    """

    def __init__(
        self,
        means: Lump | float,
        covariances: Lump,
        targets: Lump,
        noise: Lump | float = 0.0,
        *,
        name: str | None = None,
    ) -> None:
        (rows, count), given = shapes(targets, covariances)
        whole(count, "the number of points", 1, _MOST_POINTS)
        errors = targets - _lump(means)
        if errors.shape != (rows, count) or given not in ((rows, count**2), (1, count**2)):
            raise InputError(
                f"{targets!r} needs means of its own shape and {count**2} covariances, got "
                f"{means!r} and {covariances!r}"
            )
        if _lump(noise).shape not in ((1, 1), (rows, 1)):
            raise InputError(f"noise must be a single column, got {noise!r}")
        noisy = covariances + abs(_lump(noise)) * np.eye(count).ravel()
        super().__init__(_GaussianCost(errors, noisy), name)
