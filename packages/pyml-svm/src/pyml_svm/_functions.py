"""Users' own kernel and mean functions: their names, and checks of what they return."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import as_array, as_floats, is_sparse
from pyml_array.registry import FunctionNames

_Function = TypeVar("_Function", bound=Callable[..., Any])
KERNEL_NAMES = "linear", "poly", "rbf", "sigmoid", "precomputed"
named = FunctionNames("pyml_svm.register_function", KERNEL_NAMES)


def register_function(name: str) -> Callable[[_Function], _Function]:
    """Name a kernel or mean function, so that models which use it can be saved and loaded.

    The name then also serves in the function's place.
    """
    return named.register(name)


def resolved_function(function: object, name: str) -> Any:
    """Return a function that is given as it is, or by its registered name."""
    if callable(function):
        return function
    if not isinstance(function, str) or function not in named.functions:
        raise InputError(
            f"{name} must be a function, or a name given to register_function, got {function!r}"
        )
    return named.functions[function]


def checked_values(function: Callable[[Any, Any], Any], a: Any, b: Any) -> NDArray[np.float64]:
    """Return a kernel function's value for each row of `a` with each row of `b`."""
    given, name = function(a, b), "the kernel's result"
    values = as_array(given.toarray() if is_sparse(given) else given, name)
    if values.shape != (a.shape[0], b.shape[0]):
        raise InputError(
            f"a kernel takes two tables and returns a value for each pair of rows, so shape "
            f"{a.shape[0], b.shape[0]} here, but it gave shape {values.shape}"
        )
    return np.array(as_floats(values, name), np.float64)
