"""The periodic, linear and noise kernels, and a user's own."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from pyml_array import register
from pyml_array.parameters import real
from pyml_svm._functions import checked_values, named, resolved_function
from pyml_svm.kernels._base import WIDE, Block, Bounds, Floats, Kernel

_DIAGONAL_ROWS = 32


@register("svm.kernels.ExpSineSquared")
class ExpSineSquared(Kernel):
    """The periodic kernel, exp(-2 sin²(πd / periodicity) / length_scale²).

    Over several columns it is the product of each one's, which keeps it a valid covariance.
    """

    _tuned = "length_scale", "periodicity"

    def __init__(
        self,
        length_scale: float = 1.0,
        periodicity: float = 1.0,
        length_scale_bounds: Bounds = WIDE,
        periodicity_bounds: Bounds = WIDE,
    ) -> None:
        self.length_scale, self.length_scale_bounds = length_scale, length_scale_bounds
        self.periodicity, self.periodicity_bounds = periodicity, periodicity_bounds

    def block(self, a: Floats, b: Floats, is_same: bool) -> Block:
        def sines(multiple: int) -> Iterator[Floats]:
            """For each column, those of the pairs' angles times `multiple`, from each row's own."""
            ours, theirs = (
                np.fmod(rows.T, self.periodicity) * (multiple * np.pi / self.periodicity)
                for rows in (a, b)
            )
            for x, y in zip(ours, theirs, strict=True):
                yield np.outer(np.sin(x), np.cos(y)) - np.outer(np.cos(x), np.sin(y))

        factor = 2 / self.length_scale**2
        exponents = sum(sine**2 for sine in sines(1)) * -factor
        values = np.exp(exponents)

        def pullback(weights: Floats) -> list[Any]:
            pulls, gaps = weights * values, map(np.subtract.outer, a.T, b.T)
            turns = sum(
                np.vdot(pulls, gap * sine) for gap, sine in zip(gaps, sines(2), strict=True)
            )
            return [-2 * np.vdot(pulls, exponents), factor * np.pi / self.periodicity * turns]

        return values, pullback

    def _check_value(self, name: str, columns: int) -> None:
        real(getattr(self, name), name, 1e-100, 1e100)


@register("svm.kernels.DotProduct")
class DotProduct(Kernel):
    """The linear kernel, sigma_0² + x·y."""

    _tuned = ("sigma_0",)

    def __init__(self, sigma_0: float = 1.0, sigma_0_bounds: Bounds = WIDE) -> None:
        self.sigma_0, self.sigma_0_bounds = sigma_0, sigma_0_bounds

    def block(self, a: Floats, b: Floats, is_same: bool) -> Block:
        offset = np.square(self.sigma_0)
        return a @ b.T + offset, lambda weights: [2 * offset * weights.sum()]

    def variances(self, rows: Floats) -> Any:
        return np.einsum("ij,ij->i", rows, rows) + np.square(self.sigma_0)


@register("svm.kernels.WhiteKernel")
class WhiteKernel(Kernel):
    """Noise of the variance `noise_level`. Each observation has its own, even at equal inputs."""

    _tuned = ("noise_level",)

    def __init__(self, noise_level: float = 1.0, noise_level_bounds: Bounds = WIDE) -> None:
        self.noise_level, self.noise_level_bounds = noise_level, noise_level_bounds

    def block(self, a: Floats, b: Floats, is_same: bool) -> Block:
        if not is_same:
            return 0.0, lambda weights: [0.0]
        values = np.zeros((len(a), len(b)))
        np.fill_diagonal(values, self.noise_level)
        return values, lambda weights: [self.noise_level * weights.trace()]

    def variances(self, rows: Floats) -> Any:
        return self.noise_level


@register("svm.kernels.Custom")
class Custom(Kernel):
    """A function of two tables that returns a covariance for each pair of rows. It is not tuned."""

    def __init__(self, function: Callable[[Any, Any], Any] | str) -> None:
        self.function = function

    def block(self, a: Floats, b: Floats, is_same: bool) -> Block:
        return checked_values(resolved_function(self.function, "function"), a, b), lambda _: []

    def variances(self, rows: Floats) -> Any:
        parts = np.array_split(rows, 1 + len(rows) // _DIAGONAL_ROWS)
        return np.concatenate([self.values(part, part, True).diagonal() for part in parts])

    def check(self, columns: int) -> None:
        resolved_function(self.function, "function")

    def to_saved(self) -> dict[str, Any]:
        return {"parameters": {"function": named.saved(self.function, "kernel")}, "learnt": {}}
