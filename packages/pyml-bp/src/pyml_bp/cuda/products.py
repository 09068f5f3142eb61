"""The code of matrix products that are too small to be worth a call of cuBLAS.

Each thread keeps up to 4 by 4 sums in registers. A small tile leaves threads over, so they also
split the depth, and add up their shares through shared memory in a fixed order.
"""

import math
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from pyml_array.cuda.code import (
    QUAD,
    SHARED_BYTES,
    THREAD,
    THREADS,
    Code,
    Term,
    cast,
    choose,
    least,
)
from pyml_bp.cuda.block import Block, Matrix, power_of_two
from pyml_bp.plan import operations as ops
from pyml_bp.plan.steps import Panels

_SIDE_BY_SIDE = 8  # threads whose quads make up one line of the cache


@dataclass(frozen=True)
class _Factor:
    """An operand as `lines` of the product's depth: the left one's rows, or the other's columns."""

    matrix: Matrix
    lines: Any
    depth: Any
    is_across: bool  # whether a line runs across the matrix's rows

    def cube(self, code: Code, line: Any, count: int, k: Term, is_last: bool) -> list[list[Term]]:
        """Return `QUAD` values from `k` on, of `count` lines. Past the depth, they are zero."""
        place, along = self.matrix.place, self.lines if self.is_across else self.depth
        has_quads = place.has_quads and isinstance(along, int) and along % QUAD == 0

        def row_and_column(i: int, j: int, run: int = 1) -> tuple[Any, Any]:
            own = least(line + i, self.lines - (run if self.is_across else 1))
            deep = least(k + j, self.depth - (1 if self.is_across else run)) if is_last else k + j
            return (deep, own) if self.is_across else (own, deep)

        def load(i: int, j: int, run: int = 1) -> list[Term]:
            row, column = row_and_column(i, j, run)
            return code.load(self.matrix.row(row) + column, run)

        if has_quads and not self.is_across:
            values = [load(i, 0, QUAD) for i in range(count)]
        elif has_quads and count == QUAD:
            values = [
                [*each] for each in zip(*(load(0, j, QUAD) for j in range(QUAD)), strict=True)
            ]
        else:
            values = [[load(i, j)[0] for j in range(QUAD)] for i in range(count)]
        if not is_last:
            return values
        return [
            [code.let(choose(k + j < self.depth, x, 0.0)) for j, x in enumerate(own)]
            for own in values
        ]


def multiply(block: Block, operation: ops.Product) -> None:
    code, ((a, b), (c,)), (flip_a, flip_b) = (
        block.code,
        (operation.reads, operation.writes),
        operation.transposed,
    )
    columns, kind = c.shape[1], a.shape[not flip_a]
    depth = code.let(block.count(kind))
    rows = c.shape[0] if c.shape[0] > 0 else block.bottom
    left = _Factor(block.matrix(a), rows, depth, flip_a)
    right = _Factor(block.matrix(b), columns, depth, not flip_b)
    most = QUAD * THREADS // math.ceil(block.height / QUAD)
    width = block.width or min(power_of_two(columns), most)
    is_one_tile = block.width is not None or width >= columns
    with nullcontext(block.left) if is_one_tile else code.loop(0, columns, width) as start:
        tile = _Tile(block, start, width, block.scope.room.get(kind, kind), flip_b)
        tile.write(block.matrix(c), columns, tile.sums(left, right))


class _Tile:
    def __init__(self, block: Block, left: Any, width: int, depth: int, flip_b: bool) -> None:
        self._block, self._left, self._width = block, left, width
        self._shape = min(QUAD, block.height), min(QUAD, width)
        down, across = block.height // self._shape[0], width // self._shape[1]
        self._stride = block.height * width + QUAD  # or all shares would be in the same bank
        fitting = SHARED_BYTES // block.scope.places.dtype.itemsize // self._stride
        limits = (
            THREADS // (down * across),
            power_of_two(depth / QUAD),
            power_of_two(fitting + 1) // 2,
        )
        self._splits = max(1, min(limits))
        self._is_busy = down * across * self._splits > THREAD
        # Neighbouring threads read neighbouring values of the right factor.
        near, let = min(self._splits, _SIDE_BY_SIDE) if flip_b else 1, block.code.let
        self._column = let(THREAD // near % across * self._shape[1])
        self._row = let(THREAD // (near * across) % down * self._shape[0])
        self._split = let(THREAD // (near * across * down) * near + THREAD % near)

    def sums(self, left: _Factor, right: _Factor) -> list[list[Term]]:
        """Return this thread's sums over its share of the depth."""
        code, (rows, columns), stride = self._block.code, self._shape, QUAD * self._splits
        sums = [[code.variable("real", 0.0) for _ in range(columns)] for _ in range(rows)]

        def add(start: Any, is_last: bool) -> None:
            k = code.let(start + self._split * QUAD)
            a = left.cube(code, self._block.top + self._row, rows, k, is_last)
            b = right.cube(code, self._left + self._column, columns, k, is_last)
            for own, xs in zip(sums, a, strict=True):
                for total, ys in zip(own, b, strict=True):
                    code.set(total, sum((x * y for x, y in zip(xs, ys, strict=True)), total))

        whole = code.let(left.depth // stride * stride)
        with code.when(self._is_busy):
            if isinstance(whole, Term) or whole:
                with code.loop(0, whole, stride, unroll=4 if rows > 1 else 8) as start:
                    add(start, False)
            if isinstance(whole, Term) or whole < left.depth:
                with code.when(whole + self._split * QUAD < left.depth):
                    add(whole, True)
        return sums

    def write(self, result: Matrix, columns: int, sums: list[list[Term]]) -> None:
        if self._splits > 1:
            self._write_totals(result, columns, sums)
            return
        block, code = self._block, self._block.code
        run = QUAD if result.place.has_quads and columns % QUAD == 0 else 1
        for down, own in enumerate(sums):
            for across in range(0, len(own), run):
                i, j = block.top + self._row + down, self._left + self._column + across
                with code.when(self._is_busy & (i < block.bottom) & (j < columns)):
                    code.store(result.row(i) + j, own[across : across + run])

    def _write_totals(self, result: Matrix, columns: int, sums: list[list[Term]]) -> None:
        block, code, width = self._block, self._block.code, self._width
        size, stride = block.height * width, self._stride
        shared = code.shared(self._splits * stride)
        with code.when(self._is_busy):
            for i, own in enumerate(sums):
                place = shared + (self._split * stride + (self._row + i) * width + self._column)
                for j in range(0, len(own), run := QUAD if len(own) == QUAD else 1):
                    code.store(place + j, own[j : j + run])
        code.barrier()
        with code.loop(THREAD, size, THREADS) as index:
            i, j = block.top + index // width, self._left + index % width
            with code.when((i < block.bottom) & (j < columns)):
                total = code.variable("real", shared[index])
                with code.loop(1, self._splits, unroll=16) as split:
                    code.set(total, total + shared[split * stride + index])
                code.set(result.row(i)[j], total)


def copy_panels(block: Block, operation: Panels) -> None:
    """Here the fastest layout is just the right factor's own, untransposed."""
    source, (rows, columns) = block.matrix(operation.reads[0]), operation.reads[0].shape
    rows, columns = (columns, rows) if operation.transposed else (rows, columns)
    with block.elements(columns) as (i, j), block.code.when(i < rows):
        value = source.row(j)[i] if operation.transposed else source.row(i)[j]
        block.code.set(block.matrix(operation.writes[0]).row(i)[j], cast("real", value))
