"""Turning each operation of a plan into a kernel's address and its arguments."""

from collections.abc import Mapping, Sequence
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from pyml_array.formula import substitute
from pyml_bp.cpu.maps import Spread, map_kernel
from pyml_bp.cpu.products import dense_product, sparse_product
from pyml_bp.cpu.softmax import softmax
from pyml_bp.cpu.transfers import emit, gather
from pyml_bp.plan import operations as ops
from pyml_bp.plan.operations import BATCH, COLUMN, ROW, WEIGHTS, Buffer


class Assembler:
    """Binds operations to the memory of one runner, which must outlive the program."""

    def __init__(
        self,
        regions: Mapping[str, NDArray[Any]],
        feed_ports: Mapping[str, NDArray[np.int64]],
        result_ports: Mapping[str, NDArray[np.int64]],
    ) -> None:
        dtype = regions[WEIGHTS].dtype
        self._real, self._item_bytes = numba.from_dtype(dtype), dtype.itemsize
        self._regions = {name: region.ctypes.data for name, region in regions.items()}
        self._feed_ports, self._result_ports = feed_ports, result_ports

    def program(self, operations: Sequence[ops.Operation]) -> list[list[int]]:
        """Return one row per call: the kernel's address, then its arguments."""
        return [[kernel.address, *arguments] for kernel, arguments in map(self._call, operations)]

    def _call(self, operation: ops.Operation) -> tuple[Any, list[int]]:
        match operation:
            case ops.Gather(_, (target,), feed):
                port = self._feed_ports[feed].ctypes.data
                return gather(self._real), [port, *self._matrix(target), target.shape[1]]
            case ops.Emit((source,), _, result):
                port = self._result_ports[result].ctypes.data
                return emit(self._real), [port, *self._matrix(source), source.shape[1]]
            case ops.Product((a, b), (c,), (flip_a, flip_b)):
                matrices = (
                    self._factor(c, False) + self._factor(a, flip_a) + self._factor(b, flip_b)
                )
                return dense_product(self._real), [*matrices, *c.shape, a.shape[not flip_a]]
            case ops.SparseProduct((b,), (c,), feed, transposed):
                port, matrices = self._feed_ports[feed].ctypes.data, self._matrix(c, b)
                return sparse_product(self._real), [port, *matrices, *c.shape, transposed]
            case ops.Softmax((logits, *labels), (result, *losses)):
                extra = self._matrix(*labels, *losses)[::2] or [0]
                return softmax(self._real), [*logits.shape, *self._matrix(logits, result), *extra]
            case ops.Map():
                return self._map(operation)
        raise NotImplementedError(f"the CPU runner has no kernel for {type(operation).__name__}")

    def _map(self, operation: ops.Map) -> tuple[Any, list[int]]:
        formulas, buffers = operation.formulas, (*operation.reads, *operation.writes)
        shapes = [buffer.shape for buffer in buffers]
        if shapes[-1] == (BATCH, 1):  # read as one row, a column fills its vectors
            formulas = tuple(substitute(formulas, {ROW: COLUMN, COLUMN: ROW}))
            shapes = [(columns, rows) for rows, columns in shapes]
        arguments = list(shapes[-1])
        spreads: list[Spread] = []
        for buffer, (rows, columns) in zip(buffers, shapes, strict=True):
            address, stride = self._matrix(buffer)
            arguments += address, stride if rows != 1 else 0
            spreads.append("element" if columns != 1 else "row" if rows != 1 else "constant")
        return map_kernel(self._real, formulas, tuple(spreads[: len(operation.reads)])), arguments

    def _factor(self, buffer: Buffer, transposed: bool) -> list[int]:
        address, stride = self._matrix(buffer)
        return [address, 1, stride] if transposed else [address, stride, 1]

    def _matrix(self, *buffers: Buffer) -> list[int]:
        """Return the address and the stride of each buffer."""
        return [
            number
            for each in buffers
            for number in (self._regions[each.region] + each.offset * self._item_bytes, each.stride)
        ]
