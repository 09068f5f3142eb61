"""A reservoir that draws its scales from the data, and so needs no tuning."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from pyml_array import register
from pyml_array.features import Features
from pyml_array.memory import require_memory
from pyml_array.parameters import float_type, whole
from pyml_array.scaling import Scaling
from pyml_array.sequences import Sequences
from pyml_reservoir._base import BaseReservoir
from pyml_reservoir._pattern_kernels import CHAIN_INPUTS
from pyml_reservoir._wiring import Floats, Indices, Wiring

NEURONS = 768
_LONGEST_SPAN = 2048  # steps between a neuron's first and last input, which bounds the memory
_GAINS = (0.2, 2.0)
_THRESHOLD_SHARES = (0.03, 0.5)  # of a neuron's usual rise
_THRESHOLDS = (1e-5, 0.5)
_LEVEL_BLIND_SHARE = 0.75
_ONE_VARIABLE_SHARE = 0.8
_PROBES = 32
_PROBED_CELLS = 2**17


@register("reservoir.MultiScaleReservoir")
class MultiScaleReservoir(BaseReservoir):
    """A chain of Elliot neurons, each tuned to another stretch of time, as a transformer.

    A neuron reads four evenly delayed inputs and the neuron before it. Its span, retainment and
    gain are random; its bias and spike threshold suit what it reads in the training data. It steps
    as `Reservoir`'s do, but delayed inputs repeat the first value before the start, and the output
    holds the square roots of the spike traces.

    Args:
        feeding: "const_length", "var_length", or "auto" for whichever the training data is.
        variables: How many variables a flat row holds. Other shapes say so themselves.
        schema: Their order in a flat row: "grouped" by time point, or "var_sequence".
        sections: As in `Reservoir`.
        dtype: The neurons' precision. Input is centred in float64 either way.
    """

    _roots_traces = True

    def __init__(
        self,
        n_neurons: int = NEURONS,
        *,
        feeding: str = "auto",
        variables: int | None = None,
        schema: str = "grouped",
        sections: Any = "spike_traces",
        dtype: Any = "float32",
        random_state: Any = None,
    ) -> None:
        self.n_neurons = n_neurons
        self.feeding = feeding
        self.variables = variables
        self.schema = schema
        self.sections = sections
        self.dtype = dtype
        self.random_state = random_state

    def _precision(self) -> DTypeLike:
        return float_type(self.dtype)

    def _draw(self, data: Sequences | Features, rng: np.random.Generator) -> Wiring:
        assert isinstance(data, Sequences)
        neurons, length = whole(self.n_neurons, "n_neurons", 2), float(np.median(data.lengths))
        size = 64 * neurons * CHAIN_INPUTS * _PROBES
        require_memory(size, f"a reservoir of {neurons:,} neurons", "Use fewer.")

        def log_uniform(low: float, high: float) -> Floats:
            return np.exp(rng.uniform(np.log(low), np.log(max(low, high)), neurons))

        spans = log_uniform(CHAIN_INPUTS - 1, min(length / 2, _LONGEST_SPAN))
        delays = np.rint(np.outer(np.linspace(0, 1, CHAIN_INPUTS), spans)).astype(np.int64)
        sources = _sources(data.variables, neurons, rng)
        weights = rng.standard_normal(delays.shape)
        weights -= weights.mean(axis=0) * (rng.random(neurons) < _LEVEL_BLIND_SHARE)
        weights /= np.linalg.norm(weights, axis=0)
        leaks, gains = 1 / log_uniform(1, length / 10), log_uniform(*_GAINS)

        now, before = _probed(data, self.scaling_, sources, delays, weights, rng)
        spread = now.std(axis=0)
        spread[spread < 1e-9] = 1  # the neuron's input is constant, as far as the probes saw
        # A neuron rises no faster than its input does, nor than its leak lets it.
        rises = np.minimum((now - before).std(axis=0) / spread, leaks) * np.minimum(gains, 1)
        links = rng.choice([-1.0, 1.0], (1, neurons))
        links[0, 0] = 0
        return Wiring(
            "elliot",
            data.variables,
            -now[0] * gains / spread,
            1 - leaks,
            np.clip(rises * log_uniform(*_THRESHOLD_SHARES), *_THRESHOLDS),
            sources,
            delays,
            weights * gains / spread,
            np.ones(1, np.int64),
            np.zeros(1, np.int64),
            links,
            holds_first=True,
        )


def _sources(variables: int, neurons: int, rng: np.random.Generator) -> Indices:
    """Most neurons read one variable, as do their neighbours, so that a noisy one spoils little."""
    sources = rng.integers(variables, size=(CHAIN_INPUTS, neurons))
    reads_one = rng.random(neurons) < _ONE_VARIABLE_SHARE
    order = np.argsort(np.where(reads_one, sources[0], variables), kind="stable")
    return np.where(reads_one, sources[0], sources)[:, order]


def _probed(
    sequences: Sequences,
    scaling: Scaling,
    sources: Indices,
    delays: Indices,
    weights: Floats,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Return each neuron's weighted input at some random steps, and at the steps before them."""
    count, longest, variables = sequences.shape
    stretch = min(longest, max(4 * _LONGEST_SPAN, _PROBED_CELLS // variables))
    taken = min(count, max(4, _PROBED_CELLS // (stretch * variables)))
    samples = np.sort(rng.choice(count, taken, replace=False))
    first = int(rng.integers(max(0, sequences.lengths[samples].min() - stretch) + 1))
    values = sequences.steps(
        lambda steps: scaling.apply(steps, np.float64), samples, slice(first, first + stretch)
    ).ravel()
    lengths = np.minimum(sequences.lengths[samples] - first, stretch)
    chosen = rng.integers(taken, size=(_PROBES, 1, weights.shape[1]))
    starts = (np.cumsum(lengths) - lengths)[chosen] * variables + sources
    times = (rng.random(chosen.shape) * lengths[chosen]).astype(np.int64) - delays
    now, before = (
        np.einsum("psn,sn->pn", values[starts + np.maximum(at, 0) * variables], weights)
        for at in (times, times - 1)
    )
    return now, before
