"""Cutting sequences into jobs and stretches of time, so that memory stays bounded."""

import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pyml_array.machine.host import VECTOR_BYTES
from pyml_array.memory import aligned_zeros, require_memory, round_up
from pyml_array.progress import progress
from pyml_array.scaling import Scaling
from pyml_array.sequences import Sequences
from pyml_array.threads import parallel_for, thread_count
from pyml_reservoir._health import Activity
from pyml_reservoir._pattern_kernels import (
    CHAIN_INPUTS,
    WINDOW,
    Piece,
    Scratch,
    run_any,
    run_chain,
)
from pyml_reservoir._wiring import Indices, Wiring

# Takes the positions of some sequences, 0 for the backward run or 1 for the forward, and their
# last activations and mean spike powers.
Receiver = Callable[[Indices, int, NDArray[Any], NDArray[Any]], object]

_WORK_PER_CALL = 2**24  # multiply-adds of vectors, which take some milliseconds
_CELLS_PER_CALL = 2**17
_STATE_BYTES_PER_JOB = 2**20


class PatternRun:
    """Runs each of the rising `samples` backwards and forwards, from rest."""

    def __init__(
        self,
        wiring: Wiring,
        scaling: Scaling,
        sequences: Sequences,
        samples: Indices,
        dtype: DTypeLike,
        activity: Activity | None = None,
    ) -> None:
        """Given an `activity`, add to it what the neurons do."""
        self._wiring, self._scaling, self._activity = wiring, scaling, activity
        self._sequences, self._samples = sequences, samples
        self._is_chain = activity is None and _is_chain(wiring)
        self._dtype: Any = np.dtype(dtype if self._is_chain else np.float64)
        self._size = size = VECTOR_BYTES // self._dtype.itemsize
        self._lengths = sequences.lengths[samples]
        # How many steps, of one group of lanes or of several, make a call.
        self._budget = max(
            1, min(_WORK_PER_CALL // wiring.synapses, _CELLS_PER_CALL // (size * wiring.variables))
        )
        stretch = min(self._budget, int(self._lengths.max()))
        self._stretch = round_up(stretch, WINDOW) if self._is_chain else stretch
        self._rows = wiring.reach + self._stretch
        self._network = wiring.network(self._dtype, size, self._rows * size)
        self._state_bytes = VECTOR_BYTES * wiring.neurons
        self._state_bytes *= 1 if self._is_chain else 2 * (wiring.depth + 1)
        self._stopped = threading.Event()

    def run(self, receive: Receiver) -> None:
        batches = self._batches()
        per_thread = self._state_bytes + 4 * VECTOR_BYTES * self._rows * self._wiring.variables
        require_memory(
            per_thread * thread_count(), "the reservoir", "Use fewer neurons or shorter delays."
        )
        with progress(2 * int(self._lengths.sum()), "Reservoir", "step") as advance:

            def job(index: int) -> None:
                batch, half = batches[index // 2], index % 2
                try:
                    receive(batch, half, *self._run_batch(batch, not half, advance))
                except KeyboardInterrupt:
                    self._stopped.set()
                    raise

            try:
                parallel_for(2 * len(batches), job)
            finally:
                self._stopped.set()

    def _batches(self) -> list[Indices]:
        """Sequences of like length share a vector, longest first."""
        order = np.argsort(-self._lengths, kind="stable")
        most = min(_STATE_BYTES_PER_JOB // self._state_bytes, len(order) // (4 * self._size))
        batches, start = [], 0
        while start < len(order):
            groups = max(1, min(self._budget // int(self._lengths[order[start]]), most))
            batches.append(order[start : start + groups * self._size])
            start += groups * self._size
        return batches

    def _run_batch(
        self, batch: Indices, is_backward: bool, advance: Callable[[int], object]
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        wiring, size, dtype = self._wiring, self._size, self._dtype
        groups, neurons = -(-len(batch) // size), wiring.neurons
        scratch = Scratch(
            aligned_zeros((wiring.variables, self._rows, size), dtype),
            aligned_zeros((self._stretch, size), dtype),
            aligned_zeros((WINDOW, size), dtype),
            np.zeros(len(wiring.shifts), np.int64),
        )
        slots = (1, neurons) if self._is_chain else (wiring.depth + 1, 2 * neurons)
        history, clocks = aligned_zeros((groups, *slots, size), dtype), np.zeros(groups, np.int64)
        traces = aligned_zeros((groups, neurons, size), dtype)
        watched = np.zeros((neurons * (self._activity is not None), 3, size))
        watched[:, 0], watched[:, 1] = np.inf, -np.inf
        lengths = self._lengths[batch]
        for start in range(0, int(lengths[0]), self._stretch)[:: -1 if is_backward else 1]:
            if self._stopped.is_set():
                break
            piece = self._piece(batch, start, is_backward)
            if self._is_chain:
                run_chain(self._network, piece, scratch, history, traces, self._safe_factors())
            else:
                run_any(self._network, piece, scratch, history, clocks, traces, watched)
            advance(int(piece.steps.sum()))
        if self._activity is not None:
            low, high, spikes = watched.transpose(1, 2, 0)
            self._activity.add(low, high, spikes.sum(), int(lengths.sum()))
        last = history[np.arange(groups), clocks % slots[0], :neurons]
        last, traces = (each.swapaxes(1, 2).reshape(-1, neurons) for each in (last, traces))
        return last[: len(batch)], traces[: len(batch)] / lengths[:, np.newaxis].astype(dtype)

    def _piece(self, batch: Indices, start: int, is_backward: bool) -> Piece:
        reach, stop, lengths = self._wiring.reach, start + self._stretch, self._lengths[batch]
        low, high = (start, stop + reach) if is_backward else (max(0, start - reach), stop)
        rising = np.argsort(batch)
        values = self._sequences.steps(
            lambda steps: self._scaling.apply(steps, self._dtype),
            self._samples[batch[rising]],
            slice(low, high),
        )
        starts, counts, steps = tables = np.zeros((3, round_up(len(batch), self._size)), np.int64)
        counts[: len(batch)] = np.maximum(np.minimum(lengths, high) - low, 0)
        steps[: len(batch)] = np.maximum(np.minimum(lengths, stop) - start, 0)
        starts[rising] = np.cumsum(counts[rising]) - counts[rising]
        starts, counts, steps = tables.reshape(3, -1, self._size)
        holds_first = bool(self._wiring.holds_first)
        return Piece(values, starts, counts, steps, start - low, is_backward, holds_first)

    def _safe_factors(self) -> int:
        """Return how many spikes a product can take before it might overflow."""
        bits_each = math.log2(math.e / self._wiring.threshold.min())
        return int((np.finfo(self._dtype).maxexp - 2) / bits_each)


def _is_chain(wiring: Wiring) -> bool:
    return (
        wiring.activation == "elliot"
        and len(wiring.input_weights) == CHAIN_INPUTS
        and (wiring.shifts.tolist(), wiring.depth) == ([1], 1)
        and not wiring.weights[0, 0]
    )
