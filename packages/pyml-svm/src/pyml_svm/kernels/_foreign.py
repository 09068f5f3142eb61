"""Reading a `kernel` parameter, which may be one of scikit-learn's."""

from typing import Any

from pyml_array import InputError
from pyml_svm import kernels
from pyml_svm._functions import named

_THEIRS = "sklearn.gaussian_process"


def is_foreign(kernel: object) -> bool:
    return any(kind.__module__.startswith(_THEIRS) for kind in type(kernel).__mro__)


def saved_kernel(kernel: Any) -> Any:
    """Return a `kernel` parameter as a model file can hold it."""
    is_object = isinstance(kernel, kernels.Kernel) or is_foreign(kernel)
    return as_kernel(kernel) if is_object else named.saved(kernel, "kernel")


def as_kernel(kernel: Any) -> "kernels.Kernel":
    """Return our kernel for one of ours or scikit-learn's, a function, or a function's name."""
    if isinstance(kernel, kernels.Kernel):
        return kernel
    if not is_foreign(kernel):
        return kernels.Custom(kernel)
    name = type(kernel).__name__
    if name not in kernels.__all__ or not type(kernel).__module__.startswith(_THEIRS):
        raise InputError(f"pyml has no {name}. kernels.Custom takes it as it is, without tuning")
    parts = kernel.get_params(deep=False).items()
    ours: kernels.Kernel = getattr(kernels, name)(
        **{key: as_kernel(value) if is_foreign(value) else value for key, value in parts}
    )
    return ours
