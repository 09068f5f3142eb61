"""Reading a 0/1 matrix with a row for each basket and a column for each item."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from pyml_array.checks import as_array
from pyml_array.errors import InputError
from pyml_array.jit import kernel
from pyml_array.machine.bits import lowest_one
from pyml_array.machine.pointers import advance
from pyml_trees._itemsets.baskets import Ints, Lists, Longs, Purchases, check_size

_BLOCK = 2**20  # cells that are read in one go


def read_dense(values: Any, names: Sequence[Any] | None = None) -> Purchases:
    """Read an array. Without `names`, the items are the columns' numbers."""
    matrix = as_array(values, "transactions")
    names = _item_names(matrix.shape, names)
    by_item = matrix.flags.f_contiguous  # as a data frame's values are
    lines = matrix.T if by_item else matrix
    starts, blocks = np.zeros(len(lines) + 1, np.int64), [np.empty(0, np.int32)]
    step = max(1, _BLOCK // max(1, lines.shape[1]))
    for first in range(0, len(lines), step):
        block = lines[first : first + step]
        ones = block if block.dtype == bool else block == 1
        count = np.count_nonzero(ones)
        if ones is not block and count + np.count_nonzero(block == 0) < block.size:
            line, place = np.argwhere(~ones & (block != 0))[0]
            row, column = (place, first + line) if by_item else (first + line, place)
            _refuse_cell(matrix[row, column], row, names[column])
        packed = np.packbits(ones, bitorder="little")
        words = np.zeros(-(-len(packed) // 8), np.uint64)
        words.view(np.uint8)[: len(packed)] = packed
        blocks.append(np.empty(count, np.int32))
        _list_ones(words, lines.shape[1], starts[first + 1 :], blocks[-1])
    lists = Lists(np.cumsum(starts), np.concatenate(blocks))
    return Purchases(len(matrix), names, lists, by_item)


def read_sparse(values: Any, names: Sequence[Any] | None = None) -> Purchases:
    """Read a SciPy sparse matrix, without making it dense."""
    names = _item_names(values.shape, names)
    by_item = values.format == "csc"
    matrix = values.copy() if by_item else values.tocsr(copy=True)
    try:
        matrix.check_format(full_check=True)
    except ValueError as error:
        raise InputError(f"transactions is not a valid sparse matrix: {error}") from None
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    for index in np.flatnonzero(matrix.data != 1)[:1]:
        line, place = np.searchsorted(matrix.indptr, index, "right") - 1, matrix.indices[index]
        row, column = (place, line) if by_item else (line, place)
        _refuse_cell(matrix.data[index], row, names[column])
    lists = Lists(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False))
    return Purchases(matrix.shape[0], names, lists, by_item)


def _item_names(shape: tuple[int, ...], names: Sequence[Any] | None) -> Sequence[Any]:
    if len(shape) != 2:
        raise InputError(
            f"a 0/1 matrix needs a row for each basket and a column for each item, but "
            f"transactions has shape {shape}"
        )
    check_size(*shape)
    return range(shape[1]) if names is None else names


def _refuse_cell(value: Any, row: int, name: object) -> NoReturn:
    place = f"row {row}, column {name!r}"
    if value != value:
        raise InputError(f"transactions has a missing value at {place}. Fill it with 0 or 1")
    raise InputError(
        f"transactions must hold only 0 and 1, but {place} is {value}. For quantities, pass "
        "transactions > 0; for rows of item numbers, lists; for a long table, a data frame with "
        "key= and item="
    )


@kernel
def _list_ones(words: NDArray[np.uint64], width: int, counts: Longs, places: Ints) -> None:
    """Count the ones in each run of `width` bits, and list their places within it."""
    line = line_start = listed = 0
    count, place = advance(counts, 0), advance(places, 0)
    for index in range(len(words)):
        word = words[index]
        while word:
            bit = 64 * index + lowest_one(word)
            word &= word - np.uint64(1)
            while bit >= line_start + width:
                line, line_start = line + 1, line_start + width
            count[line] += 1
            place[listed] = bit - line_start
            listed += 1
