"""The code that reads numbered rows of a table, and adds to them.

Each row that is added to belongs to one block, which takes the terms in their order. Atomic
additions would be faster, but would round differently in each run.
"""

from typing import Any

from pyml_array.cuda.code import THREAD, THREADS, Term, cast, choose
from pyml_bp.cuda.block import Block
from pyml_bp.cuda.transfers import Source
from pyml_bp.plan import operations as ops


def lookup(block: Block, operation: ops.Lookup) -> None:
    code, (table, numbers), (result,) = block.code, operation.reads, operation.writes
    length, width = table.shape
    with block.elements(result.shape[1]) as (i, j):
        number = code.let(cast("int", block.matrix(numbers).row(i)[j // width]))
        value = block.matrix(table).row(number)[j % width]
        is_known = (number >= 0) & (number < length)
        code.set(block.matrix(result).row(i)[j], choose(is_known, value, 0.0))


def scatter(block: Block, operation: ops.Scatter) -> None:
    code, (rows, numbers), table = block.code, operation.reads, operation.writes[0]
    _clear_own_rows(block, table)
    count = block.count(numbers.shape[0])
    with code.loop(0, count) as i, code.loop(0, numbers.shape[1]) as k:
        number = code.let(cast("int", block.matrix(numbers).row(i)[k]))
        with code.when((number >= 0) & (number < table.shape[0])):
            _add_if_own(block, table, number, block.matrix(rows).row(i) + k * table.shape[1], 1.0)


def sparse_product(block: Block, operation: ops.SparseProduct) -> None:
    code, (factor,), (result,) = block.code, operation.reads, operation.writes
    if operation.transposed:
        source = Source(block, operation.feed, factor.shape[0])
        _clear_own_rows(block, result)
        with code.loop(0, block.count(factor.shape[0])) as i, source.stored(i) as (k, value):
            multiple = 1.0 if operation.counting else value
            _add_if_own(block, result, k, block.matrix(factor).row(i), multiple)
        return
    with block.elements(result.shape[1]) as (i, j):
        total = code.variable("real", 0.0)
        with Source(block, operation.feed, result.shape[0]).stored(i) as (k, value):
            code.set(total, total + value * block.matrix(factor).row(k)[j])
        code.set(block.matrix(result).row(i)[j], total)


def _clear_own_rows(block: Block, table: ops.Operand) -> None:
    code, (length, width), blocks = block.code, table.shape, block.siblings
    own = (length - 1 + blocks - block.number) // blocks
    with code.loop(THREAD, own * width, THREADS) as index:
        row = block.matrix(table).row(index // width * blocks + block.number)
        code.set(row[index % width], 0.0)
    code.barrier()


def _add_if_own(
    block: Block, table: ops.Operand, number: Term, values: Term, multiple: Any
) -> None:
    code, row = block.code, block.matrix(table).row(number)
    is_own = (number % block.siblings).equals(block.number)
    with code.when(is_own), code.loop(THREAD, table.shape[1], THREADS) as j:
        code.set(row[j], row[j] + multiple * values[j])
