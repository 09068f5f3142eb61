"""Arrays between the host and the GPU."""

import threading
import weakref
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.cuda.device import Gpu, require_gpu


def on_gpu(values: object) -> bool:
    """Return whether `values` is an array on a GPU, such as CuPy's."""
    # Asking the class first spares a data frame the search among its columns.
    name = "__cuda_array_interface__"
    return type(values) is not np.ndarray and hasattr(type(values), name) and hasattr(values, name)


def any_on_gpu(data: Any) -> bool:
    """Return whether `data` is such an array, or a dict or list of them."""
    if type(data) is np.ndarray:
        return False
    if isinstance(data, Mapping):
        return any(map(any_on_gpu, data.values()))
    return any_on_gpu(data[0]) if isinstance(data, list | tuple) and data else on_gpu(data)


def to_host(values: Any) -> Any:
    """Return a copy of an array on the GPU, and anything else as it is."""
    return require_gpu().fetch(values) if on_gpu(values) else values


def placed_like(given: Any, result: Any) -> Any:
    """Return a result's arrays of numbers on the GPU, if that is where `given` was."""
    return _moved(result, require_gpu()) if any_on_gpu(given) else result


def _moved(result: Any, gpu: Gpu) -> Any:
    if isinstance(result, dict):
        return {name: _moved(each, gpu) for name, each in result.items()}
    if isinstance(result, list):
        return [_moved(each, gpu) for each in result]
    return gpu.array(result) if result.dtype.kind in "biuf" else result


class Mirror:
    """A C-ordered host array with a twin on the GPU, which lasts while anyone holds it.

    At home, the host array is the truth, and anyone may write to it. Once kernels have changed the
    twin, that is the truth until `bring_home`.
    """

    def __init__(self, host: NDArray[Any]) -> None:
        self.host, self._lock = host, threading.Lock()
        self._twin: Callable[[], Any] = lambda: None
        self._away: Any = None

    @property
    def is_away(self) -> bool:
        return self._away is not None

    @property
    def current(self) -> Any:
        """The array that holds the truth."""
        return self.host if self._away is None else self._away

    def twin(self, gpu: Gpu) -> Any:
        """Return the twin, whose values may be out of date."""
        with self._lock:
            if (twin := self._twin()) is None:
                self._twin = weakref.ref(twin := gpu.zeros(self.host.shape, self.host.dtype))
        return twin

    def sent(self, gpu: Gpu, to_change: bool = False) -> Any:
        """Return the twin, up to date."""
        twin = self.twin(gpu)
        if self._away is None:
            gpu.send(self.host, twin)
            self._away = twin if to_change else None
        return twin

    def start_at_zero(self, gpu: Gpu) -> None:
        """Do as `sent(gpu, True)` for a new mirror of zeros, without a copy."""
        self._away = self.twin(gpu)

    def bring_home(self) -> None:
        if (away := self._away) is not None:
            require_gpu().fetch(away, self.host)
            self._away = None
