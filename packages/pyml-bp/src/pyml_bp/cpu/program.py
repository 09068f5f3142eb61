"""Turning each operation of a plan into a kernel's address and its arguments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from pyml_array.formula import COLUMN, ROW, substitute
from pyml_array.machine.sweep import Spread, Sweep
from pyml_bp.cpu import groups, tables, transfers
from pyml_bp.cpu.calling import PORT_SIZE
from pyml_bp.cpu.maps import map_kernel
from pyml_bp.cpu.processes import gaussian_cost
from pyml_bp.cpu.products import dense_product, sparse_product
from pyml_bp.cpu.softmax import softmax
from pyml_bp.plan import operations as ops
from pyml_bp.plan.operations import WEIGHTS, Operand

Call = tuple[Any, list[int]]


def new_port() -> NDArray[np.int64]:
    return np.zeros(PORT_SIZE, np.int64)


@dataclass
class Ports:
    """The ports that a program reads, which its runner fills before each run.

    Attributes:
        kept: Other arrays that the program refers to.
        spare: How many cells it needs at the end of a context.
    """

    feeds: dict[str, NDArray[np.int64]] = field(default_factory=dict)
    results: dict[str, NDArray[np.int64]] = field(default_factory=dict)
    schedule: NDArray[np.int64] = field(default_factory=new_port)
    kept: list[NDArray[np.int64]] = field(default_factory=list)
    spare: int = 0


class Assembler:
    """Binds operations to the memory of one stripe, which must outlive the program.

    A region that has a row for each stripe is given whole.
    """

    def __init__(self, regions: Mapping[str, NDArray[Any]], stripe: int, ports: Ports) -> None:
        dtype = regions[WEIGHTS].dtype
        self._real, self._item_bytes = numba.from_dtype(dtype), dtype.itemsize
        self._regions = {name: region.ctypes.data for name, region in regions.items()}
        self._stripe_bytes = {name: regions[name].strides[0] for name in (ops.ARENA, ops.GRADIENT)}
        self._stripe, self._ports = stripe, ports

    def program(self, operations: Sequence[ops.Operation]) -> list[list[int]]:
        """Return one row per call: the kernel's address, then its arguments."""
        return [[kernel.address, *arguments] for kernel, arguments in map(self._call, operations)]

    def _call(self, operation: ops.Operation) -> Call:
        return self._transfer(operation) or self._computation(operation)

    def _transfer(self, operation: ops.Operation) -> Call | None:
        match operation:
            case ops.Gather(_, (buffer,), name):
                is_sparse = isinstance(operation, ops.SparseGather)
                kernel = transfers.sparse_gather if is_sparse else transfers.gather
                port = self._ports.feeds.setdefault(name, new_port())
            case ops.Emit((buffer,), _, name):
                kernel, port = transfers.emit, self._ports.results.setdefault(name, new_port())
            case ops.Fetch(_, (buffer,)):
                kernel, port = transfers.fetch, self._ports.schedule
            case _:
                return None
        return kernel(self._real), [port.ctypes.data, *self._matrix(buffer), buffer.shape[1]]

    def _computation(self, operation: ops.Operation) -> Call:
        real, matrix = self._real, self._matrix
        match operation:
            case ops.Map():
                return self._map(operation)
            case ops.Product((a, b), (c,), (flip_a, flip_b)):
                matrices = self._lines(c, False) + self._lines(a, flip_a) + self._lines(b, flip_b)
                return dense_product(real), [*matrices, *c.shape, a.shape[not flip_a]]
            case ops.SparseProduct((b,), (c,), feed, transposed, counting):
                port = self._ports.feeds.setdefault(feed, new_port()).ctypes.data
                return sparse_product(real), [port, *matrix(c, b), *c.shape, transposed, counting]
            case ops.Softmax((logits, *labels), (_, sums, _) as results):
                sizes = _group_sizes(logits, sums)
                return softmax(real), [*sizes, *matrix(logits, *results, *labels), 0]
            case ops.Lookup((table, numbers), (result,)):
                sizes = [*table.shape, numbers.shape[1]]
                return tables.lookup(real), [*sizes, *matrix(table, numbers, result)]
            case ops.Scatter((rows, numbers), (table, previous)):
                matrices = matrix(rows, numbers, table, previous)
                sizes = [*table.shape, numbers.shape[1]]
                return tables.scatter(real), [*sizes, *matrices, previous.shape[0]]
            case ops.Pool((source,), results, how):
                sizes = _group_sizes(source, results[0])
                return groups.pool(real, how, _unrolled(sizes)), [*sizes, *matrix(source, *results)]
            case ops.Unpool(sources, (result,)):
                sizes = _group_sizes(result, sources[0])
                kernel = groups.unpool(real, len(sources) > 1, _unrolled(sizes))
                return kernel, [*sizes, *matrix(result, *sources)]
            case ops.Pick((values, numbers), (result,), reverse):
                sizes = [*numbers.shape, (result if reverse else values).shape[1]]
                return groups.pick(real, reverse), [*sizes, *matrix(values, numbers, result)]
            case ops.GaussianCost(reads, writes):
                return gaussian_cost(real), [*reads[0].shape, *matrix(*reads, *writes)]
            case ops.Largest((source,), (result, kept), of_rows):
                sizes = [*(source.shape if of_rows else source.shape[::-1]), kept.shape[1]]
                lines = self._lines(source, not of_rows) + self._lines(result, not of_rows)[:2]
                return groups.nth_largest(real), [*sizes, *lines, *matrix(kept)]
        raise NotImplementedError(f"the CPU runner has no kernel for {type(operation).__name__}")

    def _map(self, operation: ops.Map) -> Call:
        formulas, buffers = operation.formulas, (*operation.reads, *operation.writes)
        shapes = [buffer.shape for buffer in buffers]
        is_column = shapes[-1][0] != 1 == shapes[-1][1]
        if is_column and all(each.shape[0] == 1 or each.root.stride == 1 for each in buffers):
            # Read as one row, a column fills its vectors.
            formulas = tuple(substitute(formulas, {ROW: COLUMN, COLUMN: ROW}))
            shapes = [(columns, rows) for rows, columns in shapes]
        arguments = list(shapes[-1])
        spreads: list[Spread] = []
        for buffer, (rows, columns) in zip(buffers, shapes, strict=True):
            address, stride = self._matrix(buffer)
            arguments += address, stride if rows != 1 else 0
            spreads.append("element" if columns != 1 else "row" if rows != 1 else "constant")
        operands = tuple(spreads[: len(operation.reads)])
        return map_kernel(Sweep(self._real, formulas, operands, operation.guard)), arguments

    def _lines(self, buffer: Operand, transposed: bool) -> list[int]:
        """Return the address, and the strides from row to row and from column to column."""
        address, stride = self._matrix(buffer)
        return [address, 1, stride] if transposed else [address, stride, 1]

    def _matrix(self, *buffers: Operand) -> list[int]:
        """Return the address and the stride of each buffer."""
        numbers = []
        for each in buffers:
            root, stripe = each.root, self._stripe if each.stripe is None else each.stripe
            start = self._regions[root.region] + stripe * self._stripe_bytes.get(root.region, 0)
            numbers += [start + (root.offset + each.column) * self._item_bytes, root.stride]
        return numbers


def _group_sizes(wide: Operand, narrow: Operand) -> list[int]:
    return [*narrow.shape, wide.shape[1] // narrow.shape[1]]


def _unrolled(sizes: Sequence[int]) -> int:
    return sizes[-1] if sizes[-1] <= groups.MOST_UNROLLED else 0
