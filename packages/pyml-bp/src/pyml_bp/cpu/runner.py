"""The memory and the threads that one plan runs on."""

import math
import time
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.machine.teams import SPACING
from pyml_array.memory import aligned_zeros, require_memory
from pyml_array.products import SCRATCH_BYTES
from pyml_array.threads import parallel_for
from pyml_bp._feeds import Feed
from pyml_bp.cpu.calling import PARTS, ROWS, SCRATCH, SEED, SPARE, STOP, VALUES
from pyml_bp.cpu.loop import run_turns
from pyml_bp.cpu.program import Ports
from pyml_bp.cpu.repeating import Repeater
from pyml_bp.cpu.step_program import StepAssembler
from pyml_bp.cpu.teams import TRIAL, TeamChooser, team_sizes
from pyml_bp.cpu.turns import Turns
from pyml_bp.cpu.workload import Workload
from pyml_bp.plan import operations as ops
from pyml_bp.plan.operations import ARENA, GRADIENT, TOTAL, WEIGHTS
from pyml_bp.plan.steps import flattened


class Runner:
    """Runs a plan on the CPU. One runner serves one caller at a time.

    Attributes:
        total: The gradient of the latest batch, if the plan accumulates it.
        steps_done: How many steps of the latest run are complete, also if it was interrupted.
    """

    def __init__(
        self, plan: ops.Plan, workload: Workload, regions: Mapping[str, NDArray[Any]]
    ) -> None:
        """`regions` holds all memory that the plan names, but for arenas and gradients."""
        self.plan, self.workload, self.steps_done = plan, workload, 0
        dtype, stripes = regions[WEIGHTS].dtype, plan.stripes
        size = (
            stripes * (plan.arena_size + plan.gradient_size) + plan.accumulates * plan.gradient_size
        )
        job = f"a batch of {plan.capacity:,} rows"
        require_memory(size * dtype.itemsize, job, "Use smaller batches or layers.")
        self.total = aligned_zeros(plan.accumulates * plan.gradient_size, dtype)
        self._regions = {
            **regions,
            ARENA: aligned_zeros((stripes, plan.arena_size), dtype),
            GRADIENT: aligned_zeros((stripes, plan.gradient_size), dtype),
            TOTAL: self.total,
        }
        self._fill_constants()
        self._ports = Ports()
        self._program = self._assemble()
        self._members: list[tuple[NDArray[np.int64], NDArray[np.uint8]]] = []
        self._chooser = TeamChooser()

    def _fill_constants(self) -> None:
        for buffer in {
            each.root for operation in flattened(self.plan.everything) for each in operation.reads
        }:
            if buffer.fill is not None:
                rows = buffer.rows(self.plan.room)
                room = self._regions[ARENA][:, buffer.offset :][:, : rows * buffer.stride]
                room.reshape(-1, rows, buffer.stride)[:, :, : buffer.shape[1]] = buffer.fill

    def _assemble(self) -> NDArray[np.int64]:
        plan = self.plan
        programs = [
            StepAssembler(self._regions, stripe, self._ports, plan.room[ops.BATCH]).program(
                plan.operations if stripe else plan.everything
            )
            for stripe in range(plan.stripes)
        ]
        shape = plan.stripes, len(programs[0]), max(map(len, programs[0]))
        table = np.zeros(shape, np.int64)
        for program, rows in zip(programs, table, strict=True):
            rows[: len(program)] = [call + [0] * (shape[2] - len(call)) for call in program]
        return table

    @cached_property
    def _stripe_turns(self) -> Turns:
        return Turns.of(self.plan, whole_stripes=True)

    @cached_property
    def _call_turns(self) -> Turns:
        return Turns.of(self.plan, whole_stripes=False)

    def run(
        self,
        feeds: Mapping[str, Feed],
        results: Mapping[str, NDArray[Any]],
        count: int,
        order: NDArray[np.int64] | None = None,
        *,
        batch: int | None = None,
        steps_before: int = 0,
        origin: int = 0,
        seed: int = 0,
        schedule: NDArray[np.float64] | None = None,
        share: bool = True,
    ) -> None:
        """Take `count` rows, in batches of `batch` or else of the plan's capacity.

        `steps_before`, `seed` and `origin`, the number of the first row, decide the noise.
        `schedule` has a row of settings per step. With `share` off, no other thread is asked to
        help. The caller vouches that all of these fit the plan, and that each of `results` is
        contiguous, with `count` rows.
        """
        self._connect(feeds, results)
        if schedule is not None:
            self._ports.schedule[VALUES] = schedule.ctypes.data
        capacity, batch = self.plan.capacity, batch or self.plan.capacity
        per_step = math.ceil(batch / capacity)
        work = self.workload.per_step + self.workload.per_row(feeds) * min(capacity, batch, count)
        passes = math.ceil(count / batch) * per_step
        sizes = team_sizes(self.plan, work, passes) if share else [1]
        order_address, done = 0 if order is None else order.ctypes.data, 0
        facts = count, order_address, seed, origin, steps_before, batch, per_step, capacity
        while done < passes:
            size, most_work = self._chooser.choose(sizes)
            taken = min(passes - done, math.ceil(most_work / work))
            began = time.perf_counter()
            self._run_slice(size, facts, (done, done + taken, per_step))
            if len(sizes) > 1 and (taken == passes or taken * work > TRIAL / 2):
                self._chooser.record(size, taken * work, time.perf_counter() - began)
            done += taken

    def repeater(
        self,
        feeds: Mapping[str, Feed],
        results: Mapping[str, NDArray[Any]],
        seed: int,
        *watched: Any,
    ) -> Repeater:
        """Return what runs one full pass on these very arrays, until `run` is next called.

        `watched` are the other arguments of `Repeater`. The plan has one stripe and no update.
        """
        program, context = self.connected(feeds, results)
        context[[STOP, ROWS, SEED]] = self.plan.capacity, self.plan.capacity, seed
        return Repeater(program, context, *watched)

    def connected(
        self, feeds: Mapping[str, Feed], results: Mapping[str, NDArray[Any]]
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return the program on these very arrays, and a blank context for a lone thread."""
        self._connect(feeds, results)
        self._hire(1)
        context = self._members[0][0]
        context[:SCRATCH] = context[SCRATCH + 1 :] = 0
        context[PARTS] = 1
        return self._program[0], context

    def _connect(self, feeds: Mapping[str, Feed], results: Mapping[str, NDArray[Any]]) -> None:
        for name, port in self._ports.feeds.items():
            port[:] = _port(feeds[name])
        for name, port in self._ports.results.items():
            port[VALUES] = results[name].ctypes.data

    def _hire(self, size: int) -> None:
        while len(self._members) < size:
            context = aligned_zeros(SPARE + self._ports.spare, np.int64)
            self._members.append((context, aligned_zeros(SCRATCH_BYTES, np.uint8)))
            context[SCRATCH] = self._members[-1][1].ctypes.data

    def _run_slice(self, size: int, facts: tuple[int, ...], passes: tuple[int, int, int]) -> None:
        self._hire(size)
        parts, (first, last, per_step) = max(size, self.plan.stripes), passes
        turns = self._stripe_turns if parts == self.plan.stripes else self._call_turns
        span = turns.before(first, per_step), turns.before(last, per_step), turns.per_pass
        board = np.zeros((1 + parts) * SPACING, np.int64)

        def take_part(member: int) -> None:
            context = self._members[member][0]
            context[:SCRATCH] = facts
            team = parts * member // size, parts * (member + 1) // size, parts
            run_turns(self._program, turns.table, context, board, span, team)

        try:
            parallel_for(size, take_part)
        finally:  # a member that has begun does all the rest, if need be alone
            self.steps_done = (last if board[0] else first) // per_step


def _port(feed: Feed) -> tuple[int, ...]:
    (address, *others), values = feed.addresses(), feed.values
    return address, values.strides[0] // values.itemsize, values.itemsize, *others
