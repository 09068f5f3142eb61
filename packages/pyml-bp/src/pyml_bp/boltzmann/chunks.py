"""The groups of like units that a Boltzmann machine consists of.

A chunk only describes its units. Its activation `a` is the sum of what its clouds send it.
"""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from pyml_array import InputError, register
from pyml_array.formula import (
    Expr,
    Value,
    as_expr,
    equal,
    exp,
    floor,
    log,
    maximum,
    minimum,
    normal,
    sigmoid,
    sqrt,
    uniform,
    where,
)
from pyml_array.parameters import real, whole
from pyml_array.schema import Record
from pyml_bp import lumps
from pyml_bp.lumps import Lump
from pyml_bp.lumps._base import MAX_NUMBERED
from pyml_bp.plan.builder import Builder
from pyml_bp.plan.operations import Shape

__all__ = [
    "Chunk",
    "Conditioning",
    "Constant",
    "Gaussian",
    "Label",
    "Normalized",
    "Poisson",
    "ReLU",
    "Sigmoid",
    "Softmax",
    "Temporal",
]

_TINY = 1e-30
_MOST_COUNTED, _COUNTED_TERMS = 12, 36  # a Poisson mean, and the counts that it can give


@dataclass(frozen=True)
class Site:
    """Where in a plan a chunk's units are.

    Attributes:
        scale: What each group sums to.
        present: Whether each unit has a value, unless all do.
        is_implied: Whether `scale` comes from the sum of data with gaps, and so falls short.
        random: Given `uniform` or `normal`, it returns such a number for each unit.
    """

    plan: Builder
    shape: Shape
    scale: Value
    present: Expr | None
    is_implied: bool
    random: Callable[[Callable[..., Value]], Expr]

    def masked(self, value: Value) -> Expr:
        return as_expr(value if self.present is None else where(self.present, value, 0.0))


@dataclass(frozen=True)
class Chunk(Record):
    """`size` units. Data and results go by its `name`."""

    size: int
    name: str
    bounds: ClassVar[tuple[float, float]] = -math.inf, math.inf  # of its data

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name or "." in self.name:
            raise InputError(f"a chunk's name must be text without a dot, got {self.name!r}")
        whole(self.size, f"the size of {self.name!r}", 1, MAX_NUMBERED)

    def clamped(self, site: Site, data: Expr) -> Expr:
        """Return the values that the units take for their data."""
        return data

    def mean(self, site: Site, activation: Expr) -> Value:
        raise NotImplementedError

    def sample(self, site: Site, mean: Expr) -> Value:
        raise NotImplementedError

    def energy(self, value: Expr, is_inferred: bool) -> Value:
        """Return each unit's own energy. For an inferred mean, that is expected, less entropy."""
        raise InputError(f"{self!r} has no energy, so its machine has no free energy")

    def layer(self, activation: Lump, scale: Lump | float) -> Lump:
        """Return the mean as a part of a network."""
        raise NotImplementedError

    def loss(self, activation: Lump, mean: Lump, target: Lump) -> Lump:
        """Return the cost of a network's reconstruction."""
        return 0.5 * lumps.SquaredDifference(mean, target)


@dataclass(frozen=True)
class Sigmoid(Chunk):
    """Binary units, each on with probability `sigmoid(a)`. Their data lies from 0 to 1."""

    bounds = 0.0, 1.0

    def mean(self, site: Site, activation: Expr) -> Value:
        return sigmoid(activation)

    def sample(self, site: Site, mean: Expr) -> Value:
        return where(site.random(uniform) < mean, 1, 0)

    def energy(self, value: Expr, is_inferred: bool) -> Value:
        return _times_log(value) + _times_log(1 - value) if is_inferred else 0.0

    def layer(self, activation: Lump, scale: Lump | float) -> Lump:
        return lumps.Sigmoid(activation)

    def loss(self, activation: Lump, mean: Lump, target: Lump) -> Lump:
        return lumps.BinaryCrossEntropy(activation, target)


