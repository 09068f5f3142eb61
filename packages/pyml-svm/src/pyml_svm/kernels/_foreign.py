"""Reading a `kernel` parameter, which may be one of scikit-learn's."""

from typing import Any

from pyml_array import InputError
from pyml_svm import kernels


def is_foreign(kernel: object) -> bool:
    return type(kernel).__module__.startswith("sklearn.gaussian_process")


def as_kernel(kernel: Any) -> kernels.Kernel:
    """Return our kernel for one of ours or scikit-learn's, a function, or a function's name."""
    if isinstance(kernel, kernels.Kernel):
        return kernel
    if not is_foreign(kernel):
        return kernels.Custom(kernel)
    if (name := type(kernel).__name__) not in kernels.__all__:
        raise InputError(f"pyml has no {name}. kernels.Custom takes it as it is, without tuning")
    parts = kernel.get_params(deep=False).items()
    ours: kernels.Kernel = getattr(kernels, name)(
        **{key: as_kernel(value) if is_foreign(value) else value for key, value in parts}
    )
    return ours
