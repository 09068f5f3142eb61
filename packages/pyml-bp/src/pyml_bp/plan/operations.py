"""What a plan consists of. Nothing here knows of a device."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias

from pyml_array.formula import Expr, leaf, leaves, substitute

# As a number of rows, BATCH is one for each instance of the current stripe. A number below it
# stands for a time axis, with a row for each step of those instances: see `steps`.
BATCH = -1
Shape: TypeAlias = tuple[int, int]

# A batch is taken in passes, and a pass in stripes. Besides buffers, `ROW` and `COLUMN`, a formula
# can read these facts. `POSITION` numbers the stripe's first row among all that the caller has.
SEED, STEP, POSITION = (leaf(name, "bits") for name in ("seed", "step", "position"))
BATCH_ROWS, PASS, PASS_ROWS = (leaf(name, "bits") for name in ("batch rows", "pass", "pass rows"))
FIRST_ROW = leaf("first row", "bits")  # where in the pass the stripe begins

# Regions of memory. An optimizer's slots and other networks' weights are regions too.
ARENA, GRADIENT = "arena", "gradient"  # each stripe has its own
WEIGHTS, SETTINGS = "weights", "settings"
TOTAL = "total"  # the sum of the gradients of all stripes and passes


@dataclass(eq=False)
class Buffer:
    """A matrix whose element (i, j) lies at `offset + i * stride + j` in its region."""

    shape: Shape
    region: str = ARENA
    offset: int = 0
    stride: int = 0
    fill: Any = None  # a number or an array that is set once, and never written by an operation
    is_transient: bool = False  # on a time axis, it holds only the step that a loop is at
    is_lasting: bool = False  # a `Repeat` reads it again after what looks like its last use

    column, stripe = 0, None

    @property
    def root(self) -> "Buffer":
        return self

    def rows(self, room: Mapping[int, int]) -> int:
        """Return the number of rows to make room for, given that for `BATCH` and each axis."""
        return room.get(BATCH if self.is_transient else self.shape[0], self.shape[0])


@dataclass(frozen=True)
class View:
    """The columns of a buffer from `column` on. If `stripe` is given, it is that stripe's."""

    root: Buffer
    shape: Shape
    column: int = 0
    stripe: int | None = None


Operand: TypeAlias = Buffer | View


def columns_of(operand: Operand, start: int, width: int) -> Operand:
    """Return some of an operand's columns."""
    if width == operand.shape[1]:
        return operand
    return View(operand.root, (operand.shape[0], width), operand.column + start, operand.stripe)


@dataclass(frozen=True)
class Operation:
    """One kernel call. It depends on the host through nothing but its buffers and feeds."""

    reads: tuple[Operand, ...]
    writes: tuple[Operand, ...]


@dataclass(frozen=True)
class Gather(Operation):
    """Copy the batch's rows from a feed, centring and scaling them."""

    feed: str


@dataclass(frozen=True)
class SparseGather(Gather):
    """Write out the batch's rows of a sparse feed, zeros and all."""


@dataclass(frozen=True)
class Fetch(Operation):
    """Copy this step's row from the table of scheduled settings."""


@dataclass(frozen=True)
class Emit(Operation):
    """Copy the batch's rows to the end of a result."""

    result: str


@dataclass(frozen=True)
class Product(Operation):
    """Multiply two matrices, each of which may be read transposed."""

    transposed: tuple[bool, bool]


@dataclass(frozen=True)
class SparseProduct(Operation):
    """Multiply the batch's rows of a sparse feed, or their transpose, by a matrix.

    If `counting`, each stored value is taken as 1.
    """

    feed: str
    transposed: bool
    counting: bool = False


@dataclass(frozen=True)
class Lookup(Operation):
    """Given a table and row numbers, write those rows side by side. -1 gives zeros."""


@dataclass(frozen=True)
class Scatter(Operation):
    """The reverse: given rows side by side and their numbers, add them up in a table of zeros.

    The second result remembers the numbers, so that the next call need clear only those rows.
    Nothing else may write to either result.
    """