@dataclass(frozen=True)
class Gaussian(Chunk):
    """Normal units with mean `a` and variance 1, so standardise their data."""

    def mean(self, site: Site, activation: Expr) -> Value:
        return activation

    def sample(self, site: Site, mean: Expr) -> Value:
        return mean + site.random(normal)

    def energy(self, value: Expr, is_inferred: bool) -> Value:
        return 0.5 * (value * value - is_inferred * math.log(2 * math.pi))

    def layer(self, activation: Lump, scale: Lump | float) -> Lump:
        return activation


@dataclass(frozen=True)
class ReLU(Chunk):
    """Units with mean `max(0, a)`. A sample adds standard normal noise, and is cut off at 0."""

    bounds = 0.0, math.inf

    def mean(self, site: Site, activation: Expr) -> Value:
        return maximum(activation, 0)

    def sample(self, site: Site, mean: Expr) -> Value:
        return maximum(mean + site.random(normal), 0)

    def layer(self, activation: Lump, scale: Lump | float) -> Lump:
        return lumps.ReLU(activation)


@dataclass(frozen=True)
class Grouped(Chunk):
    """Units whose means sum to `scale` in each `group_size` neighbours, by default in all.

    With `scale=None` each instance has its own: the data's "NAME.scale", or else the mean sum of
    its groups.
    """

    _: KW_ONLY
    group_size: int | None = None
    scale: float | None = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.size % whole(self.group, "group_size", 1):
            raise InputError(f"{self!r} can't be cut into groups of {self.group}")
        if self.scale is not None:
            real(self.scale, "scale", 0, ends="()")

    @property
    def group(self) -> int:
        return self.size if self.group_size is None else self.group_size

    def _stretched(self, site: Site, value: Expr, places: Expr | None = None) -> Expr:
        narrow = site.shape[0], self.size // self.group
        return site.plan.stretched(value, narrow, self.group, places)

    def _totals(self, site: Site, value: Value) -> Expr:
        """Return for each unit the sum over its group."""
        return self._stretched(site, site.plan.group_sums(as_expr(value), site.shape, self.group))


@dataclass(frozen=True)
class Normalized(Grouped):
    """Units with mean `scale * a / sum(a)` in each group, as `Softmax` has groups. They have no
    noise, so a sample is the mean. Activations must stay positive, so the bias starts at 1.

    A group of data that has no gap is normalized in the same way.
    """

    bounds = 0.0, math.inf

    def clamped(self, site: Site, data: Expr) -> Expr:
        # Learning could never match a lower sum, and would drive the activations through zero.
        shares = self.mean(site, site.plan.kept([data], site.shape)[0])
        if site.present is not None:
            shares = where(self._totals(site, where(site.present, 0, 1)) > 0, data, shares)
        return site.plan.kept([as_expr(shares)], site.shape)[0]

    def mean(self, site: Site, activation: Expr) -> Value:
        sums, even = self._totals(site, activation), site.plan.constant(1 / self.group)
        return site.scale * where(equal(sums, 0), even, activation / sums)

    def sample(self, site: Site, mean: Expr) -> Value:
        return mean

    def layer(self, activation: Lump, scale: Lump | float) -> Lump:
        return lumps.Normalized(activation, self.group) * scale


