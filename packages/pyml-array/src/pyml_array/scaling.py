"""Learning each column's centre and spread, in one go or batch by batch."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pyml_array.checks import saved_array
from pyml_array.errors import InputError
from pyml_array.features import Features
from pyml_array.jit import kernel
from pyml_array.parameters import flag, real
from pyml_array.registry import register

Floats = NDArray[np.float64]
_ROUNDING = 8 * np.finfo(np.float64).eps  # a spread this small beside the mean is no spread


@register("array.Scaling")
@dataclass(frozen=True, eq=False)
class Scaling:
    """Maps x to `(x - mean) / scale`. A constant column has scale 1.

    Attributes:
        weight: The total weight of the rows seen.
        mean: Each column's mean, or 0 if not `centred`.
        spread: Each column's standard deviation, or its largest magnitude if not `centred`.
        centred: False for sparse data, whose zeros must stay zero.
    """

    weight: float
    mean: Floats
    spread: Floats
    centred: bool = True

    @classmethod
    def identity(cls, columns: int) -> Self:
        """Return the scaling that changes nothing."""
        return cls(0.0, np.zeros(columns), np.zeros(columns), centred=False)

    @classmethod
    def of(
        cls, features: Features, weights: Floats | None = None, centred: bool | None = None
    ) -> "Scaling":
        """Learn from the rows whose weight is above 0. By default only dense data is centred."""
        if centred is None:
            centred = features.sparse is None
        if features.sparse is not None and not centred:
            csr, largest = features.sparse, np.zeros(features.shape[1])
            weights = np.ones(features.shape[0]) if weights is None else weights
            _largest_stored(csr.indptr, csr.indices, csr.data, weights, largest)
            return cls(weights.sum(), np.zeros_like(largest), largest, centred=False)

        def measure(start: int, block: NDArray[Any]) -> Scaling:
            mean, spread = np.zeros((2, block.shape[1]))
            own = np.ones(len(block)) if weights is None else weights[start : start + len(block)]
            if centred:
                _moments(block, own, mean, spread)
            else:
                spread[:] = np.abs(block[own > 0]).max(axis=0, initial=0)
            return cls(own.sum(), mean, spread, centred)

        scaling = reduce(Scaling.merged, features.map_blocks(measure))
        if not np.isfinite(scaling.spread).all():
            column = int(np.argmin(np.isfinite(scaling.spread)))
            shown = repr(features.names[column]) if features.names else column
            raise InputError(f"column {shown} of {features.name} is too large to be squared")
        return scaling

    def merged(self, other: "Scaling") -> "Scaling":
        """Return the scaling of both sets of rows together."""
        if not other.weight:
            return self
        weight = self.weight + other.weight
        if not self.centred:
            return Scaling(weight, self.mean, np.maximum(self.spread, other.spread), False)
        mine, theirs, gap = self.weight / weight, other.weight / weight, other.mean - self.mean
        with np.errstate(over="ignore", invalid="ignore"):
            variance = mine * self.spread**2 + theirs * other.spread**2 + mine * theirs * gap**2
        return Scaling(weight, self.mean + theirs * gap, np.sqrt(variance))

    def completed(self, other: "Scaling") -> "Scaling":
        """Return this scaling, in which only columns that have been constant learn from `other`."""
        both = self.merged(other)
        mean = np.where(self.varies, self.mean, both.mean)
        spread = np.where(self.varies, self.spread, both.spread)
        return Scaling(both.weight, mean, spread, self.centred)

    @cached_property
    def varies(self) -> NDArray[np.bool_]:
        """Whether each column is more than a constant and its rounding."""
        return self.spread > np.maximum(_ROUNDING * np.abs(self.mean), np.finfo(float).tiny)

    @cached_property
    def scale(self) -> Floats:
        """What each column is divided by."""
        return np.where(self.varies, self.spread, 1.0)

    @cached_property
    def factor(self) -> Floats:
        """The reciprocal of `scale`. Everything multiplies by it, and so rounds alike."""
        return 1 / self.scale

    def apply(self, features: Features, dtype: DTypeLike) -> NDArray[Any]:
        """Return the scaled rows. They are centred in float64, so values near 1e9 survive."""
        scaled = np.empty(features.shape, dtype)

        def fill(start: int, block: NDArray[Any]) -> None:
            with np.errstate(over="ignore"):
                np.multiply(block - self.mean, self.factor, scaled[start : start + len(block)])

        features.map_blocks(fill)
        return scaled

    def to_saved(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("weight", "mean", "spread", "centred")}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        mean = saved_array(saved["mean"], "mean", (None,)).astype(np.float64)
        spread = saved_array(saved["spread"], "spread", mean.shape).astype(np.float64)
        weight = real(saved["weight"], "weight", 0)
        return cls(weight, mean, spread, flag(saved["centred"], "centred"))


def standard_scale(values: Any) -> tuple[Floats, Floats]:
    """Return each column's mean and standard deviation, which is 1 for a constant column."""
    scaling = Scaling.of(Features(values))
    return scaling.mean, scaling.scale


@kernel
def _moments(block: NDArray[Any], weights: Floats, mean: Floats, deviation: Floats) -> None:
    # Summing differences from the heaviest row keeps the squares from cancelling.
    heaviest, total = 0, 0.0
    for i in range(len(weights)):
        total += weights[i]
        if weights[i] > weights[heaviest]:
            heaviest = i
    origin = block[heaviest]
    for i in range(len(weights)):
        if weights[i] > 0:
            share, row = weights[i] / total, block[i]
            for j in range(len(row)):
                difference = np.float64(row[j]) - origin[j]
                mean[j] += share * difference
                deviation[j] += share * difference * difference
    for j in range(len(origin) if total > 0 else 0):
        variance = deviation[j] - mean[j] * mean[j]
        deviation[j] = 0.0 if variance < 0 else np.sqrt(variance)
        mean[j] += origin[j]


@kernel
def _largest_stored(
    indptr: NDArray[Any], indices: NDArray[Any], data: NDArray[Any], weights: Floats, out: Floats
) -> None:
    for i in range(len(weights)):
        for k in range(indptr[i], indptr[i + 1] if weights[i] > 0 else indptr[i]):
            out[indices[k]] = max(out[indices[k]], abs(np.float64(data[k])))