@dataclass(frozen=True)
class Map(Operation):
    """Compute one formula per written buffer, in which `leaf(i)` is an element of `reads[i]`.

    A read buffer with one row or one column is repeated to the shape of the written ones. Rows
    for which `guard` is false may be skipped, because nothing would change in them.
    """

    formulas: tuple[Expr, ...]
    guard: Expr | None = None

    @classmethod
    def of(
        cls, writes: Sequence[Operand], values: Sequence[Expr], guard: Expr | None = None
    ) -> Self:
        """Return the map for expressions whose leaves are operands."""
        roots = [*values, *([] if guard is None else [guard])]
        operands = [node for node in leaves(roots) if isinstance(node.label, Operand)]
        formulas = substitute(roots, {node: leaf(i) for i, node in enumerate(operands)})
        guard = None if guard is None else formulas.pop()
        return cls(tuple(node.label for node in operands), tuple(writes), tuple(formulas), guard)

    def values(self) -> list[Expr]:
        """Undo `of`."""
        return substitute(self.formulas, {leaf(i): leaf(each) for i, each in enumerate(self.reads)})


@dataclass(frozen=True)
class Pool(Operation):
    """Reduce each group of neighbouring columns to one.

    For "max" and "min", a second result holds the place in its group of the first such value.
    """

    how: Literal["sum", "max", "min"]


@dataclass(frozen=True)
class Unpool(Operation):
    """Write each value to all of its group or, given places, only there and zero to the rest."""


@dataclass(frozen=True)
class Pick(Operation):
    """Given values and column numbers, write each row's numbered values. -1 gives 0.

    In `reverse`, add each value to its numbered column of a row of zeros.
    """

    reverse: bool


@dataclass(frozen=True)
class GaussianCost(Operation):
    """Given n errors and their n² covariances, write the negative log likelihood.

    The next two results are its derivatives in each, and the last has n + 2 columns for the
    kernel's own use. Symmetric elimination finds the pivots of a Cholesky factor and, as it goes
    on through the rows above, the inverse that the derivative needs.
    """

    @staticmethod
    def unit(item_bytes: int) -> float:
        """Return the share of a variance below which a pivot fails.

        The second attempt adds √(4n) such shares to the diagonal, and the third and last 4n.
        """
        return 2.0 ** (-23 if item_bytes == 4 else -52)


@dataclass(frozen=True)
class Largest(Operation):
    """Write the n-th largest value of each row, or of each column.

    The second result has room for n values of each, and is only for the kernel's own use.
    """

    of_rows: bool


@dataclass(frozen=True)
class Softmax(Operation):
    """Write the softmax of each group of columns, and two more numbers per group.

    They are the sum of exp(logit - largest logit), and the largest logit. Given a class number per
    group, the second is instead how far that class's logit lies below the largest.
    """


@dataclass(frozen=True)
class Repeat(Operation):
    """Do `body` again and again, until the column that it reads has nothing above zero.

    The body writes that column, and takes each row of the batch by itself. A row that is done must
    stay as it is, because rows go on together in shares of any size. `typical` guesses the turns.
    """

    body: tuple[Operation, ...]
    most: int
    typical: int


@dataclass(frozen=True)
class Plan:
    """The operations of one step, for passes of up to `capacity` rows.

    Attributes:
        operations: What is done for each stripe of each pass.
        merge: What is then done once per pass, in the first stripe's arena.
        update: What is done once after the last pass, likewise.
        stripes: Into how many even parts a pass is cut.
        accumulates: Whether the gradient is summed in `TOTAL`. If not, a step has only one pass.
        arena_size: The number of elements in one stripe's arena.
        gradient_size: And in its gradient, and in `TOTAL`.
        results: The shape of each result that the plan emits.
        room: The most rows that a stripe has, for `BATCH` and for each time axis.
    """

    operations: tuple[Operation, ...]
    merge: tuple[Operation, ...]
    update: tuple[Operation, ...]
    capacity: int
    stripes: int
    accumulates: bool
    arena_size: int
    gradient_size: int
    results: dict[str, Shape]
    room: dict[int, int]

    @property
    def everything(self) -> tuple[Operation, ...]:
        return self.operations + self.merge + self.update
