"""Each row's log-likelihood under each class, which is linear in the row.

A probability of 0 would put infinities into the sums. So it counts as a *veto* instead, and vetoes
are summed apart from the finite terms.
"""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel
from pyml_array.machine.pointers import advance
from pyml_array.machine.vector import lanes, load, native, splat, store
from pyml_array.memory import aligned_zeros
from pyml_array.threads import parallel_for, without_blas_threads
from pyml_nlp._bayes.rows import Csr, Dense, Reading, UnfitEntryError, read_entry

Floats = NDArray[np.float64]
Consumer = Callable[[int, Floats], None]  # takes the first row's number and the rows' sums

_PIECE = 2**22  # entries times classes
_MOST_SUMS = 2**16  # in a piece


class Linear(NamedTuple):
    """`X @ table + offsets` has a column for each class and, with vetoes, one more for each."""

    table: Floats
    offsets: Floats


def linear_form(present: Floats, absent: Floats | None) -> Linear:
    """Take the log-probabilities of a feature and, for flags, of its absence, a row per class."""
    terms = [present] if absent is None else [present, absent]
    if min(each.min() for each in terms) == -np.inf:
        terms = [np.vstack([np.nan_to_num(each, neginf=0), np.isinf(each)]) for each in terms]
    table = aligned_zeros(terms[0].T.shape, np.float64)  # whose slack the kernel reads into
    table[:] = (terms[0] if absent is None else terms[0] - terms[1]).T
    return Linear(table, np.zeros(len(terms[0])) if absent is None else terms[1].sum(axis=1))


def score_sparse(X: Csr, reading: Reading, form: Linear, consume: Consumer) -> None:
    rows, outputs = len(X.starts) - 1, len(form.offsets)
    size = max(_PIECE // max(outputs, 8), X.width * reading.binarizes)
    pieces = max(len(X.values) // size, rows * outputs // _MOST_SUMS)
    cuts = list(itertools.pairwise([*range(0, rows, -(-rows // (pieces + 1))), rows]))

    def score(piece: int) -> None:
        start, stop = cuts[piece]
        sums = np.empty((stop - start, outputs))
        last_row = np.zeros(X.width * reading.binarizes, np.uint32)
        if not _score(X, reading, start, form.table, form.offsets, last_row, sums):
            raise UnfitEntryError
        consume(start, sums)

    parallel_for(len(cuts), score)


def score_dense(X: Dense, form: Linear, consume: Consumer) -> None:
    step = max(32, 2 * _MOST_SUMS // max(form.table.shape))

    def score(piece: int) -> None:
        start = piece * step
        block = X.block(start, start + step)
        with np.errstate(over="ignore", invalid="ignore"):
            sums = block.astype(np.float64, copy=False) @ form.table
        sums += form.offsets
        consume(start, sums)

    if X.shape[0] <= step:
        score(0)
        return
    with without_blas_threads():
        parallel_for(-(-X.shape[0] // step), score)


@kernel
def _score(
    X: Csr,
    reading: Reading,
    first_row: int,
    table: Floats,
    offsets: Floats,
    last_rows: NDArray[Any],
    sums: Floats,
) -> bool:
    """Up to four vectors of classes stay in registers while a row's entries pass."""
    columns, values, last_row = advance(X.columns, 0), advance(X.values, 0), advance(last_rows, 0)
    kind, outputs, visit = native(table), len(offsets), 0
    size = lanes(kind)
    for row in range(len(sums)):
        for first in range(0, outputs, 4 * size):
            left, visit = outputs - first, visit + 1
            a = b = c = d = splat(kind, 0.0)
            for at in range(X.starts[first_row + row], X.starts[first_row + row + 1]):
                column = columns[at]
                if np.uint64(column) >= np.uint64(X.width):
                    return False
                amount = read_entry(values[at], column, visit, reading, last_row)
                if amount < 0:
                    return False
                terms = advance(table, column * outputs + first)
                a += amount * load(kind, terms, 0, size)
                if left > size:
                    b += amount * load(kind, terms, size, size)
                    if left > 2 * size:
                        c += amount * load(kind, terms, 2 * size, size)
                        if left > 3 * size:
                            d += amount * load(kind, terms, 3 * size, size)
            for part, total in enumerate((a, b, c, d)):
                start, count = first + part * size, left - part * size
                if count > 0:
                    total += load(kind, offsets, start, count)
                    store(sums, row * outputs + start, total, count)
    return True
