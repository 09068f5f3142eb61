"""What lumps call to say how they are computed."""

import functools
import math
import operator
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from pyml_array.formula import COLUMN, ROW, Expr, as_expr, leaf, to_bits, to_real, uniform, walk
from pyml_bp.plan import operations as ops
from pyml_bp.plan.operations import BATCH, POSITION, SEED, STEP, Buffer, Operand, Shape, View
from pyml_bp.plan.recorder import Recorder, Shaped, natural_shape
from pyml_bp.plan.steps import NUMBER_FEED, Arrange, Clock, ToSteps

if TYPE_CHECKING:
    from pyml_bp.plan.job import Job

_Result = TypeVar("_Result")
_COSTLY = frozenset({"exp", "log", "power", "sigmoid", "softplus", "tanh", "sin", "cos"})


class Builder(Recorder):
    """Adds the operations on groups, tables, noise and statistics.

    Attributes:
        training: Whether the plan is for training, where noise is on.
        capacity: The most rows that a pass can have.
        room: The most rows that a stripe can have, for `BATCH` and for each time axis.
        carries: Whether sequences come in pieces, from one of which to the next lags must reach.
        frozen: The weights that must stay as they are.
        learning: Whether the lump at hand is to revise its statistics.
        revised: The value that each statistic is to have after this pass, so far.
    """

    def __init__(
        self,
        job: "Job",
        capacity: int,
        stripes: int,
        streams: Mapping[Hashable, int],
    ) -> None:
        super().__init__(job.sparse)
        self.training, self.frozen, self.carries = job.training, job.frozen, job.carries
        self.capacity, self._differentiates = capacity, bool(job.trained)
        lanes = math.ceil(capacity / stripes)
        self.room = {BATCH: lanes} | {span.axis: span.room(lanes) for span in job.spans}
        self.operations += [Arrange((), (), span) for span in job.spans]
        self.revised: dict[Expr, Expr] = {}
        self._stripes = stripes
        self._remembered: dict[Hashable, Any] = {}
        self._streams, self.learning = streams, False

    def once(self, key: Hashable, compute: Callable[[], _Result]) -> _Result:
        """Return `compute()`, or what it gave before for this `key`."""
        if key not in self._remembered:
            self._remembered[key] = compute()
        return self._remembered[key]  # type: ignore[no-any-return]

    def recall(self, key: Hashable) -> Any:
        """Return what `once` has computed for this `key`."""
        return self._remembered[key]

    def random(self, owner: Hashable, shape: Shape, draw: Callable[..., Any] = uniform) -> Expr:
        """Return random numbers, the same for one `owner` throughout one step."""
        stream = self.once(("stream", owner), lambda: self.constant(self._streams[owner]))
        rows = [] if shape[0] == 1 else [ROW + POSITION if shape[0] == BATCH else ROW]
        if shape[0] < 0 and len(self.room) > 1:
            rows = [to_bits(self._sequence_numbers(shape[0]))]
        if shape[0] < BATCH:
            rows.append(to_bits(self.clock(shape[0], "time", 0, 2**24)))
        position = [*rows, *[COLUMN] * (shape[1] != 1)]
        # A prediction's steps are only blocks of rows, which must not change its noise.
        return as_expr(draw(SEED, to_bits(stream), *[STEP] * self.training, *position))

    def _sequence_numbers(self, rows: int) -> Expr:
        own = self.once(NUMBER_FEED, lambda: self.feed(NUMBER_FEED, (BATCH, 1)))
        if rows == BATCH:
            return own
        reads, writes = [(own, (BATCH, 1))], (Buffer((rows, 1)),)
        return self.once((NUMBER_FEED, rows), lambda: self.record(ToSteps, reads, writes, "all")[0])

    def over_stripes(self, value: Expr, shape: Shape) -> Expr:
        """Return the sum of what all the stripes of the pass have as `value`."""
        own = self.store(value, shape)
        if self._stripes == 1:
            return leaf(own)
        shares = (leaf(View(own.root, shape, own.column, i)) for i in range(self._stripes))
        return functools.reduce(operator.add, shares)

    def lookup(self, table: Shaped, numbers: Shaped) -> Expr:
        """Return the table's numbered rows side by side."""
        result = Buffer((numbers[1][0], numbers[1][1] * table[1][1]))
        return self.record(ops.Lookup, (table, numbers), (result,))[0]

    def scatter(self, rows: Shaped, numbers: Shaped, table: Shape) -> Expr:
        """Return a table with the sum of the rows that have each number."""
        previous = Buffer((self.room[numbers[1][0]], numbers[1][1]))
        return self.record(ops.Scatter, (rows, numbers), (Buffer(table), previous))[0]

    def group_sums(self, value: Expr, shape: Shape, group: int) -> Expr:
        """Return the sum of each `group` neighbouring columns."""
        if group in (1, shape[1]):
            return self.sum_to(value, shape, (shape[0], shape[1] // group))
        result = Buffer((shape[0], shape[1] // group))
        return self.record(ops.Pool, ((value, shape),), (result,), "sum")[0]

    def extremes(
        self, value: Expr, shape: Shape, group: int, how: Literal["max", "min"]
    ) -> list[Expr]:
        """Return each group's extreme, and its place in the group."""
        results = tuple(Buffer((shape[0], shape[1] // group)) for _ in range(2))
        key = value, shape, group, how
        return self.once(key, lambda: self.record(ops.Pool, ((value, shape),), results, how))

    def stretched(self, value: Expr, shape: Shape, group: int, places: Expr | None = None) -> Expr:
        """Return each column `group` times or, given `places`, once among zeros."""
        if group == 1 or (shape[1] == 1 and places is None):
            return value
        reads = [(each, shape) for each in (value, places) if each is not None]
        return self.record(ops.Unpool, reads, (Buffer((shape[0], shape[1] * group)),))[0]

    def softmax(
        self, logits: Expr, shape: Shape, group: int, labels: Expr | None = None
    ) -> list[Expr]:
        """Return the three results of `operations.Softmax`."""
        small = shape[0], shape[1] // group
        reads = [(logits, shape), *([] if labels is None else [(labels, small)])]
        writes = Buffer(shape), Buffer(small), Buffer(small)
        key = "softmax", logits, shape, group, labels
        return self.once(key, lambda: self.record(ops.Softmax, reads, writes))

    def picked(self, values: Shaped, numbers: Shaped, size: int | None = None) -> Expr:
        """Return each row's numbered values or, given a `size`, their sums by number."""
        result = Buffer((numbers[1][0], size or numbers[1][1]))
        return self.record(ops.Pick, (values, numbers), (result,), size is not None)[0]

    def gaussian_cost(self, errors: Expr, covariances: Expr, shape: Shape) -> list[Expr]:
        """Return the results of `operations.GaussianCost`. `shape` is that of the errors."""
        rows, count = shape
        reads = (errors, shape), (covariances, (rows, count**2))
        writes = tuple(Buffer((rows, size)) for size in (1, count, count**2, count + 2))
        return self.once(("gaussian", reads), lambda: self.record(ops.GaussianCost, reads, writes))

    def clock(self, axis: int, *details: Any) -> Expr:
        """Return the column that `steps.Clock` writes."""
        key, column = ("clock", axis, details), (Buffer((axis, 1)),)
        return self.once(key, lambda: self.record(Clock, (), column, *details)[0])

    def state(self, value: Expr, shape: Shape) -> Expr:
        """Store a value that a lag reads, with the costly terms that its derivative may want."""
        terms = [node for node in walk([value], self._stored) if node.op in _COSTLY]
        terms = [
            node for node in terms if node not in self._stored and natural_shape(node) == shape
        ]
        if terms and self._differentiates:
            self.kept(list(dict.fromkeys([*terms, value])), shape)
        return leaf(self.store(value, shape))

    @contextmanager
    def repeated(self, pending: Operand, most: int, typical: int) -> Iterator[None]:
        """Make what is recorded in this block the body of an `operations.Repeat`."""
        outer, self.operations = self.operations, []
        known = dict(self._stored), dict(self._remembered)
        yield
        for operation in self.operations:
            for operand in operation.reads:
                operand.root.is_lasting = True
        outer.append(ops.Repeat((pending,), (), tuple(self.operations), most, typical))
        # What the body has worked out from its state is out of date once it has changed that.
        self.operations, (self._stored, self._remembered) = outer, known

    def record(
        self, kind: Any, reads: Collection[Shaped], writes: tuple[Operand, ...], *details: object
    ) -> list[Expr]:
        """Add an operation of this `kind`, and return its results."""
        self.operations.append(kind(tuple(self.store(*each) for each in reads), writes, *details))
        return [leaf(each) for each in writes]


def column_numbers(shape: Shape) -> Expr:
    """Return each element's column. For a single column it stays 0 wherever that is repeated."""
    return as_expr(to_real(COLUMN) if shape[1] > 1 else 0.0)
