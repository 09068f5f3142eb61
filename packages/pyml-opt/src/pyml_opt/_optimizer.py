"""What all first-order optimizers share: clipping, decay and norm bounds around their rule.

All of it is formulas (see `pyml_array.formula`), which compile for arrays or into a plan.
"""

from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, TypeAlias

from pyml_array import InputError
from pyml_array.formula import Value, maximum, minimum, sign, sqrt, total, where
from pyml_opt._settings import Configured, NonNegative, Positive, is_on

Moved: TypeAlias = tuple[Value, ...]  # the new weight, then the new slots


@dataclass(frozen=True)
class Segment:
    """One array of weights, with all that an update may know about it.

    Attributes:
        gradient: That of the batch's mean cost.
        step: Counts from 1.
        rows: The number of instances in the batch.
        uses: How often the batch used each weight.
        cost: The batch's mean cost.
        penalised: Whether decay and norm bounds apply.
        units: A key that all matrices feeding the same units share, and the axis along which one
            unit's weights lie.
        pull: What the mixins add to the gradient, if any do.
    """

    weight: Value
    gradient: Value
    slots: tuple[Value, ...]
    step: Value
    rows: Value
    uses: Value
    cost: Value
    penalised: bool
    units: tuple[Hashable, int]
    pull: Value = None


@dataclass(frozen=True)
class Method(Configured):
    """A way to minimise."""

    wants_all_rows: ClassVar[bool] = False


@dataclass(frozen=True)
class Descent(Method):
    """A method that takes one step for each gradient."""

    @property
    def slots(self) -> tuple[str, ...]:
        """The names of what it remembers for each weight. They start at 0."""
        return ()

    @property
    def needs(self) -> frozenset[str]:
        """Which of a segment's "uses", "cost" and "units" it reads. They take extra work."""
        return frozenset()

    @property
    def spares_unused(self) -> bool:
        """Whether a weight that the batch did not use stays as it is, and its slots too."""
        return False

    @property
    def core(self) -> "Optimizer":
        """The optimizer whose rule moves the weights."""
        raise NotImplementedError

    def step(self, segments: Sequence[Segment]) -> list[Moved]:
        """Return what becomes of each segment."""
        raise NotImplementedError


@dataclass(frozen=True)
class Optimizer(Descent):
    """An update rule and its settings. A subclass gives `slots` and `rule`.

    Any number may instead be a schedule: a function of the number of steps taken so far.

    Args:
        learning_rate: The size of a step.
        l1: The gradient gains this times each weight's sign.
        l2: The gradient gains this times each weight.
        clip_value: Each entry of the gradient is first cut off at this magnitude.
        clip_norm: The whole gradient is then scaled down to this length, if it is longer.
        max_norm: After a step, the weights into each unit are scaled down to this length.
        min_norm: Or up to this one.
    """

    learning_rate: NonNegative = 1e-3
    _: KW_ONLY
    l1: NonNegative = 0.0
    l2: NonNegative = 0.0
    clip_value: Positive = None
    clip_norm: Positive = None
    max_norm: Positive = None
    min_norm: Positive = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.slots, tuple | list):
            raise InputError(
                f'slots must be a tuple of names, such as ("mean",), got {self.slots!r}'
            )
        bounds = self.min_norm, self.max_norm
        if not any(each is None or callable(each) for each in bounds) and bounds[0] > bounds[1]:
            raise InputError(f"min_norm must not exceed max_norm, got {bounds[0]} and {bounds[1]}")

    def rule(self, weight: Value, gradient: Value, step: Value, *slots: Value) -> Moved:
        """Return the new weight and the new slots. `step` counts from 1."""
        raise NotImplementedError

    @property
    def needs(self) -> frozenset[str]:
        return frozenset({"units"} if is_on(self.max_norm) or is_on(self.min_norm) else ())

    @property
    def core(self) -> "Optimizer":
        return self

    def step(self, segments: Sequence[Segment]) -> list[Moved]:
        gradients = self._clipped([whole_gradient(each) for each in segments])
        moved = [
            self._moved(replace(each, gradient=self.decayed(each, gradient)))
            for each, gradient in zip(segments, gradients, strict=True)
        ]
        return self._bounded(segments, moved) if "units" in self.needs else moved

    def decayed(self, segment: Segment, gradient: Value) -> Value:
        """Return `gradient` with the segment's L1 and L2 decay."""
        if segment.penalised and is_on(self.l1):
            gradient = gradient + self.l1 * sign(segment.weight)
        if segment.penalised and is_on(self.l2):
            gradient = gradient + self.l2 * segment.weight
        return gradient

    def _moved(self, segment: Segment) -> Moved:
        moved = self.rule(segment.weight, segment.gradient, segment.step, *segment.slots)
        moved = moved if isinstance(moved, tuple) else (moved,)
        if len(moved) != 1 + len(segment.slots):
            raise InputError(
                f"{type(self).__name__}.rule must return the weight and its "
                f"{len(segment.slots)} slot(s), but it returned {len(moved)} value(s)"
            )
        return moved

    def _clipped(self, gradients: list[Value]) -> list[Value]:
        if is_on(limit := self.clip_value):
            gradients = [minimum(maximum(each, -limit), limit) for each in gradients]
        if is_on(limit := self.clip_norm):
            factor = limit / maximum(sqrt(sum(total(each * each) for each in gradients)), limit)
            gradients = [factor * each for each in gradients]
        return gradients

    def _bounded(self, segments: Sequence[Segment], moved: list[Moved]) -> list[Moved]:
        squares: dict[Hashable, Any] = {}
        for segment, (weight, *_) in zip(segments, moved, strict=True):
            if segment.penalised:
                own = total(weight * weight, segment.units[1])
                squares[segment.units] = squares.get(segment.units, 0) + own
        return [
            (weight * self._rescaling(sqrt(squares[each.units])), *slots)
            if each.penalised
            else (weight, *slots)
            for each, (weight, *slots) in zip(segments, moved, strict=True)
        ]

    def _rescaling(self, norm: Value) -> Value:
        wanted = minimum(norm, self.max_norm) if is_on(self.max_norm) else norm
        wanted = maximum(wanted, self.min_norm) if is_on(self.min_norm) else wanted
        return wanted / where(norm > 0, norm, 1.0)


def whole_gradient(segment: Segment) -> Value:
    """Return the gradient of the cost and the mixins together."""
    return segment.gradient if segment.pull is None else segment.gradient + segment.pull
