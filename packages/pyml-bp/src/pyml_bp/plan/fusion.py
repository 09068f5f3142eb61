"""Joining maps, so that one pass computes several results and shares their common terms."""

from collections.abc import Collection, Sequence

from pyml_array.formula import leaf, substitute
from pyml_bp.plan.operations import Buffer, Map, Operand, Operation


def overlap(first: Operand, second: Operand) -> bool:
    """Return whether two operands have a column in common."""
    ends = first.column + first.shape[1], second.column + second.shape[1]
    return first.root is second.root and max(first.column, second.column) < min(ends)


def fused(operations: Sequence[Operation]) -> list[Operation]:
    """Return the operations with each map joined to the one before it, where that can be."""
    result: list[Operation] = []
    for operation in operations:
        last = result[-1] if result else None
        if isinstance(last, Map) and isinstance(operation, Map) and _can_join(last, operation):
            computed = dict(zip(map(leaf, last.writes), last.values(), strict=True))
            values = [*computed.values(), *substitute(operation.values(), computed)]
            result[-1] = Map.of(last.writes + operation.writes, values)
        else:
            result.append(operation)
    return result


def without_unread(
    operations: Sequence[Operation], read: Collection[Buffer]
) -> tuple[Operation, ...]:
    """Return the operations without those results of maps that are not among the `read` ones."""
    result = []
    for operation in operations:
        if not isinstance(operation, Map):
            result.append(operation)
            continue
        results = zip(operation.writes, operation.values(), strict=True)
        if kept := {target: value for target, value in results if target.root in read}:
            result.append(Map.of([*kept], [*kept.values()]))
    return tuple(result)


def _can_join(first: Map, second: Map) -> bool:
    pairs = ((written, read) for written in first.writes for read in second.reads)
    is_in_step = all(written == read or not overlap(written, read) for written, read in pairs)
    return is_in_step and first.writes[0].shape == second.writes[0].shape