@dataclass(frozen=True)
class Softmax(Grouped):
    """Units with mean `scale * softmax(a)`. In a sample, one of each group has all of `scale`.

    Args:
        group_size: So many neighbours make a group. By default all do.
        scale: With None, each instance has its own: the data's "NAME.scale", or else the mean sum
            of its groups.
    """

    bounds = 0.0, math.inf

    def mean(self, site: Site, activation: Expr) -> Value:
        shares = site.plan.softmax(activation, site.shape, self.group)[0]
        return shares if self.scale == 1 else site.scale * shares

    def sample(self, site: Site, mean: Expr) -> Value:
        scale = self._totals(site, mean) if site.is_implied else site.scale
        if site.present is not None and not site.is_implied:  # an absent unit may win, too
            absent = maximum(self._totals(site, where(site.present, 0, 1)), 1)
            rest = maximum(scale - self._totals(site, mean), 0)
            mean = as_expr(where(site.present, mean, rest / absent))
        # Each unit waits for an exponential time at the rate of its mean, and the first one wins.
        haste = mean / -log(maximum(site.random(uniform), _TINY))
        places = site.plan.extremes(haste, site.shape, self.group, "max")[1]
        return scale * self._stretched(site, as_expr(1.0), places)

    def energy(self, value: Expr, is_inferred: bool) -> Value:
        if self.scale != 1:
            return super().energy(value, is_inferred)
        return _times_log(value) if is_inferred else 0.0

    def layer(self, activation: Lump, scale: Lump | float) -> Lump:
        shares = lumps.Softmax(activation, self.group)
        return shares if self.scale == 1 else shares * scale

    def loss(self, activation: Lump, mean: Lump, target: Lump) -> Lump:
        return lumps.SoftmaxCrossEntropy(activation, target, self.group)


@dataclass(frozen=True)
class Label(Softmax):
    """A softmax with a unit for each class. Its data may be class numbers, or NaN for unknown.

    Monitors measure how well the other chunks predict it.
    """

    bounds = 0.0, 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.size < 2 or self.group != self.size or self.scale != 1:
            raise InputError(f"{self!r} must be one group of at least 2 classes, with scale 1")


@dataclass(frozen=True)
class Poisson(Softmax):
    """Constrained Poisson counts, such as a document's words, with the means of `Softmax`.

    By default the scale is each instance's own sum: the document's length.
    """

    _: KW_ONLY
    scale: float | None = None

    def sample(self, site: Site, mean: Expr) -> Value:
        counted = _inverted(minimum(mean, _MOST_COUNTED), site.random(uniform))
        # Cornish and Fisher's expansion of the quantile, with half a count for rounding down.
        z, root = site.random(normal), sqrt(maximum(mean, _MOST_COUNTED))
        expanded = mean + root * z + (2 + z * z) / 6 - z * (2 + z * z) / (72 * root)
        return where(mean < _MOST_COUNTED, counted, maximum(floor(expanded), 0))

    def energy(self, value: Expr, is_inferred: bool) -> Value:
        return Chunk.energy(self, value, is_inferred)


@dataclass(frozen=True)
class Conditioning(Chunk):
    """Values that the caller always supplies. They are never inferred or reconstructed."""


@dataclass(frozen=True, init=False)
class Constant(Conditioning):
    """One unit that is always 1. A cloud to it is a bias."""

    def __init__(self, name: str) -> None:
        super().__init__(1, name)

    def to_saved(self) -> dict[str, Any]:
        return {"name": self.name}


@dataclass(frozen=True)
class Temporal(Conditioning):
    """Holds the means that the hidden chunk named `source` had for the previous row.

    Rows are then steps in time. It holds zeros in the first, and wherever the data's "start" is 1.
    """

    source: str


def _times_log(share: Value) -> Value:
    return share * log(maximum(share, _TINY))


def _inverted(mean: Value, chance: Value) -> Value:
    """Return the number of counts whose cumulative Poisson probability is below `chance`."""
    term = exp(-mean)
    left, count = chance - term, as_expr(0.0)
    for k in range(1, _COUNTED_TERMS):
        # Rounding may leave a little of the chance over, however many terms are taken off.
        count = count + where((left > 0) & (term > 1e-9), 1, 0)
        term = term * mean * (1 / k)
        left = left - term
    return count


for _name in set(__all__) - {"Chunk"}:
    register(f"bp.chunks.{_name}")(globals()[_name])
