"""Where a plan's buffers lie on the GPU.

No buffer takes the place of another, as they do on the CPU: that would tie the order of operations
which can otherwise share a kernel.
"""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.cuda.code import QUAD
from pyml_array.memory import ALIGNMENT, round_up
from pyml_bp.plan.operations import ARENA, BATCH, GRADIENT, TOTAL, Buffer, Operand, Plan
from pyml_bp.plan.steps import flattened

CONSTANTS = "constants"
HISTORY = "history"  # the buffers with a row for every step, which may lie in the host's memory


class Place(NamedTuple):
    """Element (i, j) is at `offset + i * stride + j` in its region."""

    region: str
    offset: int
    stride: int

    @property
    def has_quads(self) -> bool:
        return self.offset % QUAD == self.stride % QUAD == 0


class Places:
    """The place of each operand. `sizes` has the length of each region that a runner provides."""

    def __init__(self, plan: Plan, dtype: np.dtype) -> None:
        self._room, self.dtype, self._own = plan.room, dtype, dict[Buffer, Place]()
        self.sizes = Counter({GRADIENT: plan.gradient_size})
        self.sizes[TOTAL] = plan.accumulates * plan.gradient_size
        for operation in flattened(plan.everything):
            for buffer in (each.root for each in (*operation.reads, *operation.writes)):
                if buffer.region == ARENA and buffer not in self._own:
                    self._add(buffer)

    def __getitem__(self, operand: Operand) -> Place:
        root = operand.root
        region, offset, stride = self._own.get(root) or (root.region, root.offset, root.stride)
        return Place(region, offset + operand.column, stride)

    def constants(self) -> NDArray[Any]:
        """Return the values of `CONSTANTS`."""
        values = np.zeros(self.sizes[CONSTANTS], self.dtype)
        for buffer, (region, offset, stride) in self._own.items():
            if region == CONSTANTS:
                rows = values[offset : offset + buffer.rows(self._room) * stride]
                rows.reshape(-1, stride)[:, : buffer.shape[1]] = buffer.fill
        return values

    def _add(self, buffer: Buffer) -> None:
        is_long = buffer.shape[0] < BATCH and not buffer.is_transient
        region = CONSTANTS if buffer.fill is not None else HISTORY if is_long else ARENA
        stride = 1 if buffer.shape[1] == 1 else round_up(buffer.shape[1], QUAD)
        self._own[buffer] = Place(region, self.sizes[region], stride)
        size = stride * buffer.rows(self._room)
        self.sizes[region] += round_up(size, ALIGNMENT // self.dtype.itemsize)
