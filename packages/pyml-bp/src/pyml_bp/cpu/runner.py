"""The memory and the threads that one plan runs on."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.memory import aligned_zeros, require_memory
from pyml_array.products import SCRATCH_BYTES
from pyml_array.threads import parallel_for, threads_for
from pyml_bp._feeds import Feed
from pyml_bp.cpu.calling import CONTEXT_SIZE, PORT_SIZE, SCRATCH, VALUES
from pyml_bp.cpu.loop import SPACING, run_steps
from pyml_bp.cpu.program import Assembler
from pyml_bp.cpu.workload import SLICE, WORTH_A_MEMBER, WORTH_A_THREAD, Workload
from pyml_bp.plan import operations as ops
from pyml_bp.plan.operations import ARENA, BATCH, WEIGHTS


class Runner:
    """Runs a plan on the CPU. One runner serves one caller at a time."""

    def __init__(self, plan: ops.Plan, regions: Mapping[str, NDArray[Any]]) -> None:
        """`regions` holds all memory that the plan names, but for the arena."""
        self.plan, dtype = plan, regions[WEIGHTS].dtype
        job = f"a batch of {plan.capacity:,} rows"
        require_memory(plan.arena_size * dtype.itemsize, job, "Use smaller batches or layers.")
        self._regions = {**regions, ARENA: aligned_zeros(plan.arena_size, dtype)}
        self._feed_ports: dict[str, NDArray[np.int64]] = {}
        self._result_ports = {name: np.zeros(PORT_SIZE, np.int64) for name in plan.results}
        self._scratches: list[NDArray[np.uint8]] = []
        self._contexts: list[NDArray[np.int64]] = []
        self._lone_board = np.zeros(1, np.int64)
        for operation in plan.operations:
            if isinstance(operation, ops.Gather | ops.SparseProduct):
                self._feed_ports[operation.feed] = np.zeros(PORT_SIZE, np.int64)
            for buffer in operation.reads:
                if buffer.fill is not None:
                    rows = plan.capacity if buffer.shape[0] == BATCH else buffer.shape[0]
                    self._regions[ARENA][buffer.offset :][: rows * buffer.stride] = buffer.fill
        self._program = Assembler(self._regions, self._feed_ports, self._result_ports).program(plan)
        self.workload = Workload.of(plan)

    def run(
        self,
        feeds: Mapping[str, Feed],
        results: Mapping[str, NDArray[Any]],
        count: int,
        order: NDArray[np.int64] | None = None,
        *,
        step: int = 1,
        seed: int = 0,
        share: bool = True,
    ) -> None:
        """Take `count` rows in batches, the first of which is step number `step`.

        The caller vouches that `order` and the feeds fit the plan, and that each of `results` is
        contiguous, with `count` rows. With `share` off, no other thread is asked to help.
        """
        for name, port in self._feed_ports.items():
            port[:] = _port(feeds[name])
        for name, port in self._result_ports.items():
            port[VALUES] = results[name].ctypes.data
        batch = self.plan.capacity
        work = self.workload.per_step + self.workload.per_row(feeds) * min(batch, count)
        parts = 1
        if share and work * math.ceil(count / batch) > 2 * WORTH_A_THREAD:
            parts = threads_for(work / len(self._program), WORTH_A_MEMBER)
        while len(self._contexts) < parts:
            self._scratches.append(aligned_zeros(SCRATCH_BYTES, np.uint8))
            self._contexts.append(aligned_zeros(CONTEXT_SIZE, np.int64))
            self._contexts[-1][SCRATCH] = self._scratches[-1].ctypes.data
        order_address = 0 if order is None else order.ctypes.data
        rows_per_slice = batch * max(1, int(SLICE * parts // work))
        for start in range(0, count, rows_per_slice):
            stop = min(count, start + rows_per_slice)
            span = start, stop, order_address, step + start // batch, seed
            for member in range(parts):
                self._contexts[member][:SCRATCH] = member, parts, 0, *span
            self._run_slice(parts)

    def _run_slice(self, parts: int) -> None:
        program, contexts, batch = self._program, self._contexts, self.plan.capacity
        if parts == 1:
            run_steps(program, contexts[0], self._lone_board, batch)
        else:
            board = np.zeros((1 + parts) * SPACING, np.int64)
            parallel_for(parts, lambda member: run_steps(program, contexts[member], board, batch))


def _port(feed: Feed) -> tuple[int, ...]:
    values, sparse = feed.values, feed.structure
    structure = (0, 0) if sparse is None else (sparse[0].ctypes.data, sparse[1].ctypes.data)
    scaling = feed.scaling.mean.ctypes.data, feed.scaling.factor.ctypes.data
    stride = values.strides[0] // values.itemsize
    return values.ctypes.data, stride, values.itemsize, *scaling, *structure
