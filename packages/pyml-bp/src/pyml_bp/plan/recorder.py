"""Writing a plan's operations, while putting off element-wise work so that it fuses.

A value is an expression over buffers. It gets a buffer of its own only when another kind of
operation needs one, so bias, activation and dropout become one pass, and so do their derivatives.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeAlias

from pyml_array.formula import COLUMN, Expr, as_expr, leaf, leaves, substitute, walk
from pyml_bp.plan.operations import (
    ARENA,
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


@dataclass(frozen=True)
class _Parts:
    """A matrix that is not yet put together: each part's first column, width and value."""

    shape: Shape
    parts: tuple[tuple[int, int, Expr], ...]


class Recorder:
    """Collects the operations for feeds, formulas and products."""

    def __init__(self, sparse: Collection[str] = ()) -> None:
        self.operations: list[Operation] = []
        self._sparse = sparse
        self._sparse_feeds: dict[Expr, str] = {}
        self._written_out: set[Expr] = set()
        self._stored: dict[Expr, Operand] = {}

    def feed(self, name: str, shape: Shape) -> Expr:
        """Return the batch's rows of an input."""
        buffer = Buffer(shape)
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
        self._assemble([value])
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
        self.operations.append(Map.of(targets, self._resolved(values, targets[0].shape), guard))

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
        ones, counts = (
            Buffer((value.label.shape[0], 1), fill=1.0),
            Buffer((value.label.shape[1], 1)),
        )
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
        """Return some columns of a value: the same formula, on those columns of its operands."""
        (value,) = self._resolved([value], shape)
        if COLUMN in leaves([value]):
            value = leaf(self.store(value, shape))
        wide = (node for node in leaves([value]) if isinstance(node.label, Operand))
        views = {
            node: leaf(columns_of(node.label, start, stop - start))
            for node in wide
            if node.label.shape[1] > 1
        }
        return substitute([value], views)[0]

    def joined(self, parts: Sequence[tuple[int, int, Expr]], shape: Shape) -> Expr:
        """Return a matrix of parts, each with its first column and width, and zeros between."""
        return leaf(_Parts(shape, tuple(sorted(parts, key=lambda part: part[0]))))

    def added(self, first: Expr, second: Expr) -> Expr:
        """Return the sum. That of parts which lie side by side takes no arithmetic."""
        a, b = first.label, second.label
        if isinstance(a, _Parts) and isinstance(b, _Parts) and a.shape == b.shape:
            both = self.joined(a.parts + b.parts, a.shape)
            if all(left[0] + left[1] <= right[0] for left, right in pairwise(both.label.parts)):
                return both
        return first + second

    def _resolved(self, values: Sequence[Expr], shape: Shape) -> list[Expr]:
        """Return the values in terms of buffers, including those that hold any of their terms."""
        self._assemble(values)
        known = {
            value: leaf(buffer)
            for value, buffer in self._stored.items()
            if buffer.shape[0] in (1, shape[0]) and buffer.shape[1] in (1, shape[1])
        }
        values = substitute(values, known)
        self._write_out(*leaves(values))
        return values

    def _assemble(self, values: Sequence[Expr]) -> None:
        for node in leaves(values):
            if isinstance(node.label, _Parts) and node not in self._stored:
                result, done = Buffer(node.label.shape), 0
                for start, width, value in (*node.label.parts, (result.shape[1], 0, node)):
                    self._write_part(result, done, start - done, as_expr(0.0))
                    self._write_part(result, start, width, value)
                    done = start + width
                self._stored[node] = result

    def _write_part(self, whole: Buffer, start: int, width: int, value: Expr) -> None:
        if width:
            self.write([part := columns_of(whole, start, width)], [value])
            if value.args and width > 1:  # a lone column with gaps is slow to read
                self._stored.setdefault(value, part)

    def _write_out(self, *values: Expr) -> None:
        for value in values:
            if value in self._sparse_feeds and value not in self._written_out:
                self._written_out.add(value)
                self.operations.append(SparseGather((), (value.label,), self._sparse_feeds[value]))


def natural_shape(value: Expr) -> Shape:
    """Return the shape of a value's largest operands."""
    shapes = [node.label.shape for node in leaves([value]) if hasattr(node.label, "shape")]
    rows, columns = ({*axis} - {1} or {1} for axis in zip((1, 1), *shapes, strict=True))
    return rows.pop(), columns.pop()
