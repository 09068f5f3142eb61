"""SciPy's BLAS and LAPACK on parts of column-ordered matrices, in place and without the GIL.

SciPy's own wrappers would copy each part. Call these with BLAS kept to one thread: callers share
out blocks of fixed sizes, so that the number of threads changes no result.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address
from numpy.typing import NDArray

from pyml_svm._gram.points import Floats


def subtract_product(c: Floats, a: Floats, b: Floats, transposed: str) -> None:
    """Subtract a·b from `c`. `transposed` has an N or a T for each factor."""
    depth = a.shape[transposed[0] == "N"]
    if c.size and depth:
        _call("blas", "dgemm", *transposed, *c.shape, depth, -1.0, a, b, 1.0, c)


def divide(b: Floats, lower: Floats, side: str, transposed: str) -> None:
    """Multiply `b` by the inverse of a lower triangle, on the side L or R, as it is (N) or T."""
    if b.size:
        _call("blas", "dtrsm", side, "L", transposed, "N", *b.shape, 1.0, lower, b)


def cholesky(a: Floats) -> bool:
    """Turn the lower triangle into its factor. Return whether it was positive definite."""
    failed = ctypes.c_int()
    _call("lapack", "dpotrf", "L", len(a), a, failed)
    return not failed.value


def pivoted_cholesky(a: Floats) -> tuple[Floats, NDArray[np.intc]]:
    """Spoil `a`, and return a factor with as many columns as its rank, and its rows' places."""
    order, rank, work = np.empty(len(a), np.intc), ctypes.c_int(), np.empty(2 * len(a))
    _call("lapack", "dpstrf", "L", len(a), a, order, rank, -1.0, work, ctypes.c_int())
    return np.tril(a[:, : rank.value]), order - 1


def _call(library: str, name: str, *arguments: Any) -> None:
    """Pass everything by reference, and after each matrix the distance between its columns."""
    passed: list[Any] = []
    for argument in arguments:
        match argument:
            case np.ndarray(ndim=1):
                passed.append(argument.ctypes.data)
            case np.ndarray():
                rows, columns = argument.shape
                assert argument.dtype == np.float64
                assert rows == 1 or argument.strides[0] == 8
                stride = argument.strides[1] // 8 if columns > 1 else rows
                passed += argument.ctypes.data, ctypes.byref(ctypes.c_int(stride))
            case str():
                passed.append(argument.encode())
            case int():
                passed.append(ctypes.byref(ctypes.c_int(argument)))
            case float():
                passed.append(ctypes.byref(ctypes.c_double(argument)))
            case _:
                passed.append(ctypes.byref(argument))
    _routine(library, name, len(passed))(*passed)


@cache
def _routine(library: str, name: str, count: int) -> Any:
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * count)(address)
