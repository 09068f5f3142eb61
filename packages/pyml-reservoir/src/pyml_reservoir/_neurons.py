"""What a neuron computes, on vectors inside kernels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.formula import log, minimum, sin, tanh, where
from pyml_array.jit import inlined

ACTIVATIONS = ("tanh", "elliot", "sine")
LEAST_THRESHOLD = 1e-9
# Any neuron is saturated long before this many deviations, and float32 does not overflow on it.
LARGEST_INPUT = 1e15


@inlined
def elliot(x: Any) -> Any:
    return x / (1 + abs(x))


@inlined
def activate(activation: int, x: Any) -> Any:
    """Apply the function at this position of `ACTIVATIONS`."""
    if activation == 0:
        return tanh(x)
    return elliot(x) if activation == 1 else sin(x)


@inlined
def spike_power(rise: Any, threshold: Any, spike_scale: Any) -> Any:
    return where(rise >= threshold, minimum((1 + log(rise / threshold)) * spike_scale, 1), 0)


@inlined
def locate_sources(places: NDArray[np.int64], net: Any, clock: int, slots: int) -> int:
    """Find what each hidden synapse of neuron 0 reads, and return where it writes.

    The activations of the last steps take turns in `slots` rows, the newest in that of `clock`.
    A row holds them twice over, so that a shifted read never wraps around.
    """
    neurons = len(net.bias)
    for j in range(len(places)):
        row = (clock + slots - net.delays[j]) % slots
        places[j] = (2 * row + 1) * neurons - net.shifts[j]
    return (clock + 1) % slots * 2 * neurons
