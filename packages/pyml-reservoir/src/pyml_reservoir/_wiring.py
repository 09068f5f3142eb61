"""A reservoir's neurons and synapses."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pyml_array import register
from pyml_array.checks import saved_array
from pyml_array.parameters import choice, whole
from pyml_array.schema import Record, require
from pyml_reservoir._neurons import ACTIVATIONS, LEAST_THRESHOLD

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
LONGEST_DELAY = 2**20


class Network(NamedTuple):
    """A `Wiring` as kernels take it. `taps` say where each input synapse reads at step 0."""

    activation: int
    bias: NDArray[Any]
    retainment: NDArray[Any]
    threshold: NDArray[Any]
    spike_scale: NDArray[Any]
    taps: Indices
    input_weights: NDArray[Any]
    shifts: Indices
    delays: Indices
    weights: NDArray[Any]


@register("reservoir.Wiring")
@dataclass(frozen=True, eq=False)
class Wiring(Record):
    """The fixed, random part of a reservoir. The last axis of each table is the neurons.

    Attributes:
        variables: How many values a step of input has.
        input_sources: The variable that each of a neuron's input synapses reads.
        shifts: Hidden synapse j of neuron i reads neuron `(i - shifts[j]) % neurons`, with
            `weights[j, i]` and `delays[j]`. So no kernel has to gather.
        holds_first: Whether a delayed input repeats the first value before the start, or is 0.
    """

    activation: str
    variables: int
    bias: Floats
    retainment: Floats
    threshold: Floats
    input_sources: Indices
    input_delays: Indices
    input_weights: Floats
    shifts: Indices
    delays: Indices
    weights: Floats
    holds_first: bool

    def __post_init__(self) -> None:
        choice(self.activation, "activation", ACTIVATIONS)
        neurons = len(saved_array(self.bias, "bias", (None,)))
        inputs = saved_array(self.input_weights, "input_weights", (None, neurons)).shape
        hidden = saved_array(self.weights, "weights", (None, neurons)).shape[:1]
        retainment = saved_array(self.retainment, "retainment", (neurons,))
        threshold = saved_array(self.threshold, "threshold", (neurons,))
        require(
            _are_indices(self.input_sources, inputs, whole(self.variables, "variables", 1))
            and _are_indices(self.input_delays, inputs, LONGEST_DELAY + 1)
            and _are_indices(self.shifts, hidden, neurons)
            and _are_indices(self.delays, hidden, LONGEST_DELAY + 1)
            and 0 <= retainment.min() <= retainment.max() < 1
            and LEAST_THRESHOLD <= threshold.min() <= threshold.max() <= 1,
            "the reservoir",
        )

    @property
    def neurons(self) -> int:
        """The number of neurons."""
        return len(self.bias)

    @property
    def reach(self) -> int:
        """How many steps of input before the present one are read."""
        return int(self.input_delays.max())

    @property
    def depth(self) -> int:
        """How many earlier steps' activations are read."""
        return int(self.delays.max()) + 1

    @property
    def synapses(self) -> int:
        """The number of synapses, of both kinds."""
        return self.input_weights.size + self.weights.size

    def matrix(self) -> Floats:
        """Return the hidden weights as a square table, whose row i is what neuron i reads."""
        matrix, rows = np.zeros((self.neurons, self.neurons)), np.arange(self.neurons)
        for shift, weights in zip(self.shifts, self.weights, strict=True):
            matrix[rows, rows - shift] += weights
        return matrix

    def network(self, dtype: DTypeLike, step_stride: int, variable_stride: int) -> Network:
        """Lay it out for input with these strides, in which `reach` earlier steps come first."""

        def cast(values: NDArray[Any], kind: DTypeLike = dtype) -> NDArray[Any]:
            return np.array(values, kind, order="C")

        taps = self.input_sources * variable_stride + (self.reach - self.input_delays) * step_stride
        return Network(
            ACTIVATIONS.index(self.activation),
            cast(self.bias),
            cast(self.retainment),
            cast(self.threshold),
            cast(1 / (1 - np.log(self.threshold))),
            cast(taps, np.int64),
            cast(self.input_weights),
            cast(self.shifts, np.int64),
            cast(self.delays, np.int64),
            cast(self.weights),
        )


def _are_indices(values: object, shape: tuple[int, ...], limit: int) -> bool:
    if not (isinstance(values, np.ndarray) and values.dtype == np.int64 and values.shape == shape):
        return False
    return bool(values.min() >= 0 and values.max() < limit)
