"""A reservoir that is never reset, and the state that it keeps."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from pyml_array import register
from pyml_array.checks import saved_array
from pyml_array.memory import require_memory
from pyml_array.schema import Record, require
from pyml_reservoir._neurons import LARGEST_INPUT
from pyml_reservoir._stream_kernels import Memory, drive
from pyml_reservoir._wiring import Floats, Wiring

_WORK_PER_CALL = 2**26  # multiply-adds, which take some milliseconds
_CELLS_PER_BLOCK = 2**19


@register("reservoir.State")
@dataclass(frozen=True, eq=False)
class State(Record):
    """All that a reservoir remembers: its last activations and scaled inputs, oldest first."""

    activations: Floats
    inputs: Floats
    traces: Floats

    @classmethod
    def at_rest(cls, wiring: Wiring) -> Self:
        size = 8 * (4 * wiring.depth * wiring.neurons + 2 * wiring.reach * wiring.variables)
        require_memory(size, "the reservoir", "Use fewer neurons or shorter delays.")
        inputs = np.zeros((wiring.reach, wiring.variables))
        return cls(np.zeros((wiring.depth, wiring.neurons)), inputs, np.zeros(wiring.neurons))

    def check(self, wiring: Wiring) -> None:
        saved_array(self.activations, "the state", (wiring.depth, wiring.neurons))
        saved_array(self.traces, "the state's traces", (wiring.neurons,))
        has_shape = np.shape(self.inputs) == (wiring.reach, wiring.variables)
        require(has_shape and bool(np.isfinite(self.inputs).all()), "the state")


class Stream:
    """Goes on from a `State`, which it leaves as it is."""

    def __init__(self, wiring: Wiring, state: State) -> None:
        self._wiring = wiring
        self._network = wiring.network(np.float64, wiring.variables, 1)
        self._places = np.zeros(len(wiring.shifts), np.int64)
        self._no_traces = np.zeros((0, wiring.neurons))
        self.state = state

    @property
    def state(self) -> State:
        history, clock, traces, _ = self._memory
        rows = (clock + np.arange(1 - self._wiring.depth, 1)) % len(history)
        return State(history[rows, : len(traces)], self._inputs, traces.copy())

    @state.setter
    def state(self, state: State) -> None:
        depth, neurons = self._wiring.depth, self._wiring.neurons
        history = np.zeros((depth + 1, 2 * neurons))
        history[:depth, :neurons] = history[:depth, neurons:] = state.activations
        traces = np.array(state.traces, np.float64)
        self._memory = Memory(history, np.array([depth - 1], np.int64), traces, self._places)
        self._inputs = np.asarray(state.inputs, np.float64)

    def blocks(self, rows: int, start: int = 0) -> Iterator[slice]:
        """Cut rows into blocks that are quick to run and cheap to hold."""
        wiring = self._wiring
        size = max(1, min(_WORK_PER_CALL // wiring.synapses, _CELLS_PER_BLOCK // wiring.neurons))
        return (slice(first, min(first + size, rows)) for first in range(start, rows, size))

    def feed(self, scaled: Floats, out: Floats, traces: Floats | None = None) -> None:
        """Write each step's activations to the first columns of `out`, which is in C order."""
        inputs = np.concatenate([self._inputs, scaled.clip(-LARGEST_INPUT, LARGEST_INPUT)])
        drive(
            self._network, self._memory, inputs, out, self._no_traces if traces is None else traces
        )
        self._inputs = inputs[len(scaled) :].copy()
