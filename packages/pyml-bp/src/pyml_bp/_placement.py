"""Choosing between the CPU and a GPU."""

import math
from typing import Any, NamedTuple

from pyml_array.cuda.device import DEVICES, PRECISIONS, Gpu, find_gpu, require_gpu
from pyml_array.parameters import choice, float_type

# In multiply-adds. The first is some seconds of a CPU, against about two for starting CUDA and
# compiling. Below the second, a GPU spends a step on waiting for its own kernels to start.
_WORTH_STARTING, _WORTH_A_STEP = 3e11, 2e6
_WORTH_A_TRIP = 1024  # rows; fewer take a CPU less time than the weights' way there and back
_VECTORS = 4  # the weights, their gradient and two slots


class Demand(NamedTuple):
    """What is about to be done.

    Attributes:
        rows: How many rows or steps meet the weights in all. One in training counts three times.
        batch: How many do so at once.
        is_there: Whether the data is on the GPU already.
        stint: How many rows go by before the weights must come back.
    """

    rows: float
    batch: int
    is_there: bool = False
    stint: float = math.inf


def require_placement(device: str, precision: str) -> None:
    """Raise unless these settings can be followed here."""
    choice(precision, "precision", PRECISIONS)
    if choice(device, "device", DEVICES) == "cuda":
        require_gpu()


def portable(saved: dict[str, Any]) -> dict[str, Any]:
    """Return an estimator's saved form, such that its file opens where there is no GPU."""
    parameters = saved["parameters"]
    device = "auto" if parameters["device"] == "cuda" else parameters["device"]
    own = {"dtype": float_type(parameters["dtype"]).name, "device": device}
    return saved | {"parameters": parameters | own}


def chosen_gpu(device: str, demand: Demand, multiplied: int, size: int) -> Gpu | None:
    """Return the GPU to work on, if any, for `size` bytes of weights of which `multiplied` meet
    each row.
    """
    if device != "auto":
        return require_gpu() if device == "cuda" else None
    is_large = multiplied * demand.rows >= _WORTH_STARTING and demand.stint >= _WORTH_A_TRIP
    if not demand.is_there and not (is_large and multiplied * demand.batch >= _WORTH_A_STEP):
        return None
    gpu = find_gpu()
    return gpu if not isinstance(gpu, str) and gpu.has_room(_VECTORS * size) else None
