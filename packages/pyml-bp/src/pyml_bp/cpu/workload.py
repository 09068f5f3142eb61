"""Estimates of a plan's work, which decide on stripes, threads and slices.

Work is counted in multiply-adds. A fast core does about 100 of them per nanosecond.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from pyml_bp._feeds import Feed
from pyml_bp.plan import operations as ops
from pyml_bp.plan.steps import PanelProduct, Span, StepSums, flattened

WORTH_A_THREAD = 15_000_000  # per run; less is outweighed by waking the thread
SLICE = 5_000_000_000  # how much is done between two chances for Ctrl-C
_WORTH_A_STRIPE, _FEWEST_STRIPE_ROWS = 250_000, 16
_MOST_FOR_STRIPES = 25_000_000  # per step; more weights than that leave the cache
_DWARFING = 64
_PER_CALL = 2_000
_PER_ELEMENT = 6  # reading or writing it


@dataclass(frozen=True)
class Workload:
    """What a step takes in any case, and what each row and each stored sparse value adds."""

    per_step: int
    per_dense_row: int
    per_stored: Mapping[str, int]
    needs_all_lanes: bool

    @classmethod
    def of(cls, plan: ops.Plan, spans: Sequence[Span] = ()) -> Self:
        operations, lengths = (
            flattened(plan.everything),
            {span.axis: span.typical for span in spans},
        )
        for each in plan.operations:
            operations += each.body * (each.typical - 1) if isinstance(each, ops.Repeat) else ()
        work: Counter[bool] = Counter({False: _PER_CALL * len(operations)})
        per_stored: Counter[str] = Counter()
        for operation in operations:
            sizes = [(*shape, _PER_ELEMENT) for shape in _touched(operation)]
            result = operation.writes[0].shape if operation.writes else (0, 0)
            if isinstance(operation, ops.Product | PanelProduct):
                is_flipped = isinstance(operation, ops.Product) and operation.transposed[0]
                sizes.append((*result, operation.reads[0].shape[not is_flipped]))
            elif isinstance(operation, ops.GaussianCost):
                rows, points = operation.reads[0].shape
                sizes.append((rows, points**3, 2 * _PER_ELEMENT))
            elif isinstance(operation, ops.SparseProduct):
                per_stored[operation.feed] += 2 * _PER_ELEMENT * result[1]
            for size in sizes:
                work[min(size) < 0] += abs(math.prod(lengths.get(each, each) for each in size))
        is_whole = any(isinstance(each, StepSums) for each in operations)
        return cls(work[False], work[True], per_stored, is_whole)

    def per_row(self, feeds: Mapping[str, Feed]) -> float:
        """Return the work that an average row of `feeds` adds."""
        work: float = self.per_dense_row
        for name, each in self.per_stored.items():
            work += each * len(feeds[name].values) / feeds[name].rows
        return work

    def stripes(self, batch: int) -> int:
        """Return into how many stripes to cut a training batch.

        Threads that take a stripe each meet twice per step, not after every call, but each stripe
        reads all weights and writes a whole gradient. The count must not depend on the threads at
        hand, because it changes how gradients are rounded.
        """
        if self.needs_all_lanes:
            return 1
        is_recurrent = self.per_dense_row * batch > _DWARFING * self.per_step
        if is_recurrent and 2 * self.per_step > _MOST_FOR_STRIPES:
            # A second gradient hardly counts, but each stripe fetches the weights at every step.
            return 2 if batch >= 2 * _FEWEST_STRIPE_ROWS else 1
        if self.per_step > _MOST_FOR_STRIPES:
            return 1
        for count in (8, 4, 2):
            needed = max(count * _WORTH_A_STRIPE, (count - 1) ** 2 * self.per_step)
            if batch >= count * _FEWEST_STRIPE_ROWS and self.per_dense_row * batch >= needed:
                return count
        return 1


def _touched(operation: ops.Operation) -> list[ops.Shape]:
    """Return the shapes of what an operation reads and writes, of a table only the rows used."""
    shapes = [each.shape for each in (*operation.reads, *operation.writes)]
    if isinstance(operation, ops.Lookup | ops.Scatter):
        return [shape for shape in shapes if shape[0] < 0] * 3
    if isinstance(operation, PanelProduct):
        return [shape for shape in shapes if shape[0] < 0]
    if isinstance(operation, ops.Map) and operation.guard is not None:
        return [(rows, min(columns, 4)) for rows, columns in shapes]
    return shapes
