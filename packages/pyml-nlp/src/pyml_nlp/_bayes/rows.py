"""The input of naive Bayes: counts or flags, dense or sparse.

Checking a sparse matrix takes as long as using it. So the kernels check each entry as they come to
it, and only a matrix that they balk at takes the usual way in, which names the fault.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import is_sparse
from pyml_array.features import Features
from pyml_array.jit import inlined
from pyml_array.machine.pointers import Pointer
from pyml_array.memory import read_only

_Result = TypeVar("_Result")
_KERNEL_TYPES = (np.float64, np.float32, np.int64, np.int32, np.uint8, np.bool_)
_LARGEST = float(np.finfo(np.float64).max)
_LARGE_FRAMES = (2**15, 2**26)  # cells; a larger one might have to be copied whole


class Reading(NamedTuple):
    """What a value stands for: itself, up to `most`, or with `binarizes` whether it is above it."""

    binarizes: bool = False
    most: float = _LARGEST

    def for_input(self, X: Any) -> "Reading":
        """Compare sparse float32 values in their own precision, as NumPy does dense ones."""
        if self.binarizes and is_sparse(X) and X.dtype == np.float32:
            return self._replace(most=float(np.float32(self.most)))
        return self


class Csr(NamedTuple):
    """A matrix whose `starts` can be trusted, and whose `columns` and `values` can't."""

    starts: NDArray[np.int64]
    columns: NDArray[Any]
    values: NDArray[Any]
    width: int


class UnfitEntryError(Exception):
    """A kernel has met an entry that it can't use as it is."""


def plain_csr(X: Any) -> Csr | None:
    """Return the arrays of a CSR matrix that kernels can read as it is, or else None."""
    if not (is_sparse(X) and X.format == "csr" and X.ndim == 2 and 0 not in X.shape):
        return None
    starts, columns, values = X.indptr, X.indices, X.data
    is_plain = (
        values.dtype in _KERNEL_TYPES
        and columns.dtype in (np.int32, np.int64)
        and starts.dtype.kind == "i"
        and starts.shape == (X.shape[0] + 1,)
        and columns.shape == values.shape == (starts[-1],)
        and starts[0] == 0
        and not (starts[1:] < starts[:-1]).any()
    )
    if not is_plain:
        return None
    return Csr(starts.astype(np.int64), read_only(columns), read_only(values), X.shape[1])


def on_sparse(X: Any, reading: Reading, work: Callable[[Csr], _Result]) -> _Result:
    """Return `work(X)`. If that balks, refuse the matrix or add up its repeated entries."""
    if reading.binarizes and reading.most < 0:
        raise InputError("binarize must not be negative for a sparse X: every zero would count")
    if (plain := plain_csr(X)) is not None:
        try:
            return work(plain)
        except UnfitEntryError:
            pass
    tidy = Features(X).whole()
    for entry in np.flatnonzero(_is_unfit(tidy.data, reading))[:1]:
        row = int(np.searchsorted(tidy.indptr, entry, side="right")) - 1
        raise _refusal(tidy.data[entry], row, tidy.indices[entry])
    starts = tidy.indptr.astype(np.int64)
    return work(Csr(starts, read_only(tidy.indices), read_only(tidy.data), tidy.shape[1]))


class Dense:
    """Dense rows, as blocks of what they stand for.

    Slicing a frame and turning its blocks into C order takes longer than using them. So a frame of
    one type is read where it lies, column by column. It is checked in one pass, as is an array.
    """

    def __init__(self, given: Any, features: Features, reading: Reading) -> None:
        self.shape, self._features, self._reading = features.shape, features, reading
        self._table = None
        if features.names and _LARGE_FRAMES[0] <= math.prod(self.shape) <= _LARGE_FRAMES[1]:
            kind, *others = set(getattr(given, "dtypes", [None]))
            is_plain = not others and isinstance(kind, np.dtype) and kind in _KERNEL_TYPES
            if is_plain and list(map(str, given.columns)) == features.names:
                self._table = given.to_numpy()
        elif type(given) is np.ndarray and given.dtype in (np.float32, np.float64):
            self._table = given if given.flags.c_contiguous and given.flags.aligned else None

    def block(self, start: int, stop: int) -> NDArray[Any]:
        reading, names = self._reading, self._features.names
        if self._table is not None:
            block = self._table[start:stop]
            most = _LARGEST if reading.binarizes else reading.most
            if _lies_within(block, most):
                return np.asarray(block > reading.most if reading.binarizes else block)
        block = self._features.block(start, stop)
        if reading.binarizes:
            return np.asarray(block > reading.most)
        if block.min() < 0 or (reading.most < _LARGEST and block.max() > reading.most):
            row, column = np.argwhere(_is_unfit(block, reading))[0]
            raise _refusal(
                block[row, column], start + row, repr(names[column]) if names else column
            )
        return np.asarray(block)


@inlined
def read_entry(value: Any, column: int, row: int, reading: Reading, last_row: Pointer) -> float:
    """Return what a stored value stands for, or -1 if it is unfit.

    Repeated entries must be added up before they are compared, so `last_row` holds for each column
    the last row that had it, counting from 1.
    """
    if not reading.binarizes:
        return np.float64(value) if 0 <= value <= reading.most else -1.0
    is_fit = (last_row[column] != row + 1) & (abs(np.float64(value)) <= _LARGEST)
    last_row[column] = row + 1
    return np.float64(value > reading.most) if is_fit else -1.0


def _lies_within(values: NDArray[Any], most: float) -> bool:
    """Whether all are from 0 to `most`, in one pass. -0.0 fails.

    Read as unsigned, the bits of numbers keep their order, and those with a sign come last.
    """
    top = values.view(f"u{values.itemsize}").max().view(values.dtype)
    return not np.signbit(top) and float(top) <= most  # which NaN is not


def _is_unfit(values: NDArray[Any], reading: Reading) -> NDArray[np.bool_]:
    is_outside = (values < 0) | (values > np.float64(reading.most))
    return np.asarray(np.isinf(values) if reading.binarizes else is_outside)


def _refusal(value: float, row: int, column: object) -> InputError:
    place = f"X is {value:g} at row {row}, column {column}"
    if value < 0:
        return InputError(f"Negative values in data: {place}, but naive Bayes takes counts")
    if np.isinf(value):
        return InputError(f"{place}, once its repeated entries are added up")
    return InputError(f"{place}, but with binarize=None it must lie from 0 to 1")
