"""Writing a plan's operations, while putting off element-wise work so that it fuses.

A value is an expression over buffers. It gets a buffer of its own only when another kind of
operation needs one, so bias, activation and dropout become one pass, and so do their derivatives.
"""

from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

from pyml_array.formula import Expr, as_expr, leaf, leaves, substitute, walk
from pyml_bp.plan.operations import (
    ARENA,
    BATCH,
    Buffer,
    Gather,
    Map,
    Operand,
    Operation,
    Product,
    Shape,
    SparseGather,
    SparseProduct,
    columns_of,
)

Shaped: TypeAlias = tuple[Expr, Shape]


class Recorder:
    """Collects the operations for feeds, formulas and products."""

    def __init__(self, sparse: Collection[str] = ()) -> None:
        self.operations: list[Operation] = []
        self._sparse = sparse
        self._sparse_feeds: dict[Expr, str] = {}
        self._written_out: set[Expr] = set()
        self._stored: dict[Expr, Operand] = {}

    def feed(self, name: str, columns: int) -> Expr:
        """Return the batch's rows of an input."""
        buffer = Buffer((BATCH, columns))
        if name in self._sparse:
            self._sparse_feeds[leaf(buffer)] = name
        else:
            self.operations.append(Gather((), (buffer,), name))
        return leaf(buffer)

    def constant(self, value: Any, shape: Shape = (1, 1)) -> Expr:
        """Return numbers that are read at run time, so that other values compile nothing."""
        return leaf(Buffer(shape, fill=value))

    def store(self, value: Expr, shape: Shape) -> Operand:
        """Return a buffer that holds `value`, computing it unless one does already."""
        known = self._stored.get(value, value.label)
        if isinstance(known, Operand) and known.shape == shape:
            self._write_out(leaf(known))
            return known
        if value.op == "constant":
            return Buffer(shape, fill=value.label)
        return self.kept([value], shape)[0].label  # type: ignore[no-any-return]

    def short(self, value: Expr, shape: Shape, most: int) -> Expr:
        """Return `value`, but stored if it has more than `most` inputs."""
        inputs = [
            node for node in walk([value], self._stored) if not node.args or node in self._stored
        ]
        is_long = sum(node.op != "constant" for node in inputs) > most
        return leaf(self.store(value, shape)) if is_long else value

    def kept(self, values: Sequence[Expr], shape: Shape) -> list[Expr]:
        """Compute `values` now, in one pass, so that larger formulas need not repeat them."""
        buffers = [Buffer(shape) for _ in values]
        self.write(buffers, values)
        for value, buffer in zip(values, buffers, strict=True):
            if value.args:
                self._stored[value] = buffer
        return [leaf(buffer) for buffer in buffers]

    def write(
        self, targets: Sequence[Operand], values: Sequence[Expr], guard: Expr | None = None
    ) -> None:
        """Compute `values` into `targets`, all of one shape, in a single pass."""
        rows, columns = targets[0].shape
        known = {
            value: leaf(buffer)
            for value, buffer in self._stored.items()
            if buffer.shape[0] in (1, rows) and buffer.shape[1] in (1, columns)
        }
        roots = [*substitute(values, known), *([] if guard is None else [guard])]
        operands = [node for node in leaves(roots) if isinstance(node.label, Operand)]
        self._write_out(*operands)
        formulas = substitute(roots, {node: leaf(i) for i, node in enumerate(operands)})
        guard = None if guard is None else formulas.pop()
        reads = tuple(node.label for node in operands)
        self.operations.append(Map(reads, tuple(targets), tuple(formulas), guard))

    def deliver(self, value: Expr, target: Buffer) -> None:
        """Put a value in its place: if an operation computes just that, let it write there."""
        source = value.label
        is_computed = isinstance(source, Buffer) and source.region == ARENA and source.fill is None
        if is_computed and source.shape == target.shape:
            source.region, source.offset, source.stride = (
                target.region,
                target.offset,
                target.stride,
            )
        else:
            self.write([target], [value])

    def product(
        self, left: Shaped, right: Shaped, transposed: tuple[bool, bool] = (False, False)
    ) -> Expr:
        """Return the matrix product of two values, each given with its untransposed shape."""
        result = Buffer((left[1][transposed[0]], right[1][not transposed[1]]))
        feed, weight = self._sparse_feeds.get(left[0]), right[0].label
        is_weight = isinstance(weight, Buffer) and weight.region != ARENA
        is_column = is_weight and weight.shape == (right[1][0], 1) == right[1]
        if is_column and transposed == (False, True):
            # Going back through a single output is element-wise, so it fuses with what follows.
            row = Buffer(weight.shape[::-1], weight.region, weight.offset, weight.shape[0])
            return left[0] * leaf(row)
        if feed is None or transposed[1] or left[0].label.shape != left[1]:
            factors = self.store(*left), self.store(*right)
            self.operations.append(Product(factors, (result,), transposed))
        else:
            factor = self.store(*right)
            self.operations.append(SparseProduct((factor,), (result,), feed, transposed[0]))
        return leaf(result)

    def stored_counts(self, value: Expr) -> Expr | None:
        """If `value` is a sparse feed, return a column with each column's number of entries."""
        if value not in self._sparse_feeds:
            return None
        ones, counts = Buffer((BATCH, 1), fill=1.0), Buffer((value.label.shape[1], 1))
        feed = self._sparse_feeds[value]
        self.operations.append(SparseProduct((ones,), (counts,), feed, True, counting=True))
        return leaf(counts)

    def sum_to(self, value: Expr, shape: Shape, smaller: Shape) -> Expr:
        """Sum `value` along each axis that has length 1 in the `smaller` shape."""
        (rows, columns), one = shape, as_expr(1.0)
        if smaller[0] != rows:
            value = self.product((one, (rows, 1)), (value, shape), (True, False))
        if smaller[1] != columns:
            value = self.product((value, (smaller[0], columns)), (one, (columns, 1)))
        return value

    def columns(self, value: Expr, shape: Shape, start: int, stop: int) -> Expr:
        """Return some columns of a value."""
        return leaf(columns_of(self.store(value, shape), start, stop - start))

    def joined(self, parts: Sequence[tuple[Expr, int]], rows: int) -> Expr:
        """Return values of the given widths side by side."""
        result, start = Buffer((rows, sum(width for _, width in parts))), 0
        for value, width in parts:
            if width:
                self.write([part := columns_of(result, start, width)], [value])
                if value.args and width > 1:  # a lone column with gaps is slow to read
                    self._stored.setdefault(value, part)
            start += width
        return leaf(result)

    def _write_out(self, *values: Expr) -> None:
        for value in values:
            if value in self._sparse_feeds and value not in self._written_out:
                self._written_out.add(value)
                self.operations.append(SparseGather((), (value.label,), self._sparse_feeds[value]))
