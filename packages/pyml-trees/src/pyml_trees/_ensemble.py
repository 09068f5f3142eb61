"""A model's trees, and what they say together."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array.registry import register
from pyml_array.threads import parallel_for, threads_for
from pyml_trees._nodes import FLAG_BITS
from pyml_trees._saving import from_arrays, to_arrays
from pyml_trees._table import Table
from pyml_trees._tree import Tree
from pyml_trees._walking import EVERY_ROW, SUM, addresses_of, walk

_BLOCK_CELLS, _BLOCK_ROWS = 2**15, (32, 2048)
_WALKS_WORTH_A_THREAD = 10_000


@register("trees.Trees")
class Trees:
    """A sequence of trees of the same width and scale."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        self._trees = tuple(trees)
        self.width, self.scale = trees[0].width, trees[0].scale

    def __len__(self) -> int:
        return len(self._trees)

    def __getitem__(self, index: int) -> Tree:
        return self._trees[index]

    def __iter__(self) -> Iterator[Tree]:
        return iter(self._trees)

    def __reduce__(self) -> tuple[Any, ...]:
        return Trees, (self._trees,)  # a copy must not keep the addresses

    def to_saved(self) -> dict[str, Any]:
        return to_arrays(self._trees)

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        return cls(from_arrays(saved))

    @cached_property
    def used_columns(self) -> NDArray[np.intp]:
        """The columns that any split looks at, in ascending order."""
        columns = np.concatenate([tree.nodes["test"] >> FLAG_BITS for tree in self._trees])
        return np.unique(columns[columns >= 0])

    def sums(self, table: Table, skipped: NDArray[np.bool_] = EVERY_ROW) -> NDArray[np.float64]:
        """Return the unscaled sums of the leaves that rows reach, of shape (rows, `width`)."""
        return self.walk(table, np.zeros((table.shape[0], self.width)), SUM, skipped)

    def walk(
        self, table: Table, out: NDArray[Any], mode: int, skipped: NDArray[np.bool_] = EVERY_ROW
    ) -> NDArray[np.float64]:
        """Take all rows down all trees, in blocks and on several threads. See `_walking.walk`."""
        trees, matrix = self, table.matrix
        if table.is_sparse:
            trees, matrix = self._narrowed, matrix[:, self.used_columns]
        rows, columns = matrix.shape
        threads = threads_for(rows * (len(self) + columns), _WALKS_WORTH_A_THREAD)
        most = min(max(_BLOCK_CELLS // (1 + columns), _BLOCK_ROWS[0]), _BLOCK_ROWS[1])
        blocks = threads * -(-rows // (most * threads))
        addresses, by_category = trees._addresses, table.has_categories

        def walk_block(index: int) -> None:
            own = slice(rows * index // blocks, rows * (index + 1) // blocks)
            block = matrix[own].toarray() if table.is_sparse else matrix[own]
            skips = np.ascontiguousarray(skipped[:, own])
            walk(addresses, block, by_category, out[own], mode, skips)

        parallel_for(blocks, walk_block, threads)
        return out

    @cached_property
    def _addresses(self) -> NDArray[np.int64]:
        return addresses_of(self._trees)

    @cached_property
    def _narrowed(self) -> "Trees":
        """The same trees for a table of only the used columns."""
        numbers = np.zeros(self.used_columns.max(initial=0) + 1, np.intp)
        numbers[self.used_columns] = np.arange(len(self.used_columns))
        return Trees([tree.with_columns(numbers) for tree in self._trees])
