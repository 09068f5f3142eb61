"""What a plan consists of. Nothing here knows of a device."""

from dataclasses import dataclass
from typing import TypeAlias

from pyml_array.formula import Expr, leaf

BATCH = -1  # as a number of rows: as many as the current stripe of the batch has
Shape: TypeAlias = tuple[int, int]

# Besides buffers, a formula can read where it is, and these facts about the current step.
ROW, COLUMN, SEED = (leaf(name, "bits") for name in ("row", "column", "seed"))
STEP, BATCH_ROWS = leaf("step", "bits"), leaf("batch rows", "bits")
FIRST_ROW = leaf("first row", "bits")  # where in the batch the stripe begins

# Regions of memory. An optimizer's slots are regions too, laid out like the weights.
ARENA, WEIGHTS, GRADIENT, SETTINGS = "arena", "weights", "gradient", "settings"


@dataclass(eq=False)
class Buffer:
    """A matrix whose element (i, j) lies at `offset + i * stride + j` in its region."""

    shape: Shape
    region: str = ARENA
    offset: int = 0
    stride: int = 0
    fill: float | None = None  # set once, and never written by an operation

    def rows(self, batch_rows: int) -> int:
        """Return the number of rows, where `BATCH` stands for `batch_rows`."""
        return batch_rows if self.shape[0] == BATCH else self.shape[0]


@dataclass(frozen=True)
class Operation:
    """One kernel call. It depends on the host through nothing but its buffers and feeds."""

    reads: tuple[Buffer, ...]
    writes: tuple[Buffer, ...]


@dataclass(frozen=True)
class Gather(Operation):
    """Copy the batch's rows from a feed, centring and scaling them."""

    feed: str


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
    """Multiply the batch's rows of a sparse feed, or their transpose, by a matrix."""

    feed: str
    transposed: bool


@dataclass(frozen=True)
class Map(Operation):
    """Compute one formula per written buffer, in which `leaf(i)` is an element of `reads[i]`.

    A read buffer with one row or one column is repeated to the shape of the written ones.
    """

    formulas: tuple[Expr, ...]


@dataclass(frozen=True)
class Softmax(Operation):
    """Write each row's softmax.

    Given a column of class numbers, also write two columns for the cross-entropy: the sum of
    exp(logit - largest logit), and how far the labelled logit lies below the largest.
    """


@dataclass(frozen=True)
class Plan:
    """The operations of one step, for batches of up to `capacity` rows.

    Attributes:
        operations: What is done for each stripe of the batch.
        update: What is then done once, with the gradients of all stripes.
        stripes: Into how many even parts a batch is cut. Each has an arena and a gradient.
        arena_size: The number of elements in one stripe's arena.
        results: The width of each result that the plan emits.
    """

    operations: tuple[Operation, ...]
    update: tuple[Operation, ...]
    capacity: int
    stripes: int
    arena_size: int
    results: dict[str, int]
    has_gradient: bool
