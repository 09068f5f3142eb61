"""One factor in training, and the ways to improve it while the other stands still."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyml_array.memory import aligned_zeros
from pyml_cluster._algebra.products import Floats, product
from pyml_cluster._algebra.scatter import gram
from pyml_cluster._nmf import kernels
from pyml_cluster._nmf.kernels import FLOOR, SMALLEST, Array
from pyml_cluster._nmf.mixins import ScaledMixins
from pyml_cluster._nmf.sides import Side, Span
from pyml_cluster._nmf.sparseness import nearest_direction

_DAMPINGS = 1e-3, *4.0 ** np.arange(-1, 12)


@dataclass(frozen=True)
class Terms:
    """What is asked of a factor besides fitting the data, in the solver's units."""

    l1: float = 0.0
    l2: float = 0.0
    mixins: ScaledMixins | None = None
    sparseness: float | None = None

    @property
    def are_simple(self) -> bool:
        return self.mixins is None and self.sparseness is None


class Descent(NamedTuple):
    """The size of the projected gradient before a descent, of its terms, and the cost after it."""

    violation: float
    mass: float
    cost: float
    unsettled: float  # how many panels were still changing in the last sweep


class Factor:
    """W transposed, or H. `array` has the padding that kernels need, and `values` has not."""

    def __init__(self, side: Side, start: Floats, terms: Terms) -> None:
        self.side, self.terms, self.count = side, terms, len(start)
        self.array, self._products = side.factor(start), side.zeros(self.count)
        self._settled = side.factor(start)  # without the momentum's push
        self.values = self.array[:, : side.items]
        self._gram: Floats | None = None
        self._scratch: dict[Span, tuple[Array, Floats]] = {}

    @property
    def gram(self) -> Floats:
        """The products of all pairs of components."""
        if self._gram is None:
            self._gram = gram(self.array.T.astype(float, copy=False))
        return self._gram

    def assign(self, values: Array) -> None:
        """Replace the values."""
        self.values[:], self._gram = values, None

    def drop_momentum(self) -> None:
        """Go back to what the last `descend` found."""
        self.assign(self._settled[:, : self.side.items])

    def penalty(self) -> float:
        """Return what L1 and L2 add to the cost."""
        l1, l2 = self.terms.l1, self.terms.l2
        return float(
            (l1 and l1 * self.values.sum(dtype=float)) + (l2 and l2 / 2 * self.gram.trace())
        )

    def descend(
        self,
        other: "Factor",
        sweeps: int,
        momentum: float = 0.0,
        enough: float = 0.0,
        fresh: bool = True,
    ) -> Descent:
        """Sweep over the components, setting each to its best. Only L1 and L2 are heeded.

        Unless `fresh`, the other factor must be as it was in the last call.
        """
        operand = self.side.operand(other.array) if fresh else None
        rules = self.terms.l1, momentum, sweeps, enough
        sums = self._sweep(kernels.descend, self._curvature(other), rules, operand)
        return Descent(*sums[-1, :4].tolist())

    def update_squares(self, other: "Factor", step: int, measures: bool, multiplies: bool) -> float:
        """Lower the squared error, with all terms.

        If it `measures`, it returns the cost after the update, less half the data's squares.
        """
        curvature = self._curvature(other)
        if is_done := multiplies and self.terms.mixins is None:
            rules = self.terms.l1, 0.0, 1, 0.0
            self._sweep(kernels.rescale, curvature, rules, self.side.operand(other.array))
            if not measures:
                return 0.0
        start = self.values.astype(float)
        products = self._products if is_done else self.side.times(other.array)
        target = products[:, : self.side.items] - np.float64(self.terms.l1)

        def cost(values: Floats) -> float:
            return float(np.sum(values * (product(values.T, curvature).T / 2 - target)))

        def propose(pull: Floats | float, damping: float) -> Floats:
            if multiplies:
                below = product(start.T, curvature).T + self.terms.l1
                return _multiplied(start, target + self.terms.l1, below, pull, damping)
            stiffness = damping * max(curvature.trace() / self.count, FLOOR)
            damped = curvature + stiffness * np.eye(self.count)
            return self._swept(start, damped, target - pull + stiffness * start)

        if not is_done:
            self._accept(start, propose, cost, step)
        return cost(self.values.astype(float)) + other.penalty() if measures else 0.0

    def update_divergence(self, other: "Factor", step: int, measures: bool) -> float:
        """Make Lee and Seung's update for the KL divergence.

        If it `measures`, it returns the divergence before the update, plus the sum of the data.
        """
        side, terms, operand = self.side, self.terms, self.side.operand(other.array)
        masses = other.values.sum(axis=1, keepdims=True, dtype=float)
        cost = 0.0
        if measures:
            modelled = np.sum(masses[:, 0] * self.values.sum(axis=1, dtype=float))
            cost = float(modelled) + self.penalty() + other.penalty()
        below = np.maximum(masses + terms.l1, FLOOR).astype(side.dtype)

        def update(span: Span) -> float:
            logs = side.ratio_products(self.array, operand, self._products, span, measures)
            if terms.mixins is None:
                own, above = self.array[:, slice(*span)], self._products[:, slice(*span)]
                above /= below + terms.l2 * own if terms.l2 else below
                own *= above
                own *= own > SMALLEST
            return logs

        cost += sum(side.each_span(update))
        self._gram = None
        if terms.mixins is not None:
            start, above = self.values.astype(float), self._products[:, : side.items]

            def bound(values: Floats) -> float:
                logs = start * above * np.log(np.maximum(values, FLOOR))
                return float(np.sum(values * (below + terms.l2 / 2 * values) - logs))

            def propose(pull: Floats | float, damping: float) -> Floats:
                return _multiplied(start, above, below + terms.l2 * start, pull, damping)

            self._accept(start, propose, bound, step)
        return cost

    def _curvature(self, other: "Factor") -> Floats:
        return other.gram + self.terms.l2 * np.eye(self.count) if self.terms.l2 else other.gram

    def _sweep(
        self,
        update: Callable[..., None],
        curvature: Floats,
        rules: tuple[float, float, int, float],
        operand: Array | None,
    ) -> Floats:
        side, count, matrix = self.side, self.count, np.array(curvature, self.side.dtype, order="C")

        def work(span: Span) -> Floats:
            if span not in self._scratch:
                scratch = aligned_zeros(kernels.scratch_shape(count, side.panel), side.dtype)
                self._scratch[span] = scratch, np.empty((count + 1, max(count, 4)))
            scratch, sums = self._scratch[span]
            if operand is not None:
                side.products(operand, self._products, span)
            update((self.array, self._settled, scratch), self._products, matrix, span, rules, sums)
            return sums

        sums: Floats = sum(side.each_span(work))  # type: ignore[assignment]
        self._gram = sums[:count, :count]
        return sums

    def _swept(self, start: Floats, curvature: Floats, target: Floats) -> Floats:
        """Return `start` after a sweep on ½ FᵀGF - target·F, keeping to any sparseness."""
        if (level := self.terms.sparseness) is None:
            self.assign(start)
            self._products[:, : self.side.items] = target
            self._sweep(kernels.descend, curvature, (0.0, 0.0, 2, 0.0), None)
            return self.values.astype(float)
        values = start.copy()
        for t, row in enumerate(curvature):
            if row[t] > FLOOR:
                best = values[t] + (target[t] - np.einsum("i,ij->j", row, values)) / row[t]
                values[t] = with_sparseness(best, level)
        return values

    def _accept(
        self,
        start: Floats,
        propose: Callable[[Floats | float, float], Floats],
        cost: Callable[[Floats], float],
        step: int,
    ) -> None:
        """Take the least damped proposal that lowers the cost with its mixins."""
        if (mixins := self.terms.mixins) is None:
            self.assign(propose(0.0, 0))
            return
        pull, before = mixins.gradient(start, step), cost(start) + mixins.cost(start, step)
        for damping in _DAMPINGS:
            values = propose(pull, damping)
            if cost(values) + mixins.cost(values, step) <= before + 1e-13 * abs(before):
                self.assign(values)
                return
        self.assign(start)


def with_sparseness(values: Floats, level: float) -> Floats:
    """Return the nearest non-negative vector of that sparseness. It is never all zeros."""
    direction = nearest_direction(values, level)
    return direction * max(float(np.sum(direction * values)), 1e-9)


def _multiplied(
    start: Floats, above: Array, below: Floats, pull: Floats | float, damping: float
) -> Floats:
    """Return a multiplicative update, with each sign of `pull` on its own side of the ratio."""
    if np.ndim(pull):
        below = below + np.maximum(pull, 0)
        above, below = above + np.maximum(-pull, 0) + damping * below, (1 + damping) * below
    values: Floats = start * above / np.maximum(below, FLOOR)
    values *= values > SMALLEST
    return values
