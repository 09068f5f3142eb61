"""Writing a plan's operations, while putting off element-wise work so that it fuses.

A lump's value is an expression over buffers. It gets a buffer of its own only when a product or
a result needs one, so bias, activation and dropout become one pass, and so do their derivatives.
"""

from collections.abc import Collection, Hashable, Sequence

from pyml_array.formula import Expr, as_expr, leaf, leaves, log, substitute, to_bits, uniform
from pyml_bp.plan.operations import (
    BATCH,
    COLUMN,
    FIRST_ROW,
    ROW,
    SEED,
    STEP,
    WEIGHTS,
    Buffer,
    Gather,
    Map,
    Operation,
    Product,
    Shape,
    Softmax,
    SparseProduct,
)


class Builder:
    """Collects operations. Lumps call it to say how they are computed.

    Attributes:
        training: Whether the plan is for training, where dropout is on.
    """

    def __init__(self, training: bool, sparse: Collection[str]) -> None:
        self.training = training
        self.operations: list[Operation] = []
        self._sparse = sparse
        self._sparse_feeds: dict[Expr, str] = {}
        self._stored: dict[Expr, Buffer] = {}
        self._softmaxes: dict[Expr, Expr] = {}
        self._streams: dict[Hashable, Expr] = {}

    def feed(self, name: str, columns: int) -> Expr:
        """Return the batch's rows of an input."""
        buffer = Buffer((BATCH, columns))
        if name in self._sparse:
            self._sparse_feeds[leaf(buffer)] = name
        else:
            self.operations.append(Gather((), (buffer,), name))
        return leaf(buffer)

    def constant(self, value: float) -> Expr:
        """Return a number that is read at run time, so that another value compiles nothing."""
        return leaf(Buffer((1, 1), fill=value))

    def random(self, owner: Hashable, shape: Shape) -> Expr:
        """Return uniform numbers in [0, 1), the same for one `owner` throughout one step."""
        stream = self._streams.setdefault(owner, self.constant(len(self._streams)))
        row = ROW + FIRST_ROW if shape[0] == BATCH else ROW
        position = [axis for axis, size in zip((row, COLUMN), shape, strict=True) if size != 1]
        drawn: Expr = uniform(SEED, to_bits(stream), STEP, *position)
        return drawn

    def store(self, value: Expr, shape: Shape) -> Buffer:
        """Return a buffer that holds `value`, computing it unless one does already."""
        buffer = self._stored.get(value, value.label)
        if isinstance(buffer, Buffer) and buffer.shape == shape:
            self._require_dense(leaf(buffer))
            return buffer
        if value.op == "constant":
            return Buffer(shape, fill=value.label)
        buffer = Buffer(shape)
        self.write([buffer], [value])
        if value.args:
            self._stored[value] = buffer
        return buffer

    def write(self, targets: Sequence[Buffer], values: Sequence[Expr]) -> None:
        """Compute `values` into `targets`, all of one shape, in a single pass."""
        rows, columns = targets[0].shape
        known = {
            value: leaf(buffer)
            for value, buffer in self._stored.items()
            if buffer.shape[0] in (1, rows) and buffer.shape[1] in (1, columns)
        }
        values = substitute(values, known)
        operands = [node for node in leaves(values) if isinstance(node.label, Buffer)]
        self._require_dense(*operands)
        formulas = substitute(values, {node: leaf(i) for i, node in enumerate(operands)})
        reads = tuple(node.label for node in operands)
        self.operations.append(Map(reads, tuple(targets), tuple(formulas)))

    def product(
        self,
        left: tuple[Expr, Shape],
        right: tuple[Expr, Shape],
        transposed: tuple[bool, bool] = (False, False),
    ) -> Expr:
        """Return the matrix product of two values, each given with its untransposed shape."""
        result = Buffer((left[1][transposed[0]], right[1][not transposed[1]]))
        feed, weight = self._sparse_feeds.get(left[0]), right[0].label
        is_weight = isinstance(weight, Buffer) and weight.region == WEIGHTS
        if (
            is_weight
            and transposed == (False, True)
            and weight.shape == (right[1][0], 1) == right[1]
        ):
            # Going back through a single output is element-wise, so it fuses with what follows.
            row = Buffer(weight.shape[::-1], WEIGHTS, weight.offset, weight.shape[0])
            return left[0] * leaf(row)
        if feed is None or transposed[1]:
            factors = self.store(*left), self.store(*right)
            self.operations.append(Product(factors, (result,), transposed))
        else:
            factor = self.store(*right)
            self.operations.append(SparseProduct((factor,), (result,), feed, transposed[0]))
        return leaf(result)

    def sum_to(self, value: Expr, shape: Shape, smaller: Shape) -> Expr:
        """Sum `value` along each axis that has length 1 in the `smaller` shape."""
        (rows, columns), one = shape, as_expr(1.0)
        if smaller[0] != rows:
            value = self.product((one, (rows, 1)), (value, shape), (True, False))
        if smaller[1] != columns:
            value = self.product((value, (smaller[0], columns)), (one, (columns, 1)))
        return value

    def softmax(self, logits: Expr, shape: Shape) -> Expr:
        """Return each row's softmax."""
        if logits not in self._softmaxes:
            self._softmax(logits, shape, (), ())
        return self._softmaxes[logits]

    def cross_entropy(self, logits: Expr, shape: Shape, labels: Expr) -> Expr:
        """Return minus the log of the softmax at each row's label."""
        sums, margins = Buffer((shape[0], 1)), Buffer((shape[0], 1))
        self._softmax(logits, shape, (self.store(labels, sums.shape),), (sums, margins))
        return as_expr(log(leaf(sums)) + leaf(margins))

    def _softmax(
        self, logits: Expr, shape: Shape, reads: tuple[Buffer, ...], writes: tuple[Buffer, ...]
    ) -> None:
        result = Buffer(shape)
        self.operations.append(Softmax((self.store(logits, shape), *reads), (result, *writes)))
        self._softmaxes[logits] = leaf(result)

    def _require_dense(self, *values: Expr) -> None:
        for value in values:
            if value in self._sparse_feeds:
                raise SparseUseError(self._sparse_feeds[value])


class SparseUseError(Exception):
    """The input that this names is sparse, and something other than a product reads it."""
