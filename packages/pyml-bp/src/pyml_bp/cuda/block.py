"""What an operation's code knows: its block's share of the work, and where everything lies."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from pyml_array.cuda.code import THREAD, THREADS, Code, Term, cast, choose
from pyml_bp.cuda import facts
from pyml_bp.cuda.places import Place, Places
from pyml_bp.plan.operations import BATCH, Operand
from pyml_bp.plan.steps import PIECE_SIZE, Span

FACTS, TIME = Term("facts"), Term("time")  # the last two arguments of every kernel


def power_of_two(least: float) -> int:
    """Return the first power of two that is not below `least`."""
    return 1 << max(0, int(-(-least // 1)) - 1).bit_length()


def table_region(axis: int) -> str:
    return f"table {axis}"


class Table:
    """How a pass's sequences lie on an axis, as integers that `Arrange` works out.

    Attributes:
        rows: The number of rows on the axis.
        steps: That of the longest sequence.
        offsets: The first row of each step, and then `rows`.
        instances: The instance in each lane.
        lanes: The lane of each instance.
        owners: The instance of each row.
        times: The step of each row.
    """

    def __init__(self, start: Term, span: Span, room: Mapping[int, int]) -> None:
        self.rows, self.steps, self.offsets = start[0], start[1], start + 2
        self.instances = self.offsets + (span.longest + 1)
        self.lanes = self.instances + room[BATCH]
        self.owners = self.lanes + room[BATCH]
        self.times = self.owners + room[span.axis]

    @staticmethod
    def size(span: Span, room: Mapping[int, int]) -> int:
        return 3 + span.longest + 2 * (room[BATCH] + room[span.axis])


@dataclass(frozen=True)
class Step:
    """Where a loop is: the rows at hand are the `lanes` from row `first` on."""

    time: Term
    first: Term
    lanes: Term


@dataclass(frozen=True)
class Matrix:
    start: Term
    place: Place

    def row(self, i: Any) -> Term:
        return self.start + cast("long long", i) * self.place.stride


@dataclass
class Scope:
    """One kernel that is being written.

    Attributes:
        regions: The declaration of the argument for each region that it uses.
    """

    places: Places
    ports: facts.Ports
    room: Mapping[int, int]
    spans: Mapping[int, Span]
    code: Code = field(default_factory=Code)
    regions: dict[str, str] = field(default_factory=dict)

    def pointer(self, region: str, kind: str = "real") -> Term:
        declared = self.regions.setdefault(region, f"{kind}* region{len(self.regions)}")
        return Term(declared.split()[1])

    def table(self, axis: int) -> Table:
        return Table(self.pointer(table_region(axis), "int"), self.spans[axis], self.room)

    def piece(self, axis: int, instance: Any) -> Term:
        """Return an instance's row of the axis's feed."""
        pieces, skipped = FACTS[self.ports.axis(axis)], cast("int", instance) * PIECE_SIZE
        return cast("const long long*", pieces) + skipped

    def step(self, axis: int, time: Any) -> Step:
        """Return a step, which has no lanes if it is before or after all."""
        table, let = self.table(axis), self.code.let
        exists = let(((time := let(time)) >= 0) & (time < table.steps))
        first = let(choose(exists, table.offsets[time], 0))
        return Step(time, first, let(choose(exists, table.offsets[time + 1] - first, 0)))


@dataclass(frozen=True)
class Block:
    """The threads that take up to `height` rows from `top` on, and `width` columns from `left` on.

    Attributes:
        width: None stands for all columns.
        bottom: Where its rows end. It has at least one.
        number: Its place among the `siblings` that share the operation.
    """

    scope: Scope
    step: Step | None
    number: Term
    siblings: int
    top: Any = 0
    bottom: Any = 1
    height: int = 1
    left: Any = 0
    width: int | None = None

    @property
    def code(self) -> Code:
        return self.scope.code

    def count(self, rows: int) -> Any:
        """Return how many rows of a kind are at hand."""
        if rows == BATCH:
            return cast("int", FACTS[facts.ROWS])
        if rows > 0:
            return rows
        return self.step.lanes if self.step else self.scope.table(rows).rows

    def whole(self, operand: Operand) -> Matrix:
        """Return a matrix with all its rows."""
        place = self.scope.places[operand]
        return Matrix(self.scope.pointer(place.region) + place.offset, place)

    def matrix(self, operand: Operand) -> Matrix:
        """Return the rows at hand of a matrix."""
        whole = self.whole(operand)
        if self.step and operand.shape[0] < BATCH and not operand.root.is_transient:
            return Matrix(whole.row(self.step.first), whole.place)
        return whole

    @contextmanager
    def elements(self, columns: int, run: int = 1) -> Iterator[tuple[Term, Term]]:
        """Share out the block's elements, `run` neighbours at a time. Yield row and column."""
        code, across = self.code, (self.width or columns) // run
        with code.loop(THREAD, (self.bottom - self.top) * across, THREADS) as index:
            i, j = code.let(self.top + index // across), code.let(self.left + index % across * run)
            with code.when(j < columns if columns % (across * run) else True):
                yield i, j
