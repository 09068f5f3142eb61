"""From numbered terms to a sparse matrix whose rows are sorted by column.

Each term becomes a 32-bit key with its row above its column, so that NumPy's vectorised sort takes
many rows at once. Equal keys are then counted straight into the matrix.
"""

import copy
import itertools
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.jit import kernel
from pyml_array.machine.pointers import advance
from pyml_array.memory import require_memory
from pyml_array.threads import parallel_for
from pyml_nlp._text.corpus import Numbered
from pyml_nlp._text.lexicon import Numbers
from pyml_nlp._text.spans import Indices, offsets_of

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

Keys = NDArray[np.uint32]
Floats = NDArray[np.float64]

_NONE = np.empty(0, np.int32)


class Weighting(NamedTuple):
    """What becomes of a count.

    Attributes:
        norm: 1 makes each row sum to 1, and 2 its squares. 0 leaves whole numbers.
        factors: One for each column, or none at all.
    """

    is_binary: bool
    norm: int
    is_logarithmic: bool
    factors: Floats


def count_matrix(
    chunks: Sequence[Numbered], columns: Sequence[Numbers] | None, width: int, weighting: Weighting
) -> "csr_matrix[Any]":
    """Return a row for each document. This uses up the `chunks`.

    `columns` holds for each lane its terms' columns, or -1. Without it the numbers are columns.
    """
    bits = width.bit_length()
    tops = [0, *itertools.accumulate([len(chunk.offsets) - 1 for chunk in chunks])]
    sizes = np.empty(tops[-1], np.int64)

    def sort(index: int) -> None:
        numbers, offsets, lane = chunks[index]
        keys = numbers.view(np.uint32)
        _make_keys(numbers, offsets, _NONE if columns is None else columns[lane], bits)
        for row in range(0, len(offsets) - 1, 2 ** (32 - bits)):
            keys[offsets[row] : offsets[min(row + 2 ** (32 - bits), len(offsets) - 1)]].sort()
        _count_distinct(keys, offsets, sizes[tops[index] : tops[index + 1]])

    parallel_for(len(chunks), sort)
    starts = offsets_of(sizes)
    entries = starts.item(-1)
    require_memory(12 * entries, "the matrix", "Transform fewer documents at a time.")
    indices = np.empty(entries, np.int32)
    values = np.empty(entries, np.float64 if weighting.norm else np.int64)

    def fill(index: int) -> None:
        numbers, offsets, _ = chunks[index]
        own = starts[tops[index] : tops[index + 1] + 1]
        _fill_rows(numbers.view(np.uint32), offsets, bits, own, indices, values)
        counts = values[own[0] : own[-1]]
        if weighting.is_binary:
            counts[:] = 1
        elif weighting.is_logarithmic:
            np.add(np.log(counts, out=counts), 1, out=counts)
        by_squares = weighting.norm == 2
        if weighting.norm and not _weigh_rows(own, indices, values, weighting.factors, by_squares):
            raise InputError("idf_ must be positive and finite")

    parallel_for(len(chunks), fill)
    index_type = np.int32 if entries < 2**31 else np.int64
    matrix = copy.copy(_blank_matrix(len(sizes), width))
    matrix.data, matrix.indptr = values, starts.astype(index_type)
    matrix.indices = indices.astype(index_type, copy=False)
    return matrix


@lru_cache(8)
def _blank_matrix(rows: int, width: int) -> "csr_matrix[Any]":
    """A shape to be copied and filled, since SciPy's constructor takes longer than a short text."""
    from scipy.sparse import csr_matrix

    matrix = csr_matrix((rows, width))
    matrix.has_canonical_format = True
    matrix.indptr = matrix.indices  # so that the cache holds nothing as long as the rows
    return matrix


@kernel
def _make_keys(numbers: Numbers, offsets: Indices, columns: Numbers, bits: int) -> None:
    """Work in place, and close the gaps that terms without a column leave."""
    terms, column_of, start, kept = advance(numbers, 0), advance(columns, 0), 0, 0
    for row in range(len(offsets) - 1):
        for at in range(start, offsets[row + 1]):
            column = column_of[terms[at]] if len(columns) else terms[at]
            terms[kept] = row << bits | column
            kept += column >= 0
        start, offsets[row + 1] = offsets[row + 1], kept


@kernel
def _count_distinct(sorted_keys: Keys, offsets: Indices, sizes: Indices) -> None:
    keys = advance(sorted_keys, 0)
    for row in range(len(sizes)):
        size = min(1, offsets[row + 1] - offsets[row])
        for at in range(offsets[row] + 1, offsets[row + 1]):
            size += keys[at] != keys[at - 1]
        sizes[row] = size


@kernel
def _fill_rows(
    sorted_keys: Keys,
    offsets: Indices,
    bits: int,
    starts: Indices,
    indices: Numbers,
    values: NDArray[Any],
) -> None:
    keys, columns, counts = advance(sorted_keys, 0), advance(indices, 0), advance(values, 0)
    for row in range(len(offsets) - 1):
        entry, previous, count = starts[row] - 1, -1, 0
        for at in range(offsets[row], offsets[row + 1]):
            column = keys[at] & ((1 << bits) - 1)
            is_new = column != previous
            entry += is_new
            count = (count & (is_new - 1)) + 1
            columns[entry], counts[entry], previous = column, count, column


@kernel
def _weigh_rows(
    starts: Indices, indices: Numbers, weights: NDArray[Any], factors: Floats, by_squares: bool
) -> bool:
    """Return whether all the factors that it has used are positive and finite."""
    columns, values, are_fit = advance(indices, 0), advance(weights, 0), True
    for row in range(len(starts) - 1):
        total = 0.0
        for at in range(starts[row], starts[row + 1]):
            if len(factors):
                factor = factors[columns[at]]
                are_fit &= (factor > 0) & (factor < np.inf)
                values[at] *= factor
            total += values[at] * values[at] if by_squares else values[at]
        total = np.sqrt(total) if by_squares else total
        for at in range(starts[row], starts[row + 1]):
            values[at] /= total
    return are_fit
