"""The code of the operations along time."""

from typing import Any

from pyml_array.cuda.code import THREAD, THREADS, Term, call, cast, choose, least
from pyml_bp.cuda.block import Block
from pyml_bp.plan import steps as along
from pyml_bp.plan.operations import BATCH
from pyml_bp.plan.steps import ELAPSED, LENGTH


def length_of(block: Block, axis: int, instance: Any) -> Term:
    return cast("int", block.scope.piece(axis, instance)[LENGTH])


def arrange(block: Block, operation: along.Arrange) -> None:
    """Each entry is a count over all lanes, so that no thread waits for another's sum."""
    code, axis = block.code, operation.span.axis
    table, lanes = block.scope.table(axis), code.let(block.count(BATCH))
    with code.loop(THREAD, lanes, THREADS) as i:
        own, lane = code.let(length_of(block, axis, i)), code.variable("int", 0)
        with code.loop(0, lanes, unroll=8) as k:
            other = code.let(length_of(block, axis, k))
            code.set(lane, lane + ((other > own) | (other.equals(own) & (k < i))))
        code.set(table.instances[lane], i)
        code.set(table.lanes[i], lane)
    code.barrier()
    steps = code.let(length_of(block, axis, table.instances[0]))
    with code.loop(THREAD, steps + 1, THREADS) as time:
        before = code.variable("int", 0)
        with code.loop(0, lanes, unroll=8) as k:
            code.set(before, before + least(length_of(block, axis, k), time))
        code.set(table.offsets[time], before)
        with code.when(time.equals(steps)):
            code.set(table.rows, before)
            code.set(table.steps, steps)
    code.barrier()
    with code.loop(THREAD // 32, steps, THREADS // 32) as time:
        first = code.let(table.offsets[time])
        with code.loop(THREAD % 32, table.offsets[time + 1] - first, 32) as lane:
            code.set(table.owners[first + lane], table.instances[lane])
            code.set(table.times[first + lane], time)


def shift(block: Block, operation: along.Shift) -> None:
    code, (source, *initial), (result, *carried) = block.code, operation.reads, operation.writes
    (axis, width), scope = result.shape, block.scope
    assert block.step is not None
    earlier = scope.step(axis, block.step.time - operation.steps)
    with block.elements(width) as (lane, j):
        instance, value = scope.table(axis).instances[lane], Term("real(0)")
        for each in initial:
            value = block.matrix(each).row(instance if each.shape[0] == BATCH else 0)[j]
        for each in carried:
            time = scope.piece(axis, instance)[ELAPSED] + earlier.time
            kept = block.matrix(each).row(instance)[time % operation.steps * width + j]
            value = choose(time >= 0, kept, value)
        value = choose(
            lane < earlier.lanes, block.whole(source).row(earlier.first + lane)[j], value
        )
        code.set(block.matrix(result).row(lane)[j], value)


def carry(block: Block, operation: along.Carry) -> None:
    code, source, (carried,) = block.code, operation.reads[0], operation.writes
    (axis, width), table = source.shape, block.scope.table(source.shape[0])
    with block.elements(width) as (i, j):
        length = code.let(length_of(block, axis, i))
        with code.loop(call("max", 0, length - operation.steps), length) as time:
            place = (block.scope.piece(axis, i)[ELAPSED] + time) % operation.steps * width + j
            value = block.matrix(source).row(table.offsets[time] + table.lanes[i])[j]
            code.set(block.matrix(carried).row(i)[place], value)


def from_steps(block: Block, operation: along.FromSteps) -> None:
    code, (source,), (result,) = block.code, operation.reads, operation.writes
    (axis, width), table = source.shape, block.scope.table(source.shape[0])
    with block.elements(width) as (i, j):
        length, total = code.let(length_of(block, axis, i)), code.variable("real", 0.0)
        start = call("max", 0, length - 1) if operation.which == "last" else 0
        with code.loop(start, least(length, 1) if operation.which == "first" else length) as time:
            code.set(
                total, total + block.matrix(source).row(table.offsets[time] + table.lanes[i])[j]
            )
        with code.when(operation.which != "last" or length > 0):
            code.set(block.matrix(result).row(i)[j], total)


def to_steps(block: Block, operation: along.ToSteps) -> None:
    (source,), (result,) = operation.reads, operation.writes
    (axis, width), table = result.shape, block.scope.table(result.shape[0])
    with block.elements(width) as (i, j):
        instance = block.code.let(table.owners[i])
        value = block.matrix(source).row(instance)[j]
        if operation.which != "all":
            chosen = 0 if operation.which == "first" else length_of(block, axis, instance) - 1
            value = choose(table.times[i].equals(chosen), value, 0.0)
        block.code.set(block.matrix(result).row(i)[j], value)


def clock(block: Block, operation: along.Clock) -> None:
    (result,), start = operation.writes, operation.start
    axis, table = result.shape[0], block.scope.table(result.shape[0])
    with block.elements(1) as (i, _):
        instance, step = table.owners[i], table.times[i]
        time = block.scope.piece(axis, instance)[ELAPSED] + step
        known = {
            "time": choose(time < start, time, start + (time - start) % operation.period),
            "step": step,
            "left": length_of(block, axis, instance) - 1 - step,
            "lanes": table.offsets[step + 1] - table.offsets[step],
        }
        block.code.set(block.matrix(result).row(i)[0], known[operation.fact])


def step_sums(block: Block, operation: along.StepSums) -> None:
    code, (source,), (result,) = block.code, operation.reads, operation.writes
    lanes, first = block.count(source.shape[0]), block.number * THREADS + THREAD
    with code.loop(first, source.shape[1], block.siblings * THREADS) as j:
        total = code.variable("real", 0.0)
        with code.loop(0, lanes, unroll=8) as lane:
            code.set(total, total + block.matrix(source).row(lane)[j])
        with code.loop(0, lanes) as lane:
            code.set(block.matrix(result).row(lane)[j], total)
