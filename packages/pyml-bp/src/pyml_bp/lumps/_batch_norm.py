"""Batch normalisation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pyml_array import InputError
from pyml_array.formula import Expr, Value, minimum, power, sqrt, where
from pyml_array.parameters import flag, real, whole
from pyml_bp.lumps._base import MAX_NUMBERED, Lump, Weight, owned, shapes
from pyml_bp.plan.builder import Builder
from pyml_bp.plan.operations import BATCH, Shape
from pyml_bp.plan.row_groups import RowGroups, row_groups

_MOST_UPDATES = 2**22  # float32 must still be able to count on


def batch_norm_weights(size: int, shift: float = 0.0) -> dict[str, tuple[Shape, dict[str, Any]]]:
    """Return the shape and the options of each of a `BatchNorm`'s weights, by its role."""
    starts = {"scale": 1.0, "shift": shift, "mean": 0.0, "variance": 1.0, "updates": 0.0}
    return {
        role: (
            (1, 1 if role == "updates" else size),
            {"initial": start, "penalised": False, "trainable": role in ("scale", "shift")},
        )
        for role, start in starts.items()
    }


@dataclass(frozen=True)
class _Normalised:
    """What the way back needs. `groups` is None where only the population's statistics count."""

    standard: Expr
    gain: Expr
    groups: RowGroups | None = None
    is_own: Any = None


class BatchNorm(Lump):
    """Standardises each column, then scales and shifts it by weights that start at 1 and 0.

    Training uses the batch's mean and variance, and keeps their running averages: the population's
    statistics. Prediction uses those, and so does a batch of one row, which leaves them alone.

    Args:
        batch_size: Take the statistics of each so many rows of a batch, which regularises more.
        use_population: Train with the population's statistics too, once they have warmed up: after
            log(0.1) / log(decay) updates.
        epsilon: Is added to the variance.
        decay: The share of the running averages that each batch leaves. The first is copied.
        haste: Update t leaves only `(1 - 1 / t) ** haste` of that share, so that a short run does
            not end with the statistics of its untrained start. 0 gives the plain average.
        weights: Another `BatchNorm`'s, to share them.

    Attributes:
        weights: Named "NAME.scale" and "NAME.shift", then the untrained "NAME.mean",
            "NAME.variance" and "NAME.updates".
    """

    keeps_scale = True

    def __init__(
        self,
        x: Lump,
        *,
        batch_size: int | None = None,
        use_population: bool = False,
        epsilon: float = 1e-4,
        decay: float = 0.99,
        haste: float = 8.0,
        weights: Sequence[Lump] | None = None,
        name: str | None = None,
    ) -> None:
        if shapes(x)[0][0] > 0:
            raise InputError(f"{x!r} has no row per instance, so it has no batch to normalise")
        if x.shape[0] < BATCH and batch_size is not None:
            raise InputError(f"{x!r} is normalised over all sequences of a step, in no sub-batches")
        self._sub_batch = (
            None if batch_size is None else whole(batch_size, "batch_size", 2, MAX_NUMBERED)
        )
        # Statistics are revised between passes, so a lump that reads them would see the cuts.
        self.rows_together = None if use_population else self._sub_batch
        self.epsilon, self.decay = (
            real(epsilon, "epsilon", 0, ends="()"),
            real(decay, "decay", 0, 1, "()"),
        )
        self.haste = real(haste, "haste", 0)
        self.use_population = flag(use_population, "use_population")
        roles = batch_norm_weights(x.size)
        given = [None] * len(roles) if weights is None else weights
        if not isinstance(given, Sequence) or len(given) != len(roles):
            raise InputError("weights must be the weights attribute of another BatchNorm")
        self.weights: tuple[Any, ...] = tuple(
            owned(each, shape, name, role, **options)
            for each, (role, (shape, options)) in zip(given, roles.items(), strict=True)
        )
        if any(not isinstance(each, Weight) or each.trainable for each in self.weights[2:]):
            raise InputError("the population's statistics must be Weights that are not trainable")
        super().__init__((x, *self.weights), x.shape, name)

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        return self._normalised(plan, inputs).standard * inputs[1] + inputs[2]

    def backward(self, plan: Builder, index: int, slope: Expr, value: Expr, *inputs: Expr) -> Expr:
        normalised = self._normalised(plan, inputs)
        groups, standard = normalised.groups, normalised.standard
        if groups is None and index == 0:
            return slope * inputs[1] * normalised.gain
        if groups is None or (index and self.shape[0] < BATCH):
            return plan.sum_to(
                slope * standard if index == 1 else slope, self.shape, (1, self.size)
            )

        def add_up() -> tuple[Expr, Expr]:
            kept, weighted = plan.kept([slope, slope * standard], self.shape)
            return groups.stripe_sums(weighted), groups.stripe_sums(kept)

        sums = plan.once((self, "sums"), add_up)
        if index:
            return groups.summed(sums[index - 1])
        tilt, level = groups.for_each_row(
            *(where(normalised.is_own, groups.means(s), 0) for s in sums)
        )
        return (slope - level - standard * tilt) * (inputs[1] * normalised.gain)

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"weights": self.weights}

    def _normalised(self, plan: Builder, inputs: Sequence[Expr]) -> _Normalised:
        is_live = plan.training and not any(each in plan.frozen for each in self.weights[2:])
        return plan.once(self, lambda: (self._by_batch if is_live else self._fixed)(plan, *inputs))

    def _fixed(self, plan: Builder, x: Expr, *weights: Expr) -> _Normalised:
        (gain,) = plan.kept([1 / sqrt(weights[3] + plan.constant(self.epsilon))], (1, self.size))
        return _Normalised((x - weights[2]) * gain, gain)

    def _by_batch(self, plan: Builder, x: Expr, *weights: Expr) -> _Normalised:
        groups, statistics = row_groups(plan, self.shape, self._sub_batch), weights[2:]
        mean = groups.means(groups.stripe_sums(x))
        (centre,) = groups.for_each_row(mean)
        variance = groups.means(groups.stripe_sums((x - centre) ** 2))
        is_own = groups.rows > 1
        if self.use_population:
            warm = plan.constant(math.log(0.1) / math.log(self.decay))
            is_own = is_own & (statistics[2] < warm)
        spread = where(is_own, variance, statistics[1]) + plan.constant(self.epsilon)
        centre, gain = groups.for_each_row(where(is_own, mean, statistics[0]), 1 / sqrt(spread))
        if plan.learning:
            self._revise(plan, groups, statistics, (mean, variance))
        return _Normalised((x - centre) * gain, gain, groups, is_own)

    def _revise(
        self, plan: Builder, groups: RowGroups, statistics: Sequence[Expr], own: Sequence[Expr]
    ) -> None:
        """Do at once what averaging in each group of two or more rows, in turn, would do."""
        *old, updates = (plan.revised.get(each, each) for each in statistics)
        decay, haste = plan.constant(self.decay), plan.constant(self.haste)
        last = updates + groups.full()

        def left_of(first: Expr) -> Value:
            """Return how much of the average of the `first` updates is left after the last."""
            left = power(decay, last - first) * power(first / last, haste)
            return where(first >= last, 1, where(first > 0, left, 0))

        share = left_of(updates + groups.number + 1) - left_of(updates + groups.number)
        new = [
            left_of(updates) * a + groups.summed(share * b) for a, b in zip(old, own, strict=True)
        ]
        kept = plan.kept(new, (1, self.size)) + plan.kept([minimum(last, _MOST_UPDATES)], (1, 1))
        plan.revised.update(zip(statistics, kept, strict=True))
