"""Cutting a plan into turns: runs of calls between which a team need not wait."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pyml_bp.plan.operations import Operand, Operation, Plan


@dataclass(frozen=True)
class Turns:
    """Each row of `table` is a first call, the one after its last, and the number of stripes.

    The first `per_pass` rows are done for each pass of a step, and the others once after them.
    """

    table: NDArray[np.int64]
    per_pass: int

    @classmethod
    def of(cls, plan: Plan, whole_stripes: bool) -> "Turns":
        """With `whole_stripes`, no call of a stripe is shared among members."""
        ends = _ends(plan.operations, _reads_other_stripes if whole_stripes else lambda *_: True)
        rows = [(start, stop, plan.stripes) for start, stop in zip([0, *ends], ends, strict=False)]
        phases = [plan.merge, plan.update] if plan.accumulates else [plan.merge + plan.update]
        counts = []
        for phase in phases:
            first = rows[-1][1]
            for end in _ends(phase, _depends):
                rows.append((rows[-1][1], first + end, 1))
            counts.append(len(rows))
        return cls(np.array(rows, np.int64), counts[0])

    def before(self, passes_done: int, passes_per_step: int) -> int:
        """Return how many turns it takes to do so many passes."""
        once = len(self.table) - self.per_pass
        return passes_done * self.per_pass + passes_done // passes_per_step * once


def _ends(
    operations: Sequence[Operation], must_wait: Callable[[Operation, Operation], bool]
) -> list[int]:
    ends, start = [], 0
    for index, operation in enumerate(operations):
        if any(must_wait(operation, earlier) for earlier in operations[start:index]):
            ends.append(start := index)
    return [*ends, len(operations)] if operations else []


def _reads_other_stripes(operation: Operation, earlier: Operation) -> bool:
    shared = [each.root for each in operation.reads if each.stripe is not None]
    return bool(shared) and any(each.root in shared for each in earlier.writes)


def _depends(operation: Operation, earlier: Operation) -> bool:
    return any(_overlaps(earlier.writes, operation.reads + operation.writes)) or any(
        _overlaps(earlier.reads, operation.writes)
    )


def _overlaps(some: Sequence[Operand], others: Sequence[Operand]) -> Iterator[bool]:
    for a in (each.root for each in some):
        for b in (each.root for each in others if each.root.region == a.region):
            yield a.offset < _end(b) and b.offset < _end(a)


def _end(buffer: Operand) -> int:
    rows, columns = buffer.shape
    return buffer.root.offset + (rows - 1) * buffer.root.stride + columns
