"""Giving each of a plan's buffers its place in memory."""

from collections.abc import Mapping, Sequence

import numpy as np

from pyml_array.memory import ALIGNMENT, round_up
from pyml_bp.plan.fusion import overlap
from pyml_bp.plan.operations import ARENA, BATCH, Buffer, Map, Operand, Operation, Scatter
from pyml_bp.plan.steps import FromSteps, Shift

_LINE_BYTES = 64


def place_buffers(operations: Sequence[Operation], room: Mapping[int, int], dtype: np.dtype) -> int:
    """Set the offset and stride of each buffer in the arena, and return the arena's size."""
    last_reads = _last_reads(operations)
    placed: set[Buffer] = set()
    size = 0
    for operation in operations:
        spent = _spent_operands(operation, last_reads)
        for buffer in (operand.root for operand in (*operation.reads, *operation.writes)):
            if buffer.region != ARENA or buffer in placed:
                continue
            placed.add(buffer)
            parts = [each for each in operation.writes if each.root is buffer]
            if parts and _overwrites(buffer, parts, spent):
                continue
            columns = buffer.shape[1]
            buffer.offset, buffer.stride = size, _stride(columns, _LINE_BYTES // dtype.itemsize)
            size += buffer.stride * buffer.rows(room)
            size += buffer.shape[0] < BATCH  # or all these long buffers would share cache sets
            size = round_up(size, ALIGNMENT // dtype.itemsize)
    return size


def _last_reads(operations: Sequence[Operation]) -> dict[Buffer, Operation | None]:
    """Return the last reader of each buffer, or None if its values must outlast that."""
    last: dict[Buffer, Operation | None]
    last = {operand.root: operation for operation in operations for operand in operation.reads}
    for operation in operations:
        lasting = operation.writes if isinstance(operation, Scatter | FromSteps) else ()
        lasting += operation.reads if isinstance(operation, Shift) else ()
        lasting += tuple(x for x in operation.reads if _is_shared(x) or x.root.is_lasting)
        last |= dict.fromkeys(each.root for each in lasting)
    return last


def _is_shared(operand: Operand) -> bool:
    return operand.stripe is not None or operand.root.fill is not None


def _spent_operands(
    operation: Operation, last_reads: Mapping[Buffer, Operation | None]
) -> list[Operand]:
    """Return what a map may overwrite, which spares the cache more matrices."""
    reads = operation.reads if isinstance(operation, Map) else ()
    return [
        operand
        for operand in reads
        if operand.root.region == ARENA
        and last_reads[operand.root] is operation
        and sum(overlap(operand, other) for other in reads) == 1
        and (operand.shape[1] > 1 or operand is operand.root)  # a column must have no gaps
    ]


def _overwrites(buffer: Buffer, parts: Sequence[Operand], spent: list[Operand]) -> bool:
    """Place a buffer on `spent` operands that lie just as its parts do, and take those out."""
    alike = {
        (each.root.offset + each.column, each.root.stride): each
        for each in spent
        if (each.shape, each.root.is_transient) == (parts[0].shape, buffer.is_transient)
    }
    for offset, stride in alike if len(parts) * parts[0].shape[1] == buffer.shape[1] else ():
        places = [(offset + part.column, stride) for part in parts]
        if all(place in alike for place in places):
            buffer.offset, buffer.stride = offset, stride
            spent[:] = [each for each in spent if each not in map(alike.get, places)]
            return True
    return False


def _stride(columns: int, line: int) -> int:
    if columns == 1:
        return 1
    stride = round_up(columns, line)
    # Rows a large power of two apart would all compete for the same few cache sets.
    return stride + line if stride % (8 * line) == 0 else stride
