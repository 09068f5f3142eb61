"""The echo state network."""

import numbers
from typing import Any, Self

import numpy as np

from pyml_array import InputError, register
from pyml_array.features import Features
from pyml_array.memory import require_memory
from pyml_array.parameters import choice, real, whole
from pyml_array.sequences import Sequences
from pyml_reservoir._base import BaseReservoir
from pyml_reservoir._feeding import MODES
from pyml_reservoir._neurons import ACTIVATIONS, LARGEST_INPUT, LEAST_THRESHOLD
from pyml_reservoir._spectrum import spectral_radius
from pyml_reservoir._stream import State
from pyml_reservoir._wiring import LONGEST_DELAY, Floats, Indices, Wiring


@register("reservoir.Reservoir")
class Reservoir(BaseReservoir):
    """An echo state network whose neurons also spike, as a transformer.

    From z-scored input u, all neurons step at once:
    `a[t] = r * a[t-1] + (1 - r) * f(bias + sum(w_in * u[t-d]) + sum(w * a[t-1-d]))`.

    Args:
        feeding: "const_length" and "var_length" run each sequence backwards and forwards from
            rest, and "auto" picks one of them. "time_point" takes the rows of one long series.
        variables: How many variables a flat row holds. Other shapes say so themselves.
        schema: Their order in a flat row: "grouped" by time point, or "var_sequence".
        sections: Some of "activations", "squared_activations", "spike_traces" and "inputs". By
            default all, but for the inputs of sequences that vary in length or pass 2,048 values.
        activation: "tanh", "elliot" or "sine".
        density: How many other neurons each one reads: an int is a count, a float a share.
        input_density: How many neurons each variable reaches, likewise.
        input_strength: Input weights lie between half of this and this.
        bias: Biases lie within this of 0.
        max_delay: Hidden synapses take the delays from 0 to this in turn.
        max_input_delay: Likewise, each variable's synapses.
        retainment: r above, or the ends of a range from which each neuron draws its own.
        spike_threshold: The least rise of an activation that is a spike.
        boot: How many of the first time points are too near the start to learn from. By default
            as many as there are neurons.

    Attributes:
        state_: With time points, where training or the last `carry` left the reservoir.
        boot_: How many of `fit_transform`'s first rows to leave out of training.

    >>> waves = np.sin(np.arange(3 * 50).reshape(3, 50) / 5)
    >>> Reservoir(20, sections="spike_traces", random_state=0).fit_transform(waves).shape
    (3, 40)
    """

    _modes = MODES

    def __init__(
        self,
        n_neurons: int = 200,
        *,
        feeding: str = "auto",
        variables: int | None = None,
        schema: str = "grouped",
        sections: Any = None,
        activation: str = "tanh",
        density: float = 0.1,
        spectral_radius: float = 0.999,
        input_density: float = 0.25,
        input_strength: float = 1.0,
        bias: float = 0.1,
        max_delay: int = 0,
        max_input_delay: int = 0,
        retainment: float | tuple[float, float] = 0.0,
        spike_threshold: float = 0.00125,
        boot: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_neurons = n_neurons
        self.feeding = feeding
        self.variables = variables
        self.schema = schema
        self.sections = sections
        self.activation = activation
        self.density = density
        self.spectral_radius = spectral_radius
        self.input_density = input_density
        self.input_strength = input_strength
        self.bias = bias
        self.max_delay = max_delay
        self.max_input_delay = max_input_delay
        self.retainment = retainment
        self.spike_threshold = spike_threshold
        self.boot = boot
        self.random_state = random_state

    def reset(self) -> Self:
        """Put the reservoir at rest, as it was before the first time point."""
        self._require_fitted()
        if self.feeding_.mode == "time_point":
            self.state_ = State.at_rest(self.wiring_)
        return self

    def _boot_steps(self) -> int:
        return self.wiring_.neurons if self.boot is None else whole(self.boot, "boot", 0)

    def _draw(self, data: Sequences | Features, rng: np.random.Generator) -> Wiring:
        return self._wired(self.feeding_.variables, rng)

    def _wired(self, variables: int, rng: np.random.Generator) -> Wiring:
        neurons = whole(self.n_neurons, "n_neurons", 2)
        hidden = _count(self.density, "density", neurons, neurons - 1)
        reached = _count(self.input_density, "input_density", neurons, neurons)
        size = 64 * neurons * (8 + hidden + variables)
        require_memory(size, f"a reservoir of {neurons:,} neurons", "Use fewer, or lower density.")
        threshold = real(self.spike_threshold, "spike_threshold", LEAST_THRESHOLD, 1, "[]")
        return Wiring(
            choice(self.activation, "activation", ACTIVATIONS),
            variables,
            rng.uniform(-1, 1, neurons) * real(self.bias, "bias", 0, LARGEST_INPUT),
            rng.uniform(*_retainment_range(self.retainment), neurons),
            np.full(neurons, threshold),
            *self._input_synapses(neurons, variables, reached, rng),
            *self._hidden_synapses(neurons, hidden, rng),
            holds_first=False,
        )

    def _input_synapses(
        self, neurons: int, variables: int, reached: int, rng: np.random.Generator
    ) -> tuple[Indices, Indices, Floats]:
        strength = real(self.input_strength, "input_strength", 0, LARGEST_INPUT, "()")
        turns = _delays(self.max_input_delay, "max_input_delay", reached)
        sources, delays = np.zeros((2, variables, neurons), np.int64)
        weights, used = np.zeros((variables, neurons)), np.zeros(neurons, np.int64)
        for variable in range(variables):
            chosen = rng.choice(neurons, reached, replace=False)
            free = used[chosen], chosen
            sources[free], delays[free] = variable, turns
            weights[free] = rng.uniform(strength / 2, strength, reached)
            used[chosen] += 1
        rows = slice(used.max())
        return sources[rows].copy(), delays[rows].copy(), weights[rows] / np.maximum(used, 1)

    def _hidden_synapses(
        self, neurons: int, count: int, rng: np.random.Generator
    ) -> tuple[Indices, Indices, Floats]:
        radius = real(self.spectral_radius, "spectral_radius", 0, LARGEST_INPUT)
        delays = _delays(self.max_delay, "max_delay", count)
        # The shift by 1 is a ring, through which every neuron reaches every other.
        shifts = np.append(1, 2 + rng.choice(neurons - 2, count - 1, replace=False))
        weights = rng.uniform(-1, 1, (count, neurons))
        weights /= np.abs(weights).sum(axis=0)
        return shifts, delays, weights * (radius / spectral_radius(shifts, weights, rng))


def _count(density: Any, name: str, neurons: int, most: int) -> int:
    if isinstance(density, numbers.Integral):
        return whole(density, name, 1, most)
    share = real(density, f"{name}, unless it is an int that counts neurons,", 0, 1, "(]")
    return min(max(1, round(share * neurons)), most)


def _delays(longest: object, name: str, count: int) -> Indices:
    return np.arange(count) % (whole(longest, name, 0, LONGEST_DELAY) + 1)


def _retainment_range(retainment: object) -> tuple[float, float]:
    ends = retainment if isinstance(retainment, tuple | list) else (retainment, retainment)
    if len(ends) != 2:
        raise InputError(f"retainment must be a number or a pair of them, got {retainment!r}")
    low, high = sorted(real(end, "retainment", 0, 1) for end in ends)
    return low, high
