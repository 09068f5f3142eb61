"""What the solver and prediction need of a set of rows, whatever its kernel."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array.machine.host import VECTOR_BYTES
from pyml_array.memory import aligned_empty, round_up
from pyml_array.threads import without_blas_threads

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
_BLOCK_CELLS = 2**20


class Mixture(NamedTuple):
    """Weighted sums of kernel values, over rows that lie in groups.

    Group `g` ends before row `ends[g]`. With `weights[m]`, it adds to the sum `targets[g, m]`.
    """

    weights: NDArray[Any]
    ends: Indices
    targets: Indices

    @classmethod
    def single(cls, weights: NDArray[Any]) -> Self:
        return cls(weights[np.newaxis], np.array([len(weights)]), np.zeros((1, 1), np.intp))


class Points(ABC):
    """Rows that are ready for a kernel. They are the columns of the values that they give.

    Attributes:
        cost: About how many processor cycles one value takes.
    """

    dtype: np.dtype[Any] = np.dtype(np.float64)
    cost: float

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, indices: Indices) -> Self:
        """Return some of the rows."""

    @abstractmethod
    def fill(self, rows: Self, out: NDArray[Any], slots: Indices) -> None:
        """Write the values for each of `rows` to its slot of a table from `new_table`."""

    def add_sums(self, rows: Self, mixture: Mixture, sums: Floats) -> None:
        """Add the mixture of the values for `rows` to `sums`, which has a column for each point."""
        step = max(1, _BLOCK_CELLS // len(self))
        table, start = self.new_table(min(step, len(rows))), 0
        with without_blas_threads():
            for end, targets in zip(mixture.ends, mixture.targets, strict=True):
                for front in range(start, end, step):
                    chosen = np.arange(front, min(end, front + step))
                    self.fill(rows.take(chosen), table, chosen - front)
                    sums[targets] += mixture.weights[:, chosen] @ table[: len(chosen), : len(self)]
                start = end

    def new_table(self, rows: int) -> NDArray[Any]:
        """Return room for rows of values, each of which is a whole number of vectors long."""
        lanes = VECTOR_BYTES // self.dtype.itemsize
        # An odd number of vectors keeps a column from falling into few sets of the cache.
        return aligned_empty((rows, round_up(len(self), 2 * lanes) + lanes), self.dtype)

    def square(self) -> NDArray[Any]:
        """Return the values among the points themselves."""
        table = self.new_table(len(self))
        self.fill(self, table, np.arange(len(self)))
        table[:, len(self) :] = 0
        return table
