"""Kernels that fall with the distance between two rows, measured in length scales."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from pyml_array import InputError, register
from pyml_array.checks import as_array
from pyml_array.parameters import real
from pyml_svm.kernels._base import WIDE, Block, Bounds, Floats, Kernel

# The values for squared distances, and a function for two derivatives of theirs: in the squared
# distance, times -2, and in the logarithm of the hyperparameter that shapes them, if there is one.
Profile = tuple[Floats, Callable[[], tuple[Floats, Floats | None]]]
_SMOOTHEST = 50
_WIDE, _CLOSE = 48, 1e-3


class _Radial(Kernel):
    _tuned: ClassVar[tuple[str, ...]] = ("length_scale",)

    def __init__(self, length_scale: Any = 1.0, length_scale_bounds: Any = WIDE) -> None:
        self.length_scale, self.length_scale_bounds = length_scale, length_scale_bounds

    def block(self, a: Floats, b: Floats, is_same: bool) -> Block:
        from scipy.spatial.distance import cdist

        scales = np.asarray(self.length_scale, np.float64)
        if (2.0**-20 * np.abs(a).max(axis=0 if scales.ndim else None) < scales).all():
            a, b = a / scales, b / scales
            squares = _expanded(a, b) if a.shape[1] > _WIDE else cdist(a, b, "sqeuclidean")
        else:  # far from zero, dividing first would round the differences
            squares = cdist(a, b, "sqeuclidean", w=np.broadcast_to(scales**-2, a.shape[1]))
            a, b = a / scales, b / scales
        values, derivatives = self._profile(squares)

        def pullback(weights: Floats) -> list[Any]:
            slopes, by_shape = derivatives()
            pulls = weights * slopes
            pulls[squares <= 0] = 0  # where a slope can be infinite
            lengths = _by_column(pulls, a, b) if scales.size > 1 else np.vdot(pulls, squares)
            shape = (
                None if by_shape is None else np.vdot(weights, np.where(squares > 0, by_shape, 0))
            )
            return [lengths if name == "length_scale" else shape for name in self._tuned]

        return values, pullback

    def _profile(self, squares: Floats) -> Profile:
        raise NotImplementedError

    def _check_value(self, name: str, columns: int) -> None:
        value = as_array(getattr(self, name), name)
        if value.shape not in ((), (1,), (columns,)) if name == "length_scale" else value.ndim:
            each = f", or one for each of the {columns} columns" * (name == "length_scale")
            raise InputError(f"{name} must be one number{each}, got shape {value.shape}")
        for number in value.ravel().tolist():
            real(number, name, 0, ends="()")


def _expanded(a: Floats, b: Floats) -> Floats:
    """Return squared distances by a product. Those that it would round badly are summed anew."""
    a, b = a - a[0], b - a[0]
    lengths = np.add.outer(np.einsum("ij,ij->i", a, a), np.einsum("ij,ij->i", b, b))
    squares: Floats = lengths - 2 * (a @ b.T)
    is_close = squares < _CLOSE * lengths
    for i in np.flatnonzero(is_close.any(axis=1)):
        squares[i, is_close[i]] = np.square(b[is_close[i]] - a[i]).sum(axis=1)
    return squares


def _by_column(pulls: Floats, a: Floats, b: Floats) -> Floats:
    """Return the weighted sum of squared differences in each column."""
    a, b = a - a[0], b - a[0]
    return np.asarray(
        pulls.sum(axis=1) @ a**2 + pulls.sum(axis=0) @ b**2 - 2 * (a * (pulls @ b)).sum(axis=0)
    )


def _bell(squares: Floats) -> Profile:
    values = squares * -0.5
    np.exp(values, out=values)
    return values, lambda: (values, None)


@register("svm.kernels.RBF")
class RBF(_Radial):
    """exp(-d²/2), for functions that are smooth. `length_scale` may have an entry per column.

    >>> RBF(2.0)([[0.0], [2.0]]).round(3)
    array([[1.   , 0.607],
           [0.607, 1.   ]])
    """

    def _profile(self, squares: Floats) -> Profile:
        return _bell(squares)


@register("svm.kernels.Matern")
class Matern(_Radial):
    """For functions with fewer than `nu` derivatives. 0.5, 1.5, 2.5 and infinity are fastest."""

    def __init__(
        self, length_scale: Any = 1.0, length_scale_bounds: Any = WIDE, nu: float = 1.5
    ) -> None:
        super().__init__(length_scale, length_scale_bounds)
        self.nu = nu

    def check(self, columns: int) -> None:
        super().check(columns)
        if real(self.nu, "nu", 0, ends="(]") < math.inf:
            real(self.nu, "nu, unless it is infinity,", 0, _SMOOTHEST, "(]")

    def _profile(self, squares: Floats) -> Profile:
        if self.nu == math.inf:
            return _bell(squares)
        r = np.sqrt(2 * self.nu * squares)
        if self.nu not in (0.5, 1.5, 2.5):
            return self._bessel(r, self.nu, 1), lambda: (
                2 * self.nu * self._bessel(r, self.nu - 1, 0),
                None,
            )
        decay = np.exp(-r)
        if self.nu == 0.5:
            return decay, lambda: (decay / r, None)
        if self.nu == 1.5:
            return (1 + r) * decay, lambda: (3 * decay, None)
        return (1 + r + r * r / 3) * decay, lambda: (5 / 3 * (1 + r) * decay, None)

    def _bessel(self, r: Floats, order: float, at_zero: float) -> Floats:
        from scipy.special import kve

        log_factor = (1 - self.nu) * math.log(2) - math.lgamma(self.nu)
        values = np.exp(log_factor + order * np.log(r) - r) * kve(order, r)
        return np.where(np.isfinite(values), values, at_zero * (r < 1))


@register("svm.kernels.RoughExponential")
class RoughExponential(_Radial):
    """exp(-dʳ/2), where the roughness r lies above 0 and up to 2, at which it is `RBF`."""

    _tuned = "length_scale", "roughness"

    def __init__(
        self,
        length_scale: Any = 1.0,
        roughness: float = 2.0,
        length_scale_bounds: Any = WIDE,
        roughness_bounds: Bounds = (0.1, 2.0),
    ) -> None:
        super().__init__(length_scale, length_scale_bounds)
        self.roughness, self.roughness_bounds = roughness, roughness_bounds

    def check(self, columns: int) -> None:
        super().check(columns)
        real(self.roughness, "roughness", 0, 2, "(]")
        real(self.limits("roughness").max(initial=1), "roughness_bounds", 0, 2, "(]")

    def _profile(self, squares: Floats) -> Profile:
        powers = squares ** (self.roughness / 2)
        values = np.exp(powers * -0.5)

        def derivatives() -> tuple[Floats, Floats]:
            common = values * powers * (self.roughness / 2)
            return common / squares, common * np.log(squares) * -0.5

        return values, derivatives


@register("svm.kernels.RationalQuadratic")
class RationalQuadratic(_Radial):
    """(1 + d²/2a)⁻ᵃ for an `alpha` of a: a mixture of `RBF` kernels with many length scales."""

    _tuned = "alpha", "length_scale"

    def __init__(
        self,
        length_scale: Any = 1.0,
        alpha: float = 1.0,
        length_scale_bounds: Any = WIDE,
        alpha_bounds: Bounds = WIDE,
    ) -> None:
        super().__init__(length_scale, length_scale_bounds)
        self.alpha, self.alpha_bounds = alpha, alpha_bounds

    def _profile(self, squares: Floats) -> Profile:
        excess = squares / (2 * self.alpha)
        logs = np.log1p(excess)
        values = np.exp(logs * -self.alpha)
        return values, lambda: (
            values / (1 + excess),
            values * self.alpha * (excess / (1 + excess) - logs),
        )
