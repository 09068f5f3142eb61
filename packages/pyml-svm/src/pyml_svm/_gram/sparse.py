"""Built-in kernels on sparse rows, which touch only the features that two rows share."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel
from pyml_array.machine.pointers import advance
from pyml_array.slices import in_slices
from pyml_svm._gram.form import Form, finish
from pyml_svm._gram.points import Floats, Indices, Points

Compressed = tuple[Indices, Indices, Floats]
Renumbering = Callable[[Indices], Any]


class SparsePoints(Points):
    """Rows of a canonical float64 CSR matrix.

    With `subtracts`, an RBF kernel compares rows value by value, as those far from zero need.
    """

    def __init__(self, form: Form, matrix: Any, subtracts: bool, cost: float | None = None) -> None:
        self.form, self.matrix, self.subtracts = form, matrix, subtracts
        if cost is None:
            shares = np.bincount(matrix.indices, minlength=1) / max(1, len(self))
            cost = 3 + (8 * shares.sum() if subtracts else 2 * np.square(shares).sum())
        self.cost = cost

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    def take(self, indices: Indices) -> Self:
        return type(self)(self.form, self.matrix[indices], self.subtracts, self.cost)

    def fill(self, rows: Self, out: NDArray[Any], slots: Indices) -> None:
        sides = (rows._rows, self._rows) if self.subtracts else self._matched(rows._rows)
        terms = rows._terms, self._terms

        def run(start: int, stop: int) -> None:
            if self.subtracts:
                _by_differences(*sides, start, stop, out, slots)
            else:
                _by_products(self.form, *sides, *terms, start, stop, out, slots)

        in_slices(len(rows), len(self) * self.cost, run)

    @cached_property
    def _rows(self) -> Compressed:
        return _arrays(self.matrix)

    @cached_property
    def _columns(self) -> tuple[Renumbering, Compressed]:
        _, narrow, renumber = narrowed(self.matrix)
        return renumber, _arrays(narrow.tocsc())

    def _matched(self, rows: Compressed) -> tuple[Compressed, Compressed]:
        """Return rows with their features numbered as our columns are, and those columns."""
        (renumber, columns), (starts, features, values) = self._columns, rows
        return (starts, renumber(features).astype(np.intp), values), columns

    @cached_property
    def _terms(self) -> Floats:
        terms = np.zeros(self.new_table(0).shape[1])
        terms[: len(self)] = squared_lengths(self.matrix) / -2
        return terms


def squared_lengths(rows: Any) -> Floats:
    """Return the sum of squares of each dense or sparse row."""
    if isinstance(rows, np.ndarray):
        return np.asarray(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
    sums, is_filled = np.zeros(rows.shape[0]), np.diff(rows.indptr) > 0
    sums[is_filled] = np.add.reduceat(np.square(rows.data), rows.indptr[:-1][is_filled])
    return sums


def narrowed(matrix: Any) -> tuple[Indices, Any, Renumbering]:
    """Return the columns that hold entries, in order, and the matrix of them and an empty one.

    The function gives any column its number in that matrix, where unused ones are the last.
    """
    if matrix.shape[1] < 16 * matrix.nnz:
        is_used = np.zeros(matrix.shape[1], bool)
        is_used[matrix.indices] = True
        used = np.flatnonzero(is_used)
        numbers = np.full(len(is_used), len(used), matrix.indices.dtype)
        numbers[used] = np.arange(len(used))
        renumber: Renumbering = numbers.take
        places = renumber(matrix.indices)
    else:
        used, places = np.unique(matrix.indices, return_inverse=True)
        renumber = partial(_places_among, used)
    shape = matrix.shape[0], len(used) + 1
    return used, type(matrix)((matrix.data, places, matrix.indptr), shape), renumber


def _places_among(used: Indices, features: Indices) -> Indices:
    places = np.searchsorted(used, features)
    return np.where(np.append(used, -1)[places] == features, places, len(used))


def _arrays(matrix: Any) -> Compressed:
    return matrix.indptr.astype(np.intp), matrix.indices.astype(np.intp), matrix.data


@kernel
def _by_products(
    form: Form,
    rows: Compressed,
    columns: Compressed,
    row_terms: Floats,
    terms: Floats,
    start: int,
    stop: int,
    out: Floats,
    slots: Indices,
) -> None:
    starts, features, values = rows
    column_starts, owners, theirs = columns
    for i in range(start, stop):
        dots = advance(out, slots[i] * out.shape[1])
        for j in range(out.shape[1]):
            dots[j] = 0.0
        for entry in range(starts[i], starts[i + 1]):
            feature, value = features[entry], values[entry]
            holders, held = advance(owners, 0), advance(theirs, 0)
            for other in range(column_starts[feature], column_starts[feature + 1]):
                dots[holders[other]] += value * held[other]
        finish(form, dots, out.shape[1], row_terms[i], advance(terms, 0))


@kernel
def _by_differences(
    rows: Compressed, others: Compressed, start: int, stop: int, out: Floats, slots: Indices
) -> None:
    starts, features, values = rows
    other_starts, other_features, other_values = others
    for i in range(start, stop):
        for j in range(len(other_starts) - 1):
            a, b, squares = starts[i], other_starts[j], 0.0
            while a < starts[i + 1] or b < other_starts[j + 1]:
                mine = features[a] if a < starts[i + 1] else 2**62
                theirs = other_features[b] if b < other_starts[j + 1] else 2**62
                gap = 0.0
                if mine <= theirs:
                    gap, a = values[a], a + 1
                if theirs <= mine:
                    gap, b = gap - other_values[b], b + 1
                squares += gap * gap
            out[slots[i], j] = math.exp(-squares / 2)
