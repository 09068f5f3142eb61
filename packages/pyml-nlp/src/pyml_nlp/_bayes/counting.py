"""Adding up each class's rows. The pieces follow from the sizes, so threads change no sum."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel
from pyml_array.machine.pointers import advance, prefetch
from pyml_array.threads import parallel_for
from pyml_nlp._bayes.rows import Csr, Dense, Reading, UnfitEntryError, read_entry

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]

_PIECE = 2**19  # entries
_AHEAD = 4  # rows
_STREAMS = 8  # columns


def sparse_sums(X: Csr, reading: Reading, codes: Codes, weights: Floats, classes: int) -> Floats:
    """Rows are taken class by class, so that the sums in use stay in the cache."""
    order = np.argsort(codes.astype(np.min_scalar_type(classes)), kind="stable")
    pieces = min(len(order), 1 + len(X.values) // max(_PIECE, 8 * X.width))
    cuts = np.arange(pieces + 1) * len(order) // pieces
    sums = np.zeros((classes, X.width))
    # A piece's first class may have begun in the piece before, so its share is kept apart.
    firsts = np.zeros((pieces, X.width))

    def add(piece: int) -> None:
        rows = order[cuts[piece] : cuts[piece + 1]]
        last_row = np.zeros(X.width * reading.binarizes, np.uint32)
        if not _add_sparse(X, reading, rows, codes, weights, last_row, firsts[piece], sums):
            raise UnfitEntryError

    parallel_for(pieces, add)
    for code, share in zip(codes[order[cuts[:-1]]], firsts, strict=True):
        sums[code] += share
    return sums


def dense_sums(X: Dense, codes: Codes, weights: Floats, classes: int) -> Floats:
    rows, width = X.shape
    step = max(1, _PIECE // 4 // width)
    cuts = list(itertools.pairwise([*range(0, rows, max(16 * step, 16 * classes)), rows]))
    sums = np.zeros((len(cuts), classes, width))

    def add(piece: int) -> None:
        for start in range(*cuts[piece], step):
            own = slice(start, min(start + step, cuts[piece][1]))
            block = X.block(own.start, own.stop).view()
            block.flags.writeable = False  # numba would compile apart for both
            add_block = _add_dense if block.flags.c_contiguous else _add_columns
            add_block(block, codes[own], weights[own], sums[piece])

    parallel_for(len(cuts), add)
    return np.asarray(sums.sum(axis=0))


@kernel
def _add_sparse(
    X: Csr,
    reading: Reading,
    rows: Codes,
    codes: Codes,
    weights: Floats,
    last_rows: NDArray[np.uint32],
    first: Floats,
    sums: Floats,
) -> bool:
    columns, values, last_row = advance(X.columns, 0), advance(X.values, 0), advance(last_rows, 0)
    for index in range(len(rows)):
        coming = rows[min(index + _AHEAD, len(rows) - 1)]
        for at in range(X.starts[coming], min(X.starts[coming + 1], X.starts[coming] + 64), 8):
            prefetch(columns, at)
            prefetch(values, at)
        row = rows[index]
        code, weight = codes[row], weights[row]
        own = advance(first, 0) if code == codes[rows[0]] else advance(sums, code * X.width)
        for at in range(X.starts[row], X.starts[row + 1]):
            column = columns[at]
            if np.uint64(column) >= np.uint64(X.width):
                return False
            amount = read_entry(values[at], column, row, reading, last_row)
            if amount < 0:
                return False
            own[column] += weight * amount
    return True


@kernel
def _add_dense(block: NDArray[Any], codes: Codes, weights: Floats, sums: Floats) -> None:
    width = block.shape[1]
    for row in range(len(block)):
        own, values = advance(sums, codes[row] * width), advance(block, row * width)
        weight = weights[row]
        for column in range(width):
            own[column] += weight * values[column]


@kernel
def _add_columns(block: NDArray[Any], codes: Codes, weights: Floats, sums: Floats) -> None:
    """Like `_add_dense` for columns that lie apart, of which a few are read at a time."""
    rows, width = block.shape
    whole = width - width % _STREAMS
    for first in range(0, whole, _STREAMS):
        for row in range(rows):
            own, weight = advance(sums, codes[row] * width + first), weights[row]
            for column in range(_STREAMS):
                own[column] += weight * block[row, np.uint64(first + column)]
    for column in range(whole, width):
        for row in range(rows):
            sums[codes[row], column] += weights[row] * block[row, column]
