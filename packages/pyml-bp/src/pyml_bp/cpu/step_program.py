"""Turning loops, and the operations along time, into calls."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_bp.cpu import lanes, products, steps
from pyml_bp.cpu.program import Assembler, Call, Ports, new_port
from pyml_bp.plan import operations as ops
from pyml_bp.plan import steps as along
from pyml_bp.plan.operations import BATCH, Operand


class StepAssembler(Assembler):
    """Adds time axes, each with a table of its own for this stripe."""

    def __init__(
        self, regions: Mapping[str, NDArray[Any]], stripe: int, ports: Ports, lanes: int
    ) -> None:
        super().__init__(regions, stripe, ports)
        self._lanes, self._tables = lanes, dict[int, int]()
        self._row = 0  # of the step that the calls are assembled for
        self._axis = BATCH  # along which the loop at hand moves

    def _call(self, operation: ops.Operation) -> Call:
        operands = *operation.reads, *operation.writes
        axis = min((each.shape[0] for each in operands), default=BATCH)
        if isinstance(operation, along.Arrange):
            axis, table = operation.span.axis, lanes.new_table(operation.span, self._lanes)
            self._tables[axis] = self._kept(table)
            port = self._ports.feeds.setdefault(along.axis_feed(axis), new_port())
            return lanes.arrange(), [self._tables[axis], port.ctypes.data]
        if isinstance(operation, along.Loop):
            is_shared = not any(isinstance(each, along.StepSums) for each in operation.body)
            table_and_body = (
                self._tables[operation.axis],
                self._body(operation.body, operation.axis),
            )
            return lanes.loop(), [*table_and_body, operation.backwards, is_shared]
        if isinstance(operation, ops.Repeat):
            body, pending = self._body(operation.body, BATCH), self._matrix(*operation.reads)
            return lanes.repeat(self._real), [body, operation.most, *pending]
        if axis >= BATCH:
            return self._plain(operation)
        if call := self._along_time(operation, self._tables[axis]):
            return call
        kernel, arguments = self._plain(operation)
        return lanes.on_all_steps(), [self._tables[axis], kernel.address, *arguments]

    def _body(self, operations: Sequence[ops.Operation], axis: int) -> int:
        numbers, self._axis = [len(operations)], axis
        for operation in operations:
            table, rows = self._tables.get(axis, 0), []
            for self._row in (1, 0):
                kernel, arguments = self._along_time(operation, table) or self._plain(operation)
                rows.append(np.array([kernel.address, *arguments]))
            numbers += [len(rows[1]), *rows[1], *(rows[0] - rows[1])]
            self._ports.spare = max(self._ports.spare, len(rows[1]))
        return self._kept(np.array(numbers, np.int64))

    def _plain(self, operation: ops.Operation) -> Call:
        """Return the call of a kernel that takes the rows at hand as its batch."""
        match operation:
            case along.Panels((b,), (panels,), transposed):
                shape = b.shape[::-1] if transposed else b.shape
                arguments = [self._matrix(panels)[0], *self._lines(b, transposed), *shape]
                return products.pack_panels(self._real), arguments
            case along.PanelProduct((a, panels), (c,)):
                arguments = [*self._matrix(c, a, panels), c.shape[1], a.shape[1]]
                return products.panel_product(self._real), arguments
        kernel, arguments = super()._call(operation)
        return kernel, [max(each, BATCH) for each in arguments]  # an axis's rows are the batch

    def _along_time(self, operation: ops.Operation, table: int) -> Call | None:
        real, matrix = self._real, self._matrix
        match operation:
            case along.Shift((source, *initial), (result, *carried), count):
                start = matrix(*initial) or [0, 0]
                start[1] *= any(each.shape[0] != 1 for each in initial)
                rows = [*matrix(result), *super()._matrix(source), *start, *matrix(*carried), 0]
                kernel, arguments = steps.shift(real), [count, *rows]
            case along.Carry((source, _), (carried,), count):
                kernel, arguments = steps.carry(real), [count, *matrix(source, carried)]
            case along.ToSteps((own,), (rows_of,), which) | along.FromSteps(
                (rows_of,), (own,), which
            ):
                kernel = steps.between(real, isinstance(operation, along.ToSteps))
                arguments = [steps.WHICH.index(which), *matrix(rows_of, own)]
            case ops.Emit((source,), _, name):
                port = self._ports.results.setdefault(name, new_port())
                kernel, arguments = steps.emit_steps(real), [port.ctypes.data, *matrix(source)]
            case along.Clock(_, (result,), fact, first, period):
                kernel = steps.clock(real)
                arguments = [steps.FACTS.index(fact), first, period, *matrix(result)]
            case along.StepSums((source,), (result,)):
                kernel, arguments = steps.step_sums(real), matrix(source, result)
            case _:
                return None
        return kernel, [table, (operation.reads or operation.writes)[0].shape[1], *arguments]

    def _matrix(self, *buffers: Operand) -> list[int]:
        numbers = super()._matrix(*buffers)
        for index, each in enumerate(buffers):
            if self._row and each.shape[0] == self._axis:
                gain = each.root.stride * self._item_bytes
                numbers[2 * index] += -gain if each.root.is_transient else gain
        return numbers

    def _kept(self, array: NDArray[np.int64]) -> int:
        self._ports.kept.append(array)
        return array.ctypes.data
