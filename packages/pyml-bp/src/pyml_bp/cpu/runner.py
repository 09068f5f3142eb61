"""The memory and the threads that one plan runs on."""

import math
import time
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.memory import aligned_zeros, require_memory
from pyml_array.products import SCRATCH_BYTES
from pyml_array.threads import parallel_for
from pyml_bp._feeds import Feed
from pyml_bp.cpu.calling import CONTEXT_SIZE, PORT_SIZE, SCRATCH, VALUES
from pyml_bp.cpu.loop import SPACING, run_steps
from pyml_bp.cpu.program import Assembler
from pyml_bp.cpu.teams import TRIAL, TeamChooser, team_sizes
from pyml_bp.cpu.workload import Workload
from pyml_bp.plan import operations as ops
from pyml_bp.plan.operations import ARENA, GRADIENT, WEIGHTS


class Runner:
    """Runs a plan on the CPU. One runner serves one caller at a time.

    Attributes:
        gradients: A row per stripe. Their sum is the gradient of the latest batch.
    """

    def __init__(
        self, plan: ops.Plan, workload: Workload, regions: Mapping[str, NDArray[Any]]
    ) -> None:
        """`regions` holds all memory that the plan names, but for arenas and gradients."""
        self.plan, self.workload, self._regions = plan, workload, regions
        weights, stripes = regions[WEIGHTS], plan.stripes
        gradient_size = len(weights) if plan.has_gradient else 0
        size = stripes * (plan.arena_size + gradient_size) * weights.itemsize
        require_memory(size, f"a batch of {plan.capacity:,} rows", "Use smaller batches or layers.")
        self._arenas = aligned_zeros((stripes, plan.arena_size), weights.dtype)
        self.gradients = aligned_zeros((stripes, gradient_size), weights.dtype)
        self._result_ports = {name: np.zeros(PORT_SIZE, np.int64) for name in plan.results}
        self._feed_ports: dict[str, NDArray[np.int64]] = {}
        for operation in plan.operations:
            if isinstance(operation, ops.Gather | ops.SparseProduct):
                self._feed_ports[operation.feed] = np.zeros(PORT_SIZE, np.int64)
            for buffer in operation.reads:
                if buffer.fill is not None:
                    rows = buffer.rows(math.ceil(plan.capacity / stripes))
                    self._arenas[:, buffer.offset :][:, : rows * buffer.stride] = buffer.fill
        self._program = self._assemble()
        self._members: list[tuple[NDArray[np.int64], NDArray[np.uint8]]] = []
        split, end = len(plan.operations), self._program.shape[1]
        update = [(split, end, 1)] if plan.update else []
        self._fused_turns = np.array([(0, split, stripes), *update], np.int64)
        self._single_turns = np.array(
            [*((i, i + 1, stripes) for i in range(split)), *update], np.int64
        )
        self._chooser = TeamChooser()

    def _assemble(self) -> NDArray[np.int64]:
        rows = []
        for arena, gradient in zip(self._arenas, self.gradients, strict=True):
            regions = {**self._regions, ARENA: arena, GRADIENT: gradient}
            assembler = Assembler(regions, self._feed_ports, self._result_ports)
            rows += assembler.program(self.plan.operations + self.plan.update)
        width = max(map(len, rows))
        padded = [row + [0] * (width - len(row)) for row in rows]
        return np.array(padded, np.int64).reshape(self.plan.stripes, -1, width)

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
        steps = math.ceil(count / batch)
        sizes = team_sizes(self.plan, work, steps) if share else [1]
        order_address, done = 0 if order is None else order.ctypes.data, 0
        while done < steps:
            size, most_work = self._chooser.choose(sizes)
            taken = min(steps - done, math.ceil(most_work / work))
            span = (
                done * batch,
                min(count, (done + taken) * batch),
                order_address,
                step + done,
                seed,
            )
            began = time.perf_counter()
            self._run_slice(size, span)
            if len(sizes) > 1 and (taken == steps or taken * work > TRIAL / 2):
                self._chooser.record(size, taken * work, time.perf_counter() - began)
            done += taken

    def _run_slice(self, size: int, span: tuple[int, ...]) -> None:
        while len(self._members) < size:
            context = aligned_zeros(CONTEXT_SIZE, np.int64)
            self._members.append((context, aligned_zeros(SCRATCH_BYTES, np.uint8)))
            context[SCRATCH] = self._members[-1][1].ctypes.data
        parts = max(size, self.plan.stripes)
        turns = self._fused_turns if parts == self.plan.stripes else self._single_turns
        board = np.zeros((1 + parts) * SPACING, np.int64)

        def take_part(member: int) -> None:
            context = self._members[member][0]
            context[:SCRATCH] = span
            team = parts * member // size, parts * (member + 1) // size, parts
            run_steps(self._program, turns, context, board, self.plan.capacity, team)

        parallel_for(size, take_part)


def _port(feed: Feed) -> tuple[int, ...]:
    values, sparse = feed.values, feed.structure
    structure = (0, 0) if sparse is None else (sparse[0].ctypes.data, sparse[1].ctypes.data)
    scaling = feed.scaling.mean.ctypes.data, feed.scaling.factor.ctypes.data
    stride = values.strides[0] // values.itemsize
    return values.ctypes.data, stride, values.itemsize, *scaling, *structure
