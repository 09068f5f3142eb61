"""Optimizers that decide which weights another optimizer gets, and when."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pyml_array import InputError
from pyml_array.errors import quoted
from pyml_array.formula import maximum, where
from pyml_array.parameters import whole
from pyml_opt._optimizer import Descent, Method, Moved, Optimizer, Segment
from pyml_opt._patterns import Patterns, matching
from pyml_opt._rules import SGD


@dataclass(frozen=True)
class _ByUses(Descent):
    optimizer: Optimizer = field(default_factory=SGD)

    def __post_init__(self) -> None:
        if not isinstance(self.optimizer, Optimizer):
            raise InputError(f"optimizer must be such as SGD() or Adam(), got {self.optimizer!r}")

    @property
    def core(self) -> Optimizer:
        return self.optimizer

    @property
    def needs(self) -> frozenset[str]:
        return self.optimizer.needs | {"uses"}


@dataclass(frozen=True)
class NormalizedBatch(_ByUses):
    """Averages each weight's gradient over the times that it was used, not over the batch.

    That matters where values are missing, and for the rare rows of an embedding.
    """

    @property
    def slots(self) -> tuple[str, ...]:
        return self.optimizer.slots

    @property
    def spares_unused(self) -> bool:
        return self.optimizer.spares_unused

    def step(self, segments: Sequence[Segment]) -> list[Moved]:
        factors = [where(each.uses > 0, each.rows / maximum(each.uses, 1), 0) for each in segments]
        pairs = zip(segments, factors, strict=True)
        return self.optimizer.step([replace(each, gradient=each.gradient * f) for each, f in pairs])


@dataclass(frozen=True)
class PerWeight(_ByUses):
    """Each weight has batches and a step count of its own, and rests while it is not used.

    A weight takes a step, along its mean gradient, once it has been used `batch_size` times.
    """

    batch_size: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        whole(self.batch_size, "batch_size", 1, 2**24)

    @property
    def slots(self) -> tuple[str, ...]:
        waiting = ("waiting gradient", "waiting uses") if self.batch_size > 1 else ()
        return ("own steps", *waiting, *self.optimizer.slots)

    @property
    def spares_unused(self) -> bool:
        return True

    def step(self, segments: Sequence[Segment]) -> list[Moved]:
        own = 3 if self.batch_size > 1 else 1
        inner, kept = [], []
        for each in segments:
            steps, *waiting = each.slots[:own]
            summed, uses = where(each.uses > 0, each.gradient * each.rows, 0), each.uses
            if waiting:
                summed, uses = summed + waiting[0], uses + waiting[1]
            due = uses >= self.batch_size
            mean = where(due, summed / maximum(uses, 1), 0)
            inner.append(replace(each, gradient=mean, step=steps + 1, slots=each.slots[own:]))
            tallies = where(due, steps + 1, steps), where(due, 0, summed), where(due, 0, uses)
            kept.append((due, tallies[:own]))
        results = []
        for each, moved, (due, counts) in zip(inner, self.optimizer.step(inner), kept, strict=True):
            pairs = zip(moved, (each.weight, *each.slots), strict=True)
            weight, *slots = (where(due, new, old) for new, old in pairs)
            results.append((weight, *counts, *slots))
        return results


@dataclass(frozen=True, eq=False)
class Segmented:
    """Another optimizer for each group of weights, or None to freeze it.

    The keys are patterns of names, such as "encoder.*", and the first that fits counts. Every
    weight must fit one: end with "*".

    >>> Segmented({"table": None, "*.bias": SGD(0.1), "*": SGD(0.01, l2=1e-4)}) # doctest: +ELLIPSIS
    Segmented(...)
    """

    optimizers: Mapping[Patterns, "Method | Segmented | None"]

    def __post_init__(self) -> None:
        if not isinstance(self.optimizers, Mapping):
            raise InputError("Segmented takes a dict from patterns of names to optimizers or None")


def groups(
    optimizer: object, names: Collection[str], fixed: Collection[str] = ()
) -> list[tuple[Method | None, list[str]]]:
    """Return each optimizer with its weights. A pattern may also match one of the `fixed` ones."""
    if optimizer is None or isinstance(optimizer, Method):
        return [(optimizer, [*names, *fixed])]
    if not isinstance(optimizer, Segmented):
        raise InputError(f"optimizer must be such as Adam() or SGD(), got {optimizer!r:.60}")
    found, left = [], dict.fromkeys([*names, *fixed])
    for patterns, each in optimizer.optimizers.items():
        own = [name for name in matching(patterns, [*names, *fixed]) if name in left]
        for name in own:
            del left[name]
        if not own and patterns != "*":
            raise InputError(
                f"earlier patterns leave nothing for {patterns!r}: the first fit counts"
            )
        if own:
            found += groups(each, [n for n in own if n in names], [n for n in own if n in fixed])
    if unmatched := [name for name in left if name in names]:
        raise InputError(
            f"Segmented has no pattern for {quoted(unmatched)}. End it with '*': an optimizer "
            "for the rest, or None to freeze them"
        )
    return found
