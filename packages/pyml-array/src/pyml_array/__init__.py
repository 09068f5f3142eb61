"""What every pyml model stands on: kernels, threads, input checks, saving and loading."""

from pyml_array._model_file import load, save
from pyml_array._warming import warm
from pyml_array.cuda.device import cuda_available
from pyml_array.errors import ConvergenceWarning, InputError, NotFittedError
from pyml_array.estimator import Estimator
from pyml_array.registry import register
from pyml_array.threads import set_threads

__all__ = [
    "ConvergenceWarning",
    "Estimator",
    "InputError",
    "NotFittedError",
    "cuda_available",
    "load",
    "register",
    "save",
    "set_threads",
    "warm",
]
