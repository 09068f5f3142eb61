"""Terms on the weights alone, which can be added to any objective."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Literal

import numpy as np

from pyml_array import InputError, register
from pyml_array.cuda.arrays import on_gpu, to_host
from pyml_array.formula import (
    Expr,
    Value,
    equal,
    floor,
    log,
    maximum,
    nth_largest,
    sign,
    sqrt,
    total,
    where,
)
from pyml_array.parameters import choice, whole
from pyml_array.schema import Record
from pyml_opt._optimizer import Segment
from pyml_opt._patterns import Patterns
from pyml_opt._settings import Configured, NonNegative, Share

_TINY = 1e-30  # keeps zero out of divisions and logarithms


@dataclass(frozen=True)
class Mixin(Configured, Record):
    """Adds `strength * score(matrix)` to the cost. A subclass gives `score` and `compute`.

    Args:
        strength: A number or a schedule.
        on: Patterns of the names of the weights. By default it applies to all of them, or in a
            network to all but the biases.
        every: Its gradient is added only on every so many steps.
    """

    elementwise: ClassVar[bool] = False  # then several matrices may be taken as one
    strength: NonNegative = 1e-7
    _: KW_ONLY
    on: Patterns | None = None
    every: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        whole(self.every, "every", 1, 2**24)
        if isinstance(self.on, list):
            vars(self)["on"] = tuple(self.on)

    def score(self, matrix: Value) -> Value:
        """Return the term's value, without `strength`."""
        raise InputError(f"{type(self).__name__} needs a method score(matrix)")

    def compute(self, matrix: Value) -> Value:
        """Return the gradient of `score`. It is a formula, so that a network can compile it."""
        raise InputError(f"{type(self).__name__} needs a method compute(matrix)")

    def term(self, matrix: Value) -> float:
        """Return what is added to the cost."""
        if np.size(score := self.score(matrix)) != 1:
            raise InputError(f"{type(self).__name__}.score must return one number, such as a total")
        return float(self.strength * np.asarray(to_host(score)).item())

    def pull(self, segment: Segment) -> Value:
        """Return what is added to the segment's gradient in this step."""
        strength, step = self.strength, segment.step
        if self.every > 1:
            strength = where(equal(floor(step / self.every) * self.every, step), strength, 0)
        return strength * self.compute(segment.weight)


def _values(matrix: Value) -> Value:
    if isinstance(matrix, Expr):
        return matrix
    array = matrix if on_gpu(matrix) else np.asarray(matrix)
    return array if array.dtype.kind == "f" else array.astype(np.float64)


@register("opt.L1")
@dataclass(frozen=True)
class L1(Mixin):
    """The sum of magnitudes.

    >>> float(L1().score([[1, -2]])), L1().compute([[1, -2]])
    (3.0, array([[ 1., -1.]]))
    """

    elementwise = True

    def score(self, matrix: Value) -> Value:
        return total(abs(_values(matrix)))

    def compute(self, matrix: Value) -> Value:
        return sign(_values(matrix))


@register("opt.L2")
@dataclass(frozen=True)
class L2(Mixin):
    """The sum of squares."""

    elementwise = True

    def score(self, matrix: Value) -> Value:
        return total(_values(matrix) ** 2)

    def compute(self, matrix: Value) -> Value:
        return 2 * _values(matrix)


@dataclass(frozen=True)
class _OnFactors(Mixin):
    _: KW_ONLY
    factors: Literal["rows", "columns"] = "rows"

    def __post_init__(self) -> None:
        super().__post_init__()
        choice(self.factors, "factors", ("rows", "columns"))

    def _matrix(self, given: Value) -> Value:
        if isinstance(matrix := _values(given), Expr) or matrix.ndim == 2:
            return matrix
        raise InputError(
            f"{type(self).__name__} needs a matrix of factors, got shape {matrix.shape}. Among "
            "several weights, choose with on="
        )

    @property
    def _along(self) -> int:
        return -1 if self.factors == "rows" else 0


@register("opt.CosineSim")
@dataclass(frozen=True)
class CosineSim(_OnFactors):
    """The sum of the cosines between all pairs of factors. It drives them apart.

    A factor is a row. With `factors="columns"` it is a column, such as a dense layer's unit.
    """

    def score(self, matrix: Value) -> Value:
        summed, square, shortening = self._directions(self._matrix(matrix))
        return (total(summed * summed) - total(square * shortening * shortening)) / 2

    def compute(self, matrix: Value) -> Value:
        summed, _, shortening = self._directions(matrix := self._matrix(matrix))
        along = total(summed * matrix, self._along) * shortening * shortening
        return (summed - along * matrix) * shortening

    def _directions(self, matrix: Value) -> tuple[Value, Value, Value]:
        """Return the sum of the unit vectors, and each factor's squared and inverse length."""
        square = total(matrix * matrix, self._along)
        shortening = where(square > _TINY, 1 / sqrt(maximum(square, _TINY)), 0)
        return total(matrix * shortening, -1 - self._along), square, shortening


@register("opt.Perplexity")
@dataclass(frozen=True)
class Perplexity(_OnFactors):
    """The sum of the factors' log perplexities. It concentrates each on fewer terms.

    A factor's magnitudes, divided by their sum, are its distribution. `factors` is as in
    `CosineSim`.
    """

    def score(self, matrix: Value) -> Value:
        return total(self._entropies(self._matrix(matrix))[0])

    def compute(self, matrix: Value) -> Value:
        entropy, logs, mass = self._entropies(matrix := self._matrix(matrix))
        return -sign(matrix) * (logs + entropy) / mass

    def _entropies(self, matrix: Value) -> tuple[Value, Value, Value]:
        mass = maximum(total(shares := abs(matrix), self._along), _TINY)
        shares /= mass
        logs = log(maximum(shares, _TINY))
        return -total(shares * logs, self._along), logs, mass


@register("opt.Top")
@dataclass(frozen=True)
class Top(_OnFactors):
    """L1 on all but the strongest terms of each factor. `factors` is as in `CosineSim`.

    It spares the terms with at least `threshold` of their factor's magnitude or, if `keep` is
    given, that many largest ones.
    """

    threshold: Share = 0.001
    keep: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.keep is not None:
            whole(self.keep, "keep", 1)

    def score(self, matrix: Value) -> Value:
        sizes = abs(self._matrix(matrix))
        return total(where(sizes >= self._least_spared(sizes), 0, sizes))

    def compute(self, matrix: Value) -> Value:
        sizes = abs(matrix := self._matrix(matrix))
        return where(sizes < self._least_spared(sizes), sign(matrix), 0)

    def _least_spared(self, sizes: Value) -> Value:
        if self.keep is None:
            return self.threshold * total(sizes, self._along)
        return nth_largest(sizes, self.keep, self._along)
