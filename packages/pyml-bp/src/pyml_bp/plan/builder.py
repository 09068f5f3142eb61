"""What lumps call to say how they are computed."""

import functools
import math
import operator
from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Any, Literal, TypeVar

from pyml_array.formula import COLUMN, ROW, Expr, as_expr, leaf, to_bits, to_real, uniform
from pyml_bp.plan import operations as ops
from pyml_bp.plan.operations import BATCH, POSITION, SEED, STEP, Buffer, Operand, Shape, View
from pyml_bp.plan.recorder import Recorder, Shaped

_Result = TypeVar("_Result")


class Builder(Recorder):
    """Adds the operations on groups, tables, noise and statistics.

    Attributes:
        training: Whether the plan is for training, where noise is on.
        capacity: The most rows that a pass can have.
        frozen: The weights that must stay as they are.
        learning: Whether the lump at hand is to revise its statistics.
        revised: The value that each statistic is to have after this pass, so far.
    """

    def __init__(
        self,
        training: bool,
        sparse: Collection[str],
        capacity: int,
        stripes: int,
        frozen: Collection[Hashable],
        streams: Mapping[Hashable, int],
    ) -> None:
        super().__init__(sparse)
        self.training, self.capacity, self.frozen = training, capacity, frozen
        self.revised: dict[Expr, Expr] = {}
        self._stripes = stripes
        self._remembered: dict[Hashable, Any] = {}
        self._streams, self.learning = streams, False

    def once(self, key: Hashable, compute: Callable[[], _Result]) -> _Result:
        """Return `compute()`, or what it gave before for this `key`."""
        if key not in self._remembered:
            self._remembered[key] = compute()
        return self._remembered[key]  # type: ignore[no-any-return]

    def random(self, owner: Hashable, shape: Shape, draw: Callable[..., Any] = uniform) -> Expr:
        """Return random numbers, the same for one `owner` throughout one step."""
        stream = self.once(("stream", owner), lambda: self.constant(self._streams[owner]))
        row = ROW + POSITION if shape[0] == BATCH else ROW
        position = [axis for axis, size in zip((row, COLUMN), shape, strict=True) if size != 1]
        # A prediction's steps are only blocks of rows, which must not change its noise.
        return as_expr(draw(SEED, to_bits(stream), *[STEP] * self.training, *position))

    def over_stripes(self, value: Expr, shape: Shape) -> Expr:
        """Return the sum of what all the stripes of the pass have as `value`."""
        own = self.store(value, shape)
        if self._stripes == 1:
            return leaf(own)
        shares = (leaf(View(own.root, shape, own.column, i)) for i in range(self._stripes))
        return functools.reduce(operator.add, shares)

    def lookup(self, table: Shaped, numbers: Shaped) -> Expr:
        """Return the table's numbered rows side by side."""
        result = Buffer((BATCH, numbers[1][1] * table[1][1]))
        return self._record(ops.Lookup, (table, numbers), (result,))[0]

    def scatter(self, rows: Shaped, numbers: Shaped, table: Shape) -> Expr:
        """Return a table with the sum of the rows that have each number."""
        previous = Buffer((math.ceil(self.capacity / self._stripes), numbers[1][1]))
        return self._record(ops.Scatter, (rows, numbers), (Buffer(table), previous))[0]

    def group_sums(self, value: Expr, shape: Shape, group: int) -> Expr:
        """Return the sum of each `group` neighbouring columns."""
        if group in (1, shape[1]):
            return self.sum_to(value, shape, (shape[0], shape[1] // group))
        result = Buffer((shape[0], shape[1] // group))
        return self._record(ops.Pool, ((value, shape),), (result,), "sum")[0]

    def extremes(
        self, value: Expr, shape: Shape, group: int, how: Literal["max", "min"]
    ) -> list[Expr]:
        """Return each group's extreme, and its place in the group."""
        results = tuple(Buffer((shape[0], shape[1] // group)) for _ in range(2))
        key = value, shape, group, how
        return self.once(key, lambda: self._record(ops.Pool, ((value, shape),), results, how))

    def stretched(self, value: Expr, shape: Shape, group: int, places: Expr | None = None) -> Expr:
        """Return each column `group` times or, given `places`, once among zeros."""
        if group == 1 or (shape[1] == 1 and places is None):
            return value
        reads = [(each, shape) for each in (value, places) if each is not None]
        return self._record(ops.Unpool, reads, (Buffer((shape[0], shape[1] * group)),))[0]

    def softmax(
        self, logits: Expr, shape: Shape, group: int, labels: Expr | None = None
    ) -> list[Expr]:
        """Return the three results of `operations.Softmax`."""
        small = shape[0], shape[1] // group
        reads = [(logits, shape), *([] if labels is None else [(labels, small)])]
        writes = Buffer(shape), Buffer(small), Buffer(small)
        key = "softmax", logits, shape, group, labels
        return self.once(key, lambda: self._record(ops.Softmax, reads, writes))

    def _record(
        self, kind: Any, reads: Collection[Shaped], writes: tuple[Operand, ...], *details: object
    ) -> list[Expr]:
        self.operations.append(kind(tuple(self.store(*each) for each in reads), writes, *details))
        return [leaf(each) for each in writes]


def column_numbers(shape: Shape) -> Expr:
    """Return each element's column. For a single column it stays 0 wherever that is repeated."""
    return as_expr(to_real(COLUMN) if shape[1] > 1 else 0.0)
