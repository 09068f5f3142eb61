"""A kernel's parameters, and the choice of how its values are computed."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from pyml_array import InputError
from pyml_array.parameters import choice, real, whole
from pyml_svm import kernels
from pyml_svm._functions import KERNEL_NAMES, checked_values, named
from pyml_svm._gram.dense import DensePoints
from pyml_svm._gram.form import LINEAR, POLYNOMIAL, RBF, SIGMOID, Form
from pyml_svm._gram.given import FunctionPoints
from pyml_svm._gram.points import Points
from pyml_svm._gram.sparse import SparsePoints, squared_lengths
from pyml_svm.kernels._foreign import as_kernel, is_foreign

# An RBF kernel expands its squares, so its rounding grows with the *reach*: gamma times the
# largest squared distance from the centre.
_SINGLE_REACH, _DOUBLE_REACH = 1e3, 1e6
_SINGLE_SIZE = 1e10
_CACHED_CELLS = 2**16
_LARGEST_LOG = 100  # of a kernel value


def resolved_kernel(kernel: object) -> Any:
    """Return the name of a built-in kernel, or a function of two tables."""
    if callable(kernel):
        return as_kernel(kernel) if is_foreign(kernel) else kernel
    name = choice(kernel, "kernel, unless it is a function,", (*KERNEL_NAMES, *named.functions))
    return named.functions.get(name, name)


def resolved_gamma(gamma: object, rows: Any) -> float:
    """Return a number for the `gamma` parameter."""
    if not isinstance(gamma, str):
        return real(gamma, "gamma", 0)
    if choice(gamma, "gamma, unless it is a number,", ("scale", "auto")) == "auto":
        return float(1 / rows.shape[1])
    cells = math.prod(rows.shape)
    values = rows if isinstance(rows, np.ndarray) else rows.data
    with np.errstate(all="ignore"):
        mean = values.sum(dtype=np.float64) / cells
        parts = np.array_split(values, 1 + values.size // _CACHED_CELLS)
        squares = sum(np.square(part - mean).sum() for part in parts)
        variance = (squares + (cells - values.size) * mean**2) / cells
        is_constant = not values.size or (values.size == cells and values.min() == values.max())
        result = 1.0 if is_constant else float(1 / (variance * rows.shape[1]))
    if not 0 < result < np.inf:
        raise InputError("X is too large or too small to take its variance. Scale its columns")
    return result


class Space:
    """Makes `Points` of rows like `reference`: a checked array, or a canonical CSR matrix.

    Attributes:
        largest: With `allows_single`, a bound on the kernel's values.
    """

    def __init__(
        self, kernel: Any, gamma: float, degree: object, coef0: object, reference: Any
    ) -> None:
        self.is_dense, self.allows_single = isinstance(reference, np.ndarray), False
        self._function: Callable[[Any, Any], Any] | None = None
        self._centre = np.zeros(reference.shape[1] * self.is_dense)
        self._scale, self._subtracts, self.largest = 1.0, False, 1.0
        power = whole(degree, "degree", 0, 1000)
        offset = real(coef0, "coef0", -np.inf, np.inf, "()")
        if isinstance(kernel, kernels.Kernel):
            self._function = kernel
        elif callable(kernel):
            self._function = lambda a, b: checked_values(kernel, a, b)
        elif kernel == "rbf":
            self._form, self._scale = Form(RBF), math.sqrt(2 * gamma)
            self._prepare_rbf(reference)
        else:
            shape = SIGMOID if kernel == "sigmoid" else POLYNOMIAL
            self._form = LINEAR if kernel == "linear" else Form(shape, gamma, offset, power)
            self._measure_values(reference)

    def points(self, rows: Any, dtype: DTypeLike = np.float64) -> Points:
        """Prepare rows, which must be sparse just if the reference is."""
        if self._function is not None:
            return FunctionPoints(self._function, rows.astype(np.float64, copy=False))
        if not self.is_dense:
            return SparsePoints(self._form, rows * self._scale, self._subtracts)
        return DensePoints.of(self._form, rows, self._centre, self._scale, dtype)

    def _prepare_rbf(self, reference: Any) -> None:
        with np.errstate(all="ignore"):
            if self.is_dense:
                self._centre = reference.sum(axis=0, dtype=np.float64) / max(1, len(reference))
                parts = np.array_split(reference, 1 + reference.size // _CACHED_CELLS)
                lengths = [squared_lengths((part - self._centre) * self._scale) for part in parts]
            else:
                lengths = [squared_lengths(reference * self._scale)]
            reach = np.concatenate(lengths).max(initial=0) / 2
        if not reach < np.inf:
            raise InputError("X is so large that its squares overflow. Scale its columns")
        self.allows_single = self.is_dense and reach <= _SINGLE_REACH
        self._subtracts = reach > _DOUBLE_REACH
        if self._subtracts and self.is_dense:
            self._function = kernels.RBF(1 / self._scale)

    def _measure_values(self, reference: Any) -> None:
        with np.errstate(all="ignore"):
            longest = squared_lengths(reference).max(initial=0)
            base = self._form.gamma * longest + abs(self._form.coef0)
            power = self._form.degree if self._form.shape == POLYNOMIAL else 1
            if not max(np.log10(longest), max(power, 1) * np.log10(base)) < _LARGEST_LOG:
                raise InputError(
                    f"the kernel's values would exceed 1e{_LARGEST_LOG}. Scale the columns of X, "
                    "or lower gamma or degree"
                )
        if self._form.shape == POLYNOMIAL and self._form != LINEAR:
            self.largest = float(base**power)
            sizes = longest, base, self.largest
            is_moderate = all(1 / _SINGLE_SIZE < size < _SINGLE_SIZE for size in sizes)
            self.allows_single = self.is_dense and is_moderate
