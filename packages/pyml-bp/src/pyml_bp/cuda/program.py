"""A plan as CUDA source, and the launches that run it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from pyml_array import InputError
from pyml_array.cuda.code import BLOCK, least, module_text
from pyml_bp.cuda import groups, maps, processes, products, steps, tables, transfers
from pyml_bp.cuda.block import FACTS, TIME, Block, Scope, Table, table_region
from pyml_bp.cuda.facts import Ports
from pyml_bp.cuda.places import Places
from pyml_bp.cuda.schedule import Task, depends, scheduled, wrapped_round
from pyml_bp.cuda.sharing import (
    Way,
    blocks_for,
    plain,
    product_work,
    rows_per_block,
    share_of,
    tile_for,
)
from pyml_bp.plan import operations as ops
from pyml_bp.plan import steps as along
from pyml_bp.plan.operations import BATCH, Operation, Plan

_MOST_COUNTED = 2**31 - 2**16  # kernels count rows and columns in 32 bits
_WRITERS: dict[type, Callable[[Block, Any], None]] = {
    ops.Map: maps.compute,
    ops.Product: products.multiply,
    ops.Gather: transfers.gather,
    ops.SparseGather: transfers.sparse_gather,
    ops.Fetch: transfers.fetch,
    ops.Emit: transfers.emit,
    ops.Lookup: tables.lookup,
    ops.Scatter: tables.scatter,
    ops.SparseProduct: tables.sparse_product,
    ops.Softmax: groups.softmax,
    ops.Pool: groups.pool,
    ops.Unpool: groups.unpool,
    ops.Pick: groups.pick,
    ops.GaussianCost: processes.gaussian_cost,
    ops.Largest: groups.nth_largest,
    along.Panels: products.copy_panels,
    along.Arrange: steps.arrange,
    along.Shift: steps.shift,
    along.Carry: steps.carry,
    along.FromSteps: steps.from_steps,
    along.ToSteps: steps.to_steps,
    along.Clock: steps.clock,
    along.StepSums: steps.step_sums,
}


@dataclass(frozen=True)
class Kernel:
    """Its arguments are the addresses of `regions` and of the facts, and a loop's time."""

    name: str
    blocks: int
    regions: tuple[str, ...]


@dataclass(frozen=True)
class Stepwise:
    """Launches for each step of time. If it `wraps`, the last one also comes before all others."""

    loop: along.Loop
    launches: tuple["Launch", ...]
    wraps: bool


Launch: TypeAlias = Kernel | Stepwise | ops.Product


