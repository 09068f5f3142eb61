"""Giving each of a plan's buffers its place in memory."""

from collections.abc import Sequence

import numpy as np

from pyml_array.memory import ALIGNMENT, round_up
from pyml_bp.plan.operations import ARENA, Buffer, Map, Operand, Operation, Scatter

_LINE_BYTES = 64


def place_buffers(operations: Sequence[Operation], capacity: int, dtype: np.dtype) -> int:
    """Set the offset and stride of each buffer in the arena, and return the arena's size."""
    last_use: dict[Operand, Operation | None]
    last_use = {operand: operation for operation in operations for operand in operation.reads}
    for operation in operations:  # never spent: what is seen in parts, and what outlasts a step
        for operand in (*operation.reads, *operation.writes):
            is_lasting = isinstance(operation, Scatter) and operand in operation.writes
            if is_lasting or operand is not operand.root or operand.root.fill is not None:
                last_use[operand.root] = None
    placed: set[Buffer] = set()
    size = 0
    for operation in operations:
        for buffer in (operand.root for operand in (*operation.reads, *operation.writes)):
            if buffer.region != ARENA or buffer in placed:
                continue
            placed.add(buffer)
            if spent := _spent_operand(operation, buffer, last_use):
                buffer.offset, buffer.stride = spent.offset, spent.stride
                continue
            columns = buffer.shape[1]
            buffer.offset, buffer.stride = size, _stride(columns, _LINE_BYTES // dtype.itemsize)
            size += buffer.stride * buffer.rows(capacity)
            size = round_up(size, ALIGNMENT // dtype.itemsize)
    return size


def _spent_operand(
    operation: Operation, buffer: Buffer, last_use: dict[Operand, Operation | None]
) -> Buffer | None:
    """Return an operand that `buffer` may overwrite, which spares the cache a second matrix."""
    if isinstance(operation, Map) and operation.writes == (buffer,):
        for operand in (each.root for each in operation.reads):
            is_alike = operand.region == ARENA and operand.shape == buffer.shape
            if is_alike and last_use[operand] is operation:
                return operand
    return None


def _stride(columns: int, line: int) -> int:
    if columns == 1:
        return 1
    stride = round_up(columns, line)
    # Rows a large power of two apart would all compete for the same few cache sets.
    return stride + line if stride % (8 * line) == 0 else stride