class Program:
    """The kernels of a plan, with its sizes compiled in.

    Attributes:
        each_pass: What is launched for every pass.
        update: And after a step's last pass.
        tables: The length of each region of integers.
        changed: The regions that it writes to.
    """

    def __init__(self, plan: Plan, dtype: np.dtype) -> None:
        if max(plan.gradient_size, *plan.room.values()) >= _MOST_COUNTED:
            raise InputError(
                f"a GPU takes fewer than {_MOST_COUNTED:,} weights, and steps in a batch"
            )
        self.plan, self.dtype, self.places, self.ports = plan, dtype, Places(plan, dtype), Ports()
        operations = along.flattened(plan.everything)
        self._spans = {op.span.axis: op.span for op in operations if isinstance(op, along.Arrange)}
        self._kernels: dict[str, str] = {}
        self.tables = {table_region(a): Table.size(s, plan.room) for a, s in self._spans.items()}
        self.changed = {each.root.region for op in operations for each in op.writes}
        late = plan.update if plan.accumulates else ()
        self.each_pass = self._launches(self._stages(plan.everything[: -len(late) or None], None))
        self.update = self._launches(self._stages(late, None))
        self.names, self.source = list(self._kernels), module_text(self._kernels.values(), dtype)
        self.constants = self.places.constants()

    def _room(self, axis: int | None) -> Mapping[int, int]:
        """Return the most rows at hand, inside a loop on `axis` or outside all."""
        return self.plan.room if axis is None else self.plan.room | {axis: self.plan.room[BATCH]}

    def _stages(self, operations: Sequence[Operation], axis: int | None) -> list[list[Task]]:
        return scheduled([plain(each) for each in operations], self.places, self._room(axis))

    def _launches(self, stages: list[list[Task]], axis: int | None = None) -> tuple[Launch, ...]:
        launches: list[Launch] = []
        for stage in stages:
            if own := [task for task in stage if task.way not in (Way.BLAS, Way.STEPS)]:
                launches.append(self._kernel(own, axis))
            for operation in (task.operations[0] for task in stage if task not in own):
                if isinstance(operation, ops.Product):
                    launches.append(operation)
                elif isinstance(operation, along.Loop):
                    inner = self._stages(operation.body, operation.axis)
                    wraps = wrapped_round(inner, operation.backwards)
                    body = self._launches(inner, operation.axis)
                    launches.append(Stepwise(operation, body, wraps))
        return tuple(launches)

    def _kernel(self, tasks: Sequence[Task], axis: int | None) -> Kernel:
        scope, room = Scope(self.places, self.ports, self.plan.room, self._spans), self._room(axis)
        tiled = (task.operations[0] for task in tasks if task.way == Way.TILES)
        first, work = 0, sum(product_work(each, room)[1] for each in tiled)
        for task in tasks:
            height, width = _tile(task, room, work)
            rows = room.get(task.shape[0], task.shape[0])
            across = 1 if width is None else math.ceil(task.shape[1] / width)
            count, number = math.ceil(rows / height) * across, BLOCK - first
            with scope.code.when((first <= BLOCK) & (first + count > BLOCK)):
                top = scope.code.let(number // across * height)
                left = scope.code.let(number % across * width) if width else 0
                block = Block(scope, None, number, count, top, 1, height, left, width)
                self._write_task(block, task, axis)
            first += count
        parameters = [f"const long long* __restrict__ {FACTS.text}", f"int {TIME.text}"]
        name = f"stage{len(self._kernels)}"
        self._kernels[name] = scope.code.kernel(name, [*scope.regions.values(), *parameters])
        return Kernel(name, first, tuple(scope.regions))

    def _write_task(self, block: Block, task: Task, axis: int | None) -> None:
        scope, code, (first, *_) = block.scope, block.code, task.operations
        if isinstance(first, along.Loop):
            with code.when(block.top < block.count(BATCH)):
                longest = scope.table(first.axis).instances[block.top]
                count = code.let(steps.length_of(block, first.axis, longest))
                with code.loop(0, count, unroll=1) as turn:
                    step = scope.step(first.axis, count - 1 - turn if first.backwards else turn)
                    self._write_chain(replace(block, step=step), first.body, first.axis)
                    code.barrier()
            return
        block = replace(block, step=None if axis is None else scope.step(axis, TIME))
        self._write_chain(block, task.operations[: task.ahead], task.shape[0])
        if axis is not None and task.ahead is not None:
            code.barrier()
            following = replace(block, step=scope.step(axis, TIME + task.direction))
            self._write_chain(following, task.operations[task.ahead :], axis)

    def _write_chain(self, block: Block, operations: Sequence[Operation], rows: int) -> None:
        code, pending = block.code, list[Operation]()
        bottom = code.let(least(block.top + block.height, block.count(rows)))
        with code.when(block.top < bottom):
            for operation in operations:
                if depends(operation, pending, self.places):
                    code.barrier()
                    pending.clear()
                pending.append(operation)
                if isinstance(operation, ops.Repeat):
                    self._write_repeat(replace(block, bottom=bottom), operation)
                else:
                    _WRITERS[type(operation)](replace(block, bottom=bottom), operation)

    def _write_repeat(self, block: Block, operation: ops.Repeat) -> None:
        code, pending = block.code, block.matrix(operation.reads[0])
        stop = code.variable("int", operation.most)
        # Every thread looks at all the block's rows, so all take equally many turns.
        with code.loop(0, operation.most, unroll=1) as turn, code.when(turn < stop):
            is_pending = code.variable("int", 0)
            with code.loop(block.top, block.bottom) as i, code.when(pending.row(i)[0] > 0):
                code.set(is_pending, 1)
            code.barrier()
            with code.when(is_pending > 0):
                self._write_chain(block, operation.body, BATCH)
                code.barrier()
            with code.otherwise():
                code.set(stop, 0)


def _tile(task: Task, room: Mapping[int, int], stage_work: int) -> tuple[int, int | None]:
    """Return the rows and columns of a block's part. A stage's products share the processors."""
    rows = room.get(task.shape[0], task.shape[0])
    if task.way == Way.OWN:
        return 1, None
    if task.way == Way.TILES:
        depth, work = product_work(task.operations[0], room)
        return tile_for(rows, task.shape[1], depth, blocks_for(work, stage_work))
    widest = max(share_of(each, room).shape[1] for each in task.operations)
    multiplying = ops.Product, ops.Repeat, along.Loop
    multiplies = any(isinstance(each, multiplying) for each in task.operations)
    return rows_per_block(rows, widest, multiplies), None
